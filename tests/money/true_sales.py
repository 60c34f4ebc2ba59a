"""One shop's true sales, and each platform's way of writing them down.

All of the shop's own figures are without tax. They are halves, so that 20% of each is whole cents.
"""

import csv
import datetime as dt
import io
import random
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal

RATE, ZERO = Decimal("0.2"), Decimal(0)


@dataclass(frozen=True)
class Line:
    name: str
    quantity: int
    price: Decimal
    discount: Decimal

    @property
    def gross(self):
        return self.quantity * self.price

    @property
    def net(self):
        return self.gross - self.discount


@dataclass(frozen=True)
class Order:
    number: int
    day: dt.date
    lines: tuple
    discount: Decimal
    shipping: Decimal
    shipping_is_taxed: bool
    gift_card: Decimal
    tip: Decimal
    is_cancelled: bool
    refund: Decimal  # of the first line's goods
    rate: Decimal = RATE

    @property
    def goods(self):
        return sum(line.net for line in self.lines) - self.discount

    @property
    def shipping_tax(self):
        return self.shipping * self.rate * self.shipping_is_taxed

    @property
    def tax(self):
        return self.goods * self.rate + self.shipping_tax

    @property
    def total(self):
        return self.goods + self.shipping + self.tax + self.gift_card + self.tip

    @property
    def paid_back(self):
        return self.refund * (1 + self.rate)

    @property
    def refund_day(self):
        return self.day + dt.timedelta(35)


def sales(seed, count=24):
    dice = random.Random(seed)
    shipping_is_taxed = dice.random() < 0.5

    def halves(low, high, chance=1):
        return Decimal(dice.randint(2 * low, 2 * high)) / 2 * (dice.random() < chance)

    def order(number):
        names = dice.sample(["Mug", "Tray", "Lamp", "Card Holder", "Tip Jar"], dice.randint(1, 3))
        lines = tuple(Line(n, dice.randint(1, 3), halves(15, 90), halves(1, 3, 0.3)) for n in names)
        is_cancelled = number % 8 == 3
        return Order(
            number,
            dt.date(2026, 3, 13) + dt.timedelta(number % 1000),
            lines,
            discount=halves(1, 4, 0.3),
            shipping=halves(4, 8, 0.8),
            shipping_is_taxed=shipping_is_taxed,
            gift_card=halves(10, 50, 0.15),
            tip=halves(1, 3, 0.15),
            is_cancelled=is_cancelled,
            refund=halves(1, 7, 0.25 * (not is_cancelled)),
        )

    return [order(number) for number in range(1001, 1001 + count)]


def limited(orders, lacks):
    """The sales of a shop whose platform has no way to state these things."""

    def own(order):
        if "line_discount" in lacks:
            order = replace(order, lines=tuple(replace(one, discount=ZERO) for one in order.lines))
        return replace(order, **{name: ZERO for name in lacks if name != "line_discount"})

    return list(map(own, orders))


def truth(orders, *, refunds_are_dated):
    """Revenue, tax and shipping by month."""
    found = Counter()
    for order in (one for one in orders if not one.is_cancelled):
        back = order.refund_day if refunds_are_dated else order.day
        found[order.day.month, "revenue"] += order.goods
        found[order.day.month, "tax"] += order.tax
        found[order.day.month, "shipping"] += order.shipping
        found[back.month, "revenue"] -= order.refund
        found[back.month, "tax"] -= order.refund * order.rate
    return {key: amount for key, amount in found.items() if amount}


def as_csv(rows):
    header = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text := io.StringIO(), header, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({k: f"{v:.2f}" if isinstance(v, Decimal) else v for k, v in row.items()})
    return text.getvalue()


def _extras(order):
    named = (("Gift Card", order.gift_card), ("Tip", order.tip))
    return [Line(name, 1, value, ZERO) for name, value in named if value]


def shopify(order, inside=False):
    factor = 1 + order.rate * inside
    discount = (order.discount + sum(line.discount for line in order.lines)) * factor
    status = "voided" if order.is_cancelled else "partially_refunded" if order.refund else "paid"
    own = {
        "Financial Status": status,
        "Currency": "GBP",
        "Subtotal": order.goods * factor + order.gift_card,
        "Shipping": order.shipping + order.shipping_tax * inside,
        "Taxes": order.tax,
        "Total": order.total,
        "Discount Amount": discount,
        "Refunded Amount": order.paid_back,
    }
    for line in (*order.lines, *_extras(order)):
        yield {
            "Name": f"#{order.number}",
            "Created at": f"{order.day} 10:00:00 +0100",
            "Lineitem quantity": line.quantity,
            "Lineitem name": line.name,
            "Lineitem price": line.price * (factor if line in order.lines else 1),
            **own,
        }
        own = {}


def _plain(order):
    status = "cancelled" if order.is_cancelled else "paid"
    return {"order_id": order.number, "order_date": order.day, "status": status}


