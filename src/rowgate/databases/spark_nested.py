"""Values inside Spark's arrays, structs and maps. Their types are known, so what their JSON would be is too."""

from dataclasses import dataclass, replace

from rowgate.databases.dialect import Dialect, Field, Native, Unsupported
from rowgate.expressions import types

_NOTHING = Native("", "void")
_JSON_KINDS = {**dict.fromkeys(types.NUMERIC, "number"), **{kind: kind for kind in ("boolean", *types.NESTED)}}


@dataclass(frozen=True)
class TypedValue:
    dialect: Dialect
    sql: str
    native: Native
    present: str = "TRUE"  # whether its key is there

    @property
    def typed(self) -> Field:
        return self.dialect.field(self.sql, self.native, None)

    @property
    def kind(self) -> str:
        if self.native.type == "variant":
            raise Unsupported("Rowgate cannot look inside a variant in Spark.")
        kind = _JSON_KINDS.get(self.typed.type.kind, "string")
        return f"(CASE WHEN {self.sql} IS NOT NULL THEN '{kind}' WHEN {self.present} THEN 'null' END)"

    @property
    def text(self) -> str:
        field, dialect = self.typed, self.dialect
        match field.type.kind:
            case "array" | "object":
                return field.shown or ""
            case "float":
                return dialect.cast(self.sql, "string")
            case "decimal" if field.type.scale:  # a cast writes small ones with an exponent, unless ANSI mode is on
                picture = "9" * (field.type.precision - field.type.scale) + "." + "0" * field.type.scale
                return f"REPLACE(TO_CHAR({self.sql}, 'MI{picture}'), ' ', '')"
            case "datetime":
                day = dialect.cast(dialect.form("datetime_to_date", field.value), "string")
                return dialect.concat([day, "'T'", self._clock(field.value)])
            case "time":
                return self._clock(field.value)
        return dialect.cast(field.value, "string")

    def _clock(self, micros: str) -> str:
        parts = (self.dialect.form(f"date_part.{unit}", micros) for unit in ("hour", "minute", "second"))
        return f"FORMAT_STRING('%02d:%02d:%02d.%06d', {', '.join(parts)}, PMOD({micros}, 1000000))"

    @property
    def members(self) -> str:
        if self.native.type == "map":
            return f"MAP_KEYS({self.sql})"
        if self.native.type == "array":
            return self.sql
        # A struct's null field stands for a key that the object lacks.
        known = ", ".join(f"{self.field(part.name).sql} IS NOT NULL" for part in self.native.parts) or "FALSE"
        return f"IF({self.sql} IS NULL, NULL, FILTER(ARRAY({known}), known -> known))"

    def item(self, alias: str) -> TypedValue:
        if self.native.type != "array":
            return self._absent()
        return TypedValue(self.dialect, alias, self.native.parts[0])

    def any_item(self, alias: str, condition: str) -> str:
        return f"EXISTS({self.sql}, {alias} -> {condition})" if self.native.type == "array" else "FALSE"

    def field(self, name: str) -> TypedValue:
        if self.native.type == "map":
            key = TypedValue(self.dialect, "entry.key", self.native.parts[0]).text
            entry = f"GET(FILTER(MAP_ENTRIES({self.sql}), entry -> {key} = {self.dialect.string(name)}), 0)"
            return TypedValue(self.dialect, f"{entry}.value", self.native.parts[1], f"{entry} IS NOT NULL")
        parts = self.native.parts if self.native.type == "struct" else ()
        alike = [part for part in parts if part.name.upper().lower() == name.upper().lower()]
        if name not in (part.name for part in alike):
            return self._absent()
        if len(alike) > 1:
            raise Unsupported("Spark cannot tell apart the fields of a struct whose names differ only by case.")
        # After a bare column, a session can read the quoted name as a pattern.
        return TypedValue(self.dialect, f"COALESCE({self.sql}).{self.dialect.identifier(name)}", alike[0])

    def _absent(self) -> TypedValue:
        return replace(self, sql="NULL", native=_NOTHING, present="FALSE")
