"""A whole ODCS document: its objects, and the server that holds them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rowgate.contract.base import Invalid, KeyPath
from rowgate.contract.model import Contract, Unchecked
from rowgate.contract.reading import Read
from rowgate.errors import ContractError
from rowgate.loaders.documents import Document
from rowgate.loaders.imported import at, shaped
from rowgate.loaders.native import located, locating
from rowgate.loaders.odcs.keys import descriptive_keys, holds_text, stray_keys
from rowgate.loaders.odcs.objects import ObjectReader, OdcsContract
from rowgate.loaders.odcs.references import Objects, Target, stored_name, target
from rowgate.loaders.odcs.servers import Location, locate
from rowgate.loaders.odcs.variables import filled_in, variables_in
from rowgate.wording import listing, quote, suggestion

_SERVICE_LEVELS = Unchecked("slaProperties", "rule", None, "Service levels are not checked.", is_prose=True)


@dataclass(frozen=True, eq=False)
class Odcs:
    data: Mapping[str, Any]
    document: Document | None = None
    folder: Path = Path()
    trusted: bool = True
    to_run: bool = True  # if it is only converted or compared, its variables stay as they are written
    server: str | None = None

    @classmethod
    def read(cls, document: Document, folder: Path, **options: Any) -> Odcs:
        return cls(document.data(holds_text, null_items=True), document, folder, **options)

    def _filled(self, value: Any, path: KeyPath) -> Any:
        return filled_in(value, path, self.trusted) if self.to_run else value

    @property
    def _has_variables(self) -> bool:
        """They came with version 3.2. In a server, they can mean nothing else in any version."""
        return not re.match(r"v?3\.[01]\b", str(self.data.get("apiVersion")))

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        with locating(self.document):
            if not str(self.data.get("apiVersion")).lstrip("v").startswith("3"):
                raise Invalid((("apiVersion",), "Rowgate reads version 3 of the Open Data Contract Standard."))
            objects = at(self.data, "schema", list, ())
            objects = self._filled(objects, ("schema",)) if self._has_variables else objects
            names: set[str] = set()
            for number, entry in enumerate(objects):
                name = at(shaped(entry, dict, ("schema", number)), "name", str, ("schema", number))
                if not name or name in names:
                    raise Invalid((("schema", number), "Each object needs a name of its own."))
                names.add(name)
            if not objects:
                raise Invalid(((), "The contract has no `schema`, so it says nothing to check."))
        return list(objects)

    @property
    def stored_names(self) -> dict[str, str]:
        """Each object's name, and what its table or file is called."""
        return {str(entry["name"]): stored_name(entry) for entry in self._objects}

    def find(self, table: str | None) -> str | None:
        """The object that a user means. A single one serves for any table."""
        names = self.stored_names
        if len(names) == 1 or table is None:
            return next(iter(names)) if len(names) == 1 else None
        spellings = {stored: name for name, stored in names.items()} | {name: name for name in names}
        for spelling in (table, table.rpartition(".")[2]):
            if found := spellings.get(spelling) or {k.casefold(): v for k, v in spellings.items()}.get(
                spelling.casefold()
            ):
                return found
        raise ContractError(f"There is no table {quote(table)}.{suggestion(table, names) or self._tables}")

    @property
    def _tables(self) -> str:
        return f" The tables are: {listing(map(quote, self.stored_names))}."

    def one(self, table: str | None) -> OdcsContract:
        if (name := self.find(table)) is None:
            place = f"{self.document.name}: " if self.document else ""
            raise ContractError(f"{place}Name the table to use, with --table or table=.{self._tables}")
        return self.contracts[name]

    @cached_property
    def contracts(self) -> dict[str, OdcsContract]:
        with locating(self.document):
            return {str(entry["name"]): self._contract(entry, number) for number, entry in enumerate(self._objects)}

    def _contract(self, entry: dict[str, Any], number: int) -> OdcsContract:
        server = self._chosen(needed=False)
        reader = ObjectReader(entry, ("schema", number), server[1] if server else {}, self._target)
        contract = reader.contract()
        if not contract.columns and not contract.rules and not contract.unchecked:
            reason = "The object has no properties and no rules, so it says nothing to check."
            contract._unchecked = (Unchecked("properties", "rule", None, reason),)
        warnings = [*stray_keys(self.data, "contract", ()), *reader.warnings]
        contract._warnings = tuple(located(problem, self.document) for problem in warnings)
        contract._unchecked += (_SERVICE_LEVELS,) * bool(self.data.get("slaProperties"))
        own = [key for key in descriptive_keys(self.data, "contract") if key not in ("id", "version", "status")]
        contract._descriptive = (*own, *(key for key in contract.passed_over if key not in own))
        contract._odcs, contract._folder = self, self.folder
        contract._files = (Path(self.document.name),) if self.document else ()
        return contract

    def _target(self, reference: str, path: KeyPath) -> Target:
        return target(reference, path, self._objects, self._objects_in)

    def _objects_in(self, file: str) -> Objects:
        """Another contract is read only from the disk, and only to learn what its ids stand for."""
        path = self.folder / file.removeprefix("file://")
        if not self.trusted or not path.is_file():
            return ()
        return Odcs.read(Document.read(path), path.parent, to_run=self.to_run)._objects

    def on(self, server: str | None) -> Odcs:
        return self if server in (None, self.server) else replace(self, server=server)

    def _chosen(self, needed: bool) -> tuple[KeyPath, dict[str, Any]] | None:
        listed = [shaped(each, dict, ("servers", at)) for at, each in enumerate(at(self.data, "servers", list, ()))]
        names = [str(server.get("server")) for server in listed]
        if self.server is not None and self.server not in names:
            advice = suggestion(self.server, names) or f" The servers are: {listing(map(quote, names)) or 'none'}."
            raise ContractError(f"There is no server {quote(self.server)}.{advice}")
        if self.server is None and len(listed) != 1:
            if needed and listed:
                raise ContractError(f"Name the data, or a server with --server: {listing(map(quote, names))}.")
            if needed:
                raise ContractError("The contract has no `servers`, and no data was given to check.")
            return None
        path = ("servers", number := 0 if self.server is None else names.index(self.server))
        try:
            return path, self._filled(listed[number], path)
        except Invalid:
            if needed:
                raise
            return None

    def location(self, name: str) -> Location:
        with locating(self.document):
            chosen = self._chosen(needed=True)
            assert chosen
            return locate(chosen[1], chosen[0], self.stored_names[name], self.folder if self.to_run else None)

    def at_server(self, contract: Contract) -> Contract:
        """With its server's data as its `source`."""
        location = self.location(contract.name or "")
        with locating(self.document):
            own = {key: getattr(contract.read, key) for key in contract.read.model_fields_set}
            read = Read.model_validate({**location.read, **own})
        return contract.model_copy(update={"source": location.source, "read": read})

    def with_source(self, contract: OdcsContract) -> Contract:
        """For a conversion: at its server, if it is clear which that is and a `source` can name it."""
        try:
            location = self.location(contract.name or "")
        except ContractError:
            if self.server is not None:
                raise
            location = None
        is_fixed = location is not None and "${" not in location.source
        copy = self.at_server(contract) if is_fixed else contract.model_copy()
        is_all_said = is_fixed and location and location.schema in ((), ("public",)) and not location.storage_options
        servers = ("servers",) * (len(at(self.data, "servers", list, ())) > bool(is_all_said))
        assert isinstance(copy, OdcsContract)
        copy._descriptive += servers + ("physicalName",) * (contract.stored_name != contract.name)
        return copy

    @property
    def variables(self) -> list[str]:
        """Those that its checks use."""
        return variables_in(self._objects) if self._has_variables else []
