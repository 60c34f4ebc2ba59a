"""One module for each command that changes or checks a warehouse."""
