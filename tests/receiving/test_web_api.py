"""The HTTP API, on a real socket."""

import hashlib
import json
import mimetypes
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from decimal import Decimal

import httpx
import pytest

import retail_etl
from retail_etl.web import context, drafts
from retail_etl.web.serving import serve
from support import COMMAND, EXAMPLES

HEADER = "order_id,order_date,amount\n"
GOOD = HEADER + "1,2026-08-01,10.00\n"
CHECKOUT = (EXAMPLES / "checkout.csv").read_bytes()


@contextmanager
def client_of(shop, **options):
    with serve(warehouse=shop.warehouse, port=0, **options) as server:
        headers = {"Authorization": f"Bearer {server.token}"}
        with httpx.Client(
            base_url=server.url, headers=headers, timeout=120, trust_env=False
        ) as client:
            client.server = server
            yield client


@pytest.fixture
def client(shop):
    with client_of(shop, max_upload_mb=1) as client:
        yield client


@pytest.fixture
def spool(tmp_path, monkeypatch):
    (folder := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@contextmanager
def begun_upload(client, framing, body):
    url = client.base_url
    head = f"PUT /files/a.csv?token={client.server.token} HTTP/1.1\r\nHost: {url.host}\r\n{framing}\r\n\r\n"
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall((head + body).encode())
        yield connection


def test_an_upload_answers_with_its_run(shop, client):
    assert client.get("/runs").json() == client.get("/rejects/rows").json() == []
    assert client.put("/files/a.csv?dry_run=true", content=CHECKOUT).json()["dry_run"]
    assert not shop.warehouse.exists()
    result = client.put("/files/Verkäufe 1.csv", content=CHECKOUT).json()
    assert (result["status"], result["rows"]["accepted"]) == ("loaded", 5)
    assert result["files"][0]["sha256"] == hashlib.sha256(CHECKOUT).hexdigest()
    assert client.put("/files/again.csv", content=CHECKOUT).json()["status"] == "unchanged"
    assert [run["files"] for run in client.get("/runs").json()] == [
        ["again.csv"],
        ["Verkäufe 1.csv"],
    ]
    assert client.get(f"/runs/{result['run_id']}").json()["rows"] == result["rows"]
    assert client.get("/runs/absent").status_code == 404
    assert client.post(f"/runs/{result['run_id']}/undo").json()["status"] == "done"
    assert shop.revenue() == 0


def test_a_question_names_the_parameter_that_answers_it(shop, client):
    export, answers = "order_date,Worth\n03/04/2026,10\n", {}
    while (answer := client.put("/files/a.csv", params=answers, content=export)).status_code == 422:
        question = answer.json()["question"]
        assert question["setting"] not in answers
        answers[question["setting"]] = question["choices"][0]
    assert answers == {"columns.amount": "Worth", "date_order": "dmy"}
    assert str(*shop.column("select order_date from fact_orders")) == "2026-04-03"


def test_a_request_overrides_the_servers_settings_and_a_fix_keeps_its_source(shop):
    with client_of(shop, source="till", currency="EUR") as client:
        client.put("/files/a.csv", content=GOOD)
        client.put("/files/b.csv?source=web", content=GOOD + "2,2026-08-01,\n")
        client.patch("/rejects/rows", json={"R2-3": {"amount": "5"}})
    rows = shop.rows(
        "select source, currency, sum(amount) from fact_orders group by 1, 2 order by 1"
    )
    assert rows == [("till", "EUR", 10), ("web", "EUR", 15)]


def test_the_contracts_targets_follow_every_run(shop):
    target = shop.folder / "shop.sqlite"

    def published():
        with closing(sqlite3.connect(target)) as database:
            return database.execute("select count(*) from fact_orders").fetchone()[0]

    with client_of(shop, contract=retail_etl.Contract(publish=[str(target)])) as client:
        client.put("/files/a.csv", content=GOOD + "2,2026-08-01,\n")
        assert published() == 1
        client.patch("/rejects/rows", json={"R1-3": {"amount": "5"}})
        assert published() == 2
        client.post("/runs/last/undo")
        assert published() == 1


def test_twenty_uploads_at_once_each_count_once(shop, client):
    def upload(n):
        export = HEADER + "".join(f"{n}-{line},2026-08-01,{n}.01\n" for line in range(3))
        return client.put("/files/same-name.csv", content=export).json()["status"]

    with ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(upload, [*range(1, 21), 1, 2, 3, 4]))
    assert sorted(answers) == ["loaded"] * 20 + ["unchanged"] * 4
    assert shop.rows("select count(*), sum(revenue) from fact_orders") == [(60, Decimal("630.60"))]
    assert not shop.failed_checks()


