"""A table to check: a contract, and the way to its data."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from rowgate import bookkeeping
from rowgate.access import Access, is_url, without_secrets
from rowgate.contract.model import Contract
from rowgate.contract.query_files import names_a_file, read_query, with_queries
from rowgate.credentials import require_no_login
from rowgate.databases import relations
from rowgate.databases.relations import Relation
from rowgate.databases.urls import DatabaseUrl, is_database
from rowgate.errors import ContractError
from rowgate.layout import Fault
from rowgate.stores.urls import ObjectUrl, is_object

if TYPE_CHECKING:
    from rowgate.batches import BatchSource
    from rowgate.databases.source import DatabaseSource
    from rowgate.sources.pruning import Scope

    Source = BatchSource | DatabaseSource
    Opener = Callable[[Contract], Source]


@dataclass(frozen=True)
class Table:
    name: str
    source: str
    contract: Contract | None  # None if nothing describes its rows
    open: Opener | None  # None if it has no rows that can be read
    faults: tuple[Fault, ...] = ()
    passed: tuple[str, ...] = ()  # the kinds of fault that were looked for
    family: str = ""  # its foreign keys find their tables within the same family
    paths: tuple[Path, ...] = ()  # the local files, folders or globs that it is read from
    described_by: tuple[Path, ...] = ()  # a descriptor and the files that it names, where there is no contract file
    relation: Relation | None = None
    sibling: Callable[[str], Table] | None = None  # finds another table of its database
    objects: ObjectUrl | None = None  # the object, folder or glob that it is read from
    open_within: Callable[[Contract, Scope], Source] | None = None  # like `open`, but it may leave out partitions

    @property
    def descriptions(self) -> tuple[Path, ...]:
        return self.described_by or (self.contract.files if self.contract else ())


def in_database(source: object) -> TypeGuard[DatabaseSource]:
    return hasattr(source, "session")


def data_table(data: Any, contract: Contract | None, access: Access, folder: Path = Path()) -> Table:
    """`data` is a path from `folder`, a URL, a relation, or an object in memory."""
    require_no_login(data)
    name = contract.name if contract else None
    if own := contract:
        contract = with_queries(own, lambda file: read_query(access.locate(file, own.folder)))
    if is_database(data):
        data = in_url(data, folder, name)
    if isinstance(data, Relation):
        return _database_table(data, contract, access)
    if isinstance(data, str | os.PathLike):
        reference = os.fspath(data)
        source = without_secrets(reference) if is_url(reference) else str(folder / reference)
        name = name or Path(source).name.partition(".")[0].strip("*-") or "table"
        opener = partial(_open_location, reference, folder, access)
        if data == "-":
            return Table(name, "standard input", contract, opener)
        url = ObjectUrl.parse(reference) if is_object(reference) else None
        paths = () if is_url(reference) else (folder / reference,)
        return Table(name, source, contract, opener, paths=paths, objects=url, open_within=opener)
    if isinstance(data, Iterator) and not (contract and contract.model) and not hasattr(data, "__arrow_c_stream__"):
        data = list(data)

    def open_data(contract: Contract) -> BatchSource:
        from rowgate.sources.opening import open_object

        return open_object(data, contract)

    library = type(data).__module__.partition(".")[0]
    return Table(
        name or "table",
        "records"
        if library == "builtins" or (contract and isinstance(data, contract.model or ()))
        else f"{library}.{type(data).__name__}",
        contract,
        open_data,
    )


def in_url(url: Any, folder: Path, table: str | None, query: str | None = None) -> Relation:
    database = DatabaseUrl.parse(os.fspath(url)).below(folder)
    if query is not None:
        return relations.query(database, read_query(Path(query)) if names_a_file(query) else query)
    if table is None:
        raise ContractError(f"Name the table to check in {database}, with --table or rg.table.")
    return relations.table(database, table)


def _database_table(relation: Relation, contract: Contract | None, access: Access) -> Table:
    def open_data(contract: Contract) -> Source:
        from rowgate.databases.source import DatabaseSource

        source = DatabaseSource(access.session(relation), relation, contract)
        if not bookkeeping.holds_text(source.labels) or bookkeeping.FAILED in contract.columns:
            return source
        from rowgate.sources.opening import open_object

        return open_object(source.as_records(), contract)

    def sibling(name: str) -> Table:
        parts = relations.name_parts(name)
        schema = relation.name[:-1] if relation.name and len(parts) == 1 else ()
        return _database_table(relation.sibling((*schema, *parts)), None, access)

    name = (contract and contract.name) or relation.title
    source = f"{relation} in {relation.database}" if isinstance(relation.database, DatabaseUrl) else str(relation)
    return Table(name, source, contract, open_data, relation=relation, sibling=sibling)


def source_table(contract: Contract, access: Access) -> Table:
    """The data that a contract names as its own."""
    if contract.source is None:
        raise ContractError(f"The contract {contract.name or ''} has no `source`, and no data was given to check.")
    return data_table(contract.source, contract, access, contract.folder)


def _open_location(
    reference: str, folder: Path, access: Access, contract: Contract, scope: Scope | None = None
) -> BatchSource:
    from rowgate.sources.locations import open_location

    return open_location(reference, folder, access, contract, scope)
