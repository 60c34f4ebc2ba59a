"""Finding the quantity, the price and the total, by the words of their headers and by arithmetic."""

from retail_etl.contract.headers import is_rate, meant, says_of_tax
from retail_etl.contract.mapping import WHOLE_ORDER, map_flag
from retail_etl.contract.model import Field
from retail_etl.contract.owners import distance, is_looked_up, owner_of
from retail_etl.contract.questions import about_columns, answer
from retail_etl.infer.finding import Finding
from retail_etl.infer.products import Arithmetic, Triple, price_is_the_total, triples
from retail_etl.infer.values import Values
from retail_etl.model.errors import AmbiguousError

_NO_FIGURE = ("id", "date", "time", "year", "month", "day", "status", "type", "category", "name")
_NO_SALE = ("cost", "stock", "measure", "percent", "refund", "shipping")
_OF_A_TOTAL = ("amount", "total", "revenue")
_ALSO_TOTALS = ({"payment"}, {"net"}, {"sale"})
_MOST_COLUMNS = 20
_EVERY_ROW = 0.98


def find(finding: Finding) -> None:
    _check_the_orders_discount(finding)
    if not finding.is_open("amount", "total", "gross_amount", "order_subtotal", "order_total"):
        return
    _drop_what_is_no_figure(finding)
    if not (finding.of("quantity") and finding.of("unit_price")):
        _by_arithmetic(finding)
    _by_names(finding)
    _after_the_discount(finding)
    _add_a_total_to_check(finding)
    _add_a_total_less_the_discount(finding)


def _check_the_orders_discount(finding: Finding) -> None:
    """One that may be a share of the order is that share of each line. Its kind is settled later."""
    discount = finding.of("order_discount")
    if not discount or finding.of("discount") or not finding.is_open("order_discount", "discount"):
        return
    if not discount.is_numeric or discount.has_signs or discount.is_named("amount", "total"):
        return
    may_be_percents = (
        distance(discount.name) and discount.is_whole and (discount.numbers <= 100).all()
    )
    is_tested = any(distance(total.name) for total in finding.totals)
    if discount.numbers.is_between(0, 0.9).all() or (may_be_percents and not is_tested):
        finding.take("discount", discount)


def figures(finding: Finding) -> list[Values]:
    """The free columns of numbers that may be a quantity or money."""

    def is_named_otherwise(column: Values) -> bool:
        return column.is_named(*_NO_FIGURE) and not column.is_named(
            *_OF_A_TOTAL, "price", "quantity", "sale"
        )

    named = (one for one in finding.free() if not is_named_otherwise(one))
    return [one for one in named if one.is_numeric and not one.is_row_number][:_MOST_COLUMNS]


def is_no_sale(column: Values) -> bool:
    """A cost, a stock, a weight, or the tax or discount itself."""
    is_tax = column.is_named("tax") and not any(says_of_tax(column.name))
    is_discount = column.is_named("discount") and not column.is_named("after", "gross", "price")
    is_a_rate = is_rate(column.name) and not column.is_named("unit", "product", "price")
    return column.is_named(*_NO_SALE) or is_tax or is_discount or is_a_rate


def is_named_a_total(column: Values) -> bool:
    is_named = column.is_named(*_OF_A_TOTAL) or column.classes in _ALSO_TOTALS
    return is_named and not column.is_named("unit", "quantity", "id") and not is_no_sale(column)


def is_named_a_price(column: Values) -> bool:
    is_named = column.is_named("price") or column.classes >= {"unit", "amount"}
    return is_named and not column.is_named("total", "id") and not is_no_sale(column)


def _is_named_a_quantity(column: Values) -> bool:
    is_counted = column.classes <= {"sale", "id", "product", "unit", "total"} and column.is_count
    is_counted = is_counted and ("sold" in column.name.lower() or column.classes == {"unit"})
    is_named = column.is_named("quantity") and not column.is_named("price", "unit", "amount")
    return (is_named or is_counted) and not is_no_sale(column)


def _arithmetic(finding: Finding) -> Arithmetic:
    terms = (finding.of(field) for field in ("discount", "tax"))
    return Arithmetic(*(one if one and one.is_numeric else None for one in terms))


def _drop_what_is_no_figure(finding: Finding) -> None:
    """A blank or wordy column keeps its name only if no other could take its place."""
    totals = finding.totals
    worth = {one: finding.fullness(one) * one.is_numeric for one in totals}
    best = max(worth.values(), default=0)
    for total in totals:
        is_outdone = worth[total] < best - 0.1 and not WHOLE_ORDER.search(meant(total.name))
        if is_outdone or (not worth[total] and (best or _has_stand_in(finding, total))):
            finding.ignore(total)
    fields: tuple[Field, ...] = ("unit_price", "quantity")
    for field in fields:
        column = finding.of(field)
        is_unfit = column and finding.is_open(field) and not column.has_digits
        if column and is_unfit and (finding.totals or _has_stand_in(finding, column)):
            finding.ignore(column)


