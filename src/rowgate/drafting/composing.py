"""Turns a profile into a contract. What is likely to hold tomorrow is switched on, and the rest is a comment."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import Any

from pydantic import PrivateAttr

from rowgate.contract.base import KeyPath
from rowgate.contract.model import Contract
from rowgate.drafting import names, personal_names
from rowgate.drafting.profiles import KEY_KINDS, RANGED, Profile, TableProfile
from rowgate.expressions.values import duration_text
from rowgate.header import folded
from rowgate.wording import plural

# How many rows or values it takes to believe each.
_FOR_REQUIRED = 20
_FOR_NAMED_KEY = 5  # a first column that is called an id
_FOR_OTHER_KEY = 50
_FOR_ENUM, _FOR_ENUM_VALUE = 50, 8
_FOR_WHOLE_MEASURE = 200
_LONGEST_ENUM_VALUE = 40
_STRAY_GAPS, _STRAY_SHARE = 3, 0.03  # so few missing values that another sample could have had none


class Draft(Contract):
    """A contract that was drafted from data. Its YAML has comments on what was seen, and on what is in doubt."""

    _comments: Mapping[KeyPath, str] = PrivateAttr(default_factory=dict)

    def to_yaml(self) -> str:
        from rowgate.writers.native import native_text

        return native_text(self, self._comments)


def compose(table: TableProfile, name: str) -> Draft:
    composer = _Composer(table, name)
    draft = Draft(**composer.contract())
    draft._comments = composer.comments
    return draft


class _Composer:
    def __init__(self, table: TableProfile, name: str) -> None:
        self._table, self._name = table, name
        self._about_people = personal_names.is_about_people(name) or any(
            column.personal or personal_names.by_name(name) for name, column in table.columns.items()
        )
        gaps = [column.missing for column in table.columns.values()]
        self._has_stray_gaps = sum(0 < gap <= min(_STRAY_GAPS, _STRAY_SHARE * table.rows) for gap in gaps) > 1
        self._is_unnamed = table.read.get("header_row") is False  # then any column may be personal
        self.comments: dict[KeyPath, str] = {}

    def contract(self) -> dict[str, Any]:
        table, declared = self._table, self._table.declared
        key = declared.primary_key or self._likely_key()
        remarks = [f"Drafted from {plural(table.rows, 'row')}. Ranges in comments were seen, and are not checked."]
        if not table.rows:
            remarks.append("There were no rows. Remove allow_empty once there are.")
        if self._has_stray_gaps and not declared.required:
            remarks.append("Several columns lack a value here and there, so the others are not taken to be required.")
        self.comments[()] = "\n".join([*remarks, *table.remarks])
        if key and not declared.primary_key:
            self.comments["primary_key",] = "A guess: no value is missing or repeated."
        return {
            "name": self._name,
            "description": declared.description or None,
            "read": table.read,
            "columns": {
                self._written(name): self._column(name, column, name in key) for name, column in table.columns.items()
            },
            "primary_key": list(map(self._written, key)) or None,
            "unique_keys": [columns for columns in declared.unique_keys if len(columns) > 1],
            "foreign_keys": declared.foreign_keys,
            "allow_empty": not table.rows,
        }

    def _written(self, name: str) -> str:
        return self._table.renamed.get(name, name)

    def _column(self, name: str, column: Profile, in_key: bool) -> dict[str, Any]:
        declared = self._table.declared
        keys = self._part(name, column, ("columns", self._written(name)), self._about_people)
        # A table that declares NOT NULL means its other columns to take nulls.
        if in_key or declared.required or self._has_stray_gaps:
            keys.pop("required", None)
        if name in declared.required and not in_key and not column.missing:
            keys["required"] = True
        if [name] in declared.unique_keys:
            keys["unique"] = True
        if not (keys["sensitive"] or self._is_unnamed or self._refers(name)) and (
            values := declared.enums.get(name) or _stable_values(name, column)
        ):
            keys["enum"] = values
        return keys | {"description": declared.descriptions.get(name), "optional": column.optional}

    def _refers(self, name: str) -> bool:
        return any(name in key["columns"] for key in self._table.declared.foreign_keys)

    def _part(
        self, name: str, column: Profile, path: KeyPath, about_people: bool, secret: bool = False
    ) -> dict[str, Any]:
        """The keys that a column and a nested value have alike. It is `secret` if what holds it is sensitive."""
        keys: dict[str, Any] = {"type": column.type, **column.spelling}
        remarks = list(column.remarks)
        if (
            column.from_text
            and column.type.name == "integer"
            and column.filled < _FOR_WHOLE_MEASURE
            and names.is_measure(name)
        ):
            keys["type"] = "number"
            remarks.append("Only whole numbers so far.")
        if not column.missing and column.filled >= _FOR_REQUIRED and path[-1] != "items":
            keys["required"] = True
        what = None if secret else _personal(name, column, about_people)
        keys["sensitive"] = bool(what)
        if what:
            remarks.append(f"Looks like {what}.")
        elif len(path) == 2 and not self._is_unnamed and _has_range(column):
            remarks.append(f"Seen: {' to '.join(dict.fromkeys(map(_shown, (column.low, column.high))))}.")
        if len(path) == 2 and column.missing:
            remarks.append(f"Missing in {plural(column.missing, 'row')}." if column.filled else "Always empty so far.")
        if remarks:
            self.comments[path] = " ".join(remarks)

        secret = secret or bool(what)
        if column.items:
            keys["items"] = self._part(name, column.items, (*path, "items"), False, secret)
        if column.fields:
            people = personal_names.is_about_people(name) or any(
                p.personal or personal_names.by_name(n) for n, p in column.fields.items()
            )
            keys["columns"] = {
                key: self._part(key, part, (*path, "columns", key), people, secret)
                for key, part in column.fields.items()
            }
        return keys

    def _likely_key(self) -> list[str]:
        """A measure that happens to be distinct is no key, and nor are the dates of what is so far one series."""
        table = self._table
        first = next(iter(table.columns))
        one_of_many = any(column.values and len(column.values) == 1 for column in table.columns.values())
        for name in names.likely_keys(list(table.columns), self._name):
            column = table.columns[name]
            if _personal(name, column, self._about_people):  # people share a phone, and a patient comes again
                continue
            if names.is_identifier(name):
                enough = _FOR_NAMED_KEY if name == first or names.words(name) == "id" else _FOR_OTHER_KEY
            elif names.ends_in(name, "code|sku|symbol|isbn|number") or (_is_period(name, column) and not one_of_many):
                enough = _FOR_OTHER_KEY
            else:
                continue
            if column.distinct and column.type.kind in KEY_KINDS and table.rows >= enough:
                return [name]
        return []


def _personal(name: str, column: Profile, about_people: bool) -> str | None:
    if column.type.kind == "boolean":  # has_phone
        return None
    named = about_people and column.type.kind in ("string", "any") and personal_names.is_bare_name(name)
    return column.personal or personal_names.by_name(name) or ("people's names" if named else None)


def _is_period(name: str, column: Profile) -> bool:
    """Whether each row stands for a day, a month or a year. The dates of events, such as order_date, may collide."""
    return names.words(name) in ("date", "day", "week", "month", "year") and column.type.name != "string"


def _stable_values(name: str, column: Profile) -> list[str] | None:
    """Few values, none of them rare, and all in use at once: values that follow one another will have successors."""
    values = column.values or {}
    if column.type.name != "string" or len(values) < 2 or column.filled < _FOR_ENUM or names.is_open_set(name):
        return None
    if any(seen.rows < _FOR_ENUM_VALUE or len(value) > _LONGEST_ENUM_VALUE for value, seen in values.items()):
        return None
    if len(set(map(folded, values))) < len(values) or all(any(map(str.isdigit, value[:1])) for value in values):
        return None
    if all(value.istitle() and value.count(" ") == 1 for value in values):  # they may be people
        return None
    placed = [seen for seen in values.values() if seen.first is not None]
    if placed and max(seen.first for seen in placed) > min(seen.last for seen in placed):
        return None
    return sorted(values)


def _has_range(column: Profile) -> bool:
    return column.type.kind in RANGED and all(
        end is not None and end == end for end in (column.low, column.high)
    )  # not NaN


def _shown(value: Any) -> str:
    if isinstance(value, timedelta):
        return duration_text(value)
    return value.isoformat() if isinstance(value, date | time) else str(value).removesuffix(".0")
