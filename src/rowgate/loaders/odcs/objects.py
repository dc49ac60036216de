"""One object of the schema as a contract."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from rowgate.contract.base import Invalid, KeyPath, Problem, Unenforceable, problems_in
from rowgate.contract.model import OWN_CHECK_IDS, Unchecked
from rowgate.contract.reading import Read
from rowgate.expressions.sql_text import name_in_sql, text_in_sql
from rowgate.loaders.imported import Imported, at, shaped
from rowgate.loaders.odcs.keys import descriptive_keys, stray_keys
from rowgate.loaders.odcs.properties import Property, is_measure
from rowgate.loaders.odcs.quality import Quality
from rowgate.loaders.odcs.references import Target, stored_name
from rowgate.wording import quote, suggestion
from rowgate.writers.odcs_names import own_keys

if TYPE_CHECKING:
    from rowgate.loaders.odcs.document import Odcs


class OdcsContract(Imported):
    _odcs: Any = None
    _physical_types: Mapping[str, str] = {}

    @property
    def physical_types(self) -> Mapping[str, str]:
        return self._physical_types

    @property
    def odcs(self) -> Odcs:
        """The whole that it is one object of."""
        return self._odcs  # type: ignore[no-any-return]

    @property
    def stored_name(self) -> str:
        return self.odcs.stored_names[self.name or ""]

    def setting(self, name: str, value: object) -> str:
        if name == "type":
            return f"logicalType: {value}"
        keys = {"read": {name: value}} if name in Read.model_fields and name != "format" else {name: value}
        return f"customProperties: [{{property: rowgate, value: {json.dumps(keys, ensure_ascii=False)}}}]"


class ObjectReader:
    def __init__(
        self, entry: dict[str, Any], path: KeyPath, server: Mapping[str, Any], find: Callable[[str, KeyPath], Target]
    ) -> None:
        self.server, self._entry, self._path, self._find = server, entry, path, find
        self._name = str(entry["name"])
        self.own_names = {self._name, stored_name(entry)}
        self.keys: dict[str, Any] = {"name": self._name, "allow_empty": True, "rules": {}}
        self.keys |= {"description": at(entry, "description", str, path) or None, "unique_keys": [], "foreign_keys": []}
        self.physical_types: dict[str, str] = {}
        self.warnings: list[Problem] = []
        self._unchecked: list[Unchecked] = []
        self._check_names: dict[str, str] = {}
        self._descriptive: dict[str, None] = {}
        self._origins: dict[KeyPath, KeyPath] = {}  # where in the document each part of the contract comes from
        self._properties: dict[str, Property] = {}
        self._primary_key: list[str] = []

    def contract(self) -> OdcsContract:
        self.look_over(self._entry, "object", self._path)
        for name, (entry, path) in self.named(self._entry, self._path).items():
            if not is_measure(entry):
                self._properties[name] = Property(entry, path, name, name, self)
            else:
                self.cannot(f"{name}.measure", "rule", None, "A measure is no column.", not entry.get("quality"))
        self.keys["columns"] = {name: each.keys for name, each in self._properties.items()}
        self._read_primary_key()
        for owner in (*self._everything(list(self._properties.values()), ("columns",)), None):
            entry, path = (owner.entry, owner.path) if owner else (self._entry, self._path)
            for number, rule in enumerate(at(entry, "quality", list, path)):
                Quality(rule, (*path, "quality", number), self, owner).add()
            for number, relationship in enumerate(at(entry, "relationships", list, path)):
                self._add_relationship(relationship, (*path, "relationships", number), owner)
        for key, value in own_keys(self._entry, self._path).items():
            self.keys[key] = (
                self.keys[key] + shaped(value, list, self._path)
                if key.endswith("_keys") and key in self.keys
                else value
            )
        self.keys["read"] = {"keep_empty_text": True} | at(self.keys, "read", dict, self._path)
        return self._validated()

    def _validated(self) -> OdcsContract:
        try:
            for each in self._properties.values():
                each.settle()
            contract = OdcsContract.model_validate(self.keys)
        except ValidationError as error:
            raise Invalid(*map(self._in_document, problems_in(error))) from None
        contract._unchecked, contract._check_names = tuple(self._unchecked), self._check_names
        contract._descriptive, contract._physical_types = tuple(self._descriptive), self.physical_types
        return contract

    def _in_document(self, problem: Problem) -> Problem:
        path, message = problem
        known = next((size for size in range(len(path), 0, -1) if path[:size] in self._origins), 0)
        rest = ".".join(str(key) for key in path[known:] if key not in ("value", "expect"))
        return self._origins.get(path[:known], self._path), f"{rest}: {message}" if rest else message

    def _everything(self, properties: Sequence[Property], start: KeyPath) -> Iterator[Property]:
        for each in properties:
            is_item = each.place.endswith("[]")
            own = (*start[:-1], "items") if is_item else (*start, stored_name(each.entry))
            self._origins[own] = each.path
            yield each
            yield from self._everything(each.parts, (*own, "columns"))

    def named(self, element: Mapping[str, Any], path: KeyPath) -> dict[str, tuple[dict[str, Any], KeyPath]]:
        """An element's properties, by their names in the data."""
        found: dict[str, tuple[dict[str, Any], KeyPath]] = {}
        for number, entry in enumerate(at(element, "properties", list, path)):
            own = (*path, "properties", number)
            if shaped(entry, dict, own).get("name") is None:
                raise Invalid((own, "A property needs a name."))
            shaped(entry["name"], str, (*own, "name"))
            if found.setdefault(stored_name(entry), (entry, own))[1] != own:
                raise Invalid((own, f"Two properties are named {quote(stored_name(entry))}."))
        return found

    def look_over(self, mapping: Mapping[str, Any], part: str, path: KeyPath) -> None:
        self.warnings += stray_keys(mapping, part, path)
        keys = descriptive_keys(mapping, part)
        foreign = any(
            not isinstance(each, dict) or each.get("property") != "rowgate"
            for each in at(mapping, "customProperties", list, path)
        )
        self._descriptive |= dict.fromkeys(key for key in keys if key != "customProperties" or foreign)

    def _read_primary_key(self) -> None:
        places = {
            name: position
            if isinstance(position := each.entry.get("primaryKeyPosition"), int) and position > 0
            else 10**9
            for name, each in self._properties.items()
            if at(each.entry, "primaryKey", bool, each.path)
        }
        self._primary_key = sorted(places, key=places.__getitem__)
        self.keys["primary_key"] = self._primary_key or None

    def column_of(self, name: Any, path: KeyPath) -> str:
        by_name = {str(each.entry["name"]): column for column, each in self._properties.items()}
        if (column := by_name.get(str(name), str(name))) not in self._properties:
            raise Invalid((path, f"There is no property {quote(name)}.{suggestion(str(name), by_name)}"))
        return column

    def _add_relationship(self, entry: Any, path: KeyPath, owner: Property | None) -> None:
        def targets(key: str) -> list[Target]:
            written = entry.get(key) if isinstance(entry.get(key), list) else [entry.get(key)]
            return [self._find(shaped(each, str, (*path, key)), (*path, key)) for each in written or [None]]

        if at(shaped(entry, dict, path), "type", str, path) not in ("", "foreignKey"):
            raise Invalid(((*path, "type"), "The one type of relationship is foreignKey."))
        try:
            if owner and owner.is_nested:
                raise Unenforceable(f"{owner.place} is inside a value, and a foreign key joins whole columns.")
            children, parents = [Target(self._name, owner.column)] if owner else targets("from"), targets("to")
            if {child.table for child in children} != {self._name}:
                raise Unenforceable("The relationship starts in another object. Move it there.")
        except Unenforceable as error:
            id = self.free_id(f"{owner.place}_relationship" if owner else "relationship")
            self.cannot(id, "foreign_key", owner.column if owner else None, str(error))
            return
        # On a property, a list holds separate keys.
        for key in [[parent] for parent in parents] if owner else [parents]:
            if len({parent.table for parent in key}) > 1:
                raise Invalid(((*path, "to"), "The properties of one key must belong to one object."))
            table = None if key[0].table == self._name else key[0].table
            references = {"table": table, "columns": [parent.column for parent in key]}
            if (
                written := {"columns": [child.column for child in children], "references": references}
            ) not in self.keys["foreign_keys"]:
                self._origins["foreign_keys", len(self.keys["foreign_keys"])] = path
                self.keys["foreign_keys"].append(written)

    def free_id(self, wanted: str) -> str:
        owner, _, kind = wanted.rpartition(".")
        if owner in self._properties and kind.isidentifier():
            wanted = f"{owner}_{kind}"
        taken = {
            *OWN_CHECK_IDS,
            *self.keys["rules"],
            *self._check_names.values(),
            *(each.id for each in self._unchecked),
        }
        return next(id for id in (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 3))) if id not in taken)

    def cannot(
        self, id: str, kind: str, column: str | None, reason: str, is_prose: bool = False, written: str = ""
    ) -> None:
        self._unchecked.append(Unchecked(id, kind, column, reason, is_prose, written))

    def add_rule(self, id: str, rule: Any, path: KeyPath) -> None:
        self.keys["rules"][id], self._origins["rules", id] = rule, path

    def add_constraint(self, owner: Property, kind: str, constraint: Any, name: str) -> bool:
        """False if the column has one of that kind."""
        if kind in owner.keys or (kind == "required" and owner.place in self._primary_key):
            return False
        owner.keys[kind] = constraint
        self._check_names |= {f"{owner.place}.{kind}": self.free_id(name)} if name else {}
        return True

    def add_pattern(self, owner: Property, pattern: str) -> None:
        if "pattern" not in owner.keys:
            owner.keys["pattern"] = pattern
        elif owner.is_nested:
            owner.cannot("format", "Inside a value, Rowgate takes a pattern or this format, but not both.")
        else:
            expect = f"REGEXP_FULL_MATCH({name_in_sql(owner.column)}, {text_in_sql(pattern)})"
            self.add_rule(self.free_id(f"{owner.column}_format"), expect, owner.path)

    def add_key(self, columns: Sequence[str], policy: Mapping[str, Any], name: str) -> bool:
        if len(columns) == 1:
            return self.add_constraint(self._properties[columns[0]], "unique", dict(policy), name)
        if any(key["columns"] == columns for key in self.keys["unique_keys"]):
            return False
        self.keys["unique_keys"].append({"columns": columns, **policy})
        self._check_names |= {f"{'+'.join(columns)}.unique": self.free_id(name)} if name else {}
        return True
