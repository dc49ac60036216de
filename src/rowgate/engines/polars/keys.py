"""Finds rows whose key is repeated, or absent from a parent table."""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import polars as pl

from rowgate.engines.polars.evaluate import compute_one
from rowgate.engines.polars.parts import AT, Parts
from rowgate.threads import run_ahead

_SMALL = 20_000  # rows; below this, Polars alone is quickest
_DENSE = 6  # integers count as dense if their range is at most this many times their number
_STEP = 2**20  # numbers that are worked on at a time
_SIEVE = 2**24
_MOST_IN_AN_ARRAY = 2**24  # keys of a parent


def repeated(keys: Parts) -> pl.Series | None:
    """Which rows share their key with another, or None if none does. A key with a null part shares nothing."""
    if keys.count == 1:
        return _repeated(keys.model)
    import numpy as np

    if (sieve := _sieve(keys)) is None:
        return None
    names, found = keys.model.columns, np.zeros(keys.rows, dtype=bool)

    def mark(rows: pl.DataFrame) -> bool:
        if (mask := _repeated(rows.drop(AT))) is not None:
            found[rows[AT].filter(mask).to_numpy()] = True
        return mask is not None

    def suspects(part: pl.DataFrame) -> pl.DataFrame:
        """Each key goes on once from each part, so that a very common one cannot overfill its bucket."""
        part = part.drop_nulls()
        part = part.filter(sieve[_prints(part.drop(AT)).to_numpy() % _SIEVE])
        return part.unique(names) if mark(part) else part

    for bucket in keys.numbered().map(suspects).buckets(names, keys.count):
        mark(bucket.whole())
    return pl.Series(found) if found.any() else None


def _sieve(keys: Parts) -> Any:
    """True for the low bits of every print that is repeated, or None if none is. It takes 8 bytes a row to find."""
    import numpy as np

    prints, filled = np.empty(keys.rows, dtype=np.int64), 0
    for part in keys:
        found = _prints(part.drop_nulls()).to_numpy()
        prints[filled : (filled := filled + len(found))] = found
    if not len(ties := _ties(prints[:filled])):
        return None
    ties %= _SIEVE
    sieve = np.zeros(_SIEVE, dtype=bool)
    sieve[ties] = True
    return sieve


def _repeated(keys: pl.DataFrame) -> pl.Series | None:
    has_nulls = any(column.has_nulls() for column in keys)
    whole = keys.drop_nulls() if has_nulls else keys
    if whole.height < _SMALL:
        if whole.width == 1 and whole.to_series().n_unique() == whole.height:
            return None
        mask = whole.is_duplicated()
    elif (suspects := _shared(_prints(whole))) is None:
        return None
    elif _is_its_own_print(whole):
        mask = suspects
    else:
        mask = whole.filter(suspects).is_duplicated()
        mask = mask if len(mask) == whole.height else suspects.clone().scatter(suspects.arg_true(), mask)
    if not mask.any():
        return None
    if not has_nulls:
        return mask
    return pl.repeat(False, keys.height, eager=True).scatter(complete(keys).arg_true(), mask)


def _is_its_own_print(keys: pl.DataFrame) -> bool:
    return keys.dtypes == [pl.Int64]


def _prints(keys: pl.DataFrame) -> pl.Series:
    """A number for each key. Equal keys have equal numbers. Hashing a struct would first copy each row."""
    if _is_its_own_print(keys):
        return keys.to_series()
    hashes = (pl.nth(at).hash(seed=at) * (2 * at + 1) for at in range(keys.width))
    return compute_one(keys, reduce(operator.add, hashes).reinterpret(signed=True))


def _shared(prints: pl.Series) -> pl.Series | None:
    """Which prints come more than once, or None if none does."""
    import numpy as np

    numbers = prints.to_numpy().view()
    numbers.flags.writeable = False
    if (span := _dense_span(numbers)) is None:
        return prints.is_in(pl.Series(ties).implode()) if len(ties := _ties(numbers)) else None
    if np.count_nonzero(_bitmap(numbers, span)) == len(numbers):
        return None
    offsets = numbers - span.start
    return pl.Series((np.bincount(offsets) > 1)[offsets])


def _dense_span(numbers: Any) -> range | None:
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    return range(low, high + 1) if high - low < _DENSE * len(numbers) else None


def _bitmap(numbers: Any, span: range) -> Any:
    import numpy as np

    seen = np.zeros(len(span), dtype=bool)
    for start in range(0, len(numbers), _STEP):
        seen[numbers[start : start + _STEP] - span.start] = True
    return seen


def _sorted(numbers: Any) -> Any:
    """It reorders a writable array itself."""
    numbers = numbers if numbers.flags.writeable else numbers.copy()
    numbers.sort()
    return numbers


def _ties(numbers: Any) -> Any:
    """The numbers that come again. A bitmap or a sort is far quicker than grouping."""
    import numpy as np

    if (span := _dense_span(numbers)) and np.count_nonzero(_bitmap(numbers, span)) == len(numbers):
        return numbers[:0]
    numbers = _sorted(numbers)
    return numbers[1:][numbers[1:] == numbers[:-1]]


