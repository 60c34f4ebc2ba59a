"""A person is planted in random places, beside people with like names and addresses."""

import csv
import io
import json
import random
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

import retail_etl
from history.leaks import found
from retail_etl.storage.store import Store
from support import seeds

HEADER = "order_id,date,customer_id,customer,email,city,product,category,status,amount,phone,note"
MENTIONS = {"city": "c/o {}", "product": "Mug for {}", "category": "{}", "note": "ask {}, please"}
PHONE = "555-0199"


@dataclass(frozen=True)
class Cast:
    """The person, a pattern for their name alone, and the names and addresses of others."""

    name: str
    email: str
    pattern: str
    others: list[tuple[str, str]]


CASTS = [
    Cast(
        "Ann Lee",
        "ann@example.com",
        r"(?<!Mary )\bAnn[\s_]+Lee\b(?!-)",
        [
            ("Mary Ann Lee", "mary.ann@example.com"),
            ("Ann Lee-Smith", "ann@example.com.au"),
            ("Ann Leeds", "joann@example.com"),
        ],
    ),
    Cast(
        "山田太郎",
        "taro@example.jp",
        "(?<!小)山田太郎",
        [("小山田太郎", "kentaro@example.jp"), ("山田花子", "hanako@example.jp")],
    ),
    Cast(
        "Jürgen Groß",
        "jg@example.de",
        r"J(ü|u)rgen[\s_]+Gro(ß|ss)\b",
        [("Jürgen Großmann", "ajg@example.de")],
    ),
    Cast(
        "Иван Петров",
        "ivan@example.ru",
        r"Иван[\s_]+Петров\b",
        [("Иван Петровский", "divan@example.ru")],
    ),
]


