"""Staged rows as frames of one schema, for Parquet and for `split`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from rowgate.batches import get_rounded_flag, value_of
from rowgate.contract.model import Column
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate import json_columns
from rowgate.gate.columns import Outgoing
from rowgate.gate.local_stage import LocalStage
from rowgate.gate.model_columns import ModelColumn
from rowgate.gate.rejects import Rejects
from rowgate.gate.values import declared_dtype, exactly, require_held, require_whole_times, typed_forms, values_of
from rowgate.wording import quote

_ADVICE = "JSON Lines can hold it."


@dataclass(frozen=True)
class JsonDecoder:
    """Decodes a column that is staged as JSON text."""

    declared: Column
    shape: pl.DataType
    model_column: ModelColumn | None

    @classmethod
    def infer(cls, stage: LocalStage, column: Outgoing) -> JsonDecoder:
        declared = column.declared
        texts = (values_of(batch, column).cast(pl.String) for batch in stage.valid({value_of(column.name)}))
        model_column = ModelColumn.find(stage.model, column.name) if stage.model else None
        if model_column:
            declared = model_column.declare_entries(declared)
            texts = (model_column.encode_entries(batch_texts) for batch_texts in texts)
        return cls(declared, json_columns.shape_of(texts, declared), model_column)

    @property
    def dtype(self) -> pl.DataType:
        dtype = json_columns.parsed(pl.Series(dtype=self.shape), self.declared).dtype
        return self.model_column.build_dtype(dtype) if self.model_column else dtype

    def decode(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and a mask of those that differ from their text."""
        if self.model_column is None:
            return json_columns.decoded(texts, self.declared, self.shape)
        values, changed = json_columns.decoded(self.model_column.encode_entries(texts), self.declared, self.shape)
        return values.cast(self.dtype), changed


@dataclass(frozen=True)
class TypedRows:
    batches: Callable[[], Iterator[pl.DataFrame]]
    columns: Sequence[Outgoing]
    schema: Mapping[str, pl.DataType]
    holder: str  # what a message calls the place that they go to
    shapes: Mapping[str, JsonDecoder] = field(default_factory=dict)  # of the columns that are JSON text

    @classmethod
    def valid(cls, stage: LocalStage, columns: Sequence[Outgoing], holder: str) -> TypedRows:
        schema, shapes = {}, {}
        for column in columns:
            if get_rounded_flag(column.name) in stage.dtypes:  # refused here, before a quarantine is committed
                for batch in stage.valid(typed_forms([column])):
                    require_whole_times(batch, column, holder)
            schema[column.name] = declared_dtype(column, stage.dtypes.get(value_of(column.name)))
            if column.type.kind in types.NESTED and schema[column.name] == pl.String:
                with _of_one_shape(column, holder):
                    shapes[column.name] = JsonDecoder.infer(stage, column)
                    schema[column.name] = shapes[column.name].dtype
        return cls(lambda: stage.valid(typed_forms(columns)), columns, schema, holder, shapes)

    @classmethod
    def rejected(cls, rejects: Rejects, holder: str) -> TypedRows:
        return cls(rejects.batches, rejects.columns, rejects.schema, holder)

    def frames(self) -> Iterator[pl.DataFrame]:
        for batch in self.batches():
            yield pl.DataFrame([self._typed(batch, column) for column in self.columns])

    def collect(self) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=dict(self.schema)), *self.frames()])

    def _typed(self, batch: pl.DataFrame, column: Outgoing) -> pl.Series:
        staged, dtype = values_of(batch, column), self.schema[column.name]
        decoder = self.shapes.get(column.name)
        if decoder is None:
            return exactly(batch, column, staged, dtype, self.holder)
        texts = staged.cast(pl.String)
        with _of_one_shape(column, self.holder):
            values, changed = decoder.decode(texts)
        cause = f"It differs in shape from the others, or has too many digits. {_ADVICE}"
        require_held(batch, column, changed, self.holder, cause)
        values = exactly(batch, column, values.alias(column.name), dtype, self.holder)
        if decoder.model_column:
            cause = f"A struct would add the keys of other rows, which the model would read as None. {_ADVICE}"
            require_held(batch, column, decoder.model_column.find_changed_keys(texts, values), self.holder, cause)
        return values


@contextmanager
def _of_one_shape(column: Outgoing, holder: str) -> Iterator[None]:
    try:
        yield
    except json_columns.UNDECODABLE:
        raise DestinationError(
            f"{holder} cannot hold {quote(column.name)}: its values differ in shape, or have too many digits. {_ADVICE}"
        ) from None
