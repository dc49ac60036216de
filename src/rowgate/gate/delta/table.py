"""One version of a Delta table, and the commit that follows it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import polars as pl

from rowgate.batches import streamed
from rowgate.errors import DestinationError
from rowgate.expressions.types import MAX_DIGITS
from rowgate.extras import library
from rowgate.gate.files.place import AtPlace, Place
from rowgate.sources.delta import predicate
from rowgate.sources.nested_series import is_map
from rowgate.wording import quote

_NEAREST: dict[type, pl.DataType] = {
    pl.UInt8: pl.Int16(),
    pl.UInt16: pl.Int32(),
    **dict.fromkeys((pl.UInt32, pl.UInt64), pl.Int64()),
    **dict.fromkeys((pl.Int128, pl.UInt128), pl.Decimal(MAX_DIGITS, 0)),
    pl.Float16: pl.Float32(),
    **dict.fromkeys((pl.Categorical, pl.Enum, pl.Null), pl.String()),
}


class DeltaTable(AtPlace):
    def __init__(self, place: Place, sensitive: bool) -> None:
        super().__init__(place)
        self._deltalake, self._sensitive, self._locked = library("deltalake", "delta"), sensitive, False
        with place.writing():
            self._address = place.delta_address()

    @cached_property
    def version(self) -> Any:
        """The table as it was when the lock was taken, or None if there was none."""
        with self.failing():
            return self._address.load()

    def lock(self) -> None:
        super().lock()
        if not self._locked:
            self._locked = True
            self.reload()

    def reload(self) -> None:
        for stale in ("version", "schema"):
            self.__dict__.pop(stale, None)

    @property
    def next_version_number(self) -> int:
        return 0 if self.version is None else int(self.version.version()) + 1

    def rows(self, partition: Mapping[str, str | bool] | None = None) -> pl.LazyFrame:
        with self.failing():
            return self._address.scan(self.version, self._sensitive, _having(partition))

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return {} if self.version is None else dict(self.rows().collect_schema())

    def failing(self, on_rows: bool = False) -> AbstractContextManager[None]:
        return self._address.failing_as(DestinationError, "write", self._sensitive and on_rows)

    def storable(self, name: str, dtype: Any) -> pl.DataType:
        """The nearest type that Delta has."""
        if isinstance(dtype, pl.List | pl.Array):
            return pl.List(self.storable(name, dtype.inner))
        if isinstance(dtype, pl.Struct) and dtype.fields:
            return pl.Struct({field.name: self.storable(name, field.dtype) for field in dtype.fields})
        if is_map(dtype):
            if isinstance(dtype.value, pl.Struct):  # deltalake writes it from Polars, but then cannot scan the table
                raise DestinationError(f"{self.name} cannot hold {quote(name)}, a map of structs. Parquet can.")
            return pl.Map(self.storable(name, dtype.key), self.storable(name, dtype.value))
        if isinstance(dtype, pl.Datetime):
            return pl.Datetime("us", dtype.time_zone and "UTC")
        if isinstance(dtype, pl.Time | pl.Duration | pl.Struct):
            raise DestinationError(
                f"{self.name} cannot hold {quote(name)}: Delta has no type for {dtype}. Parquet has."
            )
        return _NEAREST.get(type(dtype), dtype)

    def write(
        self,
        frames: Callable[[], Iterator[pl.DataFrame]],
        schema: Mapping[str, pl.DataType],
        replaced: Mapping[str, str | bool] | None,
        noted: Mapping[str, int],
        guarded_like: object = None,
        metadata: dict[str, str] | None = None,
        **options: Any,
    ) -> None:
        """Commit the next version, in which the rows with the `replaced` values are gone, or none if that is None.

        `noted` has the application transactions to record with it, by id.
        """
        deltalake = self._deltalake
        self.lock()
        if self.version is None:
            with self.place.writing():
                self.place.begin_delta_log(guarded_like)
        number = self.next_version_number
        notes = [deltalake.Transaction(name, value) for name, value in noted.items()]
        with self.failing(on_rows=True), streamed(frames, schema) as rows:
            try:
                deltalake.write_deltalake(
                    self._address.uri if self.version is None else self.version,
                    rows.collect_batches(lazy=True),
                    mode="error" if self.version is None else "append" if replaced is None else "overwrite",
                    predicate=None if self.version is None else _having(replaced),
                    storage_options=self._address.options or None,
                    commit_properties=deltalake.CommitProperties(
                        max_commit_retries=0, app_transactions=notes, custom_metadata=metadata
                    ),
                    **options,
                )
            except deltalake.exceptions.DeltaError as error:
                lost = isinstance(error, deltalake.exceptions.CommitFailedError) or self.version is None
                if not lost or (newest := self._address.load()) is None or newest.version() < number:
                    raise
                raise DestinationError(f"Another writer changed {self.name} during this run. Publish again.") from None


def _having(values: Mapping[str, str | bool] | None) -> str | None:
    return predicate({name: [text] for name, text in values.items()}) if values else None
