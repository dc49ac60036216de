"""Runs the checks that look inside arrays and objects, and names the first failing value of a row."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from rowgate.batches import text_of, tree_of, value_of
from rowgate.checks.shapes import Within
from rowgate.engines.findings import Example
from rowgate.engines.polars.evaluate import compute_one
from rowgate.engines.polars.translate import Translator
from rowgate.sources.leaves import SIZE, JsonLeaves, Leaves, TypedLeaves


class Inside:
    """For one batch. Checks of one place share the work of reaching it."""

    def __init__(self, batch: pl.DataFrame, parsed: bool = True) -> None:
        self._batch, self._parsed = batch, parsed
        self._roots: dict[str, list[tuple[Leaves, bool]]] = {}
        self._reached: dict[tuple[Leaves, tuple[str | None, ...]], Leaves] = {}
        self._laid_out: dict[tuple[Leaves, bool], pl.DataFrame] = {}
        self._failing: dict[Within, list[tuple[Leaves, Any, Any]]] = {}

    def mask(self, within: Within) -> pl.Series:
        mask = np.zeros(self._batch.height, bool)
        self._failing[within] = list(self._find(within))
        for _, _, rows in self._failing[within]:
            mask[rows] = True
        return pl.Series(mask)

    def point_out(self, within: Within, row: int, example: Example) -> None:
        """Make the example of a failing row one of its first failing value."""
        for leaves, positions, rows in self._failing[within]:
            if (at := np.searchsorted(rows, row)) < len(rows) and rows[at] == row:
                example.path = within.column + leaves.path(int(positions[at]))
                example.inner = leaves.value(int(positions[at]))

    def _find(self, within: Within) -> Iterator[tuple[Leaves, Any, Any]]:
        operations = {(node.op, node.args[0].kind) for node in within.fails.walk() if node.args}
        whole = any(op == "json_text" or (op, kind) == ("size", "object") for op, kind in operations)
        for root, parsed in self._open(within.column):
            leaves = self._at(root, within.steps)
            if (leaves, whole) not in self._laid_out:
                self._laid_out[leaves, whole] = leaves.batch(within.leaf, parsed=parsed, whole=whole)
            frame = self._laid_out[leaves, whole]
            if frame.height and (fails := _condition(within, tuple(frame.schema.items()))) is not None:
                failing = compute_one(frame, fails)
                if failing.any():
                    positions = failing.arg_true().to_numpy()
                    yield leaves, positions, leaves.rows(positions)

    def _at(self, root: Leaves, steps: tuple[str | None, ...]) -> Leaves:
        if not steps:
            return root
        if (root, steps) not in self._reached:
            above = self._at(root, steps[:-1])
            self._reached[root, steps] = above.items() if steps[-1] is None else above.field(steps[-1])
        return self._reached[root, steps]

    def _open(self, column: str) -> list[tuple[Leaves, bool]]:
        if column not in self._roots:
            batch, roots = self._batch, []
            values = batch.get_column(value_of(column), default=None)
            if tree_of(column) in batch and values is not None:  # the reader has decoded most rows
                roots.append((TypedLeaves(batch[tree_of(column)]), True))
                values = values.zip_with(batch[tree_of(column)].is_null(), pl.Series([None], dtype=pl.String))
            if values is not None and values.null_count() < len(values):
                as_text = values.dtype == pl.String
                leaves = JsonLeaves.from_texts(values) if as_text else TypedLeaves(values)
                roots.append((leaves, self._parsed and (as_text or text_of(column) in batch)))  # type: ignore[arg-type]
            self._roots[column] = roots  # type: ignore[assignment]
        return self._roots[column]


@lru_cache(maxsize=1024)
def _condition(within: Within, schema: tuple[tuple[str, pl.DataType], ...]) -> pl.Expr | None:
    columns = dict(schema)
    translate = Translator(
        columns, {node: SIZE for node in within.fails.walk() if node.op == "size" and SIZE in columns}
    )
    return None if translate.never_true(within.fails) else translate(within.fails)


def point_out_in_json(within: Within, text: str, parsed: bool, example: Example) -> None:
    """For a row that a database found."""
    inside = Inside(pl.DataFrame({value_of(within.column): [text]}), parsed)
    inside.mask(within)
    inside.point_out(within, 0, example)
