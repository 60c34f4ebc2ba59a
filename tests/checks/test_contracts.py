"""What a contract adds: rules, statuses, carried columns, fitted prices, and keeping less."""

import json

import pytest

import retail_etl
from retail_etl import Contract, Rule
from support import EXAMPLES, export


def test_rules_reject_or_warn_and_null_passes(shop):
    contract = shop.file(
        'require = ["customer_id"]\nstatuses = ["Paid", "gift"]\n'
        '[[rules]]\nname = "plausible"\ncheck = "quantity <= 500"\n'
        '[[rules]]\nname = "no_gifts"\ncheck = "status <> \'gift\'"\naction = "warn"\n',
        "contract.toml",
    )
    rows = [
        "ann,mug,501,1,paid",
        "ann,mug,1,1,gift",
        "ann,mug,1,1,",
        "ann,mug,1,1,lost",
        ",mug,1,1,paid",
    ]
    result = shop.load(
        export(*(f"{n},2026-03-01,{row}" for n, row in enumerate(rows))), contract=contract
    )
    assert shop.rejects() == [(2, "plausible"), (5, "invalid_status"), (6, "missing_value")]
    assert result.files[0].notes == ["1 row broke the warning rule no_gifts"]


@pytest.mark.parametrize(
    "check",
    [
        "quantity <= max(quantity)",
        "order_date < now()",
        "order_date < current_date",
        "order_id in (select x from read_csv('other.csv'))",
        "row_number() over () > 1",
        "colour = 'red'",
        "quantity + 1",
        "quantity >",
    ],
)
def test_a_rule_may_look_only_at_its_own_row(shop, check):
    with pytest.raises(retail_etl.UsageError, match="rule mine"):
        shop.load(
            export("1,2026-03-01,ann,mug,1,1,"),
            contract=Contract(rules=[Rule(name="mine", check=check)]),
        )


def test_a_rule_that_fails_on_a_cell_does_not_quote_it(shop):
    contract = Contract(rules=[Rule(name="mine", check="cast(customer_id as int) > 0")])
    result = shop.load(export("1,2026-03-01,secret,mug,1,1,"), contract=contract)
    assert result.status == "refused"
    assert "secret" not in result.model_dump_json()


def test_a_mistyped_setting_is_named(shop):
    with pytest.raises(retail_etl.UsageError, match="`stirct` is not a setting"):
        shop.load(export(), contract=shop.file("stirct = true", "contract.toml"))


def test_a_carried_column_joins_the_facts_for_every_reader(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,1,"))
    shop.load(
        "order_id,date,amount,Sales Channel\n2,2026-03-01,5,web\n",
        contract=Contract(extra={"via": "Sales Channel"}),
    )
    shop.load(export("1,2026-03-01,ann,mug,2,1,"))
    assert shop.rows("select order_id, via from fact_orders order by 1") == [
        ("1", None),
        ("2", "web"),
    ]
    assert shop.delta_tables() == shop.tables()
    assert not shop.failed_checks()


def test_a_median_price_is_fitted_on_accepted_rows_marked_and_stored(shop):
    rows = [f"{n},2026-03-01,ann,mug,1,{price}," for n, price in enumerate([4, 6, 20, ""])]
    file = export(*rows, "8,soon,ann,mug,1,999,", "9,2026-03-01,ann,jug,1,,")
    shop.load(file, contract=Contract(impute_price="product_median"))
    assert shop.rows("select unit_price, derived from fact_orders where order_id = '3'") == [
        (6, "unit_price:median")
    ]
    assert shop.rejects() == [(6, "invalid_date"), (7, "missing_value")]
    assert json.loads(shop.column("select plan from files")[0])["fitted_prices"] == {
        "mug": "6.000000"
    }
    assert shop.beside("plain").load(file).reasons["missing_value"] == 2


def test_a_contract_can_keep_only_the_key_and_reasons(shop):
    shop.load(
        export("1,2026-03-01,ann,mug,1,1,", "2,soon,bob,mug,1,1,"),
        contract=Contract(keep_raw=False),
    )
    assert shop.rows("select order_id, reasons, raw from rejects") == [("2", "invalid_date", None)]
    assert not (shop.warehouse / "raw").exists()
    with pytest.raises(retail_etl.UsageError, match="original file"):
        retail_etl.replay(warehouse=shop.warehouse)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda order: order | {"unit_price": -1}, "orders[1].unit_price must be zero or greater"),
        (lambda order: order | {"quantity": True}, "orders[1].quantity must be a positive integer"),
        (
            lambda order: order | {"order_date": "2026/08/02"},
            "orders[1].order_date must use YYYY-MM-DD",
        ),
        (
            lambda order: order | {"segment": None, "category": ""},
            "orders[1] missing fields: category, segment",
        ),
        (lambda order: 7, "orders[1] must be an object"),
    ],
)
def test_an_order_event_has_its_own_messages(shop, change, message):
    event = json.loads((EXAMPLES / "six-orders.json").read_text())
    event["orders"][1] = change(event["orders"][1])
    report = retail_etl.validate(shop.file(json.dumps(event)))
    assert (report.valid, report.errors) == (False, [message])
