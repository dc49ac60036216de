"""Translates a check on the values inside an array or an object. They mean what their JSON means."""

from dataclasses import dataclass, replace
from datetime import datetime

from rowgate.checks.shapes import LEAF, Within
from rowgate.contract.model import Column
from rowgate.contract.spelling import Spelling
from rowgate.databases.dialect import Dialect, Field, NestedValue, Unsupported
from rowgate.engines.sql.translate import DATE_SYNTAX, Hazard, Translator
from rowgate.expressions import types
from rowgate.expressions.regex import parse_regex
from rowgate.expressions.values import NUMBER_SYNTAX

_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?"
_ZONE = "(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)"
_BY_THEIR_TEXT = ("decimal", "float32")  # their digits decide, and not their type
_SYNTAX = {
    "float": f"{NUMBER_SYNTAX}|(?i:nan|[+-]?inf(inity)?)",
    "date": DATE_SYNTAX,
    "time": f"{_CLOCK}{_ZONE}?",
    "datetime": f"({DATE_SYNTAX})[T ]{_CLOCK}{_ZONE}?",
}


@dataclass(frozen=True)
class _Json:
    dialect: Dialect
    members: str  # the JSON itself
    typed = None

    @property
    def kind(self) -> str:
        return self.dialect.form("json.kind", self.members)

    @property
    def text(self) -> str:
        return self.dialect.form("json.text", self.members)

    def field(self, name: str) -> _Json:
        return _Json(self.dialect, self.dialect.json_field(self.members, name))

    def item(self, alias: str) -> _Json:
        return _Json(self.dialect, self.dialect.form("json.item", alias))

    def any_item(self, alias: str, condition: str) -> str:
        return self.dialect.form("json.any_item", self.members, alias, condition)


def within_condition(within: Within, column: Field, dialect: Dialect, now: datetime) -> tuple[str, list[Hazard]]:
    """True where some value at the place fails, and the hazards of that."""
    if not (column.inside or dialect.has("json.any_item")):
        raise Unsupported(f"Rowgate cannot look inside arrays and objects in {dialect.title}.")
    if column.inside:
        value = column.inside
    elif column.loose:
        value = _Json(dialect, column.value)
    else:
        value = _Json(dialect, column.json or dialect.form("json.of", column.value))
    reach = []
    for depth, step in enumerate(within.steps):
        reach.append((value, step, alias := f"n{depth}"))
        value = value.item(alias) if step is None else value.field(step)

    def anywhere(condition: str) -> str:
        for holder, step, alias in reversed(reach):
            if step is None:
                condition = holder.any_item(alias, condition)
            else:
                condition = f"({holder.kind} = 'object' AND {condition})"
        return condition

    translate = Translator(dialect, {LEAF: _leaf(value, within.leaf, dialect, parsed=column.loose)}, now)
    condition = anywhere(translate(within.fails))
    return condition, [(anywhere(met), reason) for met, reason in translate.hazards]


def _leaf(inner: NestedValue, column: Column, dialect: Dialect, parsed: bool) -> Field:
    """If `parsed`, text can stand for a number or a Boolean, as in a file."""
    type, kind, text = column.type, inner.kind, inner.text
    spelling = _custom(column)
    if spelling or type.name in ("list", "geopoint", "geojson", "duration"):
        raise Unsupported(
            f"Rowgate cannot read a nested {type} {'with its own spelling ' * spelling}in {dialect.title}."
        )
    field = Field(
        f"NULLIF({kind}, 'null')",
        "",
        types.STRING if type.kind == "any" else type,
        loose=True,
        absent=f"({kind} IS NULL)",
    )
    if type.kind in types.NESTED:
        return replace(field, value=f"(CASE WHEN {kind} = '{type.kind}' THEN {inner.members} END)")
    if type.kind in ("string", "any"):
        sound = f"{kind} = 'string'" if type.kind == "string" else f"{kind} <> 'null'"
        return replace(field, value=dialect.form("exact", f"(CASE WHEN {sound} THEN {text} END)"))
    stored = inner.typed
    if stored and stored.type.fits(type) and stored.type.kind == type.kind and stored.type.name not in _BY_THEIR_TEXT:
        return replace(field, value=stored.value, type=stored.type)

    def spelt(syntax: str) -> str:
        return dialect.matches(text, parse_regex(f" *({syntax}) *").anchored())

    own = {"boolean": "boolean", **dict.fromkeys(types.NUMERIC, "number")}.get(type.kind, "string")
    typed = f"{kind} IN ('{own}', 'string')" if parsed else f"{kind} = '{own}'"
    if type.kind == "boolean":
        true, false = (spelt("|".join(words)) for words in (column.true_values, column.false_values))
        return replace(field, value=f"(CASE WHEN {typed} AND {true} THEN TRUE WHEN {typed} AND {false} THEN FALSE END)")
    if type.kind in ("integer", "decimal"):
        digits = type.precision - type.scale
        number = rf"[+-]?0*[0-9]{{0,{digits}}}(\.[0-9]{{0,{type.scale}}}0*)?"
        sound = f"{spelt(number)} AND {spelt('.*[0-9].*')}"
        if type.kind == "integer":  # a JSON number may be written 1.0, but text may not
            sound += f" AND ({kind} = 'number' OR {spelt('[^.]*')})"
        value = dialect.form("json.exact", f"TRIM(CASE WHEN {typed} AND {sound} THEN {text} END)", type.scale)
        if type.pinned:
            value = "(CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END)".format(
                value, *(dialect.literal(n, type) for n in types.INTEGER_RANGES[type.name])
            )
        hazard = (
            f"({kind} = 'number' AND {spelt('.*[eE].*')})",
            f"{dialect.title} writes one of the numbers with an exponent.",
        )
        return replace(field, value=value, hazard=hazard)
    if type.kind == "float" and not parsed:  # JSON has these as text
        typed = f"({typed} OR {spelt('NaN|-?Infinity')})"
    written = f"TRIM(CASE WHEN {typed} AND {spelt(_SYNTAX[type.kind])} THEN {text} END)"
    if type.kind == "time":
        written = dialect.concat([dialect.string("2000-01-02 "), written])
    if type.kind in ("time", "datetime"):
        moment = dialect.form("json.datetime", written)
        return replace(field, value=dialect.recast(moment, "datetime", "time") if type.kind == "time" else moment)
    return replace(
        field, value=dialect.form(f"parse.{type.kind}", written), type=types.FLOAT if type.kind == "float" else type
    )


def _custom(column: Column) -> bool:
    plain = Column(type=column.type, missing_values=(), format=column.format if column.type.kind == "string" else None)
    return any(getattr(column, name) != getattr(plain, name) for name in Spelling.model_fields)
