"""Map a sheet by names, values and arithmetic together."""

from collections.abc import Callable
from typing import cast

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import known_as, simplify, synonyms
from retail_etl.contract.mapping import Found
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import distance, owned
from retail_etl.infer import find_descriptions, find_money, subtotals
from retail_etl.infer.finding import Finding, follows
from retail_etl.infer.values import Sample, Values
from retail_etl.model.shape import CALENDAR_DAY, POSITION, REFUNDED_SUM, ROW_TYPE, Shape
from retail_etl.readers.sheet import Sheet

_FITS: dict[Field, Callable[[Values], bool]] = {
    "order_id": lambda column: column.has_digits,
    "order_date": lambda column: column.may_be_date,
    "quantity": lambda column: column.is_numeric,
    "unit_price": lambda column: column.is_numeric,
    **dict.fromkeys(find_descriptions.FIELDS, lambda _: True),
}
_KEYS: dict[str, Field] = {"order": "order_id", "product": "product_id", "customer": "customer_id"}
_NOT_THE_ORDERS = (
    "product",
    "customer",
    "store",
    "staff",
    "category",
    "lines",
    "payment",
    "refund",
)
_NO_ID = ("date", "time", "amount", "total", "price", "quantity", "status", "type", "shipping")
_VAGUE_IDS = ("ref", "reference", "number")
_MUCH_FULLER = 0.1


def find(sheet: Sheet, contract: Contract, earlier: Found | None) -> Found:
    """What the sheet's values add to its names.

    Args:
        earlier: What was found in the source's last file with this header. Its ids and descriptions
            stay, so that one order reads alike in both.
    """
    start = _still_holding(earlier) if earlier else Found(columns=_keys(sheet.shape))
    if not (contract.synonyms and sheet.parts):
        return start if contract.synonyms else Found()
    first = Sample.of_first_rows(sheet)
    finding = _search(Finding(first, contract, start), is_new=earlier is None)
    if finding.wants_more and not first.is_whole:
        finding = _search(Finding(Sample.of_all(sheet), contract, start), is_new=earlier is None)
    if mark := subtotals.marked_by(Finding(first, contract, finding.found)):
        finding.mark_subtotals(mark)
    return finding.found


def _still_holding(earlier: Found) -> Found:
    """A total that was blank then may be filled now."""
    kept = [
        name for name in earlier.ignored if known_as(name, "amount") not in synonyms()["amount"]
    ]
    return earlier.model_copy(update={"ignored": kept, "subtotal_mark": None})


def _keys(shape: Shape) -> dict[Field, str]:
    """The column that a table is joined by is the id of what that table lists. Refunds are known too."""
    by_id = (one for one in shape.joins if one.owner == "order" or "id" in classes_in(one.column))
    keys = {_KEYS[one.owner]: one.column for one in reversed(list(by_id)) if one.owner in _KEYS}
    if any(one.owner == "calendar" for one in shape.joins):
        keys["order_date"] = CALENDAR_DAY
    if shape.refunds_in:
        keys |= {"refund_total": REFUNDED_SUM, "line_type": ROW_TYPE}
    if shape.as_returns is not None:
        keys |= cast(dict[Field, str], shape.as_returns) | {"line_type": ROW_TYPE}
    return keys


def _search(finding: Finding, *, is_new: bool) -> Finding:
    if not finding.sample.rows:
        return finding
    before = finding.found
    if is_new:
        _find_order_id(finding)
    for field in _FITS:
        if is_new or field not in (*find_descriptions.FIELDS, "order_id"):
            _prefer_what_fits(finding, field)
    _find_date(finding)
    _require_a_clock(finding)
    find_money.find(finding)
    is_complete = finding.mapping.has_value and (finding.of("order_date") or finding.contract.date)
    finding.wants_more |= finding.found != before or not is_complete
    if is_new:
        find_descriptions.find(finding)
    if _has_lines(finding):
        finding.note_lines()
    find_money.check_the_price(finding)
    return finding


def _prefer_what_fits(finding: Finding, field: Field) -> None:
    """Of columns with the field's name, a blank or unfitting one yields to a full one."""
    column, fits = finding.of(field), _FITS[field]
    if not column or not finding.is_open(field):
        return
    rivals = [finding.sample[name] for name in finding.mapping.others.get(field, ())]
    if not rivals and field in find_descriptions.FIELDS:
        return
    for twin in (one for one in rivals if one.raw.equals(column.raw)):
        finding.ignore(twin)
    worth = finding.fullness(column) * fits(column)
    better = (one for one in rivals if finding.fullness(one) * fits(one) > worth + _MUCH_FULLER)
    if worth < 1 and (best := next(better, None)):
        if not worth:
            finding.ignore(column)
        finding.take(field, best)


