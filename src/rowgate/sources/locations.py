"""Opens the table at a path or a URL: a Delta table, or files, of which `where` may rule some out."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import polars as pl

from rowgate.access import Access, is_url
from rowgate.batches import BatchSource, value_of
from rowgate.contract.model import Contract
from rowgate.sources import delta, hive
from rowgate.sources.cell_text import in_utc
from rowgate.sources.files import DataFile, describe_file, format_of
from rowgate.sources.frames import stored_type
from rowgate.sources.listing import Entry, Listing, fixed_folders, list_files
from rowgate.sources.opening import open_files
from rowgate.stores.urls import is_object
from rowgate.wording import plural

if TYPE_CHECKING:
    from rowgate.sources.pruning import Scope

_DOWNLOADS_AT_ONCE = 8


def open_location(
    reference: str, folder: Path, access: Access, contract: Contract, scope: Scope | None = None
) -> BatchSource:
    if table := delta.table_at(reference, folder, access):
        return delta.open_table(table, contract, scope)
    return open_listing(reference, list_files(reference, folder, access), contract, scope)


def open_listing(reference: str, listing: Listing, contract: Contract, scope: Scope | None = None) -> BatchSource:
    """A listing can be opened again, without another download or another read of standard input."""
    entries = listing.entries
    above = hive.named_values(fixed_folders(reference) if is_object(reference) or not is_url(reference) else ())
    above = {name: text for name, text in above.items() if name in contract.columns}
    below = [hive.named_values(entry.folders) for entry in entries]
    typed = format_of(PurePath(entries[0].name), contract.read) == "parquet"
    cells = hive.folder_cells([above | values for values in below], contract, typed)

    def files(chosen: Sequence[int]) -> list[DataFile]:
        paths = _fetched([entries[at] for at in chosen], parallel=is_object(reference))
        return [
            replace(file, folders=cells[at])
            for at, path in zip(chosen, paths, strict=True)
            for file in describe_file(hive.without_sensitive(entries[at].name, contract), path, contract.read)
        ]

    chosen: Sequence[int] = range(len(entries))
    if scope and (names := [name for name in below[0] if name in cells[0] and all(name in each for each in below)]):
        partitions = pl.DataFrame([pl.concat(each[name].value for each in cells).alias(name) for name in names])
        doubtful = pl.Series([not all(each[name].is_certain for name in names) for each in cells])
        wanted = (scope.may_hold(partitions, contract) | doubtful).arg_true().to_list() or [0]  # one gives the columns
        if len(wanted) < len(entries) and _agrees(files(wanted[:1]), names, contract):
            chosen = wanted
    others = [hive.without_sensitive(name, contract) for name in listing.passed_over]
    source = open_files(files(chosen), contract, passed_over=others, of_many=len(entries) > 1)
    if skipped := len(entries) - len(chosen):
        source.notes += (
            f"`where` rules out {skipped:,} of {plural(len(entries), 'file')} by the names of their folders.",
        )
    return source


def _fetched(entries: Sequence[Entry], parallel: bool) -> list[Path]:
    if not parallel:
        return [entry.path() for entry in entries]
    pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
    try:
        return list(pool.map(lambda entry: entry.path(), entries))
    finally:
        pool.shutdown(cancel_futures=True)


def _agrees(files: Sequence[DataFile], names: Sequence[str], contract: Contract) -> bool:
    """A file's own column may mean something else than the folder of that name. Then the folders say nothing of it."""
    source = open_files(files, contract.model_copy(update={"model": None}))
    batch = next(source.batches(names), pl.DataFrame())
    for name in (name for name in names if value_of(name) in batch):
        own, named = batch[value_of(name)].drop_nulls().unique(), files[0].folders[name].value
        if len(own) and stored_type(own.dtype).kind != stored_type(named.dtype).kind:
            return False
        if len(own) > 1 or (len(own) and in_utc(own).to_list() != in_utc(named).to_list()):
            return False
    return True
