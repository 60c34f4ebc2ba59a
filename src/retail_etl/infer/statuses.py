"""What a status says about a line's money, and which order ids mark returns."""

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.infer.plan import Evidence, Plan, by_distinct
from retail_etl.model.columns import Checked

_REFUNDED = (
    r"refund(ed)?|return(ed)?|(zu)?(rück)?erstatt(et|ung)|retoure|retourniert|rembours([eé]e?|ement)|retour(n[eé]e?)?"
    r"|reembols(ad[oa]|o)|devuelt[oa]|devoluci[oó]n"
)
_FAILED = (
    r"failed|declined|rejected|fehlgeschlagen|abgelehnt|[eé]chou[eé]e?|fallid[oa]|rechazad[oa]"
)
_CANCELLED = (
    r"cancel(l?ed|lation)?|void(ed)?|expired|abandoned|trash(ed)?|checkout draft|storn(iert|o|ierung)|abgebrochen"
    r"|annul([eé]e?|ation)|cancelad[oa]|anulad[oa]"
)
# Beside one of those words, these say that it has not happened, or only in part.
_HEDGE = (
    r"part(ial|ially|ly)?|teil\w*|partiel\w*|parcial\w*|not?|non|nicht|kein\w*|pending|await\w*|request\w*|initiated"
    r"|progress|processing|approved|authori[sz]ed|eligible|denied|window|period|delivery|beantragt|demand\w+|solicit\w+"
)
_SAYS_RETURN = rf"refund|return|credit[ _-]?note|gutschrift|avoir|{_REFUNDED}"
_RETURN_TYPE = r"^(refund|return|credit[ _-]?note)$"
_YES = r"(?i)[1-9]|^(y|yes|true|x|ja|oui|s[ií])$"

_LETTER_PREFIX = r"^([A-Za-z]+)[-_ #/]?[0-9][0-9/-]*$"
# In a file without any sale, a prefix is unique to returns by default. Only the customary ones count there.
_CUSTOMARY_PREFIXES = {"C", "CN", "CR", "R", "RET", "RETURN", "REF", "REFUND", "RF", "RMA", "RT"}


def read(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The columns `status`, and `VOID`, `SAYS_RETURN` and `TYPED_RETURN` of `Checked`."""
    never = pl.repeat(False, text.height)
    if not plan.columns.keys() & {"status", "line_status", "cancelled_at"}:
        flags = (Checked.VOID, Checked.SAYS_RETURN, Checked.TYPED_RETURN)
        nothing = pl.repeat(None, text.height, dtype=pl.String)
        return pl.select(nothing.alias("status"), *(never.alias(name) for name in flags))
    texts = text.with_columns(
        plan.text("status"), plan.text("line_status"), plan.text("cancelled_at")
    )
    order = by_distinct(texts["status"], _meaning)
    line = by_distinct(texts["line_status"], _meaning)
    cancelled = texts["cancelled_at"].str.contains(_YES).fill_null(False)
    status = (
        pl.when(order["void"])
        .then(order["status"])
        .when(line["void"])
        .then(line["status"])
        .when(cancelled)
        .then(pl.lit("cancelled"))
        .otherwise(pl.coalesce(order["status"], line["status"]))
    )
    named: dict[Field, pl.DataFrame] = {"status": order, "line_status": line}
    types = (
        meant["type"]
        for field, meant in named.items()
        if _is_type_column(plan.columns.get(field, ""))
    )
    return pl.select(
        status.alias("status"),
        (order["void"] | line["void"] | cancelled).alias(Checked.VOID),
        (order["return"] | line["return"]).alias(Checked.SAYS_RETURN),
        pl.any_horizontal(never, *types).alias(Checked.TYPED_RETURN),
    )


def _is_type_column(name: str) -> bool:
    """In a status, Refund says what became of a sale. In a transaction type, it says that the line is none."""
    return name.lower().endswith("type")


def _meaning(statuses: pl.Series) -> pl.DataFrame:
    status = pl.col("status")
    tidied = (
        statuses.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.strip_suffix(".")
    )
    return tidied.to_frame("status").with_columns(
        status.str.contains(_SAYS_RETURN).fill_null(False).alias("return"),
        type=status.str.contains(_RETURN_TYPE).fill_null(False),
        void=is_void(status),
    )


def _has(status: pl.Expr, words: str) -> pl.Expr:
    return status.str.contains(rf"(^|[\W_])({words.replace(' ', '.')})([\W_]|$)").fill_null(False)


def is_void(status: pl.Expr) -> pl.Expr:
    """Cancelled, failed or fully refunded. A refund that failed leaves the sale standing."""
    asked_for = _has(status, f"{_REFUNDED}|cancel|cancellation")
    void = (
        pl.when(has_failed(status)).then(~asked_for).otherwise(asked_for | _has(status, _CANCELLED))
    )
    return void & ~_has(status, _HEDGE)


def has_failed(status: pl.Expr) -> pl.Expr:
    return _has(status, _FAILED)


def is_cancelled(status: pl.Expr) -> pl.Expr:
    """Void, and not by a refund."""
    return is_void(status) & (_has(status, _CANCELLED) | ~_has(status, _REFUNDED))


def profile(column: str, values: pl.Series) -> Evidence:
    meant = _meaning(values.unique())
    return +Evidence({("status words", column): int((meant["void"] | meant["return"]).sum())})


def prefix(order_id: pl.Expr) -> pl.Expr:
    return order_id.str.extract(_LETTER_PREFIX).str.to_uppercase()


def profile_prefixes(order_ids: pl.Series, signed: pl.Series) -> Evidence:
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


def return_prefixes(evidence: Evidence) -> list[str]:
    negative, positive = (
        {key[2] for key in evidence if key[:2] == ("prefix", side)}
        for side in ("negative", "positive")
    )
    return sorted(negative - positive if positive else negative & _CUSTOMARY_PREFIXES)
