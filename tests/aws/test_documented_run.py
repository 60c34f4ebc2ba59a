"""The first lines of docs/aws.md, from an installed wheel."""

import json
import subprocess
import sys
import zipfile

import pytest

from support import EXAMPLES, ROOT


@pytest.mark.long
def test_deploy_upload_answer_and_download(runtime, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    [wheel], programs = tmp_path.glob("*.whl"), tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "-q", f"{wheel}[aws]"], check=True)

    def run(*arguments):
        command = [programs / "retail-etl", *arguments, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout)

    stack = ("--name", "documented", "--region", "eu-west-1")
    built_for = ("--python", runtime.python, "--architecture", runtime.architecture)
    warehouse = ("--warehouse", run("aws", "deploy", *stack, *built_for)["warehouse"])
    assert (
        run("aws", "upload", EXAMPLES / "six-orders.json", "--wait", *stack)["status"] == "loaded"
    )

    with zipfile.ZipFile(tmp_path / "tables.zip", "w") as tables:
        tables.writestr("orders.csv", "order_id,order_date\n71,03/04/2026\n72,04/04/2026\n")
        tables.writestr(
            "order_items.csv",
            "order_id,sku,quantity,unit_price\n71,mug,1,10\n71,pan,1,20\n72,mug,1,10\n",
        )
    (tmp_path / "costs.csv").write_text("sku,unit_cost\nmug,4\npan,5\n")
    assert run("aws", "upload", "costs.csv", "--wait", *stack)["status"] == "loaded"
    asked = run("aws", "upload", "tables.zip", "--wait", *stack)
    assert asked["question"]["setting"] == "date_order"
    assert run("answer", asked["run_id"], "1", *warehouse)["status"] == "loaded"
    [row] = run("sql", "select sum(margin) as margin from sales", *warehouse)
    assert float(row["margin"]) == 27

    run("aws", "dashboard", "--no-open", *stack)
    assert "465.00" in (tmp_path / "dashboard.html").read_text("utf-8")
    assert "Removed" in run("aws", "destroy", "--delete-data", "--yes", *stack)["message"]