def sums_on_every_line(order, inside=False, with_total=True):
    factor = 1 + order.rate * inside
    for line in (*order.lines, *_extras(order)):
        yield _plain(order) | {
            "product": line.name,
            "quantity": line.quantity,
            "unit_price": line.price * (factor if line in order.lines else 1),
            "order_discount": order.discount * factor,
            "shipping": order.shipping + order.shipping_tax * inside,
            "vat": order.tax,
            "order_refund": order.paid_back,
            **({"order_total": order.total} if with_total else {}),
        }


def by_line(order, inside=False):
    """A till that gives each line its tax and its refund, and prints a coupon as a line."""
    factor = 1 + order.rate * inside
    for index, line in enumerate(order.lines):
        is_refunded = order.refund and not index
        yield _plain(order) | {
            "product": line.name,
            "quantity": line.quantity,
            "unit_price": line.price * factor,
            "discount_amount": line.discount * factor,
            "vat": line.net * order.rate,
            "line_total": line.net * (1 + order.rate),
            "refund_amount": order.paid_back if is_refunded else "",
            "refund_date": order.refund_day if is_refunded else "",
        }


def amazon_orders(order):
    for index, line in enumerate(order.lines):
        yield {
            "amazon-order-id": f"203-{order.number}",
            "purchase-date": f"{order.day}T10:00:00+00:00",
            "order-status": "Cancelled" if order.is_cancelled else "Shipped",
            "sku": line.name,
            "quantity": line.quantity,
            "currency": "EUR",
            "item-price": line.gross * (1 + order.rate),
            "item-tax": line.gross * order.rate,
            "item-promotion-discount": line.discount * (1 + order.rate),
            "shipping-price": (order.shipping + order.shipping_tax) * (not index),
            "shipping-tax": order.shipping_tax * (not index),
        }


def amazon_transactions(order):
    def row(day, kind, line, sales, tax, shipping=ZERO, shipping_tax=ZERO, rebate=ZERO):
        return {
            "date/time": f"{day:%b %d, %Y} 1:05:33 PM PDT",
            "settlement id": 7,
            "type": kind,
            "order id": f"111-{order.number}" if line else "",
            "sku": line and line.name,
            "quantity": line and line.quantity,
            "product sales": sales,
            "product sales tax": tax,
            "shipping credits": shipping,
            "shipping credits tax": shipping_tax,
            "promotional rebates": -rebate,
            "promotional rebates tax": -(rebate * order.rate) * (rebate != shipping),
            "total": sales - 3,
        }

    if order.is_cancelled:
        yield row(order.day, "Transfer", None, ZERO, ZERO)
        return
    for index, line in enumerate(order.lines):
        # A further line's shipping is charged, and given back as a rebate.
        free = Decimal(4) * bool(index and not line.discount)
        shipping = (free, ZERO) if index else (order.shipping, order.shipping_tax)
        rebate = line.discount + free
        yield row(order.day, "Order", line, line.gross, line.gross * order.rate, *shipping, rebate)
    if order.refund:
        yield row(order.refund_day, "Refund", line, -order.refund, -order.refund * order.rate)


def ebay_orders(order):
    def row(item, quantity, price, **more):
        return {
            "Sales Record Number": order.number,
            "Order Number": f"12-{order.number}",
            "Item Number": item,
            "Quantity": quantity,
            "Sold For": f"${price:.2f}",
            "Sale Date": f"{order.day:%b-%d-%y}",
            **more,
        }

    own = {"Shipping And Handling": order.shipping, "Seller Collected Tax": order.tax}
    if order.is_cancelled:
        return
    if len(order.lines) > 1:
        yield row("", sum(line.quantity for line in order.lines), order.goods, **own)
        own = {}
    yield from (row(line.name, line.quantity, line.price, **own) for line in order.lines)


def ebay_transactions(order):
    def row(day, kind, gross, number=f"12-{order.number}", **more):
        blank = ("Item ID", "Quantity", "Item subtotal", "Shipping and handling")
        return {
            "Transaction creation date": f"{day:%b %d, %Y}",
            "Type": kind,
            "Order number": number,
            "Gross transaction amount": gross,
            **dict.fromkeys((*blank, "Seller collected tax"), "--"),
            **more,
        }

    yield row(order.day, "Payout", -order.total, number="--")
    for index, line in enumerate(() if order.is_cancelled else order.lines):
        own = {"Item ID": line.name, "Quantity": line.quantity, "Item subtotal": line.gross}
        own["Shipping and handling"] = order.shipping * (not index)
        own["Seller collected tax"] = line.gross * order.rate
        yield row(order.day, "Order", line.gross, **own)
        yield row(order.refund_day, "Hold", line.gross, **own)
    if order.refund:
        yield row(order.refund_day, "Refund", -order.paid_back)


