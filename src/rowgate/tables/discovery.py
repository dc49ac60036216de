"""Works out which tables a run is about, from what the user named or else from a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rowgate.access import Absent, Access, is_url, without_secrets
from rowgate.contract.model import Contract
from rowgate.credentials import require_no_login
from rowgate.databases.relations import Relation, name_parts
from rowgate.databases.urls import is_database
from rowgate.errors import ContractError, RowgateError, SourceError
from rowgate.layout import Fault
from rowgate.loaders import ContractLike, contract_in, describes_package, load, odcs_in, odcs_of
from rowgate.loaders.documents import Document
from rowgate.tables import Table, data_table, in_url, source_table
from rowgate.tables.mistakes import require_contract_file, require_named, similar_file, without_contract
from rowgate.tables.packages import package_tables

if TYPE_CHECKING:
    from rowgate.tables import Source

_PACKAGE_NAMES = ("datapackage.json", "datapackage.yaml", "datapackage.yml")
_CONTRACT_SUFFIXES = (".rowgate.yaml", ".rowgate.yml")
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")


def find_tables(
    data: Any,
    contract: ContractLike | None,
    table: str | None,
    query: str | None,
    server: str | None,
    access: Access,
    trust: bool,
) -> tuple[list[Table], str | None]:
    """The tables, and the name of the only one to check. In a database, `table` or `query` picks the rows instead."""
    require_named(data=data, contract=contract)
    for location in (data, contract):
        require_no_login(location)
    for name in (table, server):
        require_no_login(name, allows_url=False)
    if data is not None or not (isinstance(contract, str) and contract.lower().endswith(_PACKAGE_NAMES)):
        require_contract_file(contract)  # a Data Package alone may be at a URL
    if contract is None and isinstance(data, str | os.PathLike) and _is_contract_file(data):
        data, contract = None, data
    if odcs := odcs_of(None if _is_package_file(contract) else contract, server):
        from rowgate.tables.odcs import odcs_tables

        return odcs_tables(odcs, contract if isinstance(contract, Contract) else None, data, table, query, access)
    if table is not None and query is not None:
        raise ContractError("Name a table or a query, not both.")
    if data is None and contract is not None and not _is_package_file(contract):
        loaded = load(contract, table=table)
        if is_database(loaded.source):
            return [data_table(in_url(loaded.source, loaded.folder, table or loaded.name, query), loaded, access)], None
    if is_database(data) or isinstance(data, Relation):
        if contract is None:
            raise ContractError("Checking a database needs a contract. Name one with -c.")
        named = data.name if isinstance(data, Relation) else table and name_parts(table)
        loaded = load(contract, table=named[-1] if named else None)
        relation = data if isinstance(data, Relation) else in_url(data, Path(), table or loaded.name, query)
        found = data_table(relation, loaded, access)
        return [_by_default(found) if relation is not data and table is None and query is None else found], None
    if query is not None:
        raise ContractError("A query needs a database URL to run in.")
    return _outside_databases(data, contract, table, access, trust), table


def _by_default(table: Table) -> Table:
    """For a table that is looked for under its contract's name."""

    def open_data(contract: Contract) -> Source:
        assert table.open
        try:
            return table.open(contract)
        except Absent as error:
            raise Absent(f"{error} That is the contract's name: name another with --table or table=.") from None

    return replace(table, open=open_data)


def _outside_databases(
    data: Any, contract: ContractLike | None, table: str | None, access: Access, trust: bool
) -> list[Table]:
    if contract is not None and (data is not None or not _is_package_file(contract)):
        loaded = load(contract, table=table)
        return [source_table(loaded, access) if data is None else data_table(data, loaded, access)]
    target = "." if data is None and contract is None else contract if data is None else data
    if not isinstance(target, str | os.PathLike):
        raise ContractError("Checking a frame or records needs a contract.")
    reference = os.fspath(target)
    if is_url(reference) and without_secrets(reference).lower().endswith(_DOCUMENT_SUFFIXES):
        path = access.locate(reference, Path())
        return package_tables(path, access.within(None if trust else path.parent), reference)
    path = Path(reference)
    if os.path.isdir(path):
        return _discover(path, access, trust)
    if not os.path.exists(path) and not is_url(reference) and reference != "-" and "*" not in reference:
        raise SourceError(f"There is no file {path}.{similar_file(path)}")
    if _is_package_file(path):
        return package_tables(path, access.within(None if trust else path.parent))
    if path.name.lower().endswith((".yaml", ".yml", ".rowgate.json")):
        return [source_table(load(path), access)]
    raise without_contract(reference)


