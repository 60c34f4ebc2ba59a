"""Whatever columns a file has, and whatever is in them, it is refused or it reconciles."""

import random

import pytest

import retail_etl
from retail_etl.contract.model import FIELDS
from retail_etl.infer.plan import NUMBER_FIELDS
from support import seeds

ODD = [
    "",
    "",
    "N/A",
    "x",
    "0",
    "-1",
    "(2.50)",
    "10%",
    "0.1",
    "1.5",
    "100",
    "€3",
    "999999999999",
    "5.12E+12",
    "a@b.c",
]
USUAL = dict.fromkeys(NUMBER_FIELDS, ("1", "2", "2.00", "4.00")) | {
    "order_id": ("1", "2", "3", "C3"),
    "order_date": ("2026-03-01", "2026-03-02"),
    "updated_at": ("2026-03-05 10:00", "2026-03-06T10:00Z"),
    "cancelled_at": ("", "", "2026-03-05"),
    "currency": ("EUR", "usd"),
    "status": ("paid", "refunded", "cancelled", "return"),
    "line_status": ("shipped", "cancelled"),
}
SETTINGS = {
    "discount": ["money", "fraction", "percent"],
    "negatives": ["auto", "returns"],
    "repeats": ["auto", "keep", "reject"],
    "corrections": ["auto", "replace", "add"],
    "impute_price": ["never", "product_median"],
    "fractional_quantities": [False, True],
    "timezone": [None, "Asia/Tokyo"],
}


@pytest.mark.parametrize("seed", seeds(5))
def test_any_file_is_refused_or_reconciles(shop, seed):
    dice = random.Random(seed)
    value = dice.choice(["unit_price", "amount", "total", "gross_amount", "order_subtotal"])
    fields = [f for f in FIELDS if f in ("order_id", "order_date", value) or dice.random() < 0.3]
    named = {field: field for field in fields if field != "amount" or dice.random() < 0.5}
    contract = retail_etl.Contract(
        columns=named, **{name: dice.choice(values) for name, values in SETTINGS.items()}
    )
    for _ in range(2):
        cells = [
            [dice.choice(ODD if dice.random() < 0.1 else USUAL.get(f, "ab")) for f in fields]
            for _ in range(12)
        ]
        result = shop.load("\n".join(map(",".join, [fields, *cells])), contract=contract)
        assert result.rows.read in (0, 12)
    retail_etl.replay(
        warehouse=shop.warehouse, dashboard=False, negatives="returns", corrections="replace"
    )
    assert not shop.failed_checks()
