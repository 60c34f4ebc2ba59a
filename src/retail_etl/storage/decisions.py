"""The table `decisions`, as a run sees it."""

import polars as pl

from retail_etl.model.columns import LINE, OfReading
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.tables import DECISIONS
from retail_etl.storage.ledger import Ledger, Reading
from retail_etl.storage.transaction import Transaction

# Faults that come from a row's neighbours. Among others, the same row may be perfectly good.
_OF_CONTEXT = ["order_conflict", "held_back", "duplicate_key", "amount_mismatch:order_"]
ONE_SETTLEMENT = ["run_id", "kind", "file_id", "order_id"]

c = pl.col


class Decisions:
    """Changes stay in memory until `write`."""

    def __init__(self, transaction: Transaction, ledger: Ledger) -> None:
        self._transaction = transaction
        self._ledger = ledger
        self._stored = transaction.stage.read(DECISIONS)
        self.all = self._stored.sort("decision_id")

    def add(self, decisions: pl.DataFrame) -> pl.DataFrame:
        """Number them as this run's, and return them so. Columns that they lack are null."""
        numbered = decisions.with_columns(
            decision_id=pl.int_range(pl.len()) + self.all.height + 1,
            run_id=pl.lit(self._transaction.run_id),
            last_file_id=pl.lit(self._ledger.next_id() - 1, pl.Int64),
        )
        added = pl.concat([self.all.clear(), numbered], how="diagonal").select(DECISIONS.names)
        self.all = pl.concat([self.all, added])
        return added

    def undo(self, chosen: pl.Expr) -> pl.DataFrame:
        """Take the chosen ones out of force, and return those that were in it.

        An order is settled on each of its lines, and any one of these would keep it settled.
        """
        is_settled_too = chosen.any().over(ONE_SETTLEMENT) & (c("kind") == "settlement")
        chosen = (chosen | is_settled_too) & c("undone_by").is_null()
        undone = self.all.filter(chosen)
        by = pl.when(chosen).then(pl.lit(self._transaction.run_id)).otherwise("undone_by")
        self.all = self.all.with_columns(undone_by=by)
        return undone

    def in_force(self) -> pl.DataFrame:
        """Those about rows, with their `OfReading.INPUT` and the source that it has now."""
        decisions = self.all.filter(c("undone_by").is_null(), c("kind") != "forget")
        if decisions.is_empty():
            return decisions.with_columns(pl.lit(None, pl.Int64).alias(OfReading.INPUT))
        inputs = self._ledger.for_the_fold().select("file_id", OfReading.INPUT)
        files = self._ledger.files.join(inputs, on="file_id", maintain_order="left")
        sources = files.filter("in_force").group_by(OfReading.INPUT).agg(now=c("source").last())
        return (
            decisions.join(inputs, on="file_id", maintain_order="left")
            .join(sources, on=OfReading.INPUT, how="left", maintain_order="left")
            .with_columns(source=pl.coalesce("now", "source"))
            .drop("now")
        )

    def for_checking(self, reading: Reading) -> pl.DataFrame:
        """What `check_as_decided` is to apply to this reading.

        That is every fix, and the dismissals of rows that were bad in themselves: such a row stays
        out even where other settings would let it pass, but only in files that are read later.
        """
        decisions = self.in_force()
        if decisions.is_empty():
            return decisions
        own = self._ledger.for_the_fold().filter(file_id=reading.file_id)[OfReading.INPUT].item()
        is_own = c(OfReading.INPUT) == own
        first_id = reading.rebuilt_from or reading.file_id
        is_later = (c("last_file_id") < first_id) | (c("file_id") == first_id)
        is_of_context = c("faults").str.contains(rf"(^|{SEPARATOR})({'|'.join(_OF_CONTEXT)})")
        keeps_out = (c("kind") == "dismissal") & is_later & ~is_of_context
        return decisions.filter(
            (c("kind") == "fix") | keeps_out, is_own | (c("source") == reading.source)
        ).with_columns(pl.when(is_own).then(LINE))

    def entangled_orders(self) -> pl.Series:
        """The orders that a fix moves a row out of or into, or once did. They go together."""
        moves = self.all.drop_nulls("moved_to")
        return pl.concat([moves["order_id"], moves["moved_to"]]).unique()

    def write(self) -> None:
        """Stage the decisions that were made or undone since the last call."""
        same = ["decision_id", "undone_by"]
        changed = self.all.join(self._stored, on=same, how="anti", nulls_equal=True)
        if changed.height:
            outdated = c("decision_id").is_in(changed["decision_id"].implode())
            self._transaction.update(DECISIONS, outdated)
            self._transaction.append(DECISIONS, changed)
        self._stored = self.all
