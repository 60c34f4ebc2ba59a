"""Where inputs come from: files, folders, streams, data frames and a drop folder."""
