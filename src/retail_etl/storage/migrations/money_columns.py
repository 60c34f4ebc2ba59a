"""The money of format 1 in today's columns. No figure changes.

Its lines get their `kind` and what their rows had said, and a null currency becomes the file's sign.
"""

import json
from typing import Any

import polars as pl

from retail_etl.contract import currencies
from retail_etl.infer import words
from retail_etl.model.columns import MONEY, WIDE_MONEY, carried
from retail_etl.model.tables import ACCEPTED_TABLES, FILES, REJECTS, free_name
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.transaction import Transaction

c = pl.col


def _with_free_names(settings: str | None) -> str | None:
    given = json.loads(settings or "{}")
    extra = {free_name(name): column for name, column in given.get("extra", {}).items()}
    return settings if extra == given.get("extra", {}) else json.dumps(given | {"extra": extra})


def upgrade(transaction: Transaction) -> None:
    """A damaged file stays as it is, for `rebuild` to repair."""
    old = Snapshot(transaction.store, transaction.base)
    files = transaction.stage.read(FILES).sort("file_id")
    signs = _signs(files)
    names = {name: free_name(name) for name in transaction.extras}
    transaction.extras = dict.fromkeys(names.values(), "text")
    stage, counted = transaction.stage, []
    sign = c("file_id").replace_strict(signs, default=None, return_dtype=pl.String)
    for table in (*ACCEPTED_TABLES, REJECTS):
        for file in old.files(table):
            if (table.holds_lines or signs) and old.is_intact(file.key, file):
                rows = old.open(table, file).collect().with_columns(c("currency").fill_null(sign))
                if table.holds_lines:
                    rows = _as_said(
                        rows.rename({name: carried(new) for name, new in names.items()})
                    )
                    is_counted = ~c("is_return") & (c("written_off") != c("amount"))
                    counted.append(rows.filter(is_counted).select("file_id", "status").unique())
                transaction.swap(table, [file], stage.write(table, rows))
    statuses = pl.concat(
        [pl.DataFrame(schema={"file_id": pl.Int64, "status": pl.String}), *counted]
    )
    entries = [_entry(row, signs, statuses) for row in files.iter_rows(named=True)]
    ledger = pl.DataFrame(entries, FILES.polars_schema())
    transaction.swap(FILES, stage.files(FILES), stage.write(FILES, ledger))


def _signs(files: pl.DataFrame) -> dict[int, str]:
    """By reading. A replay's lines have the sign of their first file."""
    own = dict(files.select("file_id", "currency_sign").drop_nulls().rows())
    found = {
        file_id: own.get(parent) or own.get(file_id)
        for file_id, parent in files.select("file_id", "replay_of").rows()
    }
    return {file_id: currencies.unit(sign) for file_id, sign in found.items() if sign}


def _as_said(lines: pl.DataFrame) -> pl.DataFrame:
    statuses = lines["status"].drop_nulls().unique()
    void = [status for status in statuses if words.sense(status).meaning == "void"]
    refunds = [status for status in statuses if words.sense(status).meaning == "return"]
    is_gone = c("written_off") == c("amount")
    of_sale = c("status").is_in(void) & ~c("status").is_in(refunds)
    is_voided = is_gone & pl.when("is_return").then(c("amount") != 0).otherwise(of_sale).fill_null(
        False
    )
    with_tax = c("amount") + c("tax").fill_null(0)
    part = c("written_off").cast(WIDE_MONEY) * with_tax / pl.when(c("amount") != 0).then("amount")
    refund = pl.when(is_gone).then(with_tax + c("shipping").fill_null(0)).otherwise(part)
    is_refunded = ~c("is_return") & ~is_voided & (c("written_off") > 0)
    return lines.with_columns(
        kind=pl.lit("product"),
        is_voided=is_voided,
        tax_charged="tax",
        shipping_charged="shipping",
        refund_given=pl.when(is_refunded).then(refund).cast(MONEY),
        tax_on_shipping=pl.lit(None, MONEY),
        refund_day=pl.lit(None, pl.Date),
        tip_beside=pl.lit(None, MONEY),
        gift_cards_beside=pl.lit(None, MONEY),
    )


def _entry(row: dict[str, Any], signs: dict[int, str], statuses: pl.DataFrame) -> dict[str, Any]:
    """A row of `files`, with its sign as its currency, and the words that go on counting."""
    sign = signs.get(row["file_id"])
    own = statuses.filter(file_id=row["file_id"])["status"].drop_nulls().unique().sort()
    counted = [status for status in own if words.sense(status).meaning != "sale"]
    if sign:
        balances = (
            one | {"currency": one["currency"] or sign} for one in json.loads(row["balances"])
        )
        row = row | {"balances": json.dumps(list(balances))}
    return row | {
        "settings": _with_free_names(row["settings"]),
        "counted_words": json.dumps(counted) if counted else None,
    }