def significant_digits(numbers: pl.Series) -> pl.Series:
    """Two long numbers in a file can be one float. Their digits still tell them apart."""
    mantissas = numbers.str.replace("([0-9.,])[eE][+-]?[0-9]+", "${1}")
    return mantissas.str.replace_all("[^0-9]", "").str.strip_chars("0")


def finest_digits(moments: pl.Series) -> pl.Series:
    """Those past the microsecond. A column with years that nanoseconds cannot reach is held without them."""
    return moments.str.extract(r"\.[0-9]{6}([0-9]*[1-9])").fill_null("")


def twins(keys: Parts, mask: pl.Series, shown: pl.DataFrame) -> list[tuple[int, int]]:
    """For each key in `shown`, which has AT too: another row with that key, and how many rows have it."""
    names, start = keys.model.columns, 0
    known = shown.unique(names).rename({AT: "key"})
    groups: dict[int, tuple[list[int], int]] = dict.fromkeys(known["key"], ([], 0))
    for part in keys.numbered():
        near = mask.slice(start, part.height)
        if part.height >= _SMALL and not part[names[0]].dtype.is_nested():
            near &= compute_one(part, pl.col(names[0]).is_in(known[names[0]].implode()))
        alike = part.filter(near).join(known, on=names, maintain_order="left")
        for key, firsts, count in alike.group_by("key").agg(pl.col(AT).head(2), pl.len()).iter_rows():
            groups[key] = ([*groups[key][0], *firsts][:2], groups[key][1] + count)
        start += part.height
    rows = shown.join(known, on=names, maintain_order="left").select(AT, "key").iter_rows()
    return [(next(row for row in groups[key][0] if row != at), groups[key][1]) for at, key in rows]


def orphans(keys: Parts, parent: Parts) -> pl.Series:
    """Which rows have a whole key that the parent lacks. Both have the same column names."""
    import numpy as np

    names = keys.model.columns
    wider: Any = {name: _wider(keys.model[name].dtype, parent.model[name].dtype) for name in names}
    if list(wider.values()) == [pl.Int64] and keys.rows >= _SMALL and 0 < parent.rows <= _MOST_IN_AN_ARRAY:
        return _integer_orphans(keys, parent.whole().to_series().drop_nulls().to_numpy())
    own = keys.numbered().map(lambda part: part.cast(wider))
    known = parent.map(lambda part: part.cast(wider) if parent.count == 1 else part.cast(wider).unique())
    found = np.zeros(keys.rows, dtype=bool)
    for children, parents in zip(own.buckets(names, parent.count), known.buckets(names, parent.count), strict=True):
        among = parents.whole().lazy()
        for part in children:
            absent = part.lazy().drop_nulls().join(among, on=names, how="anti").select(AT).collect()
            found[absent.to_series().to_numpy()] = True
    return pl.Series(found)


def _integer_orphans(keys: Parts, known: Any) -> pl.Series:
    """A bitmap, or two sorted arrays, is quicker than a hash table that does not fit in the processor's cache."""
    import numpy as np

    span = _dense_span(known)
    seen: Any = span and _bitmap(known, span)
    in_order = cache(partial(_sorted, known))

    def absent_from(numbers: Any) -> Any:
        if not len(known):
            return numbers
        if span:
            return numbers[(numbers < span[0]) | (numbers > span[-1]) | ~seen.take(numbers - span.start, mode="clip")]
        sorts: list[Callable[[], Any]] = [partial(np.sort, numbers), in_order]
        numbers, ordered = run_ahead(sorts)
        stretches = (
            partial(_lacking, stretch, ordered) for stretch in np.array_split(numbers, len(numbers) // 2**16 + 1)
        )
        return np.concatenate(list(run_ahead(stretches)))

    def mask(part: pl.Series) -> pl.Series:
        absent = pl.Series(absent_from(part.drop_nulls().to_numpy())).implode()
        return compute_one(part.to_frame(), pl.first().is_in(absent).fill_null(False))

    return pl.concat(mask(part.to_series()) for part in keys)


def _lacking(numbers: Any, known: Any) -> Any:
    """Both are sorted."""
    import numpy as np

    if not len(numbers):
        return numbers
    numbers = numbers[np.append(numbers[1:] != numbers[:-1], True)]
    near = known[min(known.searchsorted(numbers[0]), len(known) - 1) : known.searchsorted(numbers[-1]) + 1]
    return numbers[near.take(near.searchsorted(numbers), mode="clip") != numbers]


def _wider(left: pl.DataType, right: pl.DataType) -> pl.DataType:
    if left == right:
        return left
    return pl.Decimal(38, left.scale) if isinstance(left, pl.Decimal) else pl.Int128()


def complete(keys: pl.DataFrame) -> pl.Series:
    return keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
