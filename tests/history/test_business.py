"""A business with two tills, two web shops and a sheet kept by hand, week by week.

One of the five is exported weekly, and the others every three to five weeks. The exports overlap,
come late and come twice. Each question is answered truthfully, and the totals
by source and month must be the business's own.
"""

import datetime as dt
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from support import IS_LONG, seeds

START = dt.date(2026, 1, 19)
PRICES = {"Coffee": 3, "Tea": 2, "Cake": 4, "Mug": 12, "Tray": 9}


@dataclass(frozen=True)
class Sale:
    number: int
    day: dt.date
    goods: tuple
    who: str = ""  # the till or the customer
    status: str = "paid"

    @property
    def revenue(self):
        return sum(PRICES[item] * count for item, count in self.goods) * (self.status == "paid")


@dataclass
class Export:
    name: str
    text: str
    settings: dict
    truthful_answer: dict | None = None


class Business:
    def __init__(self, seed, longest_pause):
        self.dice = random.Random(seed)
        self.sales = {name: [] for name in ("till 1", "till 2", "north", "south", "stall")}
        self.stall_numbers = iter(range(1, 10_000))
        self.rhythm = {name: min(self.dice.randint(3, 5), longest_pause) for name in self.sales}
        self.rhythm[list(self.sales)[seed % 5]] = 1
        self.exported_until = dict.fromkeys(self.sales, START)

    def goods(self, most=2):
        items = self.dice.sample(sorted(PRICES), self.dice.randint(1, most))
        return tuple((item, self.dice.randint(1, 2)) for item in items)

    def week(self, number, is_last):
        """Trade for a week, and give the exports that are due."""
        days = [START + dt.timedelta(7 * number + day) for day in range(7)]
        for name in self.sales:
            kind = "till" if "till" in name else "stall" if name == "stall" else "web"
            getattr(self, f"trade_at_{kind}")(name, days)
            if is_last or number % self.rhythm[name] == 0:
                yield getattr(self, f"export_of_{kind}")(name, days[-1], is_first=not number)
                self.exported_until[name] = days[-1] + dt.timedelta(1)

    def trade_at_till(self, till, days):
        for day in sorted(self.dice.sample(days, 3)):
            receipts = range(1, self.dice.randint(4, 7))
            self.sales[till] += [Sale(n, day, self.goods(), till[-1]) for n in receipts]

    def export_of_till(self, till, today, is_first):
        since = self.exported_until[till] - dt.timedelta(self.dice.randint(0, 9))
        rows = [
            f"{sale.who},{sale.number},{sale.day},{item},{count},{PRICES[item]}.00\n"
            for sale in self.sales[till]
            for item, count in sale.goods
            if sale.day >= since
        ]
        text = "Till,Receipt No,Date,Item,Qty,Price\n" + "".join(rows)
        return Export(f"{till} {today}.csv", text, {"source": "tills"} if is_first else {})

    def trade_at_web(self, shop, days):
        sales, since = self.sales[shop], days[0] - dt.timedelta(7)
        recent = [index for index, sale in enumerate(sales) if sale.day >= since]
        for index in self.dice.sample(recent, min(len(recent), self.dice.randint(0, 1))):
            sales[index] = replace(sales[index], status="refunded")
        for day in sorted([days[-1], *self.dice.choices(days, k=self.dice.randint(3, 6))]):
            sales.append(Sale(1001 + len(sales), day, self.goods(), str(self.dice.randint(1, 30))))

    def export_of_web(self, shop, today, is_first):
        since = self.exported_until[shop] - dt.timedelta(7)
        rows = [
            f"{sale.number},{sale.day},{sale.who},{item},{count},{PRICES[item]},{sale.status}\n"
            for sale in self.sales[shop]
            for item, count in sale.goods
            if sale.day >= since
        ]
        text = "order_id,order_date,customer_id,sku,quantity,unit_price,status\n" + "".join(rows)
        return Export(f"{shop} {today}.csv", text, {"source": shop})

    def trade_at_stall(self, stall, days):
        """Its first row stays, as a file says nothing of the days before it."""
        sales = self.sales[stall]
        if len(sales) > 1 and self.dice.random() < 0.4:
            index = self.dice.randrange(1, len(sales))
            sales[index] = replace(sales[index], goods=self.goods(1))
        if len(sales) > 1 and self.dice.random() < 0.3:
            del sales[self.dice.randrange(1, len(sales))]
        for day in sorted([days[0], days[-1], *self.dice.choices(days, k=2)]):
            sales.append(Sale(next(self.stall_numbers), day, self.goods(1)))

    def export_of_stall(self, stall, today, is_first):
        """The whole sheet again."""
        rows = [
            f"{sale.number},{sale.day},{item},{count},{PRICES[item]}\n"
            for sale in self.sales[stall]
            for item, count in sale.goods
        ]
        text = "Sale No,Day,Product,Quantity,Price\n" + "".join(rows)
        settings = {"source": "stall"} if is_first else {}
        return Export("stall.csv", text, settings, {"corrections": "period"})

    def totals(self):
        totals = Counter()
        for name, sales in self.sales.items():
            for sale in sales:
                totals["tills" if "till" in name else name, f"{sale.day:%Y-%m}"] += sale.revenue
        return dict(totals)


def arrivals(business, weeks):
    """The exports in the order in which they are loaded."""
    dice, late = business.dice, []
    for week in range(weeks):
        overdue, late = late, []
        for export in business.week(week, is_last=week == weeks - 1):
            if week and export.name != "stall.csv" and dice.random() < 0.15:
                late.append(export)
            else:
                yield from [export] * dice.choice([1] * 9 + [2])
        yield from overdue
    yield from late


def run(shop, seed, weeks):
    business, asked = Business(seed, longest_pause=weeks // 4), Counter()
    for export in arrivals(business, weeks):
        file = shop.file(export.text, export.name)
        result = shop.load(file, **export.settings)
        if result.question:
            asked[export.name] += 1
            offered = [answer.settings for answer in result.question.answers]
            assert export.truthful_answer in offered, (export.name, result.question.text)
            result = shop.load(file, **export.settings, **export.truthful_answer)
        assert result.status != "refused", result.message
        assert not result.question
    totals = shop.rows(
        "select source, strftime(order_date, '%Y-%m') as month, sum(revenue) "
        "from fact_orders group by 1, 2"
    )
    assert {(source, month): revenue for source, month, revenue in totals} == business.totals()
    assert asked.total() <= 1
    assert not shop.rejects()
    assert not shop.failed_checks()


def test_the_totals_of_some_weeks_are_the_true_ones(shop):
    run(shop, 0, weeks=4)
    assert shop.rebuild().files == []


@pytest.mark.thorough
@pytest.mark.parametrize("seed", seeds(1))
def test_and_those_of_a_year(shop, seed):
    run(shop, seed, weeks=52)
    if seed == 0 and IS_LONG:
        assert shop.rebuild().files == []
