"""Random orders in a random dialect, with random bad rows, give exactly the expected facts, rejects and lines."""

import datetime as dt
import random
from decimal import Decimal

import pytest

from support import seeds

PRODUCTS = [
    "Mug",
    "Crème brûlée",
    "Mug, big; blue",
    'Pan 12"',
    'The "Big" one',
    "Two\nlines",
    "A|B\tC",
    "=Sum(1)",
]
DATES = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%Y-%m-%dT10:30:00+02:00",
    "%m/%d/%y 14:05",
]
FAULTS = {
    "invalid_date": ("date", "soon"),
    "invalid_quantity": ("qty", "two"),
    "negative_quantity": ("qty", "-2"),
    "invalid_amount": ("price", "free"),
    "missing_value": ("order id", ""),
}


class Dialect:
    def __init__(self, dice):
        self.dice = dice
        self.separator = dice.choice(",;\t|")
        self.line_end = dice.choice(["\n", "\r\n", "\r"])
        self.encoding = dice.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        self.date = dice.choice(DATES)
        self.marks = str.maketrans(",.", dice.choice([",.", ".,", " ,"]))
        self.money = dice.choice(["{:.2f}", "{:,.2f}", "€{:,.2f}", "{:,.2f} €"])
        self.quotes_all, self.bare_inches = dice.random() < 0.2, dice.random() < 0.5
        self.columns = dice.sample(["order id", "date", "product", "qty", "price"], 5)

    def cell(self, text):
        special = self.separator + "\n" + '"' * (not self.bare_inches)
        return (
            '"' + text.replace('"', '""') + '"'
            if self.quotes_all or set(text) & set(special)
            else text
        )

    def record(self, cells):
        return self.separator.join(map(self.cell, cells))


def random_export(seed):
    dice = random.Random(seed)
    dialect, facts, rejects = Dialect(dice), [], []
    header = dialect.record(dialect.columns)
    records = [*dice.choice([[], ["Sales report", ""]]), header]
    numbers = list(range(95, 95 + dice.randint(3, 90)))
    if dice.random() < 0.4:
        dice.shuffle(numbers)
    for index, number in enumerate(numbers):
        records += dice.choices([[], [""], [header]], [30, 1, 1])[0]
        line = len(records) + sum(record.count("\n") for record in records) + 1
        # The first tells day from month.
        day = dt.date(2026, 1, 31) + dt.timedelta(index and dice.randrange(300))
        product, quantity, price = (
            dice.choice(PRODUCTS),
            dice.randint(1, 9),
            Decimal(dice.randrange(10**6)) / 100,
        )
        row = {
            "order id": str(number),
            "date": day.strftime(dialect.date),
            "product": product,
            "qty": str(quantity),
            "price": dialect.money.format(price).translate(dialect.marks),
        }
        fault = (
            dice.choice([*FAULTS, "too long", "too short"])
            if index > 1 and dice.random() < 0.15
            else None
        )
        if fault == "too long":  # with a line break as well, nothing would show where the row ends
            row["product"] = "Mug"
        row.update([FAULTS[fault]] if fault in FAULTS else [])
        cells = [row[column] for column in dialect.columns]
        records.append(
            dialect.record(
                {"too long": [*cells, "surplus"], "too short": cells[:3]}.get(fault, cells)
            )
        )
        if fault:
            rejects.append((line, fault if fault in FAULTS else "malformed_row"))
        else:
            facts.append((line, str(number), day, " ".join(product.split()), quantity * price))
    text = "\n".join(records + dice.choice([[], [""], ["", "End of report"]]))
    return text.replace("\n", dialect.line_end).encode(dialect.encoding), facts, rejects


@pytest.mark.parametrize("seed", seeds(16))
def test_a_random_export_is_read_exactly(shop, seed, request):
    if seed % 3 == 0:
        request.getfixturevalue("small_parts")
    data, facts, rejects = random_export(seed)
    result = shop.load(data)
    assert result.status == "loaded", result.message
    assert shop.rejects() == rejects
    assert facts == shop.rows(
        "select source_line, order_id, order_date, product_name, amount "
        "from fact_orders join dim_products using (product_id) order by 1"
    )
