"""What closing the invented shop's last month takes: a second channel in euros, costs and rates."""

import datetime as dt
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import polars as pl

from retail_etl.model.results import Money, Result
from retail_etl.synthetic.shop import Shop, catalogue, in_units

FOLDER = "month-end"
NAMES = tuple(f"{FOLDER}/{name}.csv" for name in ("berlin-1", "berlin-2", "costs", "rates"))
_ORDERS = 3000  # over two years, of which the exports have the last days
_DAYS_EXPORTED = 92
_VAT_PERCENT = 19
_RATE_DIGITS = 4

c = pl.col


class SampleMonth(Result):
    """The true `revenue` of the last month, in dollars, once these files are loaded too."""

    files: list[str]
    month: str
    revenue: Money


def write(folder: Path, seed: int, last_day: dt.date, web_cents: int) -> SampleMonth:
    """`web_cents` is the month's revenue in the two main exports."""
    shop = Shop(seed + 1, _ORDERS, last_day)
    sold = shop.lines(0, _ORDERS).filter(c("age") < _DAYS_EXPORTED)
    sold = sold.with_columns(net=c("quantity") * c("cents"), status=pl.lit("Paid"))
    # The second export repeats the last month, in which some receipts were refunded since.
    is_refunded = shop.draw("late refund", c("order"), 40) == 0
    again = sold.filter(c("day") >= last_day.replace(day=1)).with_columns(
        status=pl.when(is_refunded).then(pl.lit("Refunded")).otherwise("status")
    )
    rates = _rates(shop)
    tables = (_as_receipts(sold), _as_receipts(again), _costs(shop), _as_rate_list(rates))
    for name, table in zip(NAMES, tables, strict=True):
        with (folder / name).open("xb") as target:
            table.write_csv(target)
    kept = again.filter(status="Paid").sort("day").join_asof(rates, on="day")
    converted = Decimal((kept["net"] * kept["rate"]).sum()).scaleb(-_RATE_DIGITS)
    cents = (web_cents + converted).to_integral_value(ROUND_HALF_UP)
    return SampleMonth(files=list(NAMES), month=f"{last_day:%Y-%m}", revenue=cents.scaleb(-2))


def _as_receipts(lines: pl.DataFrame) -> pl.DataFrame:
    vat = (c("net") * _VAT_PERCENT + 50) // 100
    columns = {
        "Receipt": pl.format("B{}", c("order") + 1),
        "Line": c("line"),
        "Date": c("day"),
        "Status": c("status"),
        "SKU": c("sku"),
        "Product": c("product"),
        "Qty": c("quantity"),
        "Unit Price": in_units(c("cents")),
        "VAT": in_units(vat),
        "Total": in_units(c("net") + vat),
        "Currency": pl.lit("EUR"),
    }
    return lines.select(**columns)


def _costs(shop: Shop) -> pl.DataFrame:
    """Costs rose a year ago, and nobody has entered those of the last product."""
    share = 35 + shop.draw("cost", pl.int_range(pl.len()), 20)
    products = catalogue().head(-1)
    return pl.concat(
        products.select(
            SKU="sku",
            Cost=in_units(c("cents") * (share + rise) // 100),
            Currency=pl.lit("USD"),
            Since=shop.last_day - dt.timedelta(days),
        )
        for days, rise in ((729, 0), (364, 3))
    )


def _rates(shop: Shop) -> pl.DataFrame:
    """Dollars for a euro, as whole numbers. Banks publish none at weekends."""
    first = shop.last_day - dt.timedelta(_DAYS_EXPORTED + 3)
    days = pl.date_range(first, shop.last_day, eager=True).to_frame("day")
    steps = shop.draw("rate", pl.int_range(pl.len()), 61) - 30
    return days.filter(c("day").dt.weekday() <= 5).with_columns(rate=11_000 + steps.cum_sum())


def _as_rate_list(rates: pl.DataFrame) -> pl.DataFrame:
    return rates.select(
        Date="day", From=pl.lit("EUR"), To=pl.lit("USD"), Rate=in_units(c("rate"), _RATE_DIGITS)
    )
