"""One invented shop, written out as related tables in every container. Its totals are worked out here."""

import csv
import datetime as dt
import io
import json
import random
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal

import xlsxwriter

# For each table, its name and then its columns.
NAMINGS = {
    "rails": {
        "orders": "orders id customer_id ordered_at status shipping",
        "lines": "order_items id order_id product_id quantity unit_price",
        "products": "products id name category price",
        "customers": "customers id name email",
    },
    "camel": {
        "orders": "Orders OrderID CustomerID OrderDate Status Freight",
        "lines": "OrderDetails DetailID OrderID ProductID Quantity UnitPrice",
        "products": "Products ProductID ProductName Category UnitPrice",
        "customers": "Customers CustomerID CustomerName Email",
    },
    "spanish": {
        "orders": "pedidos id_pedido id_cliente fecha estado gastos_de_envio",
        "lines": "detalle_pedidos id_detalle id_pedido id_producto cantidad precio_unitario",
        "products": "productos id_producto nombre categoria precio",
        "customers": "clientes id_cliente nombre correo",
    },
    "german": {
        "orders": "Bestellungen Bestellnummer Kundennummer Datum Status Versandkosten",
        "lines": "Positionen Nr Bestellnummer Artikelnummer Menge Einzelpreis",
        "products": "Artikel Artikelnummer Bezeichnung Warengruppe Preis",
        "customers": "Kunden Kundennummer Name E-Mail",
    },
}


class Books:
    def __init__(self, seed, orders=25):
        dice = random.Random(seed)
        self.products = [
            [
                n,
                f"Thing {chr(64 + n)}",
                dice.choice(["Home", "Garden"]),
                Decimal(dice.randint(150, 9000)) / 100,
            ]
            for n in range(1, 9)
        ]
        self.customers = [
            [n, f"Buyer {chr(64 + n)} Stone", f"b{n}@example.com"] for n in range(1, 7)
        ]
        self.orders, self.lines = [], []
        for number in range(1, orders + 1):
            day = dt.date(2026, 3, 1) + dt.timedelta(number * 2)
            status = dice.choice(["paid"] * 5 + ["cancelled"])
            self.orders.append([number, dice.randint(1, 5), str(day), status, dice.choice([0, 5])])
            for product in dice.sample(self.products[:-1], dice.randint(1, 3)):
                self.lines.append(
                    [len(self.lines) + 1, number, product[0], dice.randint(1, 4), product[3]]
                )

    def by_product(self):
        paid = {order[0] for order in self.orders if order[3] == "paid"}
        totals = {}
        for _, order, product, quantity, price in self.lines:
            name = self.products[product - 1][1]
            totals[name] = totals.get(name, 0) + quantity * price * (order in paid)
        return totals

    def shipping(self):
        return sum(order[4] for order in self.orders if order[3] == "paid")

    def tables(self, naming="rails", priced=True):
        found = {}
        for kind, names in NAMINGS[naming].items():
            name, *header = names.split()
            rows = [header, *getattr(self, kind)]
            found[name] = rows if priced or kind != "lines" else [row[:-1] for row in rows]
        return found


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def in_a_folder(tables, path):
    path.mkdir(exist_ok=True)
    for name, rows in tables.items():
        (path / f"{name}.csv").write_text(as_csv(rows), encoding="utf-8")
    return path


def in_a_zip(tables, path):
    with zipfile.ZipFile(path := path.with_suffix(".zip"), "w") as archive:
        for name, rows in tables.items():
            archive.writestr(f"export/{name}.csv", as_csv(rows))
    return path


def in_a_workbook(tables, path):
    with xlsxwriter.Workbook(path := path.with_suffix(".xlsx")) as book:
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def in_a_document(tables, path):
    lists = {
        name: [dict(zip(header, row, strict=True)) for row in rows]
        for name, (header, *rows) in tables.items()
    }
    (path := path.with_suffix(".json")).write_text(json.dumps(lists, default=float, indent=1))
    return path


def in_sqlite(tables, path):
    with closing(sqlite3.connect(path := path.with_suffix(".sqlite"))) as database, database:
        for name, (header, *rows) in tables.items():
            database.execute(f"""create table "{name}" ("{'", "'.join(header)}")""")
            plain = [
                [float(one) if isinstance(one, Decimal) else one for one in row] for row in rows
            ]
            database.executemany(
                f"""insert into "{name}" values ({", ".join("?" * len(header))})""", plain
            )
    return path


CONTAINERS = [in_a_folder, in_a_zip, in_a_workbook, in_a_document, in_sqlite]


def revenue_by_product(shop):
    return dict(
        shop.rows(
            "select product_name, sum(revenue) from fact_orders join dim_products using (product_id) group by 1"
        )
    )
