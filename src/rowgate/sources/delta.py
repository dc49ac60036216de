"""Delta Lake tables. deltalake reads them: Polars' own reader takes a mapped column for one of nulls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import polars as pl

from rowgate.access import Absent, Access, is_url
from rowgate.batches import BatchSource, lazily
from rowgate.contract.model import Contract
from rowgate.errors import RowgateError, SourceError
from rowgate.escaping import enclosed
from rowgate.extras import library
from rowgate.sources.cell_text import standard_text
from rowgate.sources.delta_folders import inside_delta, is_table, up_through_partitions
from rowgate.sources.listing import fixed_folders
from rowgate.sources.opening import open_scan
from rowgate.stores.urls import ObjectUrl, is_object
from rowgate.wording import WITHHELD, shorten

if TYPE_CHECKING:
    from rowgate.sources.pruning import Scope

_BATCHES_AT_A_TIME = 8  # of 8,192 rows each


@dataclass(frozen=True)
class DeltaAddress:
    name: str
    uri: str
    options: dict[str, str] = field(default_factory=dict, repr=False)
    scrubbed: Callable[[str], str] = str

    @classmethod
    def of(cls, location: Path | ObjectUrl, access: Access) -> DeltaAddress:
        if isinstance(location, Path):
            return cls(str(location), location.resolve().as_uri())
        store = access.store(location)
        return cls(str(location), *store.for_delta(quote(location.key)), store.scrubbed)

    def load(self) -> Any:
        """Its newest version, or None if it has none yet."""
        deltalake = library("deltalake", "delta")
        try:
            return deltalake.DeltaTable(self.uri, storage_options=self.options or None)
        except deltalake.exceptions.TableNotFoundError:
            return None

    def scan(self, table: Any, sensitive: bool, predicate: str | None = None) -> pl.LazyFrame:
        """The rows of the version that `load` gave."""
        schema = pl.DataFrame(table.scan(predicate="FALSE")).schema

        def read(names: list[str] | None) -> Iterator[pl.DataFrame]:
            with self.failing_as(SourceError, "read", sensitive):
                batches = map(pl.DataFrame, table.scan(names, predicate))
                while some := list(islice(batches, _BATCHES_AT_A_TIME)):
                    yield pl.concat(some, rechunk=True)

        return lazily(read, schema)

    @contextmanager
    def failing_as(self, failure: type[RowgateError], verb: str, sensitive: bool = False) -> Iterator[None]:
        """If `sensitive`, the library's words are left out: they may quote rows."""
        try:
            yield
        except RowgateError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            cause = shorten(self.scrubbed(" ".join(str(error).split())), 400)
            if "invalid data" in cause.lower():
                cause = "the rows break one of its own constraints, such as NOT NULL or CHECK"
            elif sensitive:
                cause = f"{type(error).__name__}. {WITHHELD}"
            raise failure(f"Cannot {verb} the Delta table {self.name}: {cause.rstrip('.:')}.") from None


def table_at(reference: str, folder: Path, access: Access) -> DeltaAddress | None:
    """Refuses a glob or a partition inside a table. Listing finds the tables that lie below what is named."""
    if is_url(reference) and not is_object(reference):
        return None
    named = ObjectUrl.parse(reference) if is_object(reference) else access.allowed(folder / reference, reference)
    if isinstance(named, ObjectUrl):
        *_, root = up_through_partitions(named.at("/".join(fixed_folders(named.key))))
    else:
        *_, top = up_through_partitions(Path(*fixed_folders(reference)))
        root = folder / str(top)
    try:
        if is_table(named, access):
            if access.root:
                raise SourceError(f"{named} is a Delta table, which can name any file. Pass --trust to read it.")
            return DeltaAddress.of(named, access)
        if root != named and is_table(root, access):
            raise inside_delta(root)
    except OSError as error:
        raise SourceError(f"Cannot read {named}: {error.strerror}.") from None
    return None


def open_table(address: DeltaAddress, contract: Contract, scope: Scope | None) -> BatchSource:
    sensitive = bool(contract.sensitive)
    with address.failing_as(SourceError, "read"):
        if (table := address.load()) is None:
            raise Absent(f"The Delta table {address.name} has no version yet.")
    with address.failing_as(SourceError, "read", sensitive):
        rows = address.scan(table, sensitive, _wanted_partitions(table, contract, scope) if scope else None)
    source = open_scan(address.name, rows, contract)
    source.read = {"format": "delta", "version": table.version()}
    return source


def _wanted_partitions(table: Any, contract: Contract, scope: Scope) -> str | None:
    if not (names := table.metadata().partition_columns):
        return None
    files = pl.DataFrame(table.get_add_actions(flatten=True))
    values = [files[f"partition.{name}"].alias(name) for name in names if files.height]
    partitions = pl.DataFrame(
        [each for each in values if not (each.dtype.is_float() or each.dtype == pl.Binary)]
    ).unique()
    if not partitions.width or (wanted := scope.may_hold(partitions, contract)).all():
        return None
    return predicate(
        {
            each.name: (each if each.dtype == pl.Boolean else standard_text(each)).unique().to_list()
            for each in partitions.filter(wanted)
        }
    )


def predicate(values: Mapping[str, Sequence[str | bool | None]]) -> str:
    """deltalake's SQL for the rows in which each of these columns has one of its values."""

    def among(name: str, texts: Sequence[str | bool | None]) -> str:
        constants = (enclosed(text, "'") if isinstance(text, str) else str(text) for text in texts if text is not None)
        column, listed = enclosed(name, '"'), ", ".join(constants)
        return " OR ".join([*[f"{column} IN ({listed})"] * bool(listed), *[f"{column} IS NULL"] * (None in texts)])

    return " AND ".join(f"({among(name, texts) or 'FALSE'})" for name, texts in values.items())
