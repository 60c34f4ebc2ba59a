"""The manual stays true to the product."""

import re
import shlex
import subprocess
import tomllib

import pytest

import retail_etl
from retail_etl.contract.model import FIELDS
from retail_etl.model.faults import MEANINGS
from retail_etl.model.tables import FACT_HISTORY, FACTS, PUBLIC_TABLES
from retail_etl.reports.query import shipped
from support import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def table_reference():
    for table in PUBLIC_TABLES:
        shared = FACTS.columns if table is FACT_HISTORY else ()
        yield f"### {table.name}\n\nEach row is {table.grain}. Key: `{', '.join(table.key)}`."
        yield " It has the columns of `fact_orders`, and:" * bool(shared)
        yield "\n\n| Column | Type | Meaning |\n|---|---|---|\n"
        yield from (
            f"| `{c.name}` | {c.kind} | {c.meaning} |\n" for c in table.columns if c not in shared
        )
        yield "\n"


def test_the_tables_are_described_as_they_are_declared():
    assert page("tables").split("## Columns\n\n")[1].strip() == "".join(table_reference()).strip()


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("rules", MEANINGS),
        ("reading", FIELDS),
        ("contract", retail_etl.Contract.model_fields),
        ("tables", shipped()),
        ("commands", retail_etl.__all__),
    ],
)
def test_every_public_name_is_documented(name, terms):
    assert [term for term in terms if not re.search(rf"`{term}\b", page(name))] == []


def test_every_command_is_documented():
    listing = subprocess.run(
        [*COMMAND, "--help"], capture_output=True, encoding="utf-8", check=True
    ).stdout
    commands = re.findall(r"(?m)^\W ([a-z]+)  ", listing)
    assert "load" in commands
    assert [command for command in commands if f"| `{command}" not in page("commands")] == []


def test_each_guarantee_names_tests_that_exist():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [
        name
        for name in re.findall(r"`(test_\w+)`", page("guarantees"))
        if f"def {name}(" not in tests
    ] == []


def test_the_example_contract_is_one():
    assert retail_etl.Contract(
        **tomllib.loads(page("contract").split("```toml")[1].split("```")[0])
    ).rules


EXAMPLES = re.findall(
    r"(?s)```console\n(\$ cat .*?)```",
    "".join(map(page, ("history", "rules", "sources", "month-end"))),
)


@pytest.mark.thorough
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split()[2])
def test_the_examples_print_what_they_say(shop, example):
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", example):
        program, *arguments = shlex.split(command)
        if program == "cat":
            shop.file(shown, arguments[0])
            continue
        printed = " ".join(shop.run(*arguments).stdout.split())
        assert [line for line in shown.splitlines() if " ".join(line.split()) not in printed] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
