"""The tables of a Data Package, with the faults of its descriptor and of its files as files."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rowgate.access import Absent, Access, beside, is_url, without_secrets
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.layout import Fault
from rowgate.loaders import descriptor_data, package_in
from rowgate.loaders.documents import Document, UnreadableDocument
from rowgate.loaders.package import Resource
from rowgate.paths import is_file
from rowgate.tables import Table
from rowgate.wording import quote

if TYPE_CHECKING:
    from rowgate.batches import BatchSource


def package_tables(path: Path, access: Access, url: str | None = None) -> list[Table]:
    """`url` is where the descriptor came from, if it was downloaded."""
    origin = _Origin(without_secrets(url) if url else str(path), path.parent, access, url)
    files = [path]
    try:
        package = package_in(descriptor_data(Document.read(path, origin.name)), path.parent, access, url, files)
    except UnreadableDocument as error:
        return [Table(path.name, origin.name, None, None, (Fault("descriptor", str(error)),))]
    tables = [Table(path.name, origin.name, None, None, package.faults)] if package.faults else []
    tables += map(origin.table, package.resources)
    return tables if url else [replace(table, described_by=tuple(files)) for table in tables]


@dataclass(frozen=True)
class _Origin:
    name: str
    folder: Path
    access: Access
    url: str | None

    def table(self, resource: Resource) -> Table:
        references = [beside(self.url, path) for path in resource.paths]
        names = [without_secrets(path) if is_url(path) else str(self.folder / path) for path in references]
        source = ", ".join(names) or self.name
        table = Table(resource.name, source, resource.contract, None, resource.faults, family=self.name)
        if any(fault.status != "warned" for fault in resource.faults):
            return table
        if not references:
            return replace(table, open=partial(self._open_inline, resource), passed=("descriptor",))
        try:
            paths = [self._file(reference, name) for reference, name in zip(references, names, strict=True)]
            faults = tuple(_integrity_faults(resource, paths))
        except SourceError as error:
            fault = Fault("descriptor", str(error), status="failed" if isinstance(error, Absent) else "error")
            return replace(table, faults=(*table.faults, fault))
        declared = {"descriptor": True, "hash": resource.hash, "bytes": resource.bytes is not None}
        passed = tuple(kind for kind, present in declared.items() if present)
        opener = partial(_open_parts, names, paths)
        return replace(table, open=opener, faults=table.faults + faults, passed=passed, paths=tuple(paths))

    def _file(self, reference: str, name: str) -> Path:
        path = self.access.locate(reference, self.folder)
        try:
            if is_file(path):
                return path
        except OSError as error:
            raise SourceError(f"Cannot read {name}: {error.strerror}.") from None
        raise Absent(f"There is no file {name}.")

    def _open_inline(self, resource: Resource, contract: Contract) -> BatchSource:
        from rowgate.sources.files import DataFile
        from rowgate.sources.opening import open_files

        is_text = isinstance(resource.data, str)
        text = resource.data if is_text else json.dumps(resource.data)
        path = self.access.spool(io.BytesIO(text.encode(errors="surrogatepass")), "data")
        format = (contract.read.format or "csv") if is_text else "json"
        return open_files([DataFile(f"the inline data of {quote(resource.name)}", path, format)], contract)


def _open_parts(names: list[str], paths: list[Path], contract: Contract) -> BatchSource:
    from rowgate.sources.files import describe_file
    from rowgate.sources.opening import open_files

    files = [file for name, path in zip(names, paths, strict=True) for file in describe_file(name, path, contract.read)]
    return open_files(files, contract, continuous=len(paths) > 1)


def _integrity_faults(resource: Resource, paths: list[Path]) -> Iterator[Fault]:
    """A resource in several parts has the size and the hash of the parts joined."""
    size = sum(path.stat().st_size for path in paths)
    if resource.bytes is not None and size != resource.bytes:
        yield Fault("bytes", f"The file has {size:,} bytes, but the descriptor says {resource.bytes:,}.")
    if resource.hash is None:
        return
    algorithm, _, declared = resource.hash.lower().rpartition(":")
    algorithm = algorithm.replace("sha-", "sha").replace("-", "_") or "md5"
    if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
        yield Fault("hash", f"Rowgate does not know the hash algorithm {quote(algorithm)}.", status="error")
        return
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for path in paths:
        try:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise SourceError(f"Cannot read {path}: {error.strerror}.") from None
    if digest.hexdigest() != declared:
        yield Fault(
            "hash", f"The file's {algorithm} is {digest.hexdigest()}, but the descriptor says {quote(declared)}."
        )
