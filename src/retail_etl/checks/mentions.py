"""Finding whole names and email addresses in text, with nothing but their digests to go by.

A name is a run of words, whatever their case, their accents and the signs between them. In a script
without spaces, each character is a word. An address is one word, so that `ann@example.com` is not
found in `mary.ann@example.com`.

Polars finds the few texts in which a name may start, and only those are looked at in Python.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl
import polars_hash

from retail_etl.model.tables import FORGOTTEN_MARKS

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\pL\pN\pM]--[{_UNSPACED}]]"
_WORD = rf"[{_UNSPACED}]|{_LETTER}+"
_ADDRESS = rf"{_LETTER}(?:{_LETTER}|[._%+'-])*@(?:{_LETTER}|-)+(?:\.(?:{_LETTER}|-)+)+"
# With these, a text's pieces add up to it. In JSON, `\n` parts two words.
_PIECE = rf"{_ADDRESS}|{_WORD}|\\[nrt]|(?s:.)"
_SEVERAL_WORDS = rf"\pL[^\pL\pN]+\pL|@|[{_UNSPACED}]|\\u"
_FILE_TYPE = re.compile(r"(\.(csv|tsv|txt|jsonl?|xlsx?|ods|parquet|pdf|zip|gz))+$")
_ESCAPES = re.compile(r"(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme", "sra", "様", "殿"}
_MOST_FURTHER_WORDS = 2  # of a name that holds another, as Mary Ann Lee does Ann Lee
_HINTS = 2**24  # so few that one says nothing of a name

Words = tuple[str, ...]

c = pl.col


class Mention(NamedTuple):
    first: int  # piece of the text
    last: int
    digest: str


def _folded(text: pl.Expr) -> pl.Expr:
    bare = text.str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")
    return bare.str.to_lowercase().str.replace_many({"ß": "ss", "ς": "σ", "ı": "i"})


def _pieces(texts: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each text's pieces: as they are written, and as words, which is empty for a sign."""
    if not texts:
        return iter(())
    pieces = pl.Series("pieces", texts, pl.String).str.extract_all(_PIECE)
    is_word = pl.element().str.contains(r"^[\pL\pN\pM]")
    words = pieces.list.eval(pl.when(is_word).then(_folded(pl.element())).otherwise(pl.lit("")))
    return zip(pieces.to_list(), words.to_list(), strict=True)


def words_of(texts: Sequence[str]) -> list[Words]:
    """Without a title such as Mrs."""
    return [
        tuple(word for word in words if word and word not in _TITLES) for _, words in _pieces(texts)
    ]


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:20]


def _hints(texts: pl.Series) -> pl.DataFrame:
    """A `hint` for each two words in a row, beside their text's `index`."""
    words = _folded(c("text").str.replace_all(r"\\[nrt]", " ")).str.extract_all(_WORD)
    pairs = (
        texts.to_frame("text")
        .with_row_index()
        .select("index", word=words)
        .explode("word")
        .select("index", pair=c("word") + " " + c("word").shift(-1))
        .filter(c("index") == c("index").shift(-1))
    )
    hint = polars_hash.col("pair").nchash.xxh3_64() % _HINTS
    return pairs.select("index", hint=hint.cast(pl.Int64))


def marks_of(names: Iterable[Words], *, is_spared: bool = False) -> pl.DataFrame:
    """The rows of `forgotten_marks` for these names and addresses."""
    listed = sorted(set(filter(None, names)))
    hints = _hints(pl.Series([" ".join(words) for words in listed], dtype=pl.String))
    first_hints = dict(hints.unique("index", keep="first").rows())
    rows = [
        (_digest(words), len(words), first_hints.get(index), is_spared)
        for index, words in enumerate(listed)
    ]
    return pl.DataFrame(rows, schema=FORGOTTEN_MARKS.polars_schema(), orient="row")


def turned(name: Words) -> Words:
    """With the last name first. A name in a script without spaces has it there already."""
    return name if max(map(len, name), default=0) < 2 else (name[-1], *name[:-1])


def _unescaped(texts: pl.Series) -> pl.Series:
    r"""JSON may write ü as `\u00fc`. It means the same with the letter itself."""

    def letters(escapes: re.Match[str]) -> str:
        return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", errors="replace")

    escaped = texts.filter(texts.str.contains("\\u", literal=True)).unique()
    if escaped.is_empty():
        return texts
    return texts.replace(escaped, [_ESCAPES.sub(letters, text) for text in escaped])


