"""Which letter prefixes and suffixes of the order ids mark returns, as in C536379 and 1001-R."""

import polars as pl

from retail_etl.infer.plan import Evidence, Plan

RETURN_SUFFIX = r"(\d)(?:R|[-_/ ](?i:r|rf|ret|ref|refund|return|cn|cr)[-_]?\d{0,2})$"
_LETTER_PREFIX = r"^([A-Za-z]+)[-_ #/]?[0-9][0-9/-]*$"
# In a file without any sale, a prefix is unique to returns by default. Only the customary ones count there.
_CUSTOMARY_PREFIXES = {"C", "CN", "CR", "R", "RET", "RETURN", "REF", "REFUND", "RF", "RMA", "RT"}


def has_suffix(plan: Plan) -> pl.Expr:
    """Whether it is a negative row with an id such as `1001-R`."""
    return plan.has_minus() & plan.text("order_id").str.contains(RETURN_SUFFIX).fill_null(False)


def profile_suffixes(text: pl.DataFrame, plan: Plan) -> Evidence:
    ids = text.select(plan.text("order_id")).to_series()
    if not ids.str.join("").str.contains_any(["R", "r", "CN"]).item():
        return Evidence()
    return +Evidence({("return suffixes",): text.select(has_suffix(plan).sum()).item()})


def prefix(order_id: pl.Expr) -> pl.Expr:
    return order_id.str.extract(_LETTER_PREFIX).str.to_uppercase()


def profile(order_ids: pl.Series, signed: pl.Series) -> Evidence:
    """The letter prefixes of the order ids, on negative lines and on the others."""
    minus = signed.str.contains_any(["-", "(", "−"]).fill_null(False)
    evidence = Evidence()
    for side, ids in (
        ("negative", order_ids.filter(minus)),
        ("positive", order_ids.filter(~minus)),
    ):
        ends = pl.Series([ids.min(), ids.max()], dtype=pl.String).str.extract(r"^([^0-9]*)[0-9]")
        if ends.n_unique() == 1 and not ends.has_nulls():
            # Every id lies between these two, so all share the prefix.
            ids = ids.drop_nulls().head(1000)
        letters = ids.str.extract(_LETTER_PREFIX if side == "negative" else r"^([A-Za-z]{0,12})")
        evidence.update(
            ("prefix", side, found) for found in letters.drop_nulls().unique().str.to_uppercase()
        )
    return evidence


def _sides(evidence: Evidence) -> tuple[set[str], set[str]]:
    negative, positive = (
        {key[2] for key in evidence if key[:2] == ("prefix", side)}
        for side in ("negative", "positive")
    )
    return negative, positive


def of_returns(evidence: Evidence) -> list[str]:
    negative, positive = _sides(evidence)
    return sorted(negative - positive if positive else negative & _CUSTOMARY_PREFIXES)


def are_plain(evidence: Evidence) -> bool:
    """Whether any share of the rows would find the same prefixes to be those of returns."""
    negative, positive = _sides(evidence)
    is_shared = len(positive) > 1 and bool(negative & positive)
    return not is_shared and negative - positive <= _CUSTOMARY_PREFIXES
