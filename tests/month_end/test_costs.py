from decimal import Decimal

import pytest

import retail_etl


def costs(shop):
    return shop.column("select cost from sales order by order_id")


def statement(shop, **options):
    return retail_etl.statement(warehouse=shop.warehouse, **options)


SHAPES = {
    "another case": ("SKU,Unit Cost\nmug,4\n pan ,12\n", [8, 4, 12]),
    "names only": ("Product,Cost price\nMug,4\nPAN,12\n", [8, 4, 12]),
    "another size's name": ("sku,name,cost\nMUG,Mug,4\nPAN-XL,Pan,20\n", [8, 4, None]),
    "ids for SKUs": ("Artikelnummer;EK;VK\nMUG;4,00 €;10,00 €\nPAN;12,00 €;30,00 €\n", [8, 4, 12]),
    "from a day": (
        "sku,cost,valid_from\nMUG,4,2026-01-01\nMUG,5,2026-09-20\nPAN,12,2026-09-21\n",
        [8, 5, None],
    ),
    "until a day": (
        "sku,cost,Valid until,Valid from\nMUG,4,2026-09-19,2026-01-01\n"
        "PAN,11,2026-08-31,2026-01-01\nPAN,12,9999-12-31,2026-09-01\n",
        [8, None, 12],
    ),
    "beside other costs": (
        "sku,Old cost,Case cost,Units per case,New cost\nMUG,3,48,12,4\nPAN,9,120,10,12\n",
        [8, 4, 12],
    ),
    "by month": ("sku,month,cost\nMUG,2026-08,3\nMUG,2026-09,4\nPAN,2026-10,9\n", [6, 4, None]),
    "in cents": ("sku,cost_cents\nMUG,400\nPAN,1200\n", [8, 4, 12]),
    "with and without tax": ("sku,cost incl VAT,cost excl VAT\nMUG,4.8,4\n", [8, 4, None]),
    "a unit's beside a pack": ("sku,unit cost,pack size\nMUG,4,6\nPAN,12,1\n", [8, 4, 12]),
    "blank": ("sku,cost\nMUG,4\nPAN,\n", [8, 4, None]),
}


@pytest.mark.parametrize(("listed", "expected"), SHAPES.values(), ids=SHAPES)
def test_a_list_gives_each_line_its_cost(sold, listed, expected):
    assert sold.load(listed).warnings == []
    assert (costs(sold), sold.revenue()) == (expected, 60)


def test_a_doubtful_cost_is_unknown_and_named(sold):
    run = sold.load("sku,cost\nMUG,4\nMUG,6\nPAN,12\nJUG,tbd\nPOT,-1\n")
    assert "unknown on 4 lines, from line 2" in run.warnings[0]
    made = statement(sold)
    [total] = made.totals
    assert (total.cost, total.margin, total.revenue_without_cost) == (12, 18, 30)
    assert made.notes == ["No list has the cost of 1 product on the day of the sale: MUG."]


def test_a_newer_list_outranks_an_older_one_until_it_is_undone(sold):
    sold.load("sku,cost,since\nMUG,4,2026-01-01\nMUG,5,2026-09-01\nPAN,12,2026-01-01\n")
    newer = sold.load("sku,cost\nMUG,3\n")
    assert costs(sold) == [6, 3, 12]
    sold.undo(newer.run_id)
    assert costs(sold) == [8, 5, 12]
    sold.rebuild()
    assert (costs(sold), sold.failed_checks()) == ([8, 5, 12], {})


def test_bare_costs_beside_two_currencies_wait_for_theirs(sold):
    listed = sold.file("sku,cost\nMUG,4\nPAN,12\n")
    sold.load("Receipt,Date,SKU,Price\n9,2026-09-20,MUG,£9.00\n", source="fair")
    sold.load(listed)
    assert costs(sold) == [None] * 4
    assert "--currency" in statement(sold).notes[0]
    sold.load(listed, currency="EUR")
    assert statement(sold).notes == ["Costs in EUR lack an exchange rate for some sales in GBP."]
    sold.load("date,from,to,rate\n2026-09-18,EUR,GBP,0.85\n")
    assert costs(sold) == [8, 4, 12, Decimal("3.40")]


def test_costs_may_come_first_and_a_sign_means_the_sales_currency(shop):
    shop.load("sku,cost\nMUG,$4\nPAN,$12\n")
    shop.load("order_id,date,sku,price,currency\n1,2026-09-20,MUG,10,CAD\n")
    assert costs(shop) == [4]


