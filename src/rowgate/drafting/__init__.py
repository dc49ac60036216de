"""Drafts a contract from data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from rowgate.api.options import Options
from rowgate.databases.urls import is_database
from rowgate.drafting.composing import Draft, compose
from rowgate.drafting.profiles import Probe, TableProfile
from rowgate.errors import ContractError, SourceError
from rowgate.run import Progress, Run
from rowgate.tables import Table, in_database

if TYPE_CHECKING:
    from rowgate.drafting.from_batches import Opener

__all__ = ["Draft", "infer"]


def infer(
    data: Any,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    read: Mapping[str, Any] | None = None,
    timeout: float | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Draft:
    """Draft a contract from all the rows of some data. `to_yaml()` gives it as a file, with comments.

    Args:
        data: Anything that `check` takes, except a Data Package.
        name: The contract's name. By default, that of the file or the table.
        read: Settings like those of a contract's `read` section, for what cannot be found, such as the encoding.
        table, query, timeout, storage_options, progress: As for `check`.
    """
    if data is None or not isinstance(read, Mapping | None) or not isinstance(name, str | None):
        raise ContractError("infer takes data, `name` as a string, and `read` as a dict like {'encoding': 'cp1252'}.")
    if table is not None and not is_database(data):
        raise ContractError("--table names a table in a database. For a workbook's sheet, pass --read sheet=NAME.")
    given = Probe(read=dict(read or {})).read
    settings = {key: getattr(given, key) for key in read or {}}
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "shape") and not hasattr(data, "sparkSession"):
        data = _kept(data)
    options = Options(table=table, query=query, timeout=timeout, progress=progress, storage_options=storage_options)
    with options.run(data, Probe()) as run:
        (found,) = run.tables
        profile = _profile(data, run, found, settings)
    if not profile.columns:
        raise SourceError(f"There are no columns in {found.source}, so there is nothing to draft a contract from.")
    return compose(profile, name or found.name)


def _kept(stream: Any) -> Any:
    """An Arrow stream can be read only once."""
    import polars as pl

    from rowgate.sources.frames import reading

    with reading("the Arrow data", Probe()):
        return pl.DataFrame(stream)


def _profile(data: Any, run: Run, table: Table, read: dict[str, Any]) -> TableProfile:
    """Each half is imported when it is needed, so that drafting from a database loads no Polars."""
    assert table.open
    if table.relation and in_database(source := table.open(Probe())):
        from rowgate.drafting.from_database import profile_relation

        if read:
            raise ContractError("`read` is for files, and not for a database.")
        return profile_relation(source, run, table)
    from rowgate.drafting.from_batches import profile_location, profile_object

    if table.relation is None and isinstance(data, str | os.PathLike):
        return profile_location(os.fspath(data), run, table, read)
    return profile_object(cast("Opener", table.open), run, table, read)