def as_csv(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


class Scene:
    def __init__(self, shop, seed):
        self.shop, self.dice, self.cast = shop, random.Random(seed), CASTS[seed % len(CASTS)]
        self.number, self.revenue = 0, 0
        self.untouched = {}  # the rows that never name the person, by order

    def row(self, who=None, **cells):
        self.number += 1
        people = [(self.cast.name, self.cast.email), *self.cast.others]
        who = self.dice.randrange(len(people)) if who is None else who
        name, email = people[who]
        values = [
            str(self.number),
            "2026-03-01",
            f"c{who}",
            name,
            email,
            "Leeds",
            "Mug",
            "Cups",
            "paid",
        ]
        values += [str(self.dice.randint(1, 99)), f"555-010{who}" if who else PHONE, ""]
        return dict(zip(HEADER.split(","), values, strict=True)) | cells

    def sales(self, count, *, with_them=True):
        rows = [self.row(who) for who in range(not with_them, len(self.cast.others) + 1)]
        for _ in range(count):
            column, (other, address) = (
                self.dice.choice(list(MENTIONS)),
                self.dice.choice(self.cast.others),
            )
            theirs = [self.cast.name, self.cast.name.upper(), self.cast.email] * with_them
            mention = self.dice.choice([*theirs, other, address])
            rows.append(
                self.row(None if with_them else 1, **{column: MENTIONS[column].format(mention)})
            )
        self.revenue += sum(int(row["amount"]) for row in rows)
        self.untouched |= {row["order_id"]: row for row in rows if not self.names_them(row)}
        return rows

    def names_them(self, row):
        return any(re.search(one, str(list(row.values())), re.IGNORECASE) for one in self.patterns)

    @property
    def patterns(self):
        return self.cast.pattern, rf"(?<![\w.]){re.escape(self.cast.email)}(?!\.\w)", PHONE

    def export(self, rows, *more):
        return as_csv([HEADER.split(","), *(row.values() for row in rows), *more])

    def load_everywhere(self):
        shop, dice, name = self.shop, self.dice, self.cast.name
        hers = list(self.row(0).values())
        slipped = dice.choice([["", "", *hers, "x"], [*hers[3:], *hers[:3], "x", "y"]])
        broken = self.row(1, amount="x")
        first = shop.load(
            self.export([*self.sales(6), broken], slipped), dashboard=True, extra={"note": "note"}
        )
        [reject] = shop.column(
            f"select reject_id from rejects where order_id = '{broken['order_id']}'"
        )
        shop.fix({reject: {"amount": "7", "note": f"as {name} said"}})
        self.revenue += 7
        places = [
            lambda: shop.load(json.dumps(self.sales(3)).encode()),
            lambda: shop.load(self.export(self.sales(3)).encode("utf-16")),
            lambda: shop.load(
                shop.file(self.export([self.row(0, date="01/02/2026")]), f"{name}.csv")
            ),
            lambda: shop.load(
                as_csv([["who", "what"], [name, PHONE], [self.cast.others[0][0], "rang"]])
            ),
            lambda: shop.load(
                as_csv([["customer_id", "customer_name", "phone"], ["c0", name, PHONE]])
            ),
            lambda: shop.load(self.export([self.row(1, status=f"ask {name}")])),
            lambda: shop.undo(shop.load(self.export([self.row(0)])).run_id),
        ]
        for place in dice.sample(places, 3):
            place()
        assert first.status == "loaded"

    def assert_forgotten(self):
        shop = self.shop
        assert not found(shop.warehouse, *self.patterns)
        assert shop.revenue() == self.revenue
        names = shop.column("select customer_name from dim_customers where customer_id <> 'c0'")
        assert set(names) == {name for name, _ in self.cast.others}
        assert not shop.failed_checks()


@pytest.mark.parametrize("seed", seeds(2))
def test_the_person_goes_from_everywhere_and_everybody_else_stays(shop, store, seed):
    scene = Scene(shop, seed)
    scene.load_everywhere()
    shop.load(unrelated := scene.export(scene.sales(3, with_them=False)).encode())
    retail_etl.forget(
        scene.dice.choice(["c0", scene.cast.email, scene.cast.name]), warehouse=shop.warehouse
    )
    scene.assert_forgotten()
    assert unrelated in map(store.get, store.keys("raw"))

    shop.load(scene.export(scene.sales(4)), dashboard=True)
    assert "same rows as before" in shop.rebuild().message
    scene.assert_forgotten()
    for order_id, row in scene.untouched.items():
        [line] = retail_etl.trace(order_id, warehouse=shop.warehouse).versions[0].lines
        assert line.original == {name: cell or None for name, cell in row.items()}


class KilledError(BaseException):
    """Nothing catches it, and so nothing is tidied up."""


@pytest.mark.thorough
def test_a_forget_that_dies_at_any_step_has_changed_nothing_or_is_finished_by_the_next_command(
    shop, monkeypatch
):
    scene = Scene(shop, 0)
    shop.load(scene.export(scene.sales(2)), dashboard=True)
    shop.load(scene.export([scene.row(0, date="01/02/2026")]))
    steps = [("put", 1), ("create", 1), *(("delete", nth) for nth in range(2, 5))]
    outcomes = []
    for name, nth in steps:
        scene.shop, real, calls = shop.copy(f"{name}{nth}"), getattr(Store, name), []

        def dying(*arguments, real=real, calls=calls, nth=nth):
            calls.append(1)
            if len(calls) == nth:
                raise KilledError
            return real(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
            patch.setattr(Store, name, dying)
            retail_etl.forget("c0", warehouse=scene.shop.warehouse)
        outcomes.append("forget" in retail_etl.runs(warehouse=scene.shop.warehouse)["command"])
        if outcomes[-1]:
            scene.assert_forgotten()
        else:
            assert scene.shop.tables() == shop.tables()
    assert outcomes == [False, False, True, True, True]


SLOW_LOAD = """
import sys, time
from retail_etl import cli
from retail_etl.commands.batch import Batch

Batch._take_sheets = lambda *_: (print("unpacked", flush=True), time.sleep(60))
sys.argv = ["retail-etl", "load", *sys.argv[1:]]
cli.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_load_that_is_terminated_leaves_no_export_in_the_temporary_folder(shop, monkeypatch):
    (temporary := shop.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    file = shop.file(as_csv([HEADER.split(","), Scene(shop, 0).row(0).values()]).encode("utf-16"))
    command = [sys.executable, "-c", SLOW_LOAD, file, "--warehouse", shop.warehouse]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
        load.stdout.readline()
        assert found(temporary, PHONE)
        load.terminate()
    assert load.returncode == 143
    assert not found(temporary, PHONE)
