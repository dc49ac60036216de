"""Reads the keys of the table that a foreign key refers to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from rowgate.batches import BatchSource, compact, flag_of, value_of
from rowgate.engines.findings import Finding, Hint
from rowgate.engines.parent import Parent
from rowgate.engines.polars.evaluate import compute_all
from rowgate.engines.polars.parts import Held, Parts
from rowgate.engines.polars.translate import Translator, dtype_of
from rowgate.expressions import tree
from rowgate.expressions.tree import Expr
from rowgate.wording import plural, quote


def key_values(frame: pl.DataFrame, parts: Sequence[Expr], *, plain: bool = False) -> pl.DataFrame:
    """If `plain`, times stay times. Otherwise they are counted in nanoseconds."""
    translate = Translator(frame.schema)
    return compute_all(frame, [translate(part) if plain else translate.key(part) for part in parts], "key")


def key_parts(rows: Parts, key: Sequence[Expr]) -> Parts:
    return rows.map(lambda part: key_values(part, key))


def first_distinct(keys: Parts, most: int) -> list[tuple[Any, ...]]:
    found = keys.model.clear()
    for part in keys:
        if (found := compact(pl.concat([found, part]).unique(maintain_order=True).head(most))).height == most:
            break
    return found.rows()


def known_keys(parent: Parent[BatchSource], name: str, *, plain: bool = False) -> tuple[Parts, Hint | None] | Finding:
    """The parent's whole keys, and a hint if some were unreadable. A finding settles the check."""
    needed = {column for part in parent.key for column in part.columns()}
    flags = [flag_of("unparsed", column) for column in needed]
    held, unparsed = Held(parent.source.in_memory), 0
    for batch in parent.source.batches(needed):
        held.add(key_values(batch, parent.key, plain=plain).drop_nulls())
        unparsed += sum(int(batch[flag].sum()) for flag in flags if flag in batch)
    nothing = key_values(pl.DataFrame(), parent.key, plain=plain).clear()
    known = held.parts(nothing.columns) if held else Parts.of(nothing)
    if not parent.source.complete:
        return parent.unusable(f"The table {quote(name)} could not be read in full.")
    if unparsed and not known.rows:
        return parent.unusable(
            f"No key in {quote(name)} could be parsed. Give it a contract that says how they are spelt."
        )
    hint = Hint(f"In {quote(name)}, {plural(unparsed, 'key')} could not be parsed, and matched nothing.")
    return known, hint if unparsed else None


class _Fetched(BatchSource):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        yield self._frame


def fetched_parent(parent: Parent[Any], keys: Sequence[Sequence[Any]]) -> Parent[BatchSource]:
    """A parent in a database, whose keys have been fetched."""
    columns = [tree.column(str(at), part.type) for at, part in enumerate(parent.key)]
    series = [
        pl.Series(value_of(c.value), [key[at] for key in keys], pl.Int128 if c.kind == "integer" else dtype_of(c.type))
        for at, c in enumerate(columns)
    ]
    return replace(parent, source=_Fetched(pl.DataFrame(series)), key=tuple(columns))
