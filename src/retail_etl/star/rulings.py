"""The decisions that the fold goes by: dismissals, and conflicts that are settled.

Each names the row that it was made on, by its input and line. From there it reaches the same row,
or the same version of the order, in any other file.
"""

from dataclasses import dataclass

import polars as pl

from retail_etl.model.columns import LINE, ROW, Folded, Keyed, OfReading, Version
from retail_etl.star.lines import occurrence

_ORIGIN = [OfReading.INPUT, LINE]
_SAYS = "_version_content"

c = pl.col


@dataclass(frozen=True)
class Rulings:
    """Rows of `decisions` that are in force, oldest first, each with its `OfReading.INPUT`."""

    dismissals: pl.DataFrame
    settlements: pl.DataFrame

    @classmethod
    def among(cls, decisions: pl.DataFrame) -> "Rulings":
        return cls(decisions.filter(kind="dismissal"), decisions.filter(kind="settlement"))

    def order_ids(self) -> pl.Series:
        both = pl.concat([self.dismissals, self.settlements])
        return pl.concat([both["order_id"], both["moved_to"].drop_nulls()]).unique()

    def dismissed_by(self, rejects: pl.DataFrame) -> pl.Series:
        """For each reject, the run that dismissed it or the same row of another export."""
        rejects = rejects.select(*_ORIGIN, "source", "row_key")
        if self.dismissals.is_empty():
            return pl.Series("dismissed_by", [None] * rejects.height, pl.String)
        by_origin = self.dismissals.select(*_ORIGIN, here="run_id").unique(_ORIGIN, keep="first")
        rejects = rejects.join(by_origin, on=_ORIGIN, how="left", maintain_order="left")
        # Under another mapping the dismissed row has another key, which then counts too.
        keys = pl.concat(
            [
                self.dismissals.select("source", "row_key", elsewhere="run_id"),
                rejects.select("source", "row_key", elsewhere="here").drop_nulls(),
            ]
        ).unique(["source", "row_key"], keep="first")
        rejects = rejects.join(keys, on=["source", "row_key"], how="left", maintain_order="left")
        return rejects.select(dismissed_by=pl.coalesce("here", "elsewhere")).to_series()

    def settled(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The versions that say the same as a settled one, with what was chosen for it."""
        lines = _of_orders_named(lines, self.settlements)
        chosen = self.settlements.select(
            *_ORIGIN,
            "decision_id",
            corrections=c("settings").str.json_path_match("$.corrections"),
            repeats=c("settings").str.json_path_match("$.repeats"),
        )
        choices = (
            lines.join(chosen, on=_ORIGIN)
            .sort("decision_id")
            .group_by(Keyed.KEY, _SAYS)
            .agg(c("corrections", "repeats").drop_nulls().last(), origins=c(Keyed.VERSION))
        )
        versions = lines.select(Keyed.KEY, Keyed.VERSION, _SAYS).unique()
        return versions.join(choices, on=[Keyed.KEY, _SAYS]).select(
            Keyed.VERSION,
            c("corrections").alias(Version.SETTLED_AS),
            c(Keyed.VERSION).is_in(c("origins")).alias(Version.IS_SETTLED_HERE),
            (c("repeats") == "keep").alias(Version.KEEPS_REPEATS),
        )

    def left_out(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The good lines that were dismissed from a version of which other lines were not.

        Their version goes on without them. One that was dismissed whole is judged as it is, and so
        comes in if what kept it out is undone.
        """
        chosen = self.dismissals.filter(~c("faults").str.starts_with("duplicate_"))
        lines = _of_orders_named(lines, chosen).with_columns(occurrence(Keyed.VERSION))
        same_line = [Keyed.KEY, _SAYS, Keyed.CONTENT, "_occurrence"]
        held = c("faults").str.contains("^held_back:|^order_conflict:")
        origins = (
            lines.join(chosen.filter(held).select(*_ORIGIN, "faults"), on=_ORIGIN)
            .group_by(same_line)
            .agg(c("faults").first().alias(Folded.HOLD), since=c(OfReading.POSITION).min())
        )
        is_dismissed = (c(OfReading.POSITION) >= c("since")).fill_null(False)
        return (
            lines.drop(Folded.HOLD)
            .join(origins, on=same_line, how="left")
            .filter(is_dismissed & ~is_dismissed.all().over(Keyed.VERSION))
            .select(*ROW, Keyed.VERSION, Folded.HOLD)
        )


def _of_orders_named(lines: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """Every line of the orders that the decisions were made on, with what its version says."""
    origins = lines.join(decisions, on=_ORIGIN, how="semi")
    named = lines.join(origins, on=Keyed.KEY, how="semi")
    return named.with_columns(c(Keyed.CONTENT).sum().over(Keyed.VERSION).alias(_SAYS))
