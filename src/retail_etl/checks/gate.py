"""The gate: when a file is too bad to load even its good rows."""

from retail_etl.checks.order_money import SHORTFALL
from retail_etl.checks.tally import Tally
from retail_etl.contract.model import Contract
from retail_etl.infer import doubts
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import Checked
from retail_etl.model.errors import RefusedError
from retail_etl.model.results import Balance, Rows
from retail_etl.model.wording import plain_money

_ENOUGH_ROWS = 100
_MOST_MISMATCHED = 0.05
_MOST_BAD = 0.5


def require_passable(tally: Tally, plan: Plan) -> None:
    """Raises `RefusedError` if the file is too bad. Rows that were dismissed do not count."""
    if not tally.rows["read"]:
        raise RefusedError("it has a header but no data rows. Export a period that has orders.")
    _require_understood(tally, plan)
    read, bad = (tally.rows[side] - tally.dismissed for side in ("read", "rejected"))
    if not bad:
        return
    mismatched = tally.reasons["amount_mismatch"]
    many_mismatched = read >= _ENOUGH_ROWS and mismatched > read * _MOST_MISMATCHED
    if tally.sums and (mismatched == read or mismatched > max(2, read / 2) or many_mismatched):
        stated, expected = tally.sums[Checked.STATED], tally.sums[Checked.EXPECTED]
        others = [one for one in plan.totals if one not in plan.columns.values()]
        raise doubts.total_disagrees(
            plan.columns["amount"], (mismatched, read), stated, expected, others
        )
    commonest = ", ".join(
        f"{code} {times:,}" for code, times in list(tally.commonest_reasons().items())[:4]
    )
    if bad == read:
        raise RefusedError(f"no row is good ({commonest}).")
    if read >= _ENOUGH_ROWS and bad > read * _MOST_BAD:
        raise RefusedError(
            f"{bad:,} of {read:,} rows are bad ({commonest}), so it is probably being misread."
        )
    require_strictly_good(Rows(read=read, rejected=bad), plan.contract)


def _require_understood(tally: Tally, plan: Plan) -> None:
    """The questions that only the checked rows can put, since they need each order's money."""
    if tally.unknown_words:
        raise doubts.unknown_statuses(tally.unknown_words)
    if tally.remarks[SHORTFALL] and plan.contract.shortfall == "ask":
        raise doubts.shortfall(plan.columns["order_total"], tally.remarks[SHORTFALL])


def require_strictly_good(rows: Rows, contract: Contract) -> None:
    if contract.strict and rows.rejected:
        raise RefusedError(
            f"{rows.rejected:,} of {rows.read:,} rows are bad, and the contract is strict."
        )
    if (
        contract.max_quarantined is not None
        and 100 * rows.rejected > contract.max_quarantined * rows.read
    ):
        raise RefusedError(
            f"{rows.rejected:,} of {rows.read:,} rows are bad, which is more than the "
            f"{contract.max_quarantined:g}% of --max-quarantined."
        )


def require_control_totals(rows: Rows, money: list[Balance], contract: Contract) -> None:
    """Control totals are held against all that the run read, rejected rows included."""
    if contract.expect_rows not in (None, rows.read):
        raise RefusedError(
            f"--expect-rows is {contract.expect_rows:,}, but {rows.read:,} rows were read. "
            "Check that the export is whole."
        )
    if contract.expect_amount is None:
        return
    if len(money) > 1:
        raise RefusedError(
            "--expect-amount cannot be checked across several currencies. Export each one apart."
        )
    read = (money or [Balance()])[0].read
    if read != contract.expect_amount:
        raise RefusedError(
            f"--expect-amount is {plain_money(contract.expect_amount, ',')}, but the amounts read add up to "
            f"{plain_money(read, ',')}. Check that the export is whole."
        )
