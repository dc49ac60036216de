"""Table Schema and Table Dialect, versions 1 and 2."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from rowgate.contract.base import Problem, Unenforceable, problems_in
from rowgate.contract.constraints import Pattern
from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.contract.spelling import require_format
from rowgate.expressions.regex import Regex, parse_regex
from rowgate.expressions.types import TEMPORAL, parse_type
from rowgate.loaders.descriptor_keys import (
    CONSTRAINT_KEYS,
    SPELLING_KEYS,
    InvalidDescriptor,
    expect,
    idle_keys,
)
from rowgate.wording import camel_case, quote, snake_case

# For each fieldsMatch: whether other columns are allowed, and whether declared ones may be absent.
_MATCHING = {
    "exact": (False, False),
    "equal": (False, False),
    "subset": (True, False),
    "superset": (False, True),
    "partial": (True, True),
}
_READ_NAMES = {"headerRows": "header_row", "commentRows": "skip_rows", "sheetNumber": "sheet", "sheetName": "sheet"}
_SAME_IN_READ = (
    *("delimiter", "lineTerminator", "quoteChar", "doubleQuote", "escapeChar", "skipInitialSpace"),
    *("headerJoin", "commentChar", "property", "itemKeys", "sheet"),
)
_FORMAT_SECTIONS = ("csv", "excel", "ods", "json")  # frictionless writes each format's options in a section


class TableSchema(Contract):
    """A contract that came from a Table Schema, and speaks of its options by their names there."""

    _warnings: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings

    @property
    def may_empty_a_table(self) -> bool:
        return False

    def setting(self, name: str, value: object) -> str:
        key = next((key for key, own in _READ_NAMES.items() if own == name), camel_case(name))
        written = (
            f'"{"header" if value is False and name == "header_row" else key}": {json.dumps(value, ensure_ascii=False)}'
        )
        in_dialect = name in Read.model_fields and name not in ("encoding", "format")
        return f'"dialect": {{{written}}}' if in_dialect else written


class _SchemaPattern(Pattern):
    """In XML Schema, which Table Schema follows, \\d and \\w cover all of Unicode."""

    def regex(self) -> Regex:
        try:
            return parse_regex(self.value, table_schema=True)
        except ValueError as error:
            if "RE2" not in str(error):
                raise
            raise Unenforceable(f"{error} Rewrite it, or skip this check.") from None


def table_schema(
    schema: Any,
    *,
    name: str | None = None,
    rows: int | None = None,
    dialect: Any = None,
    read: Mapping[str, Any] | None = None,
) -> TableSchema:
    """`schema` is None for a table of which only the structure is known. Raises InvalidDescriptor."""
    warnings: list[str] = []
    dialect = _flat_dialect(dialect)
    warnings += idle_keys({key: value for key, value in dialect.items() if key != "sheet"}, "dialect", "the dialect")
    data: dict[str, Any] = {"name": name, "allow_empty": True, "read": {**_read(dialect), **(read or {})}}
    if rows is not None:
        data["rules"] = {"rows": f"COUNT(*) = {rows:d}"}
    if schema is not None:
        warnings += idle_keys(expect(schema, dict, "The schema"), "schema", "the schema")
        data |= _table(schema, dialect.get("nullSequence"), warnings)
    try:
        contract = TableSchema.model_validate(data)
    except ValidationError as error:
        raise InvalidDescriptor("\n".join(map(_in_schema_words, list(problems_in(error))[:20]))) from None
    contract._warnings = tuple(warnings)
    return contract


def _in_schema_words(problem: Problem) -> str:
    path, message = problem
    if path[:1] == ("columns",) and len(path) > 1:
        place = [f"Field {quote(path[1])}", *(camel_case(str(key)) for key in path[2:] if key != "value")]
    else:
        place = [camel_case(str(key)) for key in path if key != "read"]
    return f"{', '.join(place)}: {message}" if place else message


def _flat_dialect(dialect: Any) -> dict[str, Any]:
    flat = dict(expect({} if dialect is None else dialect, dict, "The dialect"))
    for section in _FORMAT_SECTIONS:
        if isinstance(flat.get(section), dict):
            flat |= flat.pop(section)
    flat.setdefault("itemKeys", flat.pop("keys", None))
    return {key: value for key, value in flat.items() if value is not None}


def _read(dialect: Mapping[str, Any]) -> dict[str, Any]:
    read = {snake_case(key): dialect[key] for key in _SAME_IN_READ if dialect.get(key) not in (None, "")}
    read |= {own: dialect[key] for key, own in _READ_NAMES.items() if key in dialect}
    if dialect.get("headerJoin") == "":
        read["header_join"] = ""
    if dialect.get("header") is False:
        read["header_row"] = False
    return read | {
        "strict": True,
        "ignore_case": False in (dialect.get("caseSensitiveHeader"), dialect.get("headerCase")),
    }


def _table(schema: dict[str, Any], null_sequence: Any, warnings: list[str]) -> dict[str, Any]:
    matching = schema.get("fieldsMatch", "exact")
    matching = matching[0] if isinstance(matching, list) and len(matching) == 1 else matching
    if not isinstance(matching, str) or matching not in _MATCHING:
        raise InvalidDescriptor(f"fieldsMatch must be one of {', '.join(_MATCHING)}.")
    others_allowed, may_be_absent = _MATCHING[matching]

    columns: dict[str, Any] = {}
    seen: Counter[str] = Counter()
    for number, field in enumerate(expect(schema.get("fields"), list, "The schema's fields"), 1):
        name = expect(expect(field, dict, f"Field {number}").get("name"), str, f"The name of field {number}")
        seen[name] += 1
        missing = _missing_values(field.get("missingValues", schema.get("missingValues", [""])))
        column = _column(field, f"field {quote(name)}", warnings)
        column |= {"optional": may_be_absent, "missing_values": missing + [null_sequence] * (null_sequence is not None)}
        columns[name if seen[name] == 1 else f"{name}#{seen[name]}"] = column
    return {
        "description": _description(schema),
        "columns": columns,
        "primary_key": schema.get("primaryKey") or None,
        "unique_keys": schema.get("uniqueKeys") or [],
        "foreign_keys": [_foreign_key(key) for key in expect(schema.get("foreignKeys") or [], list, "foreignKeys")],
        "extra_columns": "keep" if others_allowed else "forbid",
        "ordered": matching == "exact",
    }


def _description(descriptor: Mapping[str, Any]) -> str | None:
    return text if isinstance(text := descriptor.get("description"), str) else None


def _missing_values(values: Any) -> list[Any]:
    return [_unlabelled(value) for value in expect(values, list, "missingValues")]


def _unlabelled(value: Any) -> Any:
    return value.get("value") if isinstance(value, dict) else value


def _column(field: dict[str, Any], subject: str, warnings: list[str]) -> dict[str, Any]:
    constraints = expect(field.get("constraints") or {}, dict, f"The constraints of {subject}")
    warnings += [*idle_keys(field, "field", subject), *idle_keys(constraints, "constraints", subject)]
    column = {"type": field.get("type") or "string", "description": _description(field)}
    column |= {snake_case(key): field[key] for key in SPELLING_KEYS if field.get(key) not in (None, "")}
    column |= {
        snake_case(key): {"value": constraints[key]} for key in CONSTRAINT_KEYS if constraints.get(key) is not None
    }
    if not field.get("type") and not column.keys() & {"pattern", "min_length", "max_length"}:
        column["type"] = "any"
    if column.get("group_char") == "." and "decimal_char" not in column and column["type"] == "integer":
        column["decimal_char"] = ","
    if column["type"] == "list":
        column["items"] = field.get("itemType") or "string"
    if "pattern" in column:
        column["pattern"] = _SchemaPattern(value=expect(constraints["pattern"], str, f"The pattern of {subject}"))
    if "enum" in column and isinstance(constraints["enum"], list):
        column["enum"] = [option for option in constraints["enum"] if option is not None]
    if field.get("categories"):
        categories = [_unlabelled(category) for category in expect(field["categories"], list, "categories")]
        column["enum"] = [option for option in column.get("enum", categories) if str(option) in map(str, categories)]
    _respell_numbers(column)
    return column | _format(field.get("format"), column["type"], subject, warnings)


def _respell_numbers(column: dict[str, Any]) -> None:
    """A bound or an allowed value may be written as the field's cells are."""

    def standard(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if column["type"] == "boolean":
            words = {"true_values": True, "false_values": False}
            return next((meaning for key, meaning in words.items() if value in column.get(key, ())), value)
        if column["type"] == "geopoint" and not value.lstrip().startswith(("[", "{")):
            return f"[{value}]"
        if column["type"] in ("number", "integer"):
            return value.replace(str(column.get("group_char", "")), "").replace(
                str(column.get("decimal_char", ".")), "."
            )
        return value

    for key in column.keys() & {"minimum", "maximum", "exclusive_minimum", "exclusive_maximum"}:
        column[key] = standard(column[key]["value"])
    if isinstance(column.get("enum"), list):
        column["enum"] = [standard(option) for option in column["enum"]]


def _format(format: Any, type_name: Any, subject: str, warnings: list[str]) -> dict[str, str]:
    if format in (None, "", "default"):
        return {}
    format = expect(format, str, f"The format of {subject}").removeprefix("fmt:")
    try:
        type = parse_type(type_name)
    except ValueError:
        return {}  # the type is reported
    try:
        require_format(format, type)
    except ValueError:
        if type.kind not in TEMPORAL - {"duration"}:
            warnings += [f"The format {quote(format)} of {subject} is not enforced: {type} has no such format."] * (
                format != "any"
            )
            return {}
    return {"format": format}


def _foreign_key(key: Any) -> dict[str, Any]:
    reference = expect(expect(key, dict, "A foreign key").get("reference"), dict, "A foreign key's reference")
    if not key.get("fields") or not reference.get("fields"):
        raise InvalidDescriptor("A foreign key and its reference both need fields.")
    resource = reference.get("resource")
    table = None if resource in (None, "", "self") else resource
    return {"columns": key["fields"], "references": {"table": table, "columns": reference["fields"]}}