def _has_stand_in(finding: Finding, column: Values) -> bool:
    is_like = _is_named_a_quantity if column is finding.of("quantity") else _is_named_money
    return not column.has_digits and any(map(is_like, figures(finding)))


def _is_named_money(column: Values) -> bool:
    return is_named_a_total(column) or is_named_a_price(column)


def _by_arithmetic(finding: Finding) -> None:
    """Take the three columns that multiply, if their names leave no others as likely."""
    quantity, price, totals = finding.of("quantity"), finding.of("unit_price"), finding.totals
    if not finding.is_open("quantity", "unit_price"):
        return
    price = None if price and is_looked_up(price.name) else price
    free = figures(finding)
    # `Amount` may say how many, and `Jumlah` how much.
    counts = [one for one in (*free, *totals) if one.is_count or one.is_named("quantity")]
    found = triples(
        _arithmetic(finding),
        [quantity] if quantity else counts,
        [price] if price else [*free, *totals],
        [*totals, *free],
    )
    ranked = sorted(found, key=lambda triple: -_likelihood(triple, totals))
    if not ranked or is_no_sale(ranked[0].total):
        return
    best = ranked[0]
    is_as_likely = (
        _likelihood(one, totals) == _likelihood(best, totals)
        for one in ranked[1:]
        if one.total is not best.total
    )
    # A total that has its name already is not given up for an unnamed one.
    left = [
        one for one in totals if one not in (best.quantity, best.price) and not distance(one.name)
    ]
    if any(is_as_likely) or (
        left and best.total not in totals and not is_named_a_total(best.total)
    ):
        return
    if not quantity:
        finding.take("quantity", best.quantity)
    # A price is held against the total, so it must be more than a number that mostly fits.
    is_sure = best.fit >= _EVERY_ROW and (is_named_a_price(best.price) or best.total not in totals)
    if not price and (is_sure or best.price in totals):
        finding.take("unit_price", best.price)
    finding.take_as_total(best.total)


def _likelihood(triple: Triple, totals: list[Values]) -> int:
    quantity, price, total = triple.quantity, triple.price, triple.total
    score = 4 * (total in totals) + 4 * is_named_a_total(total) + 4 * is_named_a_price(price)
    score += 4 * _is_named_a_quantity(quantity) + (quantity.typical <= price.typical)
    return score - 16 * sum(map(is_no_sale, (quantity, price, total)))


def _by_names(finding: Finding) -> None:
    """Take a column whose header has the right word, if no other has it."""
    if finding.lacks("quantity"):
        counts = [one for one in figures(finding) if _is_named_a_quantity(one)]
        if only := _the_only(counts or _totals_that_count(finding)):
            finding.take("quantity", only)
    price = finding.of("unit_price")
    has_own_total = any(not WHOLE_ORDER.search(meant(one.name)) for one in finding.totals)
    if has_own_total or (price and not is_looked_up(price.name)):
        return
    prices = [one for one in figures(finding) if is_named_a_price(one)]
    totals = [one for one in figures(finding) if is_named_a_total(one) and one not in prices]
    if not (prices or totals or price):
        listed = (one for one in finding.free(looked_up=True) if owner_of(one.name)[0] == "product")
        prices = [one for one in listed if is_named_a_price(one) and one.is_numeric]
    only_price, only_total = _the_only(prices), _the_only(totals)
    if only_price and finding.is_open("unit_price") and (finding.of("quantity") or not totals):
        finding.take("unit_price", only_price)
    elif only_total:
        finding.take_as_total(only_total)
        if only_total.is_named("after"):
            for before in (one for one in totals if one.is_named("gross")):
                finding.ignore(before)
    elif not finding.mapping.has_value and not prices and not totals:
        _take_a_quantity_as_money(finding)


def _totals_that_count(finding: Finding) -> list[Values]:
    """Beside a price, an `Amount` of small whole numbers says how many."""
    price = finding.of("unit_price")
    vague = (one for one in finding.totals if one.classes == {"amount"} and one.is_count)
    return [
        one
        for one in vague
        if price
        and price.is_numeric
        and (one.numbers < price.numbers / 2).sum() > finding.sample.rows / 2
    ]


def _take_a_quantity_as_money(finding: Finding) -> None:
    """Some languages have one word for both."""
    quantity = finding.of("quantity")
    if quantity and quantity.is_numeric and (quantity.has_signs or quantity.typical >= 5000):
        finding.take_as_total(quantity)


