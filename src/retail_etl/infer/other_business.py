"""A bank statement, a payroll and a list of purchases have dates and money too. They are asked about."""

import shlex

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import find_column
from retail_etl.contract.mapping import UnmappedError, looks_like_data
from retail_etl.contract.questions import about_columns, answer
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import AmbiguousError, NoExportError

_OF_SALES = {"customer", "sale", "revenue"}
_OF_GOODS = {"quantity", "product_name", "product_id", "sku"}
_OF_STAFF = ("of_a_payroll", "of_an_employee", "of_a_staff_list")


def require_sales(plan: Plan) -> None:
    """Raises `AmbiguousError` if a column tells of something else, and none of sales."""
    contract = plan.contract
    # Whoever names the column of money has said what the file is.
    if not contract.synonyms or contract.columns.keys() & {"amount", "unit_price", "total"}:
        return
    if any(classes_in(one) & _OF_SALES for one in plan.header if not _is_a_purchase(one)):
        return
    for what, column in _signs(plan):
        if not any(find_column(name, [column]) for name in contract.unused):
            text = f"With its column “{column}”, it looks like {what}. Does it hold sales?"
            yes = answer("Yes, each row is a sale", unused=[column.replace(",", " ")])
            raise AmbiguousError(
                f"with its column {column!r} it looks like {what}, and not like sales. Load the "
                f"export of your orders instead. If these are sales, use {shlex.join(yes.flags)}.",
                about_columns("amount", text, [column], yes),
            )


def require_an_export(header: list[str], unmapped: UnmappedError) -> None:
    """Raises `NoExportError` if the table has no money or goods, and is about staff or has no figures."""
    if "amount" not in unmapped.absent or unmapped.mapped.keys() & _OF_GOODS:
        return
    number = unmapped.mapped.get("order_id", "id")
    if number.lower() != "id" or any(classes_in(one) & _OF_SALES for one in header):
        return
    words = vocabulary("columns")
    is_of_staff = any(words[kind].among(one) for kind in _OF_STAFF for one in header)
    has_candidates = unmapped.question and unmapped.question.answers
    if is_of_staff or ("order_date" in unmapped.absent and not has_candidates):
        way_out = "name its columns with --map order_date=COLUMN --map amount=COLUMN"
        if looks_like_data(header):
            way_out = "add a header row that names the columns"
        raise NoExportError(
            "it is no export of orders: no column says what was sold, or for how much. Load the "
            f"file that your till or shop system exports. If this is that file, {way_out}."
        )


def _is_a_purchase(column: str) -> bool:
    return vocabulary("columns")["of_a_purchase"].among(column)


def _signs(plan: Plan) -> list[tuple[str, str]]:
    def named(words: str) -> list[str]:
        free = (one for one in plan.header if one not in plan.mapped.values())
        return [one for one in free if vocabulary("columns")[words].among(one)]

    fields, found = plan.mapped.keys(), []
    if not fields & {"order_id", "quantity", "sku", "product_id"}:
        found += [("a bank statement", one) for one in named("of_a_bank")]
    is_of_pay = any(map(vocabulary("columns")["of_a_payroll"].among, plan.header))
    if is_of_pay and not fields & {"order_id", "product_name", "sku", "product_id"}:
        found += [("a payroll", one) for one in named("of_an_employee")]
    has_only_costs = "unit_price" not in fields and named("unit_cost")
    if any(map(_is_a_purchase, plan.header)) or has_only_costs:
        found += [("a list of purchases", one) for one in named("of_a_supplier")]
    return found[:1]
