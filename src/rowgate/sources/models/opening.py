"""Chooses how local data meets a model: in columns where that gives Pydantic's verdict, and else record by record."""

import io
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
from pydantic import BaseModel

from rowgate import bookkeeping
from rowgate.batches import BatchSource
from rowgate.contract.model import Contract
from rowgate.models.describing import Place, describe
from rowgate.sources.files import DataFile, get_encoding
from rowgate.sources.frames import FrameSource
from rowgate.sources.lazy_frames import LazySource
from rowgate.sources.models import records
from rowgate.sources.models.source import ValidatedSource

_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_PLAIN_DTYPES: dict[str, tuple[Any, ...]] = {
    "integer": _INTEGERS,
    "number": (pl.Float64, *_INTEGERS),
    "string": (pl.String, pl.Categorical, pl.Enum),
    "boolean": (pl.Boolean,),
    "date": (pl.Date,),
    "datetime": (pl.Datetime,),
}
_Opener = Callable[[Contract], BatchSource]


def model_files(files: Sequence[DataFile], contract: Contract, named: bool, open_table: _Opener) -> BatchSource:
    if not all(file.format in ("json", "jsonl") for file in files):
        return _table(open_table, contract, typed=files[0].format == "parquet")
    source = ValidatedSource(partial(records.from_json, files, contract, named), contract)
    source.read = {"format": files[0].format, "encoding": get_encoding(files[0].format, contract.read)}
    return source


def model_object(data: Any, contract: Contract, open_table: _Opener) -> BatchSource:
    if (
        (pandas := sys.modules.get("pandas"))
        and isinstance(data, pandas.DataFrame)
        and not bookkeeping.holds_text(data.columns)
    ):
        return _in_columns(open_table, contract) or ValidatedSource(
            partial(records.from_pandas, data, contract), contract
        )
    is_frame = (
        isinstance(data, pl.LazyFrame)
        or any(hasattr(data, f"__arrow_c_{form}__") for form in ("stream", "array"))
        or hasattr(data, "iloc")
    )
    if isinstance(data, Mapping | BaseModel):
        data = [data]
    elif is_frame or isinstance(data, bytes | io.IOBase) or not isinstance(data, Iterable):
        return _table(open_table, contract, typed=True)
    if contract.extra_columns == "keep":  # its keys are gone through first
        data = list(data)
    if isinstance(data, list) and data and isinstance(data[0], dict) and bookkeeping.holds_text(data[0]):
        return _table(open_table, contract, typed=False)
    return ValidatedSource(partial(records.from_objects, data, contract), contract)


def _table(open_table: _Opener, contract: Contract, typed: bool) -> BatchSource:
    if typed and (source := _in_columns(open_table, contract)):
        return source
    inner = open_table(records.unparsed(contract))
    return ValidatedSource(partial(records.from_table, inner, contract), contract, inner)


def _in_columns(open_table: _Opener, contract: Contract) -> BatchSource | None:
    root = describe(contract.model)
    if any(place.in_python or not place.plain for place in root.walk()):
        return None
    source = open_table(contract)
    if not isinstance(source, FrameSource | LazySource) or source.layout.faults:
        return None
    fits = all(
        _is_plain(place, dtypes.get(name or "")) for dtypes in source.schemas for name, place in root.parts.items()
    )
    other_names = {column.name for column in source.layout.columns} & root.spellings.keys() - root.parts.keys()
    return source if fits and not other_names else None


def _is_plain(place: Place, dtype: Any) -> bool:
    """Whether Pydantic would take the values as they are."""
    if dtype is None or dtype == pl.Null:
        return dtype is not None or place.none_by_default
    if isinstance(dtype, pl.List):
        return None in place.parts and _is_plain(place.parts[None], dtype.inner)
    if isinstance(dtype, pl.Struct):
        fields = dtype.to_schema()
        return fields.keys() == place.parts.keys() and all(
            _is_plain(place.parts[name], fields[name]) for name in fields
        )
    return type(dtype) in _PLAIN_DTYPES.get(place.column["type"], ())
