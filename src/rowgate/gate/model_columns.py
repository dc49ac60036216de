"""Nested columns of a Pydantic model in typed destinations.

A struct has every field in every row. To a model, a key with the value None differs from an absent key.
"""

import json
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from rowgate.batches import map_distinct
from rowgate.contract.model import Column
from rowgate.expressions import types
from rowgate.expressions.values import canonical_json
from rowgate.models.describing import Place, describe
from rowgate.models.forms import plain_form
from rowgate.sources.nested_series import HAS_MAP_TYPE


@dataclass(frozen=True)
class ModelColumn:
    """A dict with typed values is decoded as an array of key and value entries, and then cast to a Map."""

    model: type[BaseModel]
    field: Place

    @classmethod
    def find(cls, model: type[BaseModel], name: str) -> ModelColumn | None:
        """None unless the column `name` can hold objects whose keys differ between rows."""
        field = describe(model).parts.get(name)
        if field is None or all(map(_has_fixed_keys, field.walk())):
            return None
        return cls(model, field)

    def declare_entries(self, column: Column) -> Column:
        return _declare_entries(column, self.field)

    def encode_entries(self, texts: pl.Series) -> pl.Series:
        def encode(text: str) -> str:
            return canonical_json(_encode_entries(json.loads(text, parse_float=Decimal), self.field))

        return map_distinct(texts, encode, pl.String()) if any(map(_is_map, self.field.walk())) else texts

    def build_dtype(self, entries_dtype: pl.DataType) -> Any:
        return _build_dtype(entries_dtype, self.field)

    def find_changed_keys(self, texts: pl.Series, values: pl.Series) -> pl.Series:
        """True where the model rejects one of `values`, or gives it other keys than its JSON in `texts` has."""
        changed = [
            text is not None and not self._validates_with_keys(value, _get_key_tree(json.loads(text)))
            for text, value in zip(texts, values.to_list(), strict=True)
        ]
        return pl.Series(changed, dtype=pl.Boolean)

    def _validates_with_keys(self, value: Any, expected_keys: Any) -> bool:
        if _get_key_tree(value) == expected_keys:
            return True
        try:  # in a union of models, each ignores the other's null fields
            (validated,) = self._list_adapter.validate_python([value], strict=False)
        except ValidationError:
            return False
        return bool(_get_key_tree(plain_form(validated)) == expected_keys)

    @cached_property
    def _list_adapter(self) -> TypeAdapter[list[Any]]:
        """For a list, because TypeAdapter accepts no `config` for a type that has its own."""
        annotation = self.model.model_fields[self.field.attribute].annotation
        return TypeAdapter(list[annotation], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]


def _has_fixed_keys(part: Place) -> bool:
    if part.parts:
        return not part.allows_extra_keys
    return part.column["type"] not in ("any", "array", "object")


def _is_map(part: Place) -> bool:
    return HAS_MAP_TYPE and part.entry is not None and part.entry.value.column["type"] != "any"


def _declare_entries(column: Column, part: Place) -> Column:
    if part.entry and _is_map(part):
        key = Column(type="integer" if part.entry.key.column["type"] == "integer" else "string")
        value = _declare_entries(_declare_value(part.entry.value), part.entry.value)
        return Column(type="array", items=Column(type="object", columns={"key": key, "value": value}))
    if column.items and None in part.parts:
        return column.model_copy(update={"items": _declare_entries(column.items, part.parts[None])})
    if column.columns:
        fields = {name: _declare_entries(field, part.parts[name]) for name, field in column.columns.items()}
        return column.model_copy(update={"columns": fields})
    return column


def _declare_value(part: Place) -> Column:
    """Dates and times stay text, which keeps their offsets."""
    if None in part.parts:
        return Column(type="array", items=_declare_value(part.parts[None]))
    if part.parts:
        return Column(type="object", columns={name: _declare_value(field) for name, field in part.parts.items()})
    return Column(type="string" if part.column["type"] in types.TEMPORAL else part.column["type"])


def _encode_entries(value: Any, part: Place | None) -> Any:
    if part is None:
        return value
    if isinstance(value, list):
        return [_encode_entries(item, part.parts.get(None)) for item in value]
    if not isinstance(value, dict):
        return value
    if part.entry and _is_map(part):
        return [{"key": key, "value": _encode_entries(item, part.entry.value)} for key, item in value.items()]
    return {key: _encode_entries(item, part.parts.get(key)) for key, item in value.items()}


def _build_dtype(dtype: Any, part: Place | None) -> Any:
    if part is None:
        return dtype
    if part.entry and _is_map(part):
        entry = dtype.inner.to_schema()
        return pl.Map(entry["key"], _build_dtype(entry["value"], part.entry.value))
    if isinstance(dtype, pl.List):
        return pl.List(_build_dtype(dtype.inner, part.parts.get(None)))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _build_dtype(field.dtype, part.parts.get(field.name)) for field in dtype.fields})
    return dtype


def _get_key_tree(value: Any) -> Any:
    """`value` with None in place of each scalar."""
    if isinstance(value, dict):
        return {str(key): _get_key_tree(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_get_key_tree(item) for item in value]
    return None