def _the_only(columns: list[Values]) -> Values | None:
    """The one that stands out by its name or, if the best hold the same, the first of those."""

    def rank(column: Values) -> tuple[int, bool, bool, bool]:
        is_final, is_sold = column.is_named("net", "after"), column.is_named("sale", "revenue")
        return (
            distance(column.name),
            column.filled < 0.5,
            column.is_named("gross"),
            not (is_final or is_sold),
        )

    best = [one for one in columns if rank(one) == min(map(rank, columns))]
    return best[0] if best and all(one.numbers.equals(best[0].numbers) for one in best) else None


def _after_the_discount(finding: Finding) -> None:
    """A price that is another less the discount is what was paid, and nothing more comes off."""
    price, discount = finding.of("unit_price"), finding.of("discount")
    if not price or finding.totals or not finding.is_open("unit_price", "discount"):
        return
    others = [one for one in figures(finding) if is_named_a_price(one)]
    less_discount = Arithmetic(discount if discount and discount.is_numeric else None, None)
    for other in others:
        higher, lower = sorted((price, other), key=lambda one: -one.numbers.sum())
        is_named = lower.is_named("after") or lower.is_named("discount") > lower.is_named("gross")
        differs = not higher.numbers.equals(lower.numbers)
        is_proved = differs and less_discount.fit(None, higher, lower) >= _EVERY_ROW
        if is_proved or (is_named and (lower.numbers <= higher.numbers).all()):
            for column in filter(None, (higher, discount)):
                finding.ignore(column)
            finding.take("unit_price", lower)
            return


def _add_a_total_to_check(finding: Finding) -> None:
    """A further total may show a discount that the others do not."""
    price, quantity, totals = finding.of("unit_price"), finding.of("quantity"), finding.totals
    base = price or next(iter(totals), None)
    if not base or is_looked_up(base.name):
        return
    arithmetic, times = _arithmetic(finding), quantity if price else None
    named = (one for one in finding.free() if is_named_a_total(one) or one.is_named("after", "net"))
    for column in (one for one in named if one.is_numeric and not is_no_sale(one)):
        is_final = column.is_named("after") and column.is_named("discount")
        is_wanted = is_final or (price and not totals)
        if not is_wanted or distance(column.name) or not arithmetic.is_near(times, base, column):
            continue
        if is_final and not finding.of("discount") and _is_below(column, totals):
            for higher in filter(None, (*totals, price)):
                finding.ignore(higher)
            finding.take_as_total(column)
        elif is_named_a_total(column) or arithmetic.fit(times, base, column) >= 0.8:
            finding.take_as_total(column)


def _add_a_total_less_the_discount(finding: Finding) -> None:
    """A `Final` that is the total less the discount shows that the total stands before it."""
    discount = finding.of("discount") or finding.of("order_discount")
    totals = [one for one in finding.totals if one.is_numeric]
    if not (discount and discount.is_numeric and len(totals) == 1):
        return
    total, less_discount = totals[0], Arithmetic(discount, None)
    named = (one for one in figures(finding) if one.is_named("net", "after", "payment"))
    for column in (one for one in named if not is_no_sale(one) and _is_below(one, totals)):
        # What was paid may be a part or nothing, so no row may differ.
        is_filled = (column.numbers.fill_null(0) != 0).sum() == (total.numbers != 0).sum()
        if is_filled and less_discount.fit(None, total, column) == 1:
            finding.take_as_total(column)
            return


def _is_below(column: Values, totals: list[Values]) -> bool:
    others = [one.numbers for one in totals if one.is_numeric]
    return any((column.numbers < one).any() and (column.numbers <= one).all() for one in others)


def check_the_price(finding: Finding) -> None:
    """A `Price` that grows with the quantity, for one and the same product, is the line's total.

    Raises:
        AmbiguousError: If only a few rows say so.
    """
    quantity, price = finding.of("quantity"), finding.of("unit_price")
    product = finding.product
    if not (quantity and price and product) or finding.totals or is_looked_up(price.name):
        return
    if not finding.is_open("unit_price", "amount", "total", "gross_amount") or price.is_named(
        "unit"
    ):
        return
    as_total, as_price = price_is_the_total(quantity, price, product)
    finding.wants_more |= as_price < 10
    if as_total >= max(3, 3 * as_price) and as_total * 20 >= min(product.distinct, price.distinct):
        finding.take_as_total(price)
    elif (
        as_total > max(1, as_price) and as_total * 20 >= price.distinct and finding.sample.is_whole
    ):
        raise _price_or_total(price.name)


def _price_or_total(column: str) -> AmbiguousError:
    answers = (
        answer("The line's total", columns={"amount": column, "unit_price": ""}),
        answer("The price of one", columns={"unit_price": column}),
    )
    return AmbiguousError(
        f"column {column!r} grows with the quantity. If it is the line's total, use "
        f"{map_flag('amount', column)}; if it is the price of one, {map_flag('unit_price', column)}.",
        about_columns(
            "amount", f"“{column}” grows with the quantity. What is it?", [column], *answers
        ),
    )