@dataclass(frozen=True)
class Mentions:
    """Looks for the names and addresses of these rows of `forgotten_marks`."""

    marks: pl.DataFrame

    @cached_property
    def _sought(self) -> set[str]:
        return set(self.marks.filter(~c("is_spared"))["digest"])

    @cached_property
    def _spared(self) -> set[str]:
        return set(self.marks.filter("is_spared")["digest"]) - self._sought

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(self.marks["words"]), reverse=True)

    def _suspects(self, texts: pl.Series) -> pl.Series:
        """The distinct texts in which something may be found."""
        if not self._sought:
            return texts.clear()
        distinct = texts.filter(texts.str.contains(_SEVERAL_WORDS)).unique()
        if distinct.is_empty():
            return distinct
        sought = self.marks.filter(~c("is_spared"))["hint"].implode()
        hits = _hints(_unescaped(distinct)).filter(c("hint").is_in(sought))
        return distinct.gather(hits["index"].unique())

    def _find(self, pieces: list[str], words: list[str], own: Words = ()) -> Iterator[Mention]:
        """The longest name wins, so that one within another person's, or the `own`, is left."""
        places = [place for place, word in enumerate(words) if word]
        lengths, start = sorted({*self._lengths, len(own)} - {0}, reverse=True), 0
        while start < len(places):
            step = 1
            for length in lengths:
                run = places[start : start + length]
                name = tuple(words[place] for place in run)
                is_address = length == 1 and "@" in name[0]
                # One word could be anything, and a quote parts two texts of some JSON.
                if not is_address and (len(run) < 2 or '"' in pieces[run[0] : run[-1]]):
                    continue
                digest = _digest([_FILE_TYPE.sub("", name[0])] if is_address else name)
                is_left = name in (own, turned(own)) or digest in self._spared
                if not is_left and digest in self._sought:
                    yield Mention(run[0], run[-1], digest)
                elif not is_left:
                    continue
                step = len(run)
                break
            start += step

    def among(self, texts: pl.Series) -> set[str]:
        """The digests of what these texts mention."""
        suspects = _unescaped(self._suspects(texts)).to_list()
        return {one.digest for text in _pieces(suspects) for one in self._find(*text)}

    def are_whole(self, texts: pl.Series) -> pl.Series:
        """Which texts are one of the names or addresses, and nothing more."""
        suspects = self._suspects(texts).to_list()
        found = zip(suspects, words_of(suspects), strict=True)
        return _is_in(texts, [text for text, words in found if _digest(words) in self._sought])

    def are_spared(self, names: pl.Series) -> pl.Series:
        """Which of a few names are known to be other people's."""
        distinct = names.drop_nulls().unique().to_list()
        found = zip(distinct, words_of(distinct), strict=True)
        return _is_in(names, [name for name, words in found if _digest(words) in self._spared])

    def are_alike(self, names: pl.Series) -> pl.Series:
        """Which of these customers' names are, or hold, one that is sought, and say no more than a name."""
        suspects = self._suspects(names)
        plain = suspects.filter(suspects.str.contains(r"^[\pL\pM\s.,'’・-]+$")).to_list()
        alike = [
            name
            for name, words in zip(plain, words_of(plain), strict=True)
            if any(
                _digest(words[start : start + length]) in self._sought
                for length in range(max(2, len(words) - _MOST_FURTHER_WORDS), len(words) + 1)
                for start in range(len(words) - length + 1)
            )
        ]
        return _is_in(names, alike)

    def scrubbed(self, texts: pl.Series, owners: pl.Series | None = None) -> pl.Series:
        """The texts with `(forgotten 3fa9c1)` for each mention. The code keeps two people apart.

        Args:
            owners: The name of the customer whose row each text is in. It stays, if it is only alike.
        """
        suspects = self._suspects(texts)
        if suspects.is_empty():
            return texts
        places = texts.is_in(suspects.implode()).arg_true()
        own = (texts.clear(texts.len()) if owners is None else owners).gather(places)
        hits = pl.DataFrame(
            {"text": texts.gather(places), "own": own.set(~self.are_alike(own), "")}
        )
        pairs = hits.unique()
        cleaned = [
            self._without(pieces, words, name) or text
            for text, (pieces, words), name in zip(
                pairs["text"],
                _pieces(_unescaped(pairs["text"]).to_list()),
                words_of(pairs["own"].to_list()),
                strict=True,
            )
        ]
        pairs = pairs.with_columns(cleaned=pl.Series(cleaned))
        found = hits.join(pairs, on=hits.columns, how="left", maintain_order="left")
        return texts.clone().scatter(places, found["cleaned"])

    def _without(self, pieces: list[str], words: list[str], own: Words) -> str | None:
        mentions = list(self._find(pieces, words, own))
        for first, last, digest in reversed(mentions):
            file_type = _FILE_TYPE.search(words[last])
            pieces[first : last + 1] = (
                f"(forgotten {digest[:6]})",
                file_type[0] if file_type else "",
            )
        return "".join(pieces) if mentions else None

    def scrubbed_text(self, text: str) -> str:
        """One text, which may be JSON."""
        return str(self.scrubbed(pl.Series([text]))[0]) if self._sought else text

    def scrubbed_rows(
        self,
        rows: pl.DataFrame,
        columns: Iterable[str] | None = None,
        owners: pl.Series | None = None,
    ) -> pl.DataFrame:
        """These columns, or all, as far as they hold text."""
        chosen = rows.columns if columns is None else columns
        names = [name for name in chosen if rows.schema.get(name) == pl.String]
        if not (self._sought and names):
            return rows
        suspects = self._suspects(pl.concat(rows[name] for name in names)).implode()
        touched = (
            rows[name] for name in names if suspects[0].len() and rows[name].is_in(suspects).any()
        )
        return rows.with_columns(self.scrubbed(texts, owners) for texts in touched)


def _is_in(texts: pl.Series, chosen: list[str]) -> pl.Series:
    if not chosen:
        return pl.repeat(False, texts.len(), eager=True)
    return texts.is_in(chosen).fill_null(False)
