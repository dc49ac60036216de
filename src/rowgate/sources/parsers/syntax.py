"""Tests of spelling. Polars' casts accept more than they should, so parsers first null what is spelt wrongly."""

import operator
from collections.abc import Sequence
from functools import reduce

import polars as pl


def only_where(values: pl.Series, keep: pl.Series) -> pl.Series:
    return values if keep.all() else pl.select(pl.when(keep).then(values)).to_series()


def among(text: pl.Series, words: Sequence[str]) -> pl.Series:
    """Never null. For a few words, comparing with each beats a hash lookup."""
    if 0 < len(words) <= 4:
        found = reduce(operator.or_, (text == word for word in words))
    else:
        found = text.is_in(pl.Series(words, dtype=pl.String).implode())
    return found.fill_null(False) if found.has_nulls() else found


def spelt_like(text: pl.Series, syntax: str) -> pl.Series:
    return only_where(text, text.str.contains(rf"\A(?:{syntax})\z"))