@pytest.mark.parametrize(
    ("framing", "body"),
    [
        ("Content-Length: 5000", GOOD),
        ("Transfer-Encoding: chunked", f"{len(GOOD):x}\r\n{GOOD}\r\n"),
    ],
    ids=["length", "chunked"],
)
def test_a_cut_off_upload_loads_nothing_and_leaves_nothing(shop, spool, caplog, framing, body):
    with client_of(shop) as client, begun_upload(client, framing, body):
        deadline = time.monotonic() + 60
        while not list(spool.glob("*/upload")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert not shop.warehouse.exists()
    assert not list(spool.iterdir())
    assert not caplog.records


def test_a_stalled_upload_is_given_up(shop, client, monkeypatch):
    monkeypatch.setattr(context, "STALL_SECONDS", 0.05)
    with begun_upload(client, "Content-Length: 5000", GOOD) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")
    assert not shop.warehouse.exists()


def test_too_large_gives_413(shop, client, spool):
    with begun_upload(client, "Content-Length: 1000001", "") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    unannounced = client.put("/files/a.csv", content=(GOOD.encode() * 1000 for _ in range(30)))
    assert (unannounced.status_code, "1 MB" in unannounced.json()["message"]) == (413, True)
    assert client.patch("/rejects/rows", json={"R1-2": {"a": "x" * 17_000_000}}).status_code == 413
    assert not shop.warehouse.exists()
    assert not list(spool.iterdir())
    assert client.put("/files/a.csv", content=GOOD.ljust(1_000_000, "\n")).status_code == 200


def test_every_route_needs_the_token(shop, client):
    documented = client.get("/openapi.json").json()["paths"]
    others = (
        "/",
        "/app/runs",
        "/app/rejects",
        "/app/rejects/fixed",
        "/app/answers",
        "/app/month-end",
        "/app/dashboard",
        "/app/orders",
        "/app/order",
        "/reports/dashboard",
        "/static/app.js",
        "/openapi.json",
        "/absent",
    )
    routes = [(method, path) for path in documented for method in documented[path]] + [
        ("get", p) for p in others
    ]
    del client.headers["Authorization"]
    for method, path in routes:
        for given in (
            {},
            {"params": {"token": "wrong é"}},
            {"headers": {"Authorization": "Bearer wrong"}},
        ):
            assert client.request(method, path, content=GOOD, **given).status_code == 401, path
    page = client.get("/", headers={"Accept": "text/html"})
    assert (page.status_code, client.server.token in page.text) == (401, False)
    assert not shop.warehouse.exists()
    assert client.get(client.server.link).status_code == 200


def test_other_hosts_and_origins_are_refused(shop):
    with client_of(shop, allow_hosts=["Orders.test"]) as client:
        assert (client.base_url.host, client.server.is_local) == ("127.0.0.1", True)
        hosts = [{"Host": host} for host in ("other.test", "localhost.other.test", "[")]
        origins = [
            {"Origin": origin} for origin in ("http://other.test", "null", "http://127.0.0.1:1")
        ]
        for headers in hosts + origins:
            assert client.put("/files/a.csv", content=GOOD, headers=headers).status_code == 403, (
                headers
            )
        assert not shop.warehouse.exists()
        for headers in (
            {"Origin": client.server.url},
            {"Host": "orders.test", "Origin": "https://orders.test"},
        ):
            assert client.get("/runs", headers=headers).status_code == 200


def test_a_name_is_never_a_path(shop, client):
    for name in (
        "..%2F..%2Fout.csv",
        "..%5Cout.csv",
        "%2Fout.csv",
        "out%00.csv",
        "out.csv%0A",
        "x" * 256,
    ):
        assert client.put(f"/files/{name}", content=GOOD).status_code in (400, 404), name
    assert client.put("/files/%2E%2E", content=GOOD).json()["files"][0]["name"] == ".."
    assert list(shop.folder.iterdir()) == [shop.warehouse]


@pytest.mark.parametrize(
    "query", ["dryrun=true", "date_order=soon", "timezone=Mars", "contract=c.toml", "publish=x"]
)
def test_a_wrong_parameter_loads_nothing(shop, client, query):
    answer = client.put(f"/files/a.csv?{query}", content=GOOD)
    assert (answer.status_code, query.split("=")[0] in answer.json()["message"]) == (400, True)
    assert not shop.warehouse.exists()


def test_scripts_have_their_type_whatever_the_system_says(shop):
    mimetypes.add_type("text/plain", ".js")
    with client_of(shop) as client:
        assert client.get("/static/app.js").headers["content-type"].startswith("text/javascript")


def test_a_form_is_not_taken_for_a_file(client):
    assert client.put("/files/a.csv", files={"file": GOOD}).status_code == 415


def test_a_storage_failure_asks_for_a_retry(shop, client):
    shop.warehouse.mkdir()
    (obstacle := shop.warehouse / "raw").touch()
    assert client.put("/files/a.csv", content=GOOD).status_code == 503
    obstacle.unlink()
    assert client.put("/files/a.csv", content=GOOD).status_code == 200


def test_an_interrupted_load_asks_for_a_retry(client, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("retail_etl.api.loading.load", interrupted)
        assert client.put("/files/a.csv", content=GOOD).status_code == 503
    assert client.put("/files/a.csv", content=GOOD).status_code == 200


def test_rejects_are_fixed_retried_and_dismissed(shop, client):
    shop.load(
        GOOD + "2,2026-08-01,\n3,soon,30\n4,2026-08-01,-4\n5,2026-08-01,50,surplus\n6,never,60\n"
    )
    rows = client.get("/rejects/rows").json()
    assert [row["suspects"] for row in rows] == [
        ["amount"],
        ["order_date"],
        ["amount"],
        ["Extra_Cells"],
        ["order_date"],
    ]
    fixes = {"R1-3": {"amount": "20"}, "R1-4": {"order_date": "later"}, "R1-6": {"Extra_Cells": ""}}
    assert client.patch("/rejects/rows", json=fixes).json()["rows"]["accepted"] == 2
    assert client.patch("/rejects/rows", json=fixes).json()["status"] == "unchanged"
    assert shop.revenue() == 80
    for wrong in ({"R9-9": {}}, {"R1-4": {"Date": "2026-08-01"}}, {}):
        assert client.patch("/rejects/rows", json=wrong).status_code == 400
    assert (
        client.patch(
            "/rejects/rows",
            content=b'{"R1-4": {"amount": "\\ud800"}}',
            headers={"Content-Type": "application/json"},
        ).status_code
        == 400
    )
    client.post("/rejects/retry?reason=negative_amount&negatives=returns")
    assert client.post("/rejects/dismiss?reason=").status_code == 400
    client.post("/rejects/dismiss?reject_ids=R1-7")
    edited = client.get("/rejects/export.csv").text.replace("later", "2026-08-02")
    client.put("/rejects/fixes/rejects.csv", content=edited)
    assert (shop.revenue(), client.get("/rejects").json()["states"]) == (
        106,
        {"dismissed": 1, "resolved": 4},
    )
    assert not shop.failed_checks()


def test_a_draft_loads_only_what_its_latest_preview_showed(shop, client, spool):
    client.put("/drafts/d/files/a.csv", content=GOOD)
    client.put("/drafts/d/files/b.csv", content=HEADER + "2,03/04/2026,5\n")
    first = client.get("/drafts/d").json()
    question = first["preview"]["result"]["question"]
    assert client.post("/drafts/d/load", params={"preview": first["number"]}).status_code == 400
    change = {"files": question["files"], "settings": question["answers"][0]["settings"]}
    shown = client.patch("/drafts/d", json=change).json()
    assert shown["settings"] == {"b.csv": {"date_order": "dmy"}}
    for settings in ({"query": "select 1"}, {"publish": ["x"]}, {"currency": "coins"}):
        wrong = {"files": ["a.csv"], "settings": settings}
        assert client.patch("/drafts/d", json=wrong).status_code == 400
    assert client.post("/drafts/d/load", params={"preview": first["number"]}).status_code == 409
    assert not shop.warehouse.exists()
    saved, again = (client.post(f"/drafts/d/load?preview={shown['number']}") for _ in range(2))
    assert (saved.json(), shop.revenue()) == (again.json(), 15)
    assert not list(spool.iterdir())


def test_drafts_are_limited_and_leave_nothing(shop, spool, monkeypatch):
    monkeypatch.setattr(drafts, "MOST_WAITING", 2)
    with client_of(shop) as client:
        statuses = [client.put(f"/drafts/{n}/files/a.csv", content=GOOD).status_code for n in "abc"]
        assert statuses == [204, 204, 429]
        client.delete("/drafts/a")
        assert (client.get("/drafts/a").status_code, len(list(spool.iterdir()))) == (404, 1)
        monkeypatch.setattr(drafts, "KEPT_SECONDS", 0)
        client.put("/drafts/c/files/a.csv", content=GOOD)
        assert client.get("/drafts/b").status_code == 404
    assert not list(spool.iterdir())


def test_month_end_over_http(shop, client):
    shop.load(GOOD)
    shop.load(HEADER + "2,2026-08-02,5\n3,2026-09-01,7\n")
    assert client.get("/statement?period=2026-08").json()["totals"][0]["revenue"] == "15.00"
    moved = client.get("/changes?since=previous&period=2026-08").json()["orders"]
    assert [(order["order_id"], order["change"]) for order in moved] == [("2", "5.00")]
    assert client.get("/statement?period=soon").status_code == 400


def test_a_typed_number_that_reads_two_ways_is_asked_about(shop, client):
    shop.load("order_id;order_date;amount\n1;2026-08-01;10,50\n2;2026-08-01;\n")
    fixes = {"R1-3": {"amount": "1.200"}}
    assert client.patch("/rejects/rows", json=fixes).json()["question"]["setting"] == "decimal"
    client.patch("/rejects/rows?decimal=,", json=fixes)
    assert shop.revenue() == Decimal("1210.50")


@pytest.mark.thorough
def test_schemathesis_finds_no_server_error(shop, client):
    shop.load(CHECKOUT)
    arguments = [
        f"{client.server.url}/openapi.json",
        "--header",
        f"Authorization: Bearer {client.server.token}",
    ]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    arguments += [
        "--checks",
        checks,
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "8",
        "--seed",
        "1",
    ]
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis; schemathesis()",
        "run",
        *arguments,
    ]
    done = subprocess.run(
        [*command, "--suppress-health-check", "all"],
        cwd=shop.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not shop.failed_checks()


def test_faults_at_the_start_are_explained(shop, client, monkeypatch):
    with pytest.raises(retail_etl.UsageError, match="--port"):
        serve(warehouse=shop.warehouse, port=client.base_url.port)
    with pytest.raises(retail_etl.UsageError, match="16 to 200"):
        serve(warehouse=shop.warehouse, port=0, token="1234")
    monkeypatch.delitem(sys.modules, "retail_etl.web.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(retail_etl.UsageError, match=r"\.\[web\]"):
        serve(warehouse=shop.warehouse, port=0)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_the_command_prints_its_link_and_stops_cleanly(shop):
    command = [
        *COMMAND,
        "serve",
        "--warehouse",
        shop.warehouse,
        "--port",
        "0",
        "--currency",
        "GBP",
        "--json",
    ]
    environment = os.environ | {"RETAIL_ETL_TOKEN": "a-token-for-this-test"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        try:
            printed = json.loads(process.stdout.readline())
            assert printed["link"] == printed["url"] + "/?token=a-token-for-this-test"
            url = printed["link"].replace("/?", "/files/a.csv?")
            assert (
                httpx.put(url, content=GOOD, timeout=60, trust_env=False).json()["money"][0][
                    "currency"
                ]
                == "GBP"
            )
        finally:
            process.terminate()
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 0
