"""Numbers as people and spreadsheets spell them, read exactly or not at all."""

from collections.abc import Callable
from decimal import Decimal

import polars as pl

from retail_etl.contract.currencies import BESIDE_DIGITS, UNITS, WITH_THOUSANDTHS, unit
from retail_etl.contract.model import DecimalMark
from retail_etl.contract.questions import one_of
from retail_etl.infer.plan import NOT_AVAILABLE, Evidence, Plan, by_distinct
from retail_etl.model.columns import MONEY, WIDE_MONEY
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.tables import PRECISION, SCALE
from retail_etl.readers.sheet import Numbers

_LARGEST = 10 ** (PRECISION - SCALE)
_PLAIN = rf"^-?[0-9]{{1,{PRECISION - SCALE}}}(\.[0-9]{{1,{SCALE}}})?$"
_DIGITS = r"[0-9.,]([0-9.,' ]*[0-9.,])?"
_SHAPE = rf"^([-+] ?)?{_DIGITS}$|^{_DIGITS} ?-$|^\( ?{_DIGITS} ?\)$"
# As a spreadsheet writes it. In text, 1e3 is a code, and 5.12E+11 a long number that has been cut short.
_LONGEST = 200  # bytes of a number, with its signs and spaces
_SCIENTIFIC = r"^-?[0-9](\.[0-9]+)?[eE][-+]0[0-9]$"
_UNITS = pl.Series(list(UNITS)).implode()
_MANY_VALUES = 3000
_BLANK = [*NOT_AVAILABLE, "-"]
_MARKS: tuple[DecimalMark, ...] = (".", ",")