def reference_table(name: str, data: Any, checked: list[Table], access: Access) -> Table:
    """The table behind a `refs` entry: data, a contract that names its own, or a table in the checked database."""
    require_no_login(name, allows_url=False)
    require_no_login(data)
    require_named(**{f"data for {name}": data})
    if is_database(data):
        return data_table(in_url(data, Path(), name), None, access)
    sibling = checked[0].sibling if len(checked) == 1 else None
    if sibling and names_a_table(data):
        return sibling(data)
    if (isinstance(data, Contract) or (isinstance(data, str | os.PathLike) and _is_contract_file(data))) and (
        odcs := odcs_of(data)
    ):
        from rowgate.tables.odcs import odcs_tables

        tables, only = odcs_tables(
            odcs, data if isinstance(data, Contract) else odcs.one(name), None, None, None, access
        )
        return next(table for table in tables if only in (None, table.name))
    if isinstance(data, Contract) or (isinstance(data, str | os.PathLike) and str(data).endswith(_CONTRACT_SUFFIXES)):
        return source_table(load(data), access)
    return data_table(data, None, access)


def names_a_table(data: Any) -> bool:
    return isinstance(data, str) and not re.search(r"[/\\*]", data) and not os.path.exists(data)


def _is_contract_file(data: str | os.PathLike[str]) -> bool:
    if str(data).endswith(_CONTRACT_SUFFIXES):
        return True
    described = str(data).lower().endswith((".yaml", ".yml", ".odcs.json")) and os.path.isfile(data)
    return described and not _is_package_file(data) and odcs_of(data) is not None


def _is_package_file(candidate: Any) -> bool:
    if not isinstance(candidate, str | os.PathLike) or not str(candidate).lower().endswith(_DOCUMENT_SUFFIXES):
        return False
    return Path(candidate).name.lower() in _PACKAGE_NAMES or describes_package(Document.read(Path(candidate)))


def _discover(root: Path, access: Access, trust: bool) -> list[Table]:
    confined = access.within(None if trust else root)
    tables: list[Table] = []
    for path in _descriptions(root):
        try:
            confined.allowed(path)
            if path.name.lower() in _PACKAGE_NAMES:
                tables += package_tables(path, access.within(None if trust else path.parent))
            elif odcs := odcs_in(document := Document.read(path), path, trust):
                from rowgate.tables.odcs import odcs_tables

                tables += [
                    replace(each, family="folder") for each in odcs_tables(odcs, None, None, None, None, confined)[0]
                ]
            else:
                tables.append(replace(source_table(contract_in(document, path, trust), confined), family="folder"))
        except RowgateError as error:
            tables.append(Table(path.name, str(path), None, None, (Fault("descriptor", str(error), status="error"),)))
    if not tables:
        raise SourceError(
            f"There is no datapackage.json or *.rowgate.yaml in or below {'this folder' if root == Path() else root}."
            " Name the data and its contract: rowgate check DATA -c CONTRACT."
        )
    return tables


def _descriptions(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise SourceError(f"Cannot look in {error.filename}: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not _holds_tools(Path(folder, name)))
        for name in sorted(names):
            if name.lower() in _PACKAGE_NAMES or (name.lower().endswith(_CONTRACT_SUFFIXES) and name[0] != "."):
                yield Path(folder, name)


def _holds_tools(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name == "node_modules" or os.path.exists(folder / "pyvenv.cfg")
