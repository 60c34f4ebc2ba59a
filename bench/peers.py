"""What a user would assemble instead, each on its fast path.

usage: peers.py PEER FILE.csv OUT_DIR
Each validates, sets bad rows aside and writes typed tables. None archives its input, keeps
history, reconciles or commits its tables together, and Floe builds no dimensions.
"""

import os
import subprocess
import sys
from pathlib import Path

KEY = ["order_id", "line_id"]
CUSTOMER = ["customer_id", "customer_name", "segment"]
PRODUCT = ["product_id", "product_name", "category", "unit_price"]
FACT = [*KEY, "order_date", "customer_id", "product_id", "quantity", "unit_price"]


def header(file: Path) -> list[str]:
    with file.open() as lines:
        return lines.readline().strip().split(",")


def polars_script(file: Path, out: Path) -> None:
    """Polars, dataframely and Delta Lake. Merges when OUT_DIR already holds tables."""
    import dataframely as dy
    import polars as pl

    class Line(dy.Schema):
        order_id = dy.String(primary_key=True)
        line_id = dy.String(primary_key=True)
        order_date = dy.Date()
        customer_id = dy.String()
        customer_name = dy.String()
        segment = dy.String()
        product_id = dy.String()
        product_name = dy.String()
        category = dy.String()
        quantity = dy.Int64(min=1)
        unit_price = dy.Decimal(18, 4, min=0)

    def upsert(rows: pl.DataFrame, table: str, key: list[str]) -> None:
        if not (out / table).exists():
            rows.write_delta(out / table)
            return
        match = " and ".join(f"s.{name} = t.{name}" for name in key)
        options = {"predicate": match, "source_alias": "s", "target_alias": "t"}
        merge = rows.write_delta(out / table, mode="merge", delta_merge_options=options)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    text = pl.scan_csv(file, infer_schema=False).with_columns(pl.all().str.strip_chars())
    dated = text.with_columns(pl.col.order_date.str.to_date("%Y-%m-%d", strict=False))
    good, bad = Line.filter(dated.collect(), cast=True)
    bad.invalid().write_delta(out / "rejects", mode="append")
    upsert(good.select(CUSTOMER).unique("customer_id", keep="last"), "customers", ["customer_id"])
    upsert(good.select(PRODUCT).unique("product_id", keep="last"), "products", ["product_id"])
    upsert(good.select(*FACT, revenue=pl.col.quantity * pl.col.unit_price), "facts", KEY)


def pandas_pandera(file: Path, out: Path) -> None:
    import pandas as pd
    import pandera.pandas as pa

    raw = pd.read_csv(file, dtype=str)
    rows = raw.apply(lambda column: column.str.strip())
    rows["order_date"] = pd.to_datetime(rows.order_date, format="%Y-%m-%d", errors="coerce")
    for name in ("quantity", "unit_price"):
        rows[name] = pd.to_numeric(rows[name], errors="coerce")
    columns = {name: pa.Column() for name in rows}
    columns["quantity"] = pa.Column(checks=pa.Check.gt(0))
    columns["unit_price"] = pa.Column(checks=pa.Check.ge(0))
    try:
        pa.DataFrameSchema(columns, unique=KEY, report_duplicates="exclude_first").validate(
            rows, lazy=True
        )
    except pa.errors.SchemaErrors as errors:
        reasons = errors.failure_cases.groupby("index").check.agg("; ".join)
        raw.loc[reasons.index].assign(reason=reasons).to_parquet(out / "rejects.parquet")
        rows = rows.drop(reasons.index)
    rows[CUSTOMER].drop_duplicates("customer_id", keep="last").to_parquet(out / "customers.parquet")
    rows[PRODUCT].drop_duplicates("product_id", keep="last").to_parquet(out / "products.parquet")
    rows[FACT].assign(revenue=rows.quantity * rows.unit_price).to_parquet(out / "facts.parquet")