def etsy_orders(order):
    yield {
        "Sale Date": f"{order.day:%m/%d/%y}",
        "Order ID": order.number,
        "Order Value": sum(line.gross for line in order.lines),
        "Discount Amount": order.discount + sum(line.discount for line in order.lines),
        "Shipping": order.shipping,
        "Sales Tax": order.tax,
        "Order Total": order.total + 2,
        "Status": "Canceled" if order.is_cancelled else "",
        "Order Net": order.total - 1,
    }


def stripe(order):
    yield {
        "id": f"ch_{order.number}",
        "Created date (UTC)": f"{order.day} 03:48:02",
        "Amount": order.total,
        "Amount Refunded": order.paid_back,
        "Currency": "usd",
        "Converted Amount": order.total * 30,
        "Refunded date (UTC)": f"{order.refund_day} 09:00:00" if order.refund else "",
        "Status": "Failed" if order.is_cancelled else "Paid",
    }


def paypal(order):
    def row(day, kind, gross, suffix, status="Completed", **more):
        return {
            "Date": f"{day:%m/%d/%Y}",
            "Name": "",
            "Type": kind,
            "Status": status,
            "Currency": "USD",
            "Gross": gross,
            "Fee": Decimal(-1),
            "Net": gross - 1,
            "Transaction ID": f"{order.number}{suffix}",
            **more,
        }

    own = {"Shipping and Handling Amount": order.shipping, "Sales Tax": order.tax}
    status = "Denied" if order.is_cancelled else "Completed"
    yield row(order.day, "Express Checkout Payment", order.total, "A", status, **own)
    yield row(order.day, "Website Payment", Decimal(-9), "B")
    yield row(order.day, "Bank Deposit to PP Account", Decimal(500), "C")
    if order.refund:
        sale = {"Reference Txn ID": f"{order.number}A"}
        yield row(order.refund_day, "Payment Refund", -order.paid_back, "D", **sale)


def square(order):
    def row(day, kind, line, net, suffix=""):
        is_taxed = line in order.lines
        return {
            "Date": day,
            "Item": line.name.replace("Gift Card", "Birthday Treat"),
            "Qty": f"{line.quantity}.0",
            "Net Sales": f"${net:.2f}",
            "Tax": net * order.rate * is_taxed,
            "Transaction ID": f"T{order.number}{suffix}",
            "Event Type": kind,
            "Itemization Type": "Physical Good" if is_taxed else "Gift Card",
        }

    if not order.is_cancelled:
        yield from (
            row(order.day, "Payment", one, one.net) for one in (*order.lines, *_extras(order))
        )
    if order.refund:
        yield row(order.refund_day, "Refund", order.lines[0], -order.refund, "x")


def shopee(order):
    for line in order.lines:
        yield {
            "Order ID": f"26{order.number}AB",
            "Order Status": "Batal" if order.is_cancelled else "Selesai",
            "Order Creation Date": f"{order.day} 08:15",
            "Product Name": line.name,
            "Deal Price": line.price,
            "Quantity": line.quantity,
            "Returned quantity": 0,
            "Seller Voucher": order.discount,
            "Buyer Paid Shipping Fee": order.shipping,
        }


def tiktok(order):
    for line in order.lines:
        yield {
            "Order ID": order.number,
            "Order Status": "Canceled" if order.is_cancelled else "Completed",
            "Product Name": line.name,
            "Quantity": line.quantity,
            "SKU Subtotal Before Discount": line.gross,
            "SKU Platform Discount": Decimal(2),
            "SKU Seller Discount": line.discount,
            "Shipping Fee After Discount": order.shipping,
            "Taxes": order.tax,
            "Created Time": f"{order.day:%d/%m/%Y} 22:05:43",
        }


def tiendanube(order):
    own = {
        "Fecha": f"{order.day:%d/%m/%Y} 10:00",
        "Estado de la orden": "Cancelada" if order.is_cancelled else "Abierta",
        "Estado del pago": "Recibido",
        "Descuento": order.discount,
        "Costo de envío": order.shipping,
        "Total": order.total,
    }
    for line in order.lines:
        product = {"Precio del producto": line.price, "Cantidad del producto": line.quantity}
        yield {"Número de orden": order.number, "Nombre del producto": line.name} | product | own
        own = {}


def toast(order):
    for line in (*order.lines, *_extras(order)):
        yield {
            "Order Id": "5.12E+17",
            "Order #": 1,
            "Order Date": f"{order.day:%m/%d/%y} 5:18 PM",
            "Menu Item": line.name.replace("Gift Card", "Birthday Treat"),
            "Discount": line.discount,
            "Net Price": line.net,
            "Qty": line.quantity,
            "Tax": line.net * order.rate * (line in order.lines),
            "Void?": order.is_cancelled,
            "Deferred": line not in order.lines,
        }
