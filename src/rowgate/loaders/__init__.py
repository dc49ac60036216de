"""Loaders turn each format that can describe a table into a contract."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from rowgate.access import Absent, Access, beside, without_secrets
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.loaders.descriptor_keys import InvalidDescriptor, holds_text
from rowgate.loaders.documents import Document
from rowgate.loaders.native import keeps_text, locating, native_contract
from rowgate.loaders.odcs import is_odcs
from rowgate.loaders.package import Package, Resource, is_package, read_package
from rowgate.loaders.table_schema import table_schema
from rowgate.models.importing import import_model, is_model, is_schema, names_a_model
from rowgate.wording import listing, quote

if TYPE_CHECKING:
    from rowgate.loaders.odcs.document import Odcs

type ContractLike = Contract | Mapping[str, Any] | str | os.PathLike[str] | type


def load(contract: ContractLike, *, table: str | None = None, server: str | None = None) -> Contract:
    """Load a Rowgate contract, ODCS, a JSON Schema, a Table Schema or a Data Package, from a file or a dict.

    A Pydantic model or a dataframely schema serves too. `table` picks one, if the file describes several.
    `server` picks the one of an ODCS contract's servers that holds its data.
    """
    if isinstance(contract, Contract) and server is None:
        return contract
    if odcs := odcs_of(contract, server):
        return odcs.one(contract.name if isinstance(contract, Contract) else table)
    if isinstance(contract, Contract):
        return contract
    if is_model(contract):
        return _of_model(contract)
    if names_a_model(contract):
        return load(import_model(str(contract), Path()))
    if is_schema(contract):
        from rowgate.loaders.dataframely import schema_contract

        return schema_contract(contract)
    if isinstance(contract, Mapping):
        return _from_data(dict(contract), None, Path(), table)
    if not isinstance(contract, str | os.PathLike):
        raise ContractError(
            "A contract is a path, a dict, a Pydantic model, a dataframely schema or a rowgate.Contract,"
            f" not a {type(contract).__name__}."
        )
    path = Path(contract)
    document = Document.read(path)
    if describes_package(document):
        return _from_data(descriptor_data(document), document, path.parent, table)
    return contract_in(document, path)


def odcs_of(contract: Any, server: str | None = None) -> Odcs | None:
    """The whole document, if the contract is in the Open Data Contract Standard."""
    odcs = None
    if isinstance(contract, Contract):
        odcs = getattr(contract, "odcs", None)
    elif isinstance(contract, Mapping) and is_odcs(dict(contract)):
        from rowgate.loaders.odcs.document import Odcs

        odcs = Odcs(dict(contract))
    elif isinstance(contract, str | os.PathLike) and not names_a_model(contract):
        odcs = odcs_in(Document.read(Path(contract)), Path(contract))
    if odcs is None and server is not None:
        raise ContractError("Only an ODCS contract has servers. Name the data itself.")
    return odcs and odcs.on(server)


def odcs_in(document: Document, path: Path, trusted: bool = True) -> Odcs | None:
    varies = "${" in document.text or ".y" in document.text  # with the environment, or with another contract's file
    return (_odcs_in.__wrapped__ if varies else _odcs_in)(document, path, trusted) if _is_odcs(document) else None


@lru_cache(maxsize=64)
def _is_odcs(document: Document) -> bool:
    return ("apiVersion" in document.text or "ontract" in document.text) and is_odcs(document.data(keeps_text))


@lru_cache(maxsize=64)
def _odcs_in(document: Document, path: Path, trusted: bool) -> Odcs:
    from rowgate.loaders.odcs.document import Odcs

    return Odcs.read(document, path.parent, trusted=trusted)


@lru_cache(maxsize=64)
def _of_model(model: type[BaseModel]) -> Contract:
    return Contract(model=model)


@lru_cache(maxsize=64)
def contract_in(document: Document, path: Path, trusted: bool = True) -> Contract:
    """Cached by the file's text, so that checking in a loop compiles the contract once."""
    data = document.data(keeps_text)
    if _is_table_schema(data):
        data = descriptor_data(document)
    elif _is_json_schema(data):
        from rowgate.loaders import json_schema

        data = document.data(json_schema.holds_text)
    elif isinstance(data, dict) and isinstance(data.get("model"), str):
        if not trusted:
            raise ContractError(f"{document.name} names a model, which is code. Pass --trust to let Rowgate run it.")
        data = {"name": None, **data, "model": import_model(data["model"], path.parent)}
    name = path.name.partition(".rowgate.")[0] if ".rowgate." in path.name else path.stem
    return _from_data(data, document, path.parent, None).located(path, name)


@lru_cache(maxsize=64)
def describes_package(document: Document) -> bool:
    if Path(document.name).stem.lower().endswith("datapackage"):
        return True
    data = document.data(keeps_text)
    return is_package(data) and "columns" not in data and not _is_table_schema(data)


def descriptor_data(document: Document) -> Any:
    return document.data(holds_text)


def package_in(
    descriptor: Any, folder: Path, access: Access, url: str | None = None, fetched: list[Path] | None = None
) -> Package:
    """`url` is where the descriptor came from, if it was downloaded. The files that it names are added to `fetched`."""

    def fetch(reference: str) -> Any:
        path = access.locate(beside(url, reference), folder)
        if not path.is_file():
            raise Absent(f"There is no file {path}.")
        if fetched is not None:
            fetched.append(path)
        return descriptor_data(Document.read(path, without_secrets(reference)))

    return read_package(descriptor, fetch)


def _is_table_schema(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("fields"), list) and "columns" not in data


def _is_json_schema(data: Any) -> bool:
    if not isinstance(data, dict) or data.keys() & {"columns", "rules", "model", "fields", "resources"}:
        return False
    return "json-schema.org" in str(data.get("$schema")) or isinstance(data.get("properties", data.get("items")), dict)


def _from_data(data: Any, document: Document | None, folder: Path, table: str | None) -> Contract:
    place = f"{document.name}: " if document else ""
    if _is_table_schema(data):
        try:
            return table_schema(data)
        except InvalidDescriptor as error:
            raise ContractError(f"{place}{error}") from None
    if _is_json_schema(data):
        from rowgate.loaders.json_schema import json_schema

        with locating(document):
            return json_schema(data)
    if not is_package(data) or "columns" in data:
        return native_contract(data, document)
    with ExitStack() as scratch:
        package = package_in(data, folder, Access(scratch, folder))
    resources = usable_tables(package, table, place)
    if len(resources) > 1:
        raise _no_one_table(package, place)
    assert resources[0].contract
    return resources[0].contract


def usable_tables(package: Package, table: str | None, place: str) -> list[Resource]:
    """The resources that have a contract: all of them, or the one with this name."""
    resources = [resource for resource in package.resources if table in (None, resource.name)]
    faults = [*package.faults, *(fault for resource in resources for fault in resource.faults)]
    if serious := [fault.message for fault in faults if fault.status != "warned"]:
        raise ContractError(place + "\n".join(serious))
    if not any(resource.contract for resource in resources):
        raise _no_one_table(package, place)
    return [resource for resource in resources if resource.contract]


def _no_one_table(package: Package, place: str) -> ContractError:
    names = listing(quote(resource.name) for resource in package.resources if resource.contract)
    return ContractError(f"{place}Name the table to use, with --table or table=. The tables are: {names or 'none'}.")