def dates_of_sale(finding: Finding) -> list[Values]:
    """The columns that may hold the day of the sale, the likeliest first."""
    found = (one for one in finding.free() if not one.is_named("other_day", "refund"))
    dated = [one for one in found if one.is_date or (one.is_named("date") and one.may_be_date)]
    return sorted(dated, key=lambda one: _date_rank(finding, one))


def _date_rank(finding: Finding, column: Values) -> tuple[bool, bool, bool, bool, bool]:
    return (
        finding.fullness(column) < 0.5,
        column.is_named("shipping", "cost"),
        column.is_named("month", "year", "measure") and not column.is_named("date"),
        column.is_named("payment"),
        not column.is_named("order", "sale", "revenue"),
    )


def _find_date(finding: Finding) -> None:
    """The likeliest by its name. Among equals, a sale comes before all that follows from it."""
    named = finding.of("order_date")
    if not finding.is_open("order_date") or finding.contract.date_format:
        return
    if named and named.may_be_date and finding.fullness(named) >= 0.5:
        return
    dated = [] if finding.contract.date and not named else dates_of_sale(finding)
    if named and named.may_be_date:
        dated = [
            one for one in dated if finding.fullness(one) > 0.9 and not one.is_named("shipping")
        ]
    best = [one for one in dated if _date_rank(finding, one) == _date_rank(finding, dated[0])]
    earliest = (one for one in best if all(one is other or one.precedes(other) for other in best))
    chosen = next(earliest, None)
    if named and (chosen or (named.filled and not named.has_digits)):
        finding.ignore(named)
    if chosen:
        finding.take("order_date", chosen)


def _require_a_clock(finding: Finding) -> None:
    """`Jam` is the time in Indonesian, and something else in a bakery."""
    clock = finding.of("order_time")
    if (
        clock
        and finding.is_open("order_time")
        and clock.filled
        and clock.is_numeric
        and clock.is_whole
    ):
        finding.ignore(clock)


def _find_order_id(finding: Finding) -> None:
    """A file needs none, so only a column whose name and values both fit is taken."""
    if not finding.is_open("order_id") or finding.contract.key:
        return
    if "order_id" in finding.found.columns or "order_id" in finding.contract.require:
        return
    while (named := finding.of("order_id")) and _is_no_id(finding, named):
        finding.ignore(named)
        finding.wants_more = True
    if (
        named
        and named.name != finding.mapping.columns.get("line_id")
        and named.name.lower() != "id"
    ):
        return
    for column in sorted(finding.free(), key=lambda one: distance(one.name)):
        is_of_orders = column.is_named("order") or column.name == owned("order", "id")
        is_of_orders = is_of_orders or (
            simplify(column.name) in _VAGUE_IDS and _groups_the_lines(finding, column)
        )
        if (
            is_of_orders
            and column.is_named("id")
            and not column.is_named(*_NOT_THE_ORDERS, *_NO_ID)
        ):
            day = finding.of("order_date")
            if not _is_no_id(finding, column) and not (day and follows(column, day) is False):
                finding.take("order_id", column)
                return


def _groups_the_lines(finding: Finding, column: Values) -> bool:
    """As a `Ref` does that repeats only on neighbouring rows of one day. A product's would not."""
    day, cells = finding.of("order_date"), column.cells
    is_in_runs = (
        cells.rle().len() == column.distinct and 2 * column.distinct > finding.sample.rows / 3
    )
    return bool(
        day and is_in_runs and column.filled == 1 and column.distinct > 1 and follows(column, day)
    )


def _is_no_id(finding: Finding, column: Values) -> bool:
    """It is mostly blank, holds a few words such as `Sale`, or is a nested line's own."""
    if POSITION in finding.sample and not distance(column.name) and column.is_unique:
        of_orders = (one for one in finding.free() if distance(one.name) == 1)
        if any(one.classes == {"order", "id"} and not one.is_unique for one in of_orders):
            return True
    is_of_words = column.filled > 0 and not column.has_digits and column.distinct <= 5
    is_of_words = is_of_words and finding.sample.rows > 4 * column.distinct
    # As where a sale has either an invoice or a receipt number.
    others = (one for one in finding.free() if one.is_named("order") and one.is_named("id"))
    is_one_of_two = any((one.cells.is_null() != column.cells.is_null()).all() for one in others)
    is_sparse = 0 < column.filled < (1 if is_one_of_two else 0.5) and finding.sample.rows >= 10
    return is_of_words or is_sparse


def _has_lines(finding: Finding) -> bool:
    """Whether orders commonly have several rows, on one day, that differ in their money."""
    number, day = finding.of("order_id"), finding.of("order_date")
    value = next(iter(finding.totals), None) or finding.of("unit_price")
    if not (number and day and value) or finding.product or finding.of("updated_at"):
        return False
    repeats = number.cells.count() - number.distinct
    is_common = repeats >= max(3, finding.sample.rows / 5)
    return is_common and bool(follows(number, day)) and follows(number, value) is False
