"""A property as a column: its logical type, that type's options, and its parts."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from rowgate.contract.base import Invalid, KeyPath
from rowgate.contract.constraints import BOUNDS
from rowgate.contract.java_formats import from_java, is_iso
from rowgate.contract.model import Column
from rowgate.contract.spelling import formatted_kind
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.loaders.imported import FORMAT_PATTERNS, STRING_FORMATS, EcmaPattern, at, shaped
from rowgate.loaders.odcs.references import stored_name
from rowgate.models.constraints import Present
from rowgate.wording import quote, snake_case, suggestion
from rowgate.writers.odcs_names import LOGICAL_TYPES, SENSITIVE, is_private, own_keys

if TYPE_CHECKING:
    from rowgate.loaders.odcs.objects import ObjectReader

_TYPES = {name: name for name in ("string", "date", "time", "number", "integer", "object", "array", "boolean")}
_TYPES |= {"timestamp": "datetime", "map": "object", "vector": "array"}
_PHYSICAL = {
    r"n?(?:var)?char(?:acter)?|text|string": "string",
    r"(?:tiny|small|medium|big)?int(?:eger|[0-9]*)|long": "integer",
    r"decimal|numeric|number|float[0-9]*|double|real": "number",
    r"timestamp\w*|datetime\w*": "datetime",
    "date": "date",
    r"time(?:tz)?": "time",
    r"bool(?:ean)?": "boolean",
}
_MOMENTS = ("date", "time", "datetime")
_LENGTHS = {f"{end}{unit}": f"{end}_length" for end in ("min", "max") for unit in ("Length", "Items", "Properties")}
_UTC = ("", "utc", "etc/utc", "gmt", "etc/gmt", "z")
_FLOAT32_LIMIT = "3.4028235e38"


class Property:
    """`place` is its name in check ids, like lines[].sku. `column` is the table's column that it is, or lies in."""

    def __init__(self, entry: Any, path: KeyPath, place: str, column: str, table: ObjectReader) -> None:
        self.entry: dict[str, Any] = shaped(entry, dict, path)
        self.path, self.place, self.column, self._table = path, place, column, table
        self.is_nested = place != column
        self._options: dict[str, Any] = at(self.entry, "logicalTypeOptions", dict, path)
        self._options_path = (*path, "logicalTypeOptions")
        table.look_over(self.entry, "property", path)
        table.look_over(self._options, "options", self._options_path)
        self.keys: dict[str, Any] = {"type": self._type()}
        self.parts: list[Property] = []
        self._describe()
        if physical := at(self.entry, "physicalType", str, path):
            table.physical_types[place] = physical
        if self.is_nested and self.entry.get("primaryKey") is True:
            self.cannot("primary_key", "A key is made of whole columns, and not of values inside them.")
        self._constrain()
        self._read_parts()
        self._extend()

    def _type(self) -> str:
        logical = at(self.entry, "logicalType", str, self.path)
        if logical and logical.lower() not in _TYPES:
            advice = suggestion(logical, _TYPES) or f" The types are {', '.join(_TYPES)}."
            raise Invalid(((*self.path, "logicalType"), f"The standard has no type {quote(logical)}.{advice}"))
        name = re.split(r"[ (<]", at(self.entry, "physicalType", str, self.path).lower())[0]
        physical = next((type for syntax, type in _PHYSICAL.items() if re.fullmatch(syntax, name)), None)
        if logical == "date" and physical in _MOMENTS:  # version 3.0 has one type for all three
            return physical
        if logical:
            return _TYPES[logical.lower()]
        if self.entry.get("properties") or self.entry.get("items"):
            return "object" if self.entry.get("properties") else "array"
        return physical or ("string" if self._options.keys() & {"pattern", "minLength", "maxLength"} else "any")

    def _describe(self) -> None:
        labels = [shaped(tag, str, (*self.path, "tags")) for tag in at(self.entry, "tags", list, self.path)]
        tags = {name.strip(): value.strip() for name, _, value in (label.partition(":") for label in labels)}
        if classification := at(self.entry, "classification", str, self.path):
            tags["classification"] = classification
        self.keys |= {"description": at(self.entry, "description", str, self.path) or None, "tags": tags}
        self.keys["sensitive"] = is_private(tags) or self._options.get("format") == "password"
        if classification == SENSITIVE:
            del tags["classification"]

    def _constrain(self) -> None:
        self.keys |= {key: True for key in ("required", "unique") if at(self.entry, key, bool, self.path)}
        options = [
            each.get("value") if isinstance(each, dict) else each for each in at(self.entry, "enum", list, self.path)
        ]
        if options := [option for option in options if option is not None]:
            self.keys["enum"] = options
        self.keys |= {own: self._options[key] for key, own in _LENGTHS.items() if self._options.get(key) is not None}
        if (step := self._options.get("multipleOf")) is not None:
            self.keys["multiple_of"] = step
        if (size := self._options.get("dimensions")) is not None:
            self.keys |= {"min_length": size, "max_length": size, "items": "number"}
        if pattern := at(self._options, "pattern", str, self._options_path):
            self.keys["pattern"] = EcmaPattern(value=pattern)
        if at(self._options, "uniqueItems", bool, self._options_path):
            self.keys["json_schema"] = {"uniqueItems": True}
        self._bounds()
        if format := at(self._options, "format", str, self._options_path):
            self._format(format)

    def _bounds(self) -> None:
        bounds: dict[str, Any] = {}
        for key in ("minimum", "maximum"):
            value, exclusive = self._options.get(key), self._options.get(strict := f"exclusive{key.title()}")
            if str(exclusive).lower() in ("true", "false"):  # version 3.0 says of a bound whether it is exclusive
                value, exclusive = (None, value) if str(exclusive).lower() == "true" else (value, None)
            bounds |= {snake_case(k): bound for k, bound in ((key, value), (strict, exclusive)) if bound is not None}
        zone = at(self._options, "defaultTimezone", str, self._options_path)
        if zone.lower() in _UTC:
            self.keys |= bounds
        for kind in bounds if zone.lower() not in _UTC else ():
            self.cannot(kind, f"Rowgate takes a time without a zone as UTC, and not as {zone}.")

    def _format(self, format: str) -> None:
        type = self.keys["type"]
        if type in _MOMENTS:
            self._moment_format(format)
        elif type == "string" and format in STRING_FORMATS:
            self.keys["format"] = STRING_FORMATS[format]
        elif type == "string" and format in FORMAT_PATTERNS:
            self._table.add_pattern(self, FORMAT_PATTERNS[format])
        elif type == "integer" and (width := re.fullmatch("([iu])(8|16|32|64|128)", format)):
            bits, signed = int(width[2]), width[1] == "i"
            self._narrow(-(2 ** (bits - 1)) * signed, 2 ** (bits - signed) - 1, too_wide=bits >= 128)
        elif type == "number" and format == "f32":
            self._narrow(f"-{_FLOAT32_LIMIT}", _FLOAT32_LIMIT, too_wide=False)
        elif format not in ("password", "binary", "f64"):
            self.cannot("format", f"Rowgate takes the format {quote(format)} as a description.", is_prose=True)

    def _narrow(self, lowest: int | str, highest: int | str, too_wide: bool) -> None:
        """A width is a range of values, and says nothing of how they are stored."""
        for key, limit, tighter in (("minimum", lowest, max), ("maximum", highest, min)):
            own = self.keys.get(key, limit)
            if re.fullmatch(NUMBER_SYNTAX, str(own)) and not (too_wide and limit):
                self.keys[key] = tighter(own, limit, key=lambda bound: Decimal(str(bound)))

    def _moment_format(self, java: str) -> None:
        try:
            format = from_java(re.sub(r"\[.*", "", java) if is_iso(java) else java)
            kind = formatted_kind(format)
        except ValueError as error:
            self.cannot("format", str(error))
            for kind in [key for key in self.keys if key in BOUNDS]:
                del self.keys[kind]
                self.cannot(kind, "It needs the column's format.")
            self.keys["type"] = "any"
            return
        if self.keys["type"] == "date" and at(self.entry, "physicalType", str, self.path).lower() != "date":
            self.keys["type"] = kind
        if not is_iso(java) or kind != self.keys["type"]:
            self.keys["format"] = format

    def _read_parts(self) -> None:
        def part(entry: Any, path: KeyPath, suffix: str) -> dict[str, Any]:
            self.parts.append(Property(entry, path, self.place + suffix, self.column, self._table))
            return self.parts[-1].keys

        if self.entry.get("items") is not None:
            self.keys["items"] = part(self.entry["items"], (*self.path, "items"), "[]")
        named = self._table.named(self.entry, self.path)
        fields = {name: part(entry, path, f".{name}") for name, (entry, path) in named.items()}
        by_logical_name = {str(entry["name"]): stored_name(entry) for entry, _ in named.values()}
        for name in map(str, at(self._options, "required", list, self._options_path)):
            fields.setdefault(by_logical_name.get(name, name), {}).setdefault("required", Present())
        self.keys |= {"columns": fields} if fields else {}
        self.pairs: dict[str, Property] = {}
        for side, entry in at(self.entry, "map", dict, self.path).items():
            part(entry, (*self.path, "map", side), f".{side}")
            self.pairs[side] = self.parts[-1]

    def _extend(self) -> None:
        """What an export kept for Rowgate alone."""
        own = own_keys(self.entry, self.path)
        if "type" in own and LOGICAL_TYPES.get(Column(type=own["type"]).type.kind) != self.entry.get("logicalType"):
            del own["type"]  # the standard's own key has been changed since
        for key in own.keys() & self.keys.keys() - {"type", "sensitive", "tags"}:
            if self.keys[key] is not None:
                raise Invalid(
                    ((*self.path, "customProperties"), f"The property sets {key} already. Remove one of the two.")
                )
        self.keys |= own

    def cannot(self, kind: str, reason: str, is_prose: bool = False) -> None:
        self._table.cannot(f"{self.place}.{kind}", kind, self.column, reason, is_prose, str(self._options))

    def settle(self) -> None:
        """Once its quality rules are in: the keys and values of a map become its JSON Schema."""
        from rowgate.writers.json_schema import value_schema

        for part in self.parts:
            part.settle()
        schema: dict[str, Any] = {}
        for side, part in self.pairs.items():
            column = Column.model_validate(part.keys)
            is_text = side != "key" or column.type.kind == "string"
            if is_text:
                schema["propertyNames" if side == "key" else "additionalProperties"] = value_schema(column, "", [])
            self.keys["sensitive"] |= column.conceals
            if any(constraint.tolerance or constraint.on_fail == "warn" for _, constraint in column.constraints()) or (
                not is_text and any(column.constraints())
            ):
                part.cannot("map", "Rowgate cannot hold the keys or values of a map to all of these.")
        self.keys |= {"json_schema": schema} if schema else {}


def is_measure(entry: Mapping[str, Any]) -> bool:
    return entry.get("semanticType") == "measure"
