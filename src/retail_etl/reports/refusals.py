"""The files whose sales are missing because they were refused."""

import polars as pl

from retail_etl.model.tables import FILES, RUNS
from retail_etl.storage.snapshot import Snapshot

c = pl.col


def still_refused(state: Snapshot) -> list[str]:
    """Their names. Loading the same bytes or a file of that name ends it, and so does `undo`."""
    files = state.scan(FILES).select("file_id", "run_id", "name", "sha256", "status").collect()
    standing = state.scan(RUNS).filter(c("undone_by").is_null(), command="load").select("run_id")
    refused = files.filter(status="refused").join(standing.collect(), on="run_id", how="semi")
    for key in ("name", "sha256"):
        loaded = files.filter(c("status") != "refused").group_by(key).agg(last=c("file_id").max())
        refused = refused.join(loaded, on=key, how="left").filter(
            c("last").fill_null(0) < c("file_id")
        )
        refused = refused.drop("last")
    return refused.sort("file_id")["name"].unique(maintain_order=True).to_list()
