"""Every physical line is accounted for, and one bad line never costs its neighbours."""

import pytest

HEADER = "order_id,date,product,qty,price\n"


def lines(shop):
    query = "select source_line, product_name from fact_orders join dim_products using (product_id) order by 1"
    return shop.rows(query)


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ('Pan 12"', 'Pan 12"'),
        ('Pan 12" x 14" Wide', 'Pan 12" x 14" Wide'),
        ('"A "Big" mug"', 'A "Big" mug'),
        ('"A ""Big"", mug"', 'A "Big", mug'),
        ('"Big mug', '"Big mug'),
        ('"Big" mug', '"Big" mug'),
        (' "Mug, big" ', "Mug, big"),
    ],
)
@pytest.mark.parametrize("neighbour", ["Cup", '"Cup"', 'Cup 2"'])
def test_a_stray_quote_is_an_ordinary_character(shop, cell, read, neighbour):
    shop.load(
        f"{HEADER}1,2026-03-01,{cell},1,1\n2,2026-03-01,Jug,1,2\n3,2026-03-01,{neighbour},1,4\n"
    )
    assert shop.revenue() == 7
    assert lines(shop)[:2] == [(2, read), (3, "Jug")]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_are_those_that_an_editor_shows(shop, end):
    text = f'Report\n\n{HEADER}1,2026-03-01,"Mug,\n\nblue",1,1\n\n{HEADER}2,never,Jug,1,2\n3,2026-03-01,Cup,1,4\n'
    result = shop.load(text.replace("\n", end))
    assert [line for line, _ in lines(shop)] == [4, 10]
    assert shop.rejects() == [(9, "invalid_date")]
    assert result.rows.skipped == 4


def test_ragged_rows_are_set_aside_with_their_text(shop):
    rows = [
        "1,2026-03-01,Mug,1,1,,",
        "2,2026-03-01,Mug, big,1,2",
        "3,2026-03-01,Mug",
        "4,2026-03-01,Mug,1,4" + ",x" * 9,
    ]
    result = shop.load(HEADER + "\n".join(rows))
    assert shop.rejects() == [(3, "malformed_row"), (4, "malformed_row"), (5, "malformed_row")]
    assert shop.column("select raw from rejects order by source_line")[0].endswith(
        '"Extra_Cells":"2"}'
    )
    assert result.money[0].read == 1


def test_a_short_row_that_reaches_every_needed_column_is_good(shop):
    shop.load("order_id,date,amount,note\n1,2026-03-01,5\n2,2026-03-01,6,gift\n")
    assert shop.revenue() == 11


@pytest.mark.parametrize("total", ["Total,,,2,3", ",,Grand Total:,2,3", "Summe,,,,3", ",,,,3"])
def test_a_total_row_is_skipped(shop, total):
    result = shop.load(f"{HEADER}1,2026-03-01,Total,1,1\n2,2026-03-01,Total Wash,1,2\n{total}\n")
    assert (result.rows.read, result.rows.skipped, shop.revenue()) == (2, 1, 3)


def test_an_order_without_id_and_date_is_not_taken_for_a_total(shop):
    shop.load(f"{HEADER}1,2026-03-01,Mug,1,1\n,,Jug,1,2\n")
    assert shop.rejects() == [(3, "missing_value")]


def test_a_row_that_starts_as_packed_data_does_is_text(shop):
    shop.load("product,date,amount\nx^2 poster,2026-03-01,5\nMug,2026-03-01,6\n")
    assert lines(shop) == [(2, "x^2 poster"), (3, "Mug")]
