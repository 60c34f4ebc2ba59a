"""A business with two tills, two web shops and a sheet kept by hand, week by week.

Its exports overlap, come late and come twice. Each question is answered truthfully, and the totals
by source and month must be the business's own.
"""

import datetime as dt
import os
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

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
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.sales = {name: [] for name in ("till 1", "till 2", "north", "south", "stall")}
        self.stall_numbers = iter(range(1, 10_000))

    def goods(self, most=2):
        items = self.dice.sample(sorted(PRICES), self.dice.randint(1, most))
        return tuple((item, self.dice.randint(1, 2)) for item in items)

    def week(self, number):
        """Trade for a week, and give its exports."""
        days = [START + dt.timedelta(7 * number + day) for day in range(7)]
        for till in "12":
            for day in self.dice.sample(days, 3):
                receipts = range(1, self.dice.randint(4, 7))
                self.sales[f"till {till}"] += [Sale(n, day, self.goods(), till) for n in receipts]
            self.sales[f"till {till}"].sort(key=lambda sale: sale.day)
            yield self.till_export(f"till {till}", days, is_first=not number)
        for shop in ("north", "south"):
            yield self.web_week(shop, days)
        yield self.stall_week(days, is_first=not number)

    def till_export(self, till, days, is_first):
        since = days[0] - dt.timedelta(self.dice.randint(0, 9))
        rows = [
            f"{sale.who},{sale.number},{sale.day},{item},{count},{PRICES[item]}.00\n"
            for sale in self.sales[till]
            for item, count in sale.goods
            if sale.day >= since
        ]
        text = "Till,Receipt No,Date,Item,Qty,Price\n" + "".join(rows)
        return Export(f"{till} {days[-1]}.csv", text, {"source": "tills"} if is_first else {})

    def web_week(self, shop, days):
        sales, since = self.sales[shop], days[0] - dt.timedelta(7)
        recent = [index for index, sale in enumerate(sales) if sale.day >= since]
        for index in self.dice.sample(recent, min(len(recent), self.dice.randint(0, 1))):
            sales[index] = replace(sales[index], status="refunded")
        for day in sorted([days[-1], *self.dice.choices(days, k=self.dice.randint(3, 6))]):
            sales.append(Sale(1001 + len(sales), day, self.goods(), str(self.dice.randint(1, 30))))
        rows = [
            f"{sale.number},{sale.day},{sale.who},{item},{count},{PRICES[item]},{sale.status}\n"
            for sale in sales
            for item, count in sale.goods
            if sale.day >= since
        ]
        text = "order_id,order_date,customer_id,sku,quantity,unit_price,status\n" + "".join(rows)
        return Export(f"{shop} {days[-1]}.csv", text, {"source": shop})

    def stall_week(self, days, is_first):
        """The whole sheet again. Its first row stays, as a file says nothing of the days before it."""
        sales = self.sales["stall"]
        if len(sales) > 1 and self.dice.random() < 0.4:
            index = self.dice.randrange(1, len(sales))
            sales[index] = replace(sales[index], goods=self.goods(1))
        if len(sales) > 1 and self.dice.random() < 0.3:
            del sales[self.dice.randrange(1, len(sales))]
        for day in sorted([days[0], days[-1], *self.dice.choices(days, k=2)]):
            sales.append(Sale(next(self.stall_numbers), day, self.goods(1)))
        rows = [
            f"{sale.number},{sale.day},{item},{count},{PRICES[item]}\n"
            for sale in sales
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
        for export in business.week(week):
            if week and export.name != "stall.csv" and dice.random() < 0.15:
                late.append(export)
            else:
                yield from [export] * dice.choice([1] * 9 + [2])
        yield from overdue
    yield from late


def run(shop, seed, weeks):
    business, asked = Business(seed), Counter()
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


@pytest.mark.parametrize("seed", range(int(os.environ.get("RETAIL_ETL_SEEDS", 1))))
def test_the_totals_of_some_weeks_are_the_true_ones(shop, seed):
    run(shop, seed, weeks=int(os.environ.get("RETAIL_ETL_WEEKS", 4)))


@pytest.mark.thorough
def test_and_of_a_quarter_with_a_rebuild(shop):
    run(shop, 1000, weeks=13)
    assert shop.rebuild().files == []
