"""Who is meant: their ids, names and addresses, from every table and file that may know them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from retail_etl.checks import mentions, orders
from retail_etl.checks.mentions import Mentions, Words
from retail_etl.checks.redaction import REDACTED, Forgotten
from retail_etl.commands.forget import archives, tables
from retail_etl.contract.headers import known_headers, simplify
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import is_unknown
from retail_etl.model.errors import UsageError
from retail_etl.model.tables import CUSTOMER_SIGHTINGS, HELD, REJECTS

# An address that more people than this have is a shop's stand-in, such as none@example.com.
_MOST_SHARERS = 3

c = pl.col


@dataclass(frozen=True)
class Person:
    """Their details, as the files spell them.

    Attributes:
        ids: Those that they have as a customer.
        keys: Also what was typed, and the ids that their names and addresses would be given.
        others: The names of other customers that hold theirs, by id.
        is_known: They are a customer, or were forgotten before.
    """

    ids: list[str]
    keys: list[str]
    marks: pl.DataFrame
    others: dict[str, str]
    is_known: bool

    def added_to(self, earlier: Forgotten) -> Forgotten:
        ids = pl.concat([earlier.ids, pl.Series(self.keys, dtype=pl.String)])
        marks = pl.concat([earlier.mentions.marks, self.marks]).unique(maintain_order=True)
        return Forgotten(ids.unique(maintain_order=True), Mentions(marks))


def find(run: Run, asked: str) -> Person:
    """Raises `UsageError` for a name that several customers have."""
    seen, derived = _customers(run), identity.derive("C", asked)
    was_forgotten = run.forgotten.ids.is_in([asked, derived]).any()
    own = seen.filter(c("id").is_in([asked, derived]) | (c("email_id") == derived))
    by_name = seen.filter(c("name_id") == derived)
    if own.is_empty() and not was_forgotten:
        own = by_name.head(1)
        if not by_name["id"].is_in(_with_their_other_ids(seen, own)["id"].implode()).all():
            listed = ", ".join(by_name["id"].unique().sort().head(10))
            raise UsageError(f"Several customers have that name: {listed}. Name one by their id.")
    own = _with_their_other_ids(seen, own)
    ids = own["id"].unique().sort().to_list()
    rest = seen.filter(~c("id").is_in(ids))
    sharers = rest.filter(c("email_id").is_in(own["email_id"].drop_nulls().implode()))
    stand_ins = sharers.filter(c("id").n_unique().over("email_id") > _MOST_SHARERS)["email_id"]

    emails = own.filter(~c("email_id").is_in(stand_ins.implode()))["email"].drop_nulls()
    details = {*own["name"].drop_nulls(), *emails}
    is_a_detail = asked not in ids and ("@" in asked or len(mentions.words_of([asked])[0]) > 1)
    details = set(filter(_is_personal, details | ({asked} if is_a_detail else set())))
    keys = {*ids, *(identity.derive("C", one) for one in details)}
    keys |= set() if ids or is_a_detail else {asked}

    spelled = set(mentions.words_of(sorted(details)))
    sought = {*spelled, *map(mentions.turned, spelled)}
    names = rest.filter(~c("id").is_in(list(keys))).drop_nulls("name")
    alike = names.filter(Mentions(mentions.marks_of(sought)).are_alike(names["name"])).sort("id")
    others = set(mentions.words_of([*alike["name"], *sharers["name"].drop_nulls()])) - spelled
    marks = [mentions.marks_of(sought - others), mentions.marks_of(others, is_spared=True)]
    like_names = dict(alike.select("id", "name").rows())
    return Person(ids, sorted(keys), pl.concat(marks), like_names, bool(ids) or was_forgotten)


def _is_personal(detail: str) -> bool:
    """A till's word for no customer names nobody, and nor does a header that came again."""
    is_somebody = pl.select(identity.is_somebody(pl.lit(identity.derive("C", detail)))).item()
    is_token = pl.Series([detail]).str.contains(identity.DERIVED).item() or detail == REDACTED
    return bool(is_somebody and not is_token and simplify(detail) not in known_headers())


def _with_their_other_ids(seen: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Another source has them under the same address, or under the same name and number."""
    own = seen.filter(c("id").is_in(own["id"].implode()))
    by_email = seen.filter(c("email_id").is_in(own["email_id"].drop_nulls().implode()))
    names = mentions.words_of(own["name"].drop_nulls().to_list())
    fitting = [
        _may_be(one, names) for one in mentions.words_of(by_email["name"].fill_null("").to_list())
    ]
    by_email = by_email.filter(pl.Series(fitting, dtype=pl.Boolean))
    by_number = seen.join(own, on=["name_id", "number"], how="semi")
    ids = pl.concat([own["id"], by_email["id"], by_number["id"]])
    return seen.filter(c("id").is_in(ids.implode()))


def _may_be(name: Words, theirs: list[Words]) -> bool:
    """A household may share an address and a last name, but hardly a first."""
    if not (name and theirs):
        return True
    return any(name[:1] == one[:1] or set(name) == set(one) for one in theirs)


def _customers(run: Run) -> pl.DataFrame:
    """Each `id`, `name` and `email` that were seen together, and the ids that the last two derive."""
    stage = run.transaction.stage
    stored = [
        stage.scan(CUSTOMER_SIGHTINGS).select(
            id="customer_id", name="customer_name", email="same_as"
        ),
        stage.scan(HELD).select(
            id="customer_id", name="customer_name", email=pl.lit(None, pl.String)
        ),
    ]
    seen = pl.concat(stored).unique().collect()
    for plan, text in _texts(run):
        rows = orders.identified(text, plan).filter(~orders.is_malformed(plan))
        as_id = pl.when(plan.text("customer_id").str.contains("@")).then(plan.text("customer_id"))
        email = pl.coalesce(plan.text("customer_email"), as_id)
        said = rows.with_columns(id="customer_id", name=identity.customer_name(plan), email=email)
        seen = pl.concat([seen, said.select(seen.columns)]).unique()
    seen = seen.filter(~is_unknown("id")).sort("id")
    return seen.with_columns(
        name_id=identity.derived("C", seen["name"]),
        email_id=identity.derived("C", seen["email"]),
        number=c("id").str.replace("^[^:]*:", ""),
    )


def _texts(run: Run) -> Iterator[tuple[Plan, pl.DataFrame]]:
    stage = run.transaction.stage
    of_rejects = (
        (plan, text)
        for file in stage.files(REJECTS)
        for _, plan, text in tables.cells_of_rejects(run, stage.read(REJECTS, [file]))
    )
    archived = (
        (plan, text)
        for _, original in archives.readable(run)
        for _, plan, text in original.tables()
    )
    return chain(of_rejects, archived)
