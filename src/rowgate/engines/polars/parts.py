"""A table that may not fit in memory, as parts that do. A small table is one part."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from rowgate.batches import compact, only, stack, streamed
from rowgate.spool import Spool, size_of

PART_BYTES = 2**25
AT = "at"  # a row's position among all the parts
_MOST_HANDS = 32  # in one round of dealing: each part is cut into that many pieces, and each has a fixed cost


@dataclass(frozen=True)
class Parts:
    """It can be read any number of times, and every part has the same columns."""

    read: Callable[[], Iterator[pl.DataFrame]]
    model: pl.DataFrame  # the only part, or else one without rows
    rows: int  # as many as there were before any `map`
    count: int = 1  # roughly

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Parts:
        return cls(lambda: iter([frame]), frame, frame.height)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return self.read()

    def whole(self) -> pl.DataFrame:
        return self.model if self.count == 1 else pl.concat([self.model, *self])

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Parts:
        model = change(self.model)
        return Parts(lambda: iter([model]) if self.count == 1 else map(change, self), model, self.rows, self.count)

    def numbered(self) -> Parts:
        """With the column AT."""

        def read() -> Iterator[pl.DataFrame]:
            start = 0
            for part in self:
                yield part.with_row_index(AT, start)
                start += part.height

        model = self.model.with_row_index(AT)
        return Parts.of(model) if self.count == 1 else Parts(read, model, self.rows, self.count)

    def query(self, build: Callable[[Any], Any]) -> pl.DataFrame:
        """`build` gets the only part, or a lazy frame of them all."""
        if self.count == 1:
            result: pl.DataFrame | pl.LazyFrame = build(self.model)
            return result.collect() if isinstance(result, pl.LazyFrame) else result
        with streamed(self.read, self.model.schema) as rows:
            lazy: pl.LazyFrame = build(rows)
            return lazy.collect(engine="streaming")

    def buckets(self, key: Sequence[str], count: int) -> Iterator[Parts]:
        """The rows, dealt out so that equal keys are in the same one of about `count` buckets."""
        if count == 1:
            yield self
            return
        held, hands = Held(), min(count, _MOST_HANDS)
        numbers: list[list[int]] = [[] for _ in range(hands)]
        for part in self:
            dealt = part.with_columns(hand=pl.struct(key).hash(seed=count) // 2**16 % hands)
            for (hand,), piece in dealt.partition_by("hand", include_key=False, as_dict=True).items():
                numbers[hand].append(held.add(piece))
        for chosen in numbers:
            bucket = held.parts(self.model.columns, chosen) if chosen else Parts.of(self.model.clear())
            yield from bucket.buckets(key, max(round(count / hands), 1))


class Held:
    """Takes batches as they pass, and gives them back as parts."""

    def __init__(self, in_memory: bool = False) -> None:
        self._spool = Spool(in_memory=in_memory)
        self._heights: list[int] = []
        self._sizes: Counter[str] = Counter()
        self._models: dict[object, pl.DataFrame] = {}  # batches of text differ in their columns and types

    def add(self, batch: pl.DataFrame) -> int:
        """Returns the batch's number."""
        self._spool.add(batch)
        self._heights.append(batch.height)
        self._sizes.update({column.name: size_of(column) for column in batch})
        self._models.setdefault((*batch.columns, *batch.dtypes), batch.clear())
        return len(self._heights) - 1

    def __bool__(self) -> bool:
        return bool(self._heights)

    def parts(self, names: Collection[str], numbers: Sequence[int] | None = None) -> Parts:
        """Those of the named columns that there are, from every batch or from those with these numbers."""
        numbers = range(len(self._heights)) if numbers is None else numbers
        rows = sum(self._heights[number] for number in numbers)
        size = sum(self._sizes[name] for name in names) * rows / max(sum(self._heights), 1)
        count = min(math.ceil(size / PART_BYTES), len(numbers))
        if count <= 1:
            return Parts.of(self._joined(names, self._spool.read(names, numbers)))
        return Parts(partial(self._gathered, names, numbers), self._joined(names, []), rows, count)

    def take(self, positions: Sequence[int], names: Collection[str]) -> pl.DataFrame:
        """The rows at these positions, in this order. Only the batches that hold them are read."""
        if len(self._heights) == 1:
            return next(self._spool.read(names))[list(positions)]
        wanted, starts = pl.Series(positions, dtype=pl.Int64), pl.Series([0, *self._heights]).cum_sum()
        numbers = starts.search_sorted(wanted, side="right") - 1
        places = pl.DataFrame({"number": numbers, "offset": wanted - starts[numbers]}).with_row_index("order")
        groups = places.partition_by("number")
        batches = self._spool.read(names, [group["number"][0] for group in groups])
        rows = self._joined(
            names, (compact(batch[group["offset"]]) for batch, group in zip(batches, groups, strict=True))
        )
        return rows[pl.concat(groups)["order"].arg_sort()] if groups else rows

    def _gathered(self, names: Collection[str], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        waiting, size = [], 0
        for batch in self._spool.read(names, numbers):
            waiting.append(batch)
            if (size := size + sum(map(size_of, batch))) >= PART_BYTES:
                yield self._joined(names, waiting)
                waiting, size = [], 0
        if waiting:
            yield self._joined(names, waiting)

    def _joined(self, names: Collection[str], batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
        if len(self._models) == 1 and (batches := list(batches)):
            return stack(batches)
        return stack([*(only(model, names) for model in self._models.values()), *batches])
