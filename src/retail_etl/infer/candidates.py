"""Whole readings to offer for a file whose needed columns neither names nor values have settled."""

from itertools import islice, product

from retail_etl.contract.in_words import field_name
from retail_etl.contract.mapping import UnmappedError, likeness
from retail_etl.contract.model import Field
from retail_etl.contract.questions import about_columns, answer
from retail_etl.infer import find_columns, find_money
from retail_etl.infer.finding import Finding
from retail_etl.infer.values import Values
from retail_etl.model.results import Question

_MOST_TRIED = 12

Choice = dict[Field, str]


def question(unmapped: UnmappedError, finding: Finding) -> Question | None:
    """Each answer names all the absent fields, with columns whose values fit them."""
    if not (unmapped.absent and unmapped.free):
        return None
    options = [_options(field, finding)[:_MOST_TRIED] for field in unmapped.absent[:4]]
    ranked = sorted(product(*map(enumerate, options)), key=lambda picks: sum(n for n, _ in picks))
    readings = ({f: name for _, one in picks for f, name in one.items()} for picks in ranked)
    distinct = (one for one in readings if len(set(one.values())) == len(one))
    answers = [answer(_label(one), columns=one) for one in islice(distinct, _MOST_TRIED)]
    wanted = " and the ".join(map(field_name, unmapped.absent))
    first = unmapped.absent[0]
    columns = sorted(unmapped.free, key=lambda name: -likeness(first, name))
    return about_columns(first, f"Which column holds the {wanted}?", columns, *answers)


def _options(field: Field, finding: Finding) -> list[Choice]:
    """The likeliest first."""
    if field == "amount":
        return _values_of_a_line(finding)
    if field == "order_date":
        likely = find_columns.dates_of_sale(finding)
        columns = [*likely, *(one for one in finding.free() if one.is_date and one not in likely)]
    else:
        columns = sorted(finding.free(), key=lambda one: -likeness(field, one.name))[:4]
    return [{field: column.name} for column in columns]


def _values_of_a_line(finding: Finding) -> list[Choice]:
    """Each column of numbers as the line's total, and as the price of one, with each likely quantity."""
    figures = sorted(find_money.figures(finding), key=_unlike_money)
    counts = [one for one in figures if one.is_count and not find_money.is_no_sale(one)]
    counts = sorted(counts, key=lambda one: one.typical)[:2] if finding.lacks("quantity") else []
    options: list[Choice] = []
    for column in figures:
        priced: list[Choice] = [
            {"quantity": count.name, "unit_price": column.name}
            for count in counts
            if count is not column
        ]
        if finding.of("quantity") or len(figures) == 1:
            priced.append({"unit_price": column.name})
        whole: Choice = {"amount": column.name}
        options += [*priced, whole] if find_money.is_named_a_price(column) else [whole, *priced]
    return options


def _unlike_money(column: Values) -> tuple[bool, bool, bool, float]:
    is_named = find_money.is_named_a_total(column) or find_money.is_named_a_price(column)
    has_cents = column.has_signs or not column.is_whole
    return not is_named, find_money.is_no_sale(column), not has_cents, -column.typical


def _label(reading: Choice) -> str:
    return "; ".join(f"“{column}” is the {field_name(field)}" for field, column in reading.items())
