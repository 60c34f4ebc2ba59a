"""Finding products, customers and places whose headers are only partly known."""

from dataclasses import dataclass

from retail_etl.contract.headers import find_column, simplify
from retail_etl.contract.model import Field
from retail_etl.contract.owners import distance, may_hold, owner_of
from retail_etl.infer.finding import Finding, follows
from retail_etl.infer.values import Values


@dataclass(frozen=True)
class _Sought:
    """A header must have all the classes of words in `needs`, and may have those in `allows`."""

    needs: set[str]
    allows: set[str]
    is_text: bool = True


_OF_A_PLACE = {"name", "customer", "store", "shipping", "order", "sale", "revenue", "payment"}
_SOUGHT: dict[Field, _Sought] = {
    "product_id": _Sought({"product", "id"}, {"order", "lines"}, is_text=False),
    "product_name": _Sought({"product"}, {"name", "sale", "order", "lines"}),
    "category": _Sought({"category"}, {"name", "product", "type"}),
    "customer_id": _Sought({"customer", "id"}, {"order"}, is_text=False),
    "customer_name": _Sought({"customer", "name"}, {"order"}),
    "store": _Sought({"store"}, {"name", "sale", "revenue"}),
    "city": _Sought({"city"}, _OF_A_PLACE),
    "region": _Sought({"region"}, _OF_A_PLACE),
    "country": _Sought({"country"}, _OF_A_PLACE),
}
FIELDS = (*_SOUGHT, "sku", "customer_email", "segment", "state")


def find(finding: Finding) -> None:
    _drop_a_lines_own_id(finding)
    for field, sought in _SOUGHT.items():
        if finding.is_open(field):
            _find_by_words(finding, field, sought)
    if finding.lacks("product_name") and (column := _product_by_values(finding)):
        finding.take("product_name", column)
    if finding.lacks("category") and (column := _kind_of_product(finding)):
        finding.take("category", column)


def _drop_a_lines_own_id(finding: Finding) -> None:
    """In a table of an order's items, an `item_id` that never repeats is no product's, if the SKUs do."""
    named, sku = finding.of("product_id"), find_column("sku", list(finding.sample))
    is_joined = any(owner_of(name)[0] == "order" for name in finding.sample)
    if not (named and sku and is_joined and finding.is_open("product_id")):
        return
    if simplify(named.name) == "itemid" and named.is_unique and not finding.sample[sku].is_unique:
        finding.ignore(named)


def _find_by_words(finding: Finding, field: Field, sought: _Sought) -> None:
    """A column of names also takes the place of one that has only codes."""
    named = finding.of(field)
    if named and named.filled and (not sought.is_text or named.is_text):
        return
    if field == "product_id" and finding.of("sku"):
        return
    for column in sorted(finding.free(looked_up=True), key=lambda one: distance(one.name)):
        owner = owner_of(column.name)[0]
        classes = column.classes | ({owner} if owner and column.is_named("name") else set())
        is_named = sought.needs <= classes <= sought.needs | sought.allows
        is_allowed = not owner or may_hold(owner, field)
        if (
            is_named
            and is_allowed
            and column.filled > 0.5
            and (column.is_text or not sought.is_text)
        ):
            finding.take(field, column)
            return


def _product_by_values(finding: Finding) -> Values | None:
    """What tells an order's lines apart, or what a price goes with.

    A person's name must never pass for a product's, so nothing less will do.
    """
    texts = [one for one in finding.free() if one.classes <= {"name"} and not distance(one.name)]
    is_joined = any(distance(name) == 1 for name in finding.sample)
    if is_joined and (named := [one for one in texts if one.classes and one.is_text]):
        return named[0]
    if product := finding.product:
        return next(
            (one for one in texts if one.classes and one.is_text and follows(product, one)), None
        )
    texts = [one for one in texts if one.filled > 0.9 and one.distinct > 1 and one.is_text]
    number, price = finding.of("order_id"), finding.of("unit_price")
    for column in sorted(texts, key=lambda one: (not one.classes, -one.distinct)):
        varies_in_orders = number and follows(number, column) is False
        repeats = column.cells.count() - column.distinct
        has_its_price = price and price.distinct > 1 and repeats > 1 and follows(column, price)
        if (varies_in_orders and not finding.of("line_id")) or has_its_price:
            return column
    return None


def _kind_of_product(finding: Finding) -> Values | None:
    """A column such as `Coffee Type`, if each product has but one. Names beat abbreviations."""
    product = finding.product
    kinds = (one for one in finding.free(looked_up=True) if one.classes - {"name"} == {"type"})
    for column in sorted(kinds, key=lambda one: not one.is_named("name")):
        is_allowed = owner_of(column.name)[0] in (None, "product") and column.is_text
        if (
            product
            and is_allowed
            and 1 < column.distinct < product.distinct
            and follows(product, column)
        ):
            return column
    return None
