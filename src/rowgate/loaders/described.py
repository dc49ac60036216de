"""Every table that a contract describes, for converting and comparing. It may be a file as it was at a commit."""

import os
import posixpath
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from rowgate.access import Access, is_url, without_secrets
from rowgate.contract.model import Contract
from rowgate.contract.query_files import read_query, with_queries
from rowgate.credentials import require_no_login
from rowgate.errors import ContractError
from rowgate.git import commit_of, git, unknown_commit
from rowgate.loaders import (
    ContractLike,
    contract_in,
    describes_package,
    descriptor_data,
    load,
    odcs_in,
    odcs_of,
    usable_tables,
)
from rowgate.loaders.documents import Document
from rowgate.loaders.native import keeps_text
from rowgate.loaders.odcs.document import Odcs
from rowgate.loaders.package import read_package
from rowgate.models.importing import names_a_model

_AT_A_COMMIT = re.compile(r"(?i)([^:]*):(.+\.(?:ya?ml|json|py:.+))")
_NO_OLD_CODE = (
    "Rowgate does not run a model as it was at a commit. Keep the output of `rowgate convert` in git, and compare that."
)
Reader = Callable[[Path], Document]


def described(contract: ContractLike, table: str | None, server: str | None = None) -> list[Contract]:
    """`table` picks one, where there are several."""
    for name in (table, server):
        require_no_login(name, allows_url=False)
    contracts = _load_contracts(contract, table, server)
    for loaded in contracts:
        require_no_login(loaded.source)
    return contracts


def _load_contracts(contract: ContractLike, table: str | None, server: str | None) -> list[Contract]:
    if isinstance(contract, str) and not os.path.exists(contract) and (earlier := _AT_A_COMMIT.fullmatch(contract)):
        if ".py:" in earlier[2]:
            raise ContractError(_NO_OLD_CODE)
        return _in_file(Path(earlier[2]), _at_commit(earlier[1], earlier[2].startswith(("./", "../"))), table, server)
    if isinstance(contract, str | os.PathLike) and not names_a_model(contract):
        return _in_file(Path(contract), Document.read, table, server)
    if not isinstance(contract, Contract) and (odcs := odcs_of(contract, server)):
        return _in_odcs(odcs, table)
    loaded = load(contract, table=table, server=server)
    return [with_queries(loaded, lambda name: read_query(loaded.folder / name))]


def _in_file(path: Path, read: Reader, table: str | None, server: str | None) -> list[Contract]:
    document = read(path)
    if odcs := odcs_in(document, path):
        return _in_odcs(odcs.on(server), table)
    odcs_of(None, server)
    if describes_package(document):
        return _in_package(document, lambda name: read(path.parent / name), table)
    if read != Document.read and isinstance(data := document.data(keeps_text), dict) and "model" in data:
        raise ContractError(f"{document.name} names a model. {_NO_OLD_CODE}")
    return [with_queries(contract_in(document, path), lambda name: read(path.parent / name).text)]


def _in_odcs(odcs: Odcs, table: str | None) -> list[Contract]:
    odcs = replace(odcs, to_run=False)
    contracts = [odcs.one(table)] if table else odcs.contracts.values()
    return [odcs.with_source(contract) for contract in contracts]


def _in_package(document: Document, read: Callable[[str], Document], table: str | None) -> list[Contract]:
    with ExitStack() as scratch:

        def fetch(name: str) -> object:
            if not is_url(name):
                return descriptor_data(read(name))
            return descriptor_data(Document.read(Access(scratch).locate(name, Path()), without_secrets(name)))

        resources = usable_tables(read_package(descriptor_data(document), fetch), table, f"{document.name}: ")
    return [
        resource.contract.model_copy(update={"source": resource.paths[0]} if len(resource.paths) == 1 else {})
        for resource in resources
        if resource.contract
    ]


def _at_commit(name: str, from_here: bool) -> Reader:
    """As in git, a path starts at the repository's root unless it starts with ./, and no name means the index."""
    if git(Path(), "rev-parse", "--git-dir") is None:
        raise ContractError(f"There is no such file, and no git repository here to look for {name}: in.")
    if (commit := name and commit_of(Path(), name)) is None:
        raise unknown_commit(name)

    def read(path: Path) -> Document:
        inner = "./" * from_here + posixpath.normpath(path.as_posix())
        if (text := git(Path(), "cat-file", "blob", f"{commit}:{inner}")) is None:
            nearby = not from_here and git(Path(), "cat-file", "-e", f"{commit}:./{inner}") is not None
            advice = f" From this folder, write {name}:./{inner}." if nearby else ""
            raise ContractError(f"There is no file {inner} in {name or 'the index'}.{advice}")
        return Document.decoded(os.fsencode(text), f"{name}:{inner}")

    return read
