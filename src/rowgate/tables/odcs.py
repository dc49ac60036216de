"""The tables of an ODCS contract: at its server, or in a database that the user names."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rowgate.access import Access
from rowgate.contract.model import Contract
from rowgate.databases.relations import Relation, name_parts
from rowgate.databases.urls import is_database
from rowgate.errors import ContractError
from rowgate.tables import Table, data_table, in_url, source_table

if TYPE_CHECKING:
    from rowgate.loaders.odcs.document import Odcs


def odcs_tables(
    odcs: Odcs, given: Contract | None, data: Any, table: str | None, query: str | None, access: Access
) -> tuple[list[Table], str | None]:
    """The tables, and the name of the only one to check. `given` is an object that has been picked already."""
    if isinstance(data, Relation):
        given = given or odcs.one(table or (data.name[-1] if data.name else None))
        table = None
    elif query is not None or not (data is None or is_database(data)):
        given = given or odcs.one(table)
    only = given.name if given else odcs.find(table)
    contracts: dict[str, Contract] = {**odcs.contracts}
    if only and given and getattr(given, "odcs", None) is odcs:
        contracts[only] = given
    first = only or next(iter(contracts))
    location = odcs.location(first) if data is None or odcs.server else None
    if location and access.stores and not access.root:
        access.stores.default_to(location.storage_options)

    if isinstance(data, Relation) or is_database(data) or (data is None and location and is_database(location.source)):
        schema = location.schema if location else ()
        own = _relation(odcs, first, data or (location and location.source), data is None, schema, table, query)
        schema = own.name[:-1] if own.name else schema
        relations = {name: own.sibling(_in(schema, stored)) for name, stored in odcs.stored_names.items()}
        tables = [
            data_table(relation, contracts[name], access) for name, relation in (relations | {first: own}).items()
        ]
    elif query is not None:
        raise ContractError("A query needs a database URL to run in.")
    elif data is not None:
        contract = odcs.at_server(contracts[first]) if location else contracts[first]
        return [data_table(data, contract, access)], None
    elif location and location.shared and len(contracts) > 1:
        if only is None:
            raise ContractError(
                "The server's path is one table's. Put {object} in it, or name that table with --table."
            )
        return [source_table(odcs.at_server(contracts[only]), access)], None
    else:
        tables = [source_table(odcs.at_server(contract), access) for contract in contracts.values()]
    return [replace(each, family="contract") for each in tables] if len(tables) > 1 else tables, only


def _relation(
    odcs: Odcs,
    name: str,
    database: Any,
    from_server: bool,
    schema: tuple[str, ...],
    table: str | None,
    query: str | None,
) -> Relation:
    if isinstance(database, Relation):
        return database
    stored = odcs.stored_names[name] if table is None or table == name else table
    relation = in_url(database, odcs.folder if from_server else Path(), stored, query)
    return relation if query is not None else relation.sibling(_in(schema, stored))


def _in(schema: tuple[str, ...], table: str) -> tuple[str, ...]:
    parts = name_parts(table)
    return (*schema, *parts) if len(parts) == 1 else parts
