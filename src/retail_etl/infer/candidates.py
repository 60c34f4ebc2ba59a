"""Whole mappings to offer for a file whose needed columns are not known by their names."""

from itertools import islice, product

import polars as pl

from retail_etl.contract.mapping import UnmappedError, likeness
from retail_etl.contract.model import Field
from retail_etl.contract.questions import about_columns, answer, field_name
from retail_etl.infer import dates, numbers
from retail_etl.model.results import Question
from retail_etl.readers.sheet import Sheet, cell

_MOST_TRIED = 12
_MOST_FOR_A_FIELD = 6
# It has a digit, and is neither money nor somebody's address.
_AN_ID = r"^[^.,@]*\d[^.,@]*$|^\d+\.0$"

Choice = tuple[Field, str]


def question(unmapped: UnmappedError, sheet: Sheet) -> Question | None:
    """Each answer names all the absent fields, with columns whose first values fit them."""
    if not (unmapped.absent and unmapped.free and sheet.parts):
        return None
    text = sheet.parts[0].head().read()
    values = {name: text[cell(sheet.header.index(name))].drop_nulls() for name in unmapped.free}
    options = [_options(field, values, sheet) for field in unmapped.absent[:4]]
    ranked = sorted(product(*map(enumerate, options)), key=lambda picks: sum(n for n, _ in picks))
    mappings = (dict(choice for _, choice in picks) for picks in ranked)
    distinct = (one for one in mappings if len(set(one.values())) == len(one))
    answers = [answer(_label(one), columns=one) for one in islice(distinct, _MOST_TRIED)]
    wanted = " and the ".join(map(field_name, unmapped.absent))
    first = unmapped.absent[0]
    columns = sorted(unmapped.free, key=lambda name: -likeness(first, name))
    return about_columns(first, f"Which column holds the {wanted}?", columns, *answers)


def _options(field: Field, values: dict[str, pl.Series], sheet: Sheet) -> list[Choice]:
    """The columns that could hold the field, the likeliest first."""
    filled = {name: cells for name, cells in values.items() if cells.len()}
    if field == "order_date":
        fitting = [name for name, cells in filled.items() if dates.mostly_dates(cells)]
    elif field == "amount":
        fitting = [n for n, cells in filled.items() if numbers.mostly_numbers(cells, sheet.numbers)]
    else:
        pattern = _AN_ID if field == "order_id" else ""
        fitting = [name for name, cells in filled.items() if cells.str.contains(pattern).all()]
        fitting = fitting or [name for name in filled if likeness(field, name) >= 0.7]
        fitting.sort(key=lambda name: -filled[name].n_unique())
    fitting.sort(key=lambda name: -max(likeness(field, name), 0.6))
    fields: list[Field] = ["amount", "unit_price"] if field == "amount" else [field]
    found = [(one, name) for name in fitting for one in fields][:_MOST_FOR_A_FIELD]
    return [*found[:3], (field, "")] if field == "order_id" else found


def _label(mapping: dict[Field, str]) -> str:
    return "; ".join(
        f"“{column}” is the {field_name(field)}" if column else f"there is no {field_name(field)}"
        for field, column in mapping.items()
    )
