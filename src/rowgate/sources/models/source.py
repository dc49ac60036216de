"""Records as Pydantic validates them: a mark for each check that it fails them on, and the values that it makes."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from rowgate.batches import LEFTOVER, RAW, ROW, BatchSource, flag_of, get_rounded_flag, kind_of, value_of
from rowgate.checks.models import DECLARED_KINDS, is_retyped
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import INVALID, Settled, error_flag
from rowgate.contract.model import Column, Contract
from rowgate.errors import CheckError
from rowgate.expressions import types
from rowgate.expressions.values import canonical_json
from rowgate.layout import Layout, Stored
from rowgate.models.complaints import Complaints
from rowgate.models.describing import ANY_DECIMAL, describe, relaxed_validator
from rowgate.models.forms import plain_form
from rowgate.sources.cells import typed_cells
from rowgate.sources.file_versions import verify_unchanged
from rowgate.sources.grids.base import as_leftover
from rowgate.sources.grids.native_cells import native_columns
from rowgate.sources.models.records import Block, Blocks, as_data
from rowgate.sources.precision import find_rounded
from rowgate.wording import quote, shorten

_RELAXABLE = (*DECLARED_KINDS, "validator", "extra_column")


class ValidatedSource(BatchSource):
    keeps_raw = False  # whether batches have each record as it came
    instances: list[Any] | None = None  # if it is a list, each record's instance is added, or None

    def __init__(self, blocks: Blocks, contract: Contract, inner: BatchSource | None = None) -> None:
        """`inner` is the table that the records come from, if they do."""
        self._blocks, self._contract, self._inner = blocks, contract, inner
        self._root, self._complaints = describe(contract.model), Complaints(contract)
        self._relaxed: frozenset[str] = frozenset()
        self.model = contract.model
        self._types = {
            name: ANY_DECIMAL if self._root.parts[name].exact_decimal and column.type.name == "number" else column.type
            for name, column in contract.columns.items()
        }
        self._types |= dict.fromkeys(self._other_keys() if contract.extra_columns == "keep" else (), types.ANY)
        stored = (
            Stored(name, types.STRING if type == types.ANY else type, loose=True) for name, type in self._types.items()
        )
        faults = tuple(fault for fault in inner.layout.faults if fault.kind != "missing_column") if inner else ()
        self.layout = Layout(tuple(stored), faults, untyped=True, row_faults=(INVALID,), validated=True)
        self.read, self.notes = (inner.read, inner.notes) if inner else (None, ())
        self.unnamed = inner is not None and inner.unnamed

    @property
    def has_unnamed_values(self) -> bool:
        return self._inner is not None and self._inner.has_unnamed_values

    def _other_keys(self) -> list[str]:
        if self._inner:
            keys: dict[Any, None] = dict.fromkeys(column.name for column in self._inner.layout.columns)
        else:
            records = (as_data(record, block.as_json) for block in self._blocks() for record in block.records)
            keys = {key: None for record in records if isinstance(record, dict) for key in record}
        return [key for key in keys if isinstance(key, str) and key not in self._root.spellings]

    def follow(self, plan: Plan) -> None:
        lenient = (
            c for c in plan.checks if not c.blocks or c.tolerance or (isinstance(c, Settled) and c.status == "skipped")
        )
        own = {
            place.id(kind)
            for place in self._root.walk()
            for kind in _RELAXABLE
            if kind in place.column or kind in place.in_python
        }
        self._relaxed = frozenset(own.intersection(check.id for check in lenient))

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        with verify_unchanged(self.files):
            yield from self._read_batches(columns)

    def _read_batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        wanted = [name for name in self._types if name in columns]
        for block in self._blocks():
            instances, marks = self._validate(block, keep=bool(wanted) or self.instances is not None)
            series = block.places.get_columns()
            series += [_sparse(name, cells, len(block.records)) for name, cells in marks.items()]
            series += [values for name in wanted for values in self._values(name, instances, block)]
            if self.keeps_raw:
                series.append(pl.Series(RAW, [_as_came(record, block.as_json) for record in block.records], pl.String))
            if self.instances is not None:
                self.instances += instances
            self.progress = self._inner and self._inner.progress  # type: ignore[assignment]
            yield pl.DataFrame(series)
        self.complete = self._inner.complete if self._inner else True

    def _validate(self, block: Block, keep: bool) -> tuple[list[Any], dict[str, dict[int, str | None]]]:
        method = "validate_json" if block.as_json else "validate_python"
        validate = getattr(self._contract.model.__pydantic_validator__, method)
        instances: list[Any] = [None] * len(block.records)
        marks: dict[str, dict[int, str | None]] = defaultdict(dict)
        for at, record in enumerate(block.records):
            instance, found = None, None
            try:
                if block.faults and at in block.faults:
                    fault, marks[LEFTOVER][at] = block.faults[at]
                    found = {"malformed": json.dumps(["", None, fault])}
                else:
                    instance = validate(record)
            except ValidationError as failure:
                instance, found = self._leniently(self._complaints.of(failure), method, block, at)
            except Exception as error:
                raise self._crashed(error, block, at) from None
            if keep:
                instances[at] = instance
            if found:
                for id, complaint in found.items():
                    marks[error_flag(id).value[0]][at] = complaint
                if instance is None:
                    marks[INVALID][at] = INVALID
        return instances, marks

    def _leniently(self, found: dict[str, str], method: str, block: Block, at: int) -> tuple[Any, dict[str, str]]:
        if self._relaxed.isdisjoint(found):
            return None, found
        validator = relaxed_validator(self._contract.model, self._relaxed)
        try:
            return getattr(validator, method)(block.records[at]), found
        except ValidationError as failure:
            return None, self._complaints.of(failure, self._relaxed) | found
        except Exception as error:
            raise self._crashed(error, block, at) from None

    def _crashed(self, error: Exception, block: Block, at: int) -> CheckError:
        words = "" if self._contract.sensitive else f": {shorten(str(error))}"
        return CheckError(
            f"{self._contract.model.__name__} raised {type(error).__name__} on row {block.places[ROW][at]}{words}."
            " To refuse a value, a validator raises ValueError."
        )

    def _values(self, name: str, instances: Sequence[Any], block: Block) -> list[pl.Series]:
        place, type = self._root.parts.get(name), self._types[name]
        holders = (None if one is None else one.__dict__ if place else one.model_extra for one in instances)
        try:
            cells = [
                plain_form(holder.get(place.attribute if place else name), "strict") if holder else None
                for holder in holders
            ]
        except UnicodeError:
            raise CheckError(
                f"The model made bytes for {quote(name)} that are not text, and a column cannot hold them."
            ) from None
        text, *kinds = native_columns([cells], sheet=False)
        column = Column(type=type, missing_values=())
        typed = typed_cells(text, kinds[0] if kinds else None, column, strict=False)
        if (
            typed.unparsed is not None
            and typed.unparsed.any()
            and not (place and is_retyped(place, self._contract.columns[name]))
        ):
            row = block.places[ROW].filter(typed.unparsed)[0]
            raise CheckError(
                f"In row {row}, the model made a value of {quote(name)} that a column of type {type} cannot hold."
                " Bound the field in the model, or give the column a `type` in a contract, so that such a record fails."
            )
        values = typed.values
        if type.kind == "datetime" and any(getattr(cell, "tzinfo", None) for cell in cells):
            values = values.dt.replace_time_zone("UTC")
        valid = pl.Series([instance is not None for instance in instances])
        series = [values.alias(value_of(name)), (values.is_null() & valid).alias(flag_of("missing", name))]
        if get_rounded_flag(name) not in block.places and (rounded := find_rounded(text, typed.values, column)).any():
            series.append(rounded.alias(get_rounded_flag(name)))
        if typed.unparsed is not None:
            series[1] = (series[1] & ~typed.unparsed).alias(series[1].name)
            series.append(typed.unparsed.alias(flag_of("unparsed", name)))
        return series + [kind.alias(kind_of(name)) for kind in kinds if type == types.ANY]


def _as_came(record: Any, as_json: bool) -> str:
    return as_leftover(record.decode(errors="surrogateescape") if as_json else canonical_json(plain_form(record)))


def _sparse(name: str, cells: dict[int, str | None], length: int) -> pl.Series:
    return (
        pl.Series(name, dtype=pl.String).clear(length).scatter(list(cells), pl.Series(cells.values(), dtype=pl.String))
    )