def _grammar(mark: DecimalMark) -> str:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(({group}[0-9]{{3}})+|([ '][0-9]{{3}})+)"
        rf"|[1-9][0-9]?({group}[0-9]{{2}})+{group}[0-9]{{3}}"  # lakh and crore
    )
    return rf"^(({whole})({point}[0-9]*)?|{point}[0-9]+)$"


def _dissect(values: pl.Series, numbers: Numbers) -> pl.DataFrame:
    """Each value's `digits` (null unless it is shaped like a number), and what stood around them."""
    text = pl.col("text")
    if (is_prose := values.str.len_bytes() > _LONGEST).any():
        values = values.set(is_prose, "text")
    if values.str.contains("[0-9][eE]").any():
        exponent = text.str.contains(
            _SCIENTIFIC if numbers == "text" else r"^-?[0-9.]+[eE][-+]?[0-9]{1,2}$"
        )
        spelled_out = (
            pl.when(exponent).then(text).cast(pl.Decimal(38, 20), strict=False).cast(pl.String)
        )
        values = values.to_frame("text").select(pl.coalesce(spelled_out, text)).to_series()
    plain = (
        values.str.normalize("NFKC")
        .str.replace_many(["−", "–", "—", "’", "\u200e", "\u200f"], ["-", "-", "-", "'", "", ""])
        .str.strip_prefix("'")
    )
    parts = _without_signs(plain)
    bare = text.str.strip_suffix("%").str.strip_chars().str.replace(r"[,.:]-{1,2}$", "")
    # An accountant's `$ -` is zero.
    bare = pl.when(pl.col("sign").is_not_null(), bare == "-").then(pl.lit("0")).otherwise(bare)
    return parts.with_columns(bare.alias("text"), percent=text.str.ends_with("%")).select(
        "sign",
        "percent",
        blank=plain.is_in(_BLANK).fill_null(True),
        digits=pl.when(text.str.contains(_SHAPE)).then(text.str.strip_chars("-+() ")),
        negative=text.str.contains(r"[-(]"),
    )


def _without_signs(values: pl.Series) -> pl.DataFrame:
    """The `text` without its currency `sign`, and with a minus for the `CR` of a credit."""
    if not values.str.contains(r"[^\d\s.,'()+%-]").any():
        return values.to_frame("text").with_columns(sign=pl.lit(None, pl.String))
    values = values.str.replace(r"^([^-(]*\d) ?(CR|Cr)\.?$", "-$1")
    values = values.str.replace(r"(\d) ?(DR|Dr)\.?$", "$1")
    # The stop of `Rs.500` is the sign's, and that of `$.50` the number's.
    text = values.str.replace(r"^(-?[\p{Latin}/]{2,3}\.)(\d)", "$1 $2")
    sign = text.str.extract(BESIDE_DIGITS).str.strip_chars().str.to_uppercase()
    code = text.str.extract(r"\d\s?([A-Z]{3})$")  # it says more than the sign, as in $5 CAD
    sign, code = (one.set(~one.is_in(_UNITS).fill_null(False), None) for one in (sign, code))
    rest = pl.lit(text.str.replace(BESIDE_DIGITS, "")).str.strip_suffix(pl.lit(code.fill_null("")))
    return pl.select(
        text=pl.when(sign.is_null()).then(values).otherwise(rest),
        sign=pl.when(sign.is_not_null()).then(code.fill_null(sign)),
    )


def _shapes(values: pl.Series) -> pl.Series:
    """`$204.99` and `$301.25` are both `$101.11`. Whatever has an exponent is its own shape."""
    if values.str.join("\n").str.contains("[0-9][eE]").item():
        return values
    return values.str.replace_many(list("23456789"), ["1"] * 8)


def spelled_as_numbers(values: pl.Series) -> pl.DataFrame:
    """For each value, whether it is `blank`, its `digits` if it is a number, and its `sign`."""
    return _dissect(values, "exact")


def profile(column: str, values: pl.Series, numbers: Numbers) -> Evidence:
    counted = values.rename("text").drop_nulls().value_counts()
    if counted.height > _MANY_VALUES:  # one value speaks for all of its shape
        counted = counted.group_by(_shapes(counted["text"]).alias("shape")).agg(
            pl.col("text").min(), pl.col("count").sum()
        )
    parts = _dissect(counted["text"], numbers).with_columns(counted["count"])
    words = int(parts.filter(pl.col("digits").is_null(), ~pl.col("blank"))["count"].sum())
    parts = parts.drop_nulls("digits")
    digits, rows = pl.col("digits"), pl.col("count")
    point, comma = (digits.str.contains(_grammar(mark)) for mark in _MARKS)
    unclear = point & comma & digits.str.contains("[.,]")
    if numbers != "text":
        # With a sign, it was text.
        typed = pl.col("sign").is_null() & point & digits.str.contains(".", literal=True)
        comma, unclear = comma & ~typed, unclear & ~typed
    # Nobody writes ₦25 as ₦25,000, unless the currency has thousandths.
    is_thousands = (
        unclear & digits.str.ends_with("00") & ~pl.col("sign").is_in(list(WITH_THOUSANDTHS))
    )
    is_thousands = is_thousands.fill_null(False)
    has_comma = digits.str.contains(",", literal=True)
    point, comma = point & ~(is_thousands & ~has_comma), comma & ~(is_thousands & has_comma)
    unclear &= ~is_thousands
    found = parts.select(
        rows.filter(point & ~comma).sum().alias("."),
        rows.filter(comma & ~point).sum().alias(","),
        *(
            rows.filter(unclear & digits.str.contains(rf"\{mark}[0-9][0-9]0$"))
            .sum()
            .alias(f"{mark}0")
            for mark in _MARKS
        ),
        words=pl.lit(words),
        readable=rows.sum(),
        unclear=rows.filter(unclear).sum(),
        bare=rows.filter(digits.str.contains(r"^[1-9][0-9]{0,2}$")).sum(),
        ungrouped=rows.filter(digits.str.contains(r"^[0-9]{4}")).sum(),
        percent=rows.filter("percent").sum(),
        nonzero=rows.filter(digits.str.contains("[1-9]")).sum(),
        example=digits.filter(unclear).min(),
    ).row(0, named=True)
    evidence = Evidence({("example", column, found["example"]): 1} if found["example"] else {})
    evidence.update(
        {("number", column, kind): count for kind, count in found.items() if kind != "example"}
    )
    evidence.update(
        {("sign", column, unit(sign)): 1 for sign in parts["sign"].drop_nulls().unique()}
    )
    return +evidence


def proved_mark(columns: list[str], evidence: Evidence) -> DecimalMark | None:
    """The mark that most of these columns' telling values have."""
    point, comma = (sum(evidence["number", column, mark] for column in columns) for mark in _MARKS)
    return None if point == comma else "." if point > comma else ","


def decide(
    column: str, siblings: list[str], evidence: Evidence, hint: DecimalMark | None
) -> DecimalMark:
    """The column's decimal mark: by its own values, else the file's other number columns, else the hint."""
    point, comma, unclear = (evidence["number", column, kind] for kind in (*_MARKS, "unclear"))
    mixed = min(point, comma) > 0 and (
        point == comma or (unclear and min(point, comma) * 20 > max(point, comma))
    )
    if not mixed and (mark := proved_mark([column], evidence) or proved_mark(siblings, evidence)):
        return mark
    if not mixed and (mark := _beside_thousands(column, evidence)):
        return mark
    if not mixed and (hint or not unclear):
        return hint if hint and unclear else "."
    example = min((key[2] for key in evidence if key[:2] == ("example", column)), default="")
    cause = (
        "mixes decimal points and commas"
        if mixed
        else f"has numbers such as {example}, which can be read two ways"
    )
    asked = f"How is {example} to be read?" if example else "How are the numbers written?"
    raise AmbiguousError(
        f"column {column!r} {cause}. Name the decimal mark with --decimal . or --decimal , (a point or a comma).",
        one_of("decimal", asked, _MARKS),
    )


def has_both_marks(column: str, evidence: Evidence) -> bool:
    """Whether `9.50` and `9,50` are both usual in the column, and nothing in it can be read two ways."""
    point, comma, unclear = (evidence["number", column, kind] for kind in (*_MARKS, "unclear"))
    return not unclear and min(point, comma) >= max(2, max(point, comma) / 10)


def _beside_thousands(column: str, evidence: Evidence) -> DecimalMark | None:
    """Whoever writes 5.32 as `5,320` would not write 455 as `455`. So beside that, it is thousands."""
    point, comma = (evidence["number", column, f"{mark}0"] > 2 for mark in _MARKS)
    is_proved = evidence["number", column, "bare"] and not evidence["number", column, "ungrouped"]
    return None if not is_proved or point == comma else "," if point else "."


def of_column(text: pl.DataFrame, plan: Plan, column: str, *, percent: bool | None) -> pl.DataFrame:
    """As `parse` gives them, in the spelling that the plan has for the column."""
    cells = text.select(plan.column_text(column)).to_series()
    if column in plan.with_both_marks:
        point, comma = (parse(cells, mark, plan.numbers, percent=percent) for mark in _MARKS)
        return point.with_columns(point["value"].fill_null(comma["value"]))
    return parse(cells, plan.decimal_marks.get(column, "."), plan.numbers, percent=percent)


def parse(
    values: pl.Series, mark: DecimalMark, numbers: Numbers, *, percent: bool | None = False
) -> pl.DataFrame:
    """Columns `value` (null unless exact), `blank` and `currency`. `percent` says which signs a value may carry."""

    def read(distinct: pl.Series) -> pl.DataFrame:
        if mark == "." and distinct.str.contains(_PLAIN).all():
            return pl.select(value=distinct.cast(MONEY), blank=distinct.is_null())
        return (
            _by_shape(distinct, read_each) if distinct.len() > _MANY_VALUES else read_each(distinct)
        )

    def read_each(distinct: pl.Series) -> pl.DataFrame:
        digits = pl.col("digits")
        signed_right = {
            False: ~pl.col("percent"),
            True: pl.col("sign").is_null(),
            None: pl.lit(True),
        }[percent]
        fits = digits.str.contains(_grammar(mark)) & signed_right
        canonical = digits.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        parts = _dissect(distinct, numbers).with_columns(digits=pl.when(fits).then("0" + canonical))
        value = _exact(digits, rounded_already=numbers == "binary")
        return parts.select(
            "blank",
            value=pl.when("negative").then(-value).otherwise(value),
            currency=pl.col("sign").replace_strict(UNITS, default=None, return_dtype=pl.String),
        )

    parsed = by_distinct(values, read)
    return (
        parsed
        if "currency" in parsed.columns
        else parsed.with_columns(currency=pl.lit(None, pl.String))
    )


def _by_shape(values: pl.Series, read: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """`read(values)`, from few of them: if `$101.11` is its digits times 0.01, then so is `$204.99`."""

    def digits(texts: pl.Series) -> pl.Series:
        return texts.str.replace_all("[^0-9]+", "").cast(pl.Int64, strict=False)

    def with_units(shapes: pl.Series) -> pl.DataFrame:
        found, whole = read(shapes), digits(shapes)
        units = (sign * Decimal(10) ** -places for sign in (1, -1) for places in range(SCALE + 1))
        exact = found.with_columns(whole=whole.set(whole >= 10 ** (PRECISION - SCALE - 1), None))
        fitting = (
            pl.when(pl.col("whole").cast(WIDE_MONEY) * unit == pl.col("value")).then(
                pl.lit(unit, MONEY)
            )
            for unit in units
        )
        return found.with_columns(exact.select(unit=pl.coalesce(fitting)))

    shapes = _shapes(values)
    if shapes is values:
        return read(values)
    found = by_distinct(shapes, with_units)
    value = (
        digits(values).set(found["unit"].is_null(), None).cast(WIDE_MONEY) * found["unit"]
    ).cast(MONEY)
    others = (value.is_null() & ~found["blank"]).arg_true()
    if others.len():
        value = value.scatter(others, read(values.gather(others))["value"])
    return found.drop("unit").with_columns(value=value)


def _exact(digits: pl.Expr, *, rounded_already: bool) -> pl.Expr:
    """Casting would round away surplus places in silence, so a value that has some is unreadable.

    The exception is a binary float in print, such as 19.990000000000002: 15 digits of it are taken.
    """
    places = digits.str.extract(r"\.([0-9]*?)0*$").str.len_bytes().fill_null(0)
    significant = digits.str.replace(".", "", literal=True).str.strip_chars("0").str.len_bytes()
    is_float = (places > SCALE) & (significant.is_between(15, 17) | rounded_already)
    as_float = digits.cast(pl.Float64, strict=False)
    taken = (
        pl.when(as_float < _LARGEST).then(as_float.round_sig_figs(15).round(SCALE)).cast(pl.String)
    )
    return (
        pl.when(is_float).then(taken).when(places <= SCALE).then(digits).cast(MONEY, strict=False)
    )
