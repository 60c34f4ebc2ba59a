"""The two databases behind one face, and exports to fill them with."""

import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal

import polars as pl
import psycopg

import retail_etl
from retail_etl.api.publishing import publish
from retail_etl.model.tables import PUBLIC_TABLES

HEADER = "order_id,order_date,customer_id,customer_name,product_id,quantity,unit_price\n"
JANUARY = HEADER + (
    "1,2026-01-05,C1,Ann Lee,MUG,2,9.50\n"
    "1,2026-01-05,C1,Ann Lee,PAN,1,30.00\n"
    "2,2026-01-06,C2,Zebedee Quux,MUG,1,9.50\n"
    "3,2026-01-07,C2,Zebedee Quux,MUG,many,9.50\n"
)
# Corrects order 1, and brings a new customer, product and days.
FEBRUARY = HEADER + (
    "1,2026-01-05,C1,Ann Lee,MUG,3,9.50\n1,2026-01-05,C1,Ann Lee,PAN,1,30.00\n4,2026-02-02,C3,Cy Ode,JUG,1,12.25\n"
)


def many_orders(first, count, customers=50):
    lines = (
        f"{n},2026-01-05,K{n % customers},Person {n % customers},MUG,1,9.50\n"
        for n in range(first, first + count)
    )
    return HEADER + "".join(lines)


class Database:
    def __init__(self, shop, target):
        self.shop = shop
        self.target = target

    def publish(self, **options):
        return publish(self.target, **{"warehouse": self.shop.warehouse} | options)

    def sql(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def contents(self):
        return {name: sorted(self.sql(f"select * from {name}"), key=repr) for name in self.tables()}

    def assert_level(self):
        """Every cell of every table is the warehouse's."""
        for table in PUBLIC_TABLES:
            ours = retail_etl.sql(f"select * from {table.name}", warehouse=self.shop.warehouse)
            assert sorted(self.cells(table.name, ours.schema), key=repr) == sorted(
                ours.rows(), key=repr
            ), table.name


class Postgres(Database):
    refusal = psycopg.IntegrityError

    def connect(self):
        return psycopg.connect(self.target, autocommit=True, options="-c timezone=UTC")

    def tables(self):
        return [
            name
            for (name,) in self.sql("select tablename from pg_tables where schemaname = 'public'")
        ]

    def script(self, statements):
        self.sql(statements)

    def cells(self, table, schema):
        return self.sql("select " + ", ".join(f'"{name}"' for name in schema) + f" from {table}")

    def revenue(self):
        return self.sql("select sum(revenue) from fact_orders")[0][0]

    def footprint(self):
        """Changes when any row is written, even with the values that it had."""
        return {
            name: self.sql(f"select ctid::text, xmin::text from {name} order by 1")
            for name in self.tables()
        }


class Sqlite(Database):
    refusal = sqlite3.IntegrityError

    def connect(self):
        connection = sqlite3.connect(self.target, isolation_level=None)
        connection.execute("pragma foreign_keys = on")
        return connection

    def tables(self):
        return [name for (name,) in self.sql("select name from sqlite_master where type = 'table'")]

    def script(self, statements):
        with closing(self.connect()) as connection:
            connection.executescript(statements)

    def cells(self, table, schema):
        read = {
            pl.Decimal: lambda micros: Decimal(micros).scaleb(-6),
            pl.Boolean: bool,
            pl.Date: dt.date.fromisoformat,
            pl.Datetime: lambda text: dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC),
        }
        names = ", ".join(
            f'"{name}{"_micros" * kind.is_decimal()}"' for name, kind in schema.items()
        )
        readers = [read.get(kind.base_type(), lambda value: value) for kind in schema.values()]
        return [
            tuple(
                None if value is None else reader(value)
                for reader, value in zip(readers, row, strict=True)
            )
            for row in self.sql(f"select {names} from {table}")
        ]

    def revenue(self):
        return Decimal(self.sql("select sum(revenue_micros) from fact_orders")[0][0]).scaleb(-6)

    def footprint(self):
        return self.target.read_bytes()