def test_one_sources_product_ids_do_not_cost_anothers(shop):
    shop.load("order_id,date,product_id,price\n1,2026-09-20,7,10\n", source="web")
    shop.load("receipt,date,product_id,price\n2,2026-09-21,7,99\n", source="till")
    shop.load("product_id,cost\n7,4\n", source="web")
    assert costs(shop) == [4, None]


DOUBTFUL = {
    "sku,cost 2025,cost 2026\nMUG,3,4\nPAN,12,12\n": "'cost 2025' and 'cost 2026' differ",
    "sku,purchase price,landed cost\nMUG,3,4\nPAN,12,12\n": "Keep one of them",
    "sku,cost,pack size\nMUG,24,6\nPAN,12,1\n": "may be a pack's",
    "sku,cost\nMUG,x\nPAN,12\n": "no number",
}


@pytest.mark.parametrize(("listed", "cause"), DOUBTFUL.items())
def test_a_cost_that_its_row_leaves_open_is_unknown(sold, listed, cause):
    [warning] = sold.load(listed).warnings
    assert cause in warning
    assert costs(sold) == [None, None, 12]


@pytest.mark.parametrize("header", ["cost %", "cost incl VAT", "cost per 100"])
def test_only_plain_money_is_a_cost(sold, header):
    [warning] = sold.load(f"sku,{header}\nMUG,40\nPAN,40\n").warnings
    assert "Give the cost of one unit" in warning
    assert costs(sold) == [None] * 3


@pytest.mark.parametrize(
    "listed",
    [
        "sku,price,currency,Cost (USD)\nMUG,10,EUR,5\nPAN,30,EUR,15\n",
        "sku,price,currency,cost\nMUG,10,EUR,US$5\nPAN,30,EUR,US$15\n",
        "sku,price,currency,cost,cost currency\nMUG,10,EUR,5,USD\nPAN,30,EUR,15,USD\n",
        "Supplier price list in USD,\n,\nsku,cost\nMUG,5.00\nPAN,15.00\n",
    ],
)
def test_a_cost_has_its_own_currency(sold, listed):
    sold.load(sold.file(listed, "costs.csv"))
    assert sold.column("select distinct currency from product_costs") == ["USD"]


def test_lists_of_one_load_that_differ_give_no_cost(sold):
    lists = [sold.file(f"sku,cost\nMUG,{cost}\nPAN,12\n", f"{cost}.csv") for cost in (3, 4)]
    run = retail_etl.load(*lists, warehouse=sold.warehouse, dashboard=False)
    assert "as that of MUG is" in run.warnings[0]
    assert costs(sold) == [None, None, 12]
    sold.load("sku,cost\nMUG,5\n")
    sold.rebuild()
    assert costs(sold) == [10, 5, 12]


def test_each_source_has_its_own_costs_and_the_others_serve_the_rest(sold):
    sold.load(
        "Receipt,Date,SKU,Price\n8,2026-09-20,MUG,€9.00\n9,2026-09-20,PAN,€9.00\n", source="Fair"
    )
    sold.load(
        "sku,cost,since,until\nMUG,4,2026-01-01,2026-08-31\nPAN,x,2026-01-01,\n", source="web"
    )
    sold.load("sku,cost\nMUG,7\n", source="fair")
    assert costs(sold) == [8, None, None, 7, None]
    sold.load("sku,cost\nMUG,5\nPAN,11\n")
    sold.rebuild()
    assert costs(sold) == [8, 5, None, 7, 11]
    assert statement(sold).totals[0].cost == 31


def test_a_channel_is_the_source_of_its_cost(sold):
    run = sold.load("sku,channel,cost\nMUG,amazon,7\nPAN,amazon,15\nPAN,Web,12\n")
    assert "no source 'amazon'" in run.warnings[0]
    assert costs(sold) == [None, None, 12]


def test_a_list_that_is_read_again_keeps_its_source_unless_told(sold):
    listed = sold.file("sku,cost\nMUG,4\n")
    sold.load(listed, source="fair")
    sold.load(listed, currency="EUR")
    assert costs(sold) == [None] * 3
    assert "no longer those of fair" in sold.load(listed, source="web").warnings[0]


def test_a_list_that_fits_no_sale_is_pointed_out(sold):
    sold.load("sku,cost\nJUG,4\n")
    assert "No listed cost fits any sale" in statement(sold).notes[1]


def test_a_line_without_units_has_no_cost_until_its_amount_is_a_price(shop):
    sales = shop.file("order_id,date,sku,amount\n1,2026-09-07,MUG,100\n")
    shop.load(sales)
    shop.load("sku,cost\nMUG,4\n")
    assert costs(shop) == [None]
    assert "--map unit_price" in statement(shop).notes[0]
    shop.load(sales, columns={"unit_price": "amount"})
    assert costs(shop) == [4]
