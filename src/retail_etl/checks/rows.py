"""Check a table of text that holds whole orders. Every row comes back, typed, with all of its faults."""

import polars as pl

from retail_etl.checks import extras, inside_tax, orders, rules
from retail_etl.checks.amounts import IS_SUMMARY, read_amounts
from retail_etl.checks.inside_tax import TAX_ON_SHIPPING
from retail_etl.checks.order_money import share_order_money
from retail_etl.checks.reasons import REMARK, faults, flag, mark
from retail_etl.checks.refunds import read_refunds
from retail_etl.checks.signs import IS_COUPON
from retail_etl.contract.model import Field
from retail_etl.contract.owners import owned
from retail_etl.infer import currency, dates, identity, receipts, statuses
from retail_etl.infer.plan import DATE_FIELDS, NUMBER_FIELDS, PLACE_FIELDS, Plan, by_distinct
from retail_etl.model.columns import MONEY, Checked
from retail_etl.model.faults import Fault
from retail_etl.model.tables import EXCLUDED, OF_THE_ORDER

_ATTRIBUTES: tuple[Field, ...] = ("segment", "product_name", "category", *PLACE_FIELDS)

c = pl.col


def check(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add the columns of a fact and of its dimensions, and a boolean column for each fault found."""
    rows = orders.group(text.with_columns(identity.clean(plan, "order_id")), plan)
    rows = orders.fill_down(rows, plan)
    rows = _read_dates(extras.read(_read_names(rows, plan), plan), plan)
    rows = read_amounts(rows.hstack(statuses.read(rows, plan)), plan)
    rows = _flag_receipt_totals(inside_tax.presume(_mark_void(rows), plan), plan)
    rows = _flag_orphans(_apply_contract(rows, plan), plan)
    rows = orders.flag_duplicates(_flag_malformed(rows, plan), plan)
    rows = extras.work_out(inside_tax.take_out(share_order_money(rows, plan), plan), plan)
    return read_refunds(rows, plan).with_columns(
        c(TAX_ON_SHIPPING).replace(0, None).cast(MONEY),
        tax_charged="tax",
        shipping_charged="shipping",
        tip_beside=c(Checked.TIP).cast(MONEY),
        gift_cards_beside=c(Checked.GIFT_CARDS).cast(MONEY),
    )


def _mark_void(rows: pl.DataFrame) -> pl.DataFrame:
    """A return that is called cancelled is the cancellation itself. Only one that failed is void."""
    derived = pl.when(c(IS_COUPON) | c(IS_SUMMARY)).then(pl.lit(OF_THE_ORDER)).otherwise("derived")
    return rows.with_columns(
        is_voided=pl.when("is_return").then(Checked.FAILED).otherwise(Checked.VOID), derived=derived
    )


def _flag_receipt_totals(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Those that fit their items were skipped."""
    if not (plan.has_receipt_totals and plan.mapped.keys() >= {"order_id", "product_name"}):
        return rows
    return flag(rows, {Fault("amount_mismatch", "product_name"): receipts.is_labelled(plan)})


def _read_names(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    contract = plan.contract
    rows = rows.with_columns(
        identity.clean(plan, "line_id"),
        identity.customer_ids(rows, plan).alias("customer_id"),
        identity.product_ids(rows, plan),
        identity.location_ids(rows, plan),
        identity.customer_name(plan).alias("customer_name"),
        *(plan.text(field) for field in (*_ATTRIBUTES, "currency")),
        source=pl.lit(contract.source),
        till_id=plan.text("till"),
        platform_order_id=identity.platform_id(plan),
    )
    if "currency" in plan.columns:
        rows = rows.with_columns(by_distinct(rows["currency"], currency.units))
    keys: list[Field] = [field for field in ("order_id", "line_id") if field in plan.columns]
    required = [field for field in contract.require if field not in (*NUMBER_FIELDS, *DATE_FIELDS)]
    missing = {Fault("missing_value", field): plan.text(field).is_null() for field in required}
    if plan.has_numbers:
        missing = {Fault("missing_value", "order_id"): c("order_id").is_null()} | missing
    damaged = {
        Fault("damaged_id", field): pl.lit(identity.is_damaged(rows[field])) for field in keys
    }
    remarks = {f"{REMARK}damaged ids": identity.has_damaged_member(rows, plan)}
    return mark(flag(rows, missing | damaged), remarks)


def _read_dates(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    rows = rows.with_columns(
        order_date=pl.lit(plan.contract.date, pl.Date),
        updated_at=pl.lit(None, pl.Datetime("us", "UTC")),
    )
    clock: Field = "order_time" if "order_time" in plan.columns else "order_date"
    rows = rows.with_columns(dates.minutes(rows.with_columns(plan.text(clock))[clock]))
    for field in DATE_FIELDS:
        if field not in plan.columns:
            continue
        cells, spelling = (
            rows.select(plan.text(field)).to_series(),
            plan.date_spellings.get(plan.columns[field], "iso"),
        )
        is_day = field != "updated_at"
        parsed = (
            dates.parse_days(cells, spelling, plan.contract)
            if is_day
            else dates.parse_instants(cells, spelling)
        )
        needed = field == "order_date" or field in plan.contract.require
        found = {
            Fault("missing_value", field): pl.lit(parsed["blank"]) & needed,
            Fault("invalid_date", field): c(field).is_null() & ~parsed["blank"],
        }
        rows = flag(rows.with_columns(parsed["value"].alias(field)), found)
    return rows


def _apply_contract(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    contract, found, warnings = plan.contract, {}, []
    if contract.statuses:
        found[Fault("invalid_status", "status")] = ~c("status").is_in(contract.statuses)
    is_looked_at = contract.rules or contract.exclude
    seen = extras.work_out(inside_tax.take_out(rows, plan), plan) if is_looked_at else rows
    if contract.exclude:
        is_excluded = rules.evaluated(
            seen, rules.Formula("exclude", contract.exclude), plan
        ).fill_null(False)
        status = pl.when(is_excluded).then(pl.lit(EXCLUDED)).otherwise("status")
        rows = rows.with_columns(c("is_voided") | is_excluded, status=status)
    for rule in contract.rules:
        broken = rules.evaluated(seen, rules.of_rule(rule), plan).eq_missing(False)  # null passes
        if rule.action == "reject":
            found[Fault(rule.name)] = pl.lit(broken)
        else:
            warnings.append(broken.alias(f"{REMARK}rule {rule.name}"))
    return flag(rows.with_columns(warnings), found)


def _flag_orphans(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A joined line without its order has no date, until a fix gives it one."""
    if not plan.shape.joins_orders:
        return rows
    is_orphan = c(plan.cell_of(owned("order", "id"))).is_null() & c("order_id").is_not_null()
    is_orphan &= c("order_date").is_null()
    undated = Fault("missing_value", "order_date")
    if undated in faults(rows):
        rows = rows.with_columns(c(undated.column) & ~is_orphan)
    return flag(rows, {Fault("missing_order"): is_orphan})


def _flag_malformed(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The cells of such a row may be in the wrong columns, so nothing else is said of it."""
    malformed = rows.select(orders.is_malformed(plan)).to_series()
    if not malformed.any():
        return rows
    unknown = {
        "amount": pl.lit(None, MONEY),
        "currency": pl.lit(plan.currency, pl.String),
        "is_return": pl.lit(False),
        **dict.fromkeys(("store", "till_id", "platform_order_id"), pl.lit(None, pl.String)),
    }
    return rows.with_columns(
        *(c(fault.column) & ~malformed for fault in faults(rows)),
        *(
            pl.when(malformed).then(value).otherwise(name).alias(name)
            for name, value in unknown.items()
        ),
        malformed.alias(Fault("malformed_row").column),
    )
