"""A quarter of three channels, and its true totals in plain decimal arithmetic."""

import datetime as dt
import random
from collections import defaultdict
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

FIRST, DAYS, DEARER_FROM = dt.date(2026, 7, 1), 92, dt.date(2026, 8, 15)
CHANNELS = {"web": "EUR", "till": "EUR", "market": "GBP"}
PRICES = {"MUG": "9.99", "PAN": "34.50", "JUG": "17.25", "NEW": "5.55"}
# In euros, before and from `DEARER_FROM`. NEW has none.
COSTS = {"MUG": ("3.10", "3.45"), "PAN": ("14.00", "15.20"), "JUG": ("6.66", "6.66")}


def to_cents(amount):
    return Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)


@dataclass
class Sale:
    """An order of one line. The web shop dates its refunds, and the others do not."""

    channel: str
    number: int
    day: dt.date
    sku: str
    units: int
    discount: Decimal
    refunded_on: dt.date | None

    @property
    def net(self):
        return self.units * Decimal(PRICES[self.sku]) - self.discount

    @property
    def tax(self):
        return to_cents(self.net / 5)

    def row(self, is_late):
        is_refunded = is_late and self.refunded_on
        cells = [self.number, self.day, f"c{self.number % 23}", self.sku, self.units]
        cells += [PRICES[self.sku], self.discount, self.tax, self.net + self.tax]
        cells += [CHANNELS[self.channel], "refunded" if is_refunded else "paid"]
        if self.channel == "web":
            cells += [self.net + self.tax, self.refunded_on] if is_refunded else ["", ""]
        return ",".join(map(str, cells))

    def entries(self, is_late):
        """Each day on which it counts, with a sign."""
        if not (is_late and self.refunded_on):
            return [(self.day, 1)]
        return [(self.day, 1), (self.refunded_on, -1)] if self.channel == "web" else []


class Quarter:
    def __init__(self, seed):
        dice = random.Random(seed)
        days = (FIRST + dt.timedelta(offset) for offset in range(DAYS))
        self.pounds_per_euro = {
            day: Decimal(dice.randint(83_000, 88_000)).scaleb(-5)
            for day in days
            if day.weekday() < 5
        }
        self.sales = []
        for number in range(600):
            offset = number * DAYS // 600
            refunded_on = FIRST + dt.timedelta(dice.randint(offset, DAYS - 1))
            sale = Sale(
                channel=dice.choice(list(CHANNELS)),
                number=1000 + number,
                day=FIRST + dt.timedelta(offset),
                sku=dice.choice(list(PRICES)),
                units=dice.randint(1, 4),
                discount=Decimal("1.50" if dice.random() < 0.35 else "0.00"),
                refunded_on=refunded_on if dice.random() < 0.08 else None,
            )
            self.sales.append(sale)

    def export(self, channel, *, is_late):
        header = "order_id,order_date,customer_id,sku,quantity,unit_price,discount,tax,total,currency,status"
        header += ",refunded_amount,refunded_at" * (channel == "web")
        rows = (sale.row(is_late) for sale in self.sales if sale.channel == channel)
        return "\n".join([header, *rows, ""])

    def cost_list(self):
        rows = (
            f"{sku},{cost},EUR,{since}\n"
            for sku, both in COSTS.items()
            for cost, since in zip(both, (FIRST, DEARER_FROM), strict=True)
        )
        return "sku,cost,currency,valid_from\n" + "".join(rows)

    def rate_list(self):
        rows = (f"{day},EUR,GBP,{rate}\n" for day, rate in self.pounds_per_euro.items())
        return "date,from,to,rate\n" + "".join(rows)

    def rate_on(self, day):
        return self.pounds_per_euro[max(one for one in self.pounds_per_euro if one <= day)]

    def totals(self, *, is_late=True, in_euros=False):
        """Revenue, tax and cost, by month and currency."""
        sums = defaultdict(lambda: [0, 0, 0])
        for sale in self.sales:
            for day, sign in sale.entries(is_late):
                currency, revenue, tax = CHANNELS[sale.channel], sale.net, sale.tax
                cost = sale.units * Decimal(COSTS.get(sale.sku, "00")[sale.day >= DEARER_FROM])
                rate = self.rate_on(day)
                if currency == "GBP" and in_euros:
                    currency, revenue, tax = "EUR", revenue / rate, tax / rate
                elif currency == "GBP":
                    cost *= self.rate_on(sale.day)
                for index, amount in enumerate((revenue, tax, cost)):
                    sums[f"{day:%Y-%m}", currency][index] += sign * amount
        return {key: tuple(map(to_cents, amounts)) for key, amounts in sums.items()}