def floe(file: Path, out: Path) -> None:
    import floe
    import yaml

    types = {"order_date": "date", "quantity": "int64", "unit_price": "decimal"}
    columns = [
        {"name": name, "type": types.get(name, "string"), "nullable": False}
        for name in header(file)
    ]
    entity = {
        "name": "orders",
        "source": {
            "format": "csv",
            "path": str(file),
            "options": {"header": True, "separator": ","},
        },
        "sink": {
            "accepted": {"format": "delta", "path": str(out / "facts")},
            "rejected": {"format": "csv", "path": str(out / "rejects")},
        },
        "policy": {"severity": "reject"},
        "schema": {"columns": columns, "unique_keys": [KEY]},
    }
    config = {"version": "0.2", "report": {"path": str(out / "report")}, "entities": [entity]}
    (out / "floe.yml").write_text(yaml.safe_dump(config))
    floe.run(str(out / "floe.yml"))


DBT_MODELS = {
    "lines": """
        select *, concat_ws('; ',
            case when day is null then 'date' end,
            case when units is null or units <= 0 then 'quantity' end,
            case when price is null or price < 0 then 'price' end,
            case when row_number() over (partition by order_id, line_id order by n) > 1 then 'duplicate' end
        ) as reason
        from (
            select *, try_cast(order_date as date) as day, try_cast(quantity as int) as units,
                try_cast(unit_price as decimal(18, 4)) as price
            from (select rowid as n, trim(columns(*)) from src.raw))""",
    "rejects": "select * from {{ ref('lines') }} where reason <> ''",
    "customers": """select customer_id, arg_max(customer_name, n) as name, arg_max(segment, n) as segment
        from {{ ref('lines') }} where reason = '' group by 1""",
    "products": """select product_id, arg_max(product_name, n) as name, arg_max(category, n) as category,
        arg_max(price, n) as price from {{ ref('lines') }} where reason = '' group by 1""",
    "facts": """select order_id, line_id, day, customer_id, product_id, units, price, units * price as revenue
        from {{ ref('lines') }} where reason = ''""",
}


def dlt_dbt(file: Path, out: Path) -> None:
    os.environ.update(
        RUNTIME__DLTHUB_TELEMETRY="false", DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false"
    )
    import dlt
    import pyarrow as pa
    from pyarrow import csv

    @dlt.resource(write_disposition="replace")
    def raw():
        as_text = csv.ConvertOptions(
            column_types=dict.fromkeys(header(file), pa.string()), strings_can_be_null=True
        )
        yield from csv.open_csv(file, csv.ReadOptions(block_size=1 << 25), convert_options=as_text)

    database = out / "shop.duckdb"
    destination = dlt.destinations.duckdb(str(database))
    dlt.pipeline(
        "orders", destination=destination, dataset_name="src", pipelines_dir=str(out / "dlt")
    ).run(raw())
    (out / "dbt_project.yml").write_text(
        "name: p\nprofile: p\nmodels: {p: {+materialized: table}}\n"
    )
    (out / "profiles.yml").write_text(
        f"p: {{target: d, outputs: {{d: {{type: duckdb, path: {database}, threads: 2}}}}}}"
    )
    (out / "models").mkdir()
    for name, query in DBT_MODELS.items():
        (out / "models" / f"{name}.sql").write_text(query)
    dbt = Path(sys.executable).with_name("dbt")
    subprocess.run([dbt, "build", "-q", "--no-version-check"], cwd=out, check=True)


def parse_only(file: Path, out: Path) -> None:
    """The floor: split the file into text cells and do nothing else."""
    import polars as pl

    pl.scan_csv(file, infer_schema=False).select(pl.all().str.len_bytes().sum()).collect(
        engine="streaming"
    )


PEERS = {job.__name__: job for job in (polars_script, floe, pandas_pandera, dlt_dbt, parse_only)}

if __name__ == "__main__":
    target = Path(sys.argv[3]).resolve()
    target.mkdir(parents=True, exist_ok=True)
    PEERS[sys.argv[1]](Path(sys.argv[2]).resolve(), target)
