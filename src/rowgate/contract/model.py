"""Columns and contracts."""

from __future__ import annotations  # without it, Pydantic fails on Named[Column] inside Column

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from rowgate.contract.base import (
    Amount,
    AmountField,
    FrozenDict,
    Invalid,
    KeyPath,
    Named,
    Policy,
    Problem,
    Text,
    Unenforceable,
)
from rowgate.contract.constraints import Constraints, Subject
from rowgate.contract.reading import Read
from rowgate.contract.rules import ForeignKey, Key, Rule
from rowgate.contract.spelling import Spelling, formatted_kind, require_format
from rowgate.expressions import tree, types
from rowgate.expressions.types import DataType
from rowgate.expressions.values import duration_text
from rowgate.wording import quote, suggestion

_TYPE_SCHEMA = {"anyOf": [{"enum": list(types.TYPES)}, {"type": "string", "pattern": f"^{types.DECIMAL_SYNTAX}$"}]}
Type = Annotated[DataType, PlainValidator(types.parse_type), PlainSerializer(str), WithJsonSchema(_TYPE_SCHEMA)]


@dataclass(frozen=True)
class Unchecked:
    """Something that an imported contract says, and that Rowgate cannot run."""

    id: str
    kind: str
    column: str | None
    reason: str
    is_prose: bool = False  # it is listed, and is no error
    written: str = ""  # it tells two versions apart


@dataclass(frozen=True, eq=False)
class PolarsRule:
    """A condition on each row that only Polars can work out."""

    id: str
    kind: str
    column: str | None
    columns: tuple[str, ...]  # those that it names
    text: str
    holds: Any
    policy: Policy


class Column(Constraints, Spelling):
    """One column: its type, its constraints, and how text sources spell it."""

    shorthand = "type"
    type: Type = Field(default=types.ANY, description="The type of the column's values.")
    description: str | None = None
    tags: Named[Text] = Field(default_factory=FrozenDict, description="Labels for catalogues. Not checked.")
    sensitive: bool = Field(default=False, description="Keep the column's values out of every report and message.")
    optional: bool = Field(default=False, description="The column may be absent. It then reads as null.")
    items: Column | None = Field(default=None, description="What each item of an array or a list is.")
    columns: Named[Column] | None = Field(default=None, description="The fields of an object.")
    validator: Policy | None = Field(default=None, description="What a failure of the model's own code here means.")
    delimiter: str = Field(default=",", min_length=1, description="What separates the items of a list.")

    if TYPE_CHECKING:

        def __init__(self, /, **options: Any) -> None: ...

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {} if data is None else super().expand(data)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.format:
            try:
                require_format(self.format, self.type)
            except ValueError as error:
                raise Invalid((("format",), str(error))) from None
        if self.items and self.type.name not in ("array", "list"):
            raise Invalid((("items",), "Only an array or a list has items."))
        if self.items and self.type.name == "list" and self.items.type.kind in types.NESTED:
            raise Invalid((("items",), "The items of a list are plain values. Use an array."))
        if self.columns and self.type.name != "object":
            raise Invalid((("columns",), "Only an object has columns."))
        return self

    @property
    def exact(self) -> Any:
        """If Polars must hold it in a certain type: an object with that `dtype`, and `validate_dtype`."""
        return None

    @property
    def conceals(self) -> bool:
        """Whether it, or anything inside it, is sensitive."""
        return self.sensitive or any(part.conceals for _, part in self.parts())

    def typed(self, written: Any) -> Any:
        """A bound or an allowed value as JSON would hold it: a number, a Boolean, or text in the standard spelling."""
        value = Subject(tree.FALSE, tree.FALSE, self.type, self.format).read(written)
        if self.type.kind in types.NESTED:
            return json.loads(value)
        if isinstance(value, Decimal):
            return str(value) if not value.is_finite() else int(value) if value == value.to_integral_value() else value
        if isinstance(value, timedelta):
            return duration_text(value)
        return value.isoformat() if isinstance(value, date | time) else value

    def parts(self) -> Iterator[tuple[KeyPath, Column]]:
        if self.items:
            yield ("items",), self.items
        for name, field in (self.columns or {}).items():
            yield ("columns", name), field

    def as_part(self) -> Column:
        """Inside an array or an object, no text means missing unless the contract says so."""
        return self if "missing_values" in self.model_fields_set else self.model_copy(update={"missing_values": ()})

    def descendants(
        self, path: str, steps: tuple[str | None, ...] = (), secret: bool = False
    ) -> Iterator[tuple[tuple[str | None, ...], str, Column, bool]]:
        """Each part at any depth: the steps to it, its path like lines[].sku, itself, and whether it is sensitive."""
        secret |= self.sensitive
        for step, part in [*([(None, self.items)] if self.items else []), *(self.columns or {}).items()]:
            inner = path + ("[]" if step is None else f".{step}")
            yield (*steps, step), inner, part, secret or part.conceals
            yield from part.descendants(inner, (*steps, step), secret)

    def problems(self) -> Iterator[Problem]:
        value = tree.column("", self.type)
        for kind, constraint in self.constraints():
            try:
                constraint.meaning(Subject(value, tree.is_null(value), self.type, self.format))
            except Unenforceable:
                pass
            except ValueError as error:
                yield (kind,), str(error)
        try:
            self.require_unambiguous()
        except ValueError as error:
            yield (), str(error)
        for path, part in self.parts():
            yield from _below(path, part.problems())


class Contract(Spelling):
    """What a table must look like."""

    name: str | None = Field(default=None, description="The table's name in reports and foreign keys.")
    description: str | None = None
    source: Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)] | None = Field(
        default=None, description="The data that is checked by default, relative to this file."
    )
    model: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        default=None, description="A Pydantic model, as module:Class, that describes the records."
    )
    validator: Policy | None = Field(default=None, description="What a failure of the model's own validators means.")
    read: Read = Field(default_factory=Read)
    columns: Named[Column] = Field(default_factory=FrozenDict)
    primary_key: Key | None = Field(default=None, description="The columns that identify a row. They are required.")
    unique_keys: tuple[Key, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    rules: Named[Rule] = Field(default_factory=FrozenDict)
    extra_columns: Literal["keep", "drop", "forbid"] = Field(
        default="keep", description="What to do with other columns."
    )
    ordered: bool = Field(default=False, description="The columns must come in the contract's order.")
    allow_empty: bool = Field(default=False, description="A table with no rows passes.")
    max_quarantined: AmountField = Field(
        default=Amount(Decimal(50), True), description="The most rows that may be set aside."
    )

    _folder: Path = Path()
    _files: tuple[Path, ...] = ()

    if TYPE_CHECKING:

        def __init__(self, /, **options: Any) -> None: ...

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or data.get("model") is None:
            return data
        from rowgate.models.merging import with_model

        return with_model(data)

    def __hash__(self) -> int:
        return hash((self.name, *self.columns))

    @property
    def folder(self) -> Path:
        """What the contract's paths are relative to."""
        return self._folder

    @property
    def files(self) -> tuple[Path, ...]:
        """The file that it was read from, and those of its rules. Nothing, if it came from elsewhere."""
        return self._files

    @property
    def sensitive(self) -> frozenset[str]:
        return frozenset(name for name, column in self.columns.items() if column.conceals)

    @property
    def polars_rules(self) -> tuple[PolarsRule, ...]:
        return ()

    @property
    def unchecked(self) -> tuple[Unchecked, ...]:
        return ()

    @property
    def check_names(self) -> Mapping[str, str]:
        """The ids that an imported contract gives to checks on columns, by the ids that they would have."""
        return {}

    @property
    def passed_over(self) -> tuple[str, ...]:
        """The keys of an imported contract that only describe, and have no place here."""
        return ()

    @property
    def physical_types(self) -> Mapping[str, str]:
        """How an imported contract says that its columns are stored. It is not checked."""
        return {}

    @property
    def stored_name(self) -> str | None:
        """What its table is called in a database."""
        return self.name

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is doubtful about the file that the contract came from."""
        return ()

    @property
    def may_empty_a_table(self) -> bool:
        """An imported contract allows no rows only because its format cannot say otherwise."""
        return self.allow_empty

    def setting(self, name: str, value: object) -> str:
        """How a user would write an option in this kind of contract."""
        written = f"{name}: {json.dumps(value, ensure_ascii=False)}"
        return f"read: {{{written}}}" if name in Read.model_fields and name != "format" else written

    def to_yaml(self) -> str:
        """The contract as a file. If that would lose something of an imported one, it raises."""
        from rowgate.writers import lossless_text

        return lossless_text(self)

    def located(self, file: Path, default_name: str) -> Self:
        """A copy that knows the file it came from."""
        copy = self.model_copy(update={"name": self.name or default_name})
        copy._folder, copy._files = file.parent, (file,)
        return copy

    def spelt(self, name: str) -> Column:
        """The column, with the table's ways of spelling filled in where it has none of its own."""
        column = self.columns[name]
        inherited = (self.model_fields_set & Spelling.model_fields.keys()) - column.model_fields_set
        if self.format and formatted_kind(self.format) != column.type.kind:
            inherited.discard("format")
        return column.model_copy(update={key: getattr(self, key) for key in inherited}) if inherited else column

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format:
            try:
                formatted_kind(self.format)
            except ValueError as error:
                raise Invalid((("format",), str(error))) from None
        if problems := [*self._column_problems(), *self._name_problems(), *self._rule_problems()]:
            raise Invalid(*problems)
        return self

    def _column_problems(self) -> Iterator[Problem]:
        for name in self.columns:
            yield from _below(("columns", name), self.spelt(name).problems())
        parts = [part for column in self.columns.values() for _, _, part, _ in column.descendants("")]
        if not self.model and (self.validator or any(part.validator for part in (*self.columns.values(), *parts))):
            yield (), "`validator` applies to a contract that names a `model`."

    def _name_problems(self) -> Iterator[Problem]:
        lists: dict[KeyPath, tuple[str, ...]] = {("primary_key",): self.primary_key.columns if self.primary_key else ()}
        lists |= {("unique_keys", index): key.columns for index, key in enumerate(self.unique_keys)}
        lists |= {("rules", name, "group_by"): rule.group_by or () for name, rule in self.rules.items()}
        for index, key in enumerate(self.foreign_keys):
            lists["foreign_keys", index, "columns"] = key.columns
            if not key.references.table:
                lists["foreign_keys", index, "references"] = key.parent_columns
        for path, names in lists.items():
            if len(set(names)) < len(names):
                yield path, "A column is named twice."
            for name in names:
                if name not in self.columns:
                    yield path, f"There is no column {quote(name)}.{suggestion(name, self.columns)}"

    def _rule_problems(self) -> Iterator[Problem]:
        columns = {name: tree.column(name, column.type) for name, column in self.columns.items()}
        for name, rule in self.rules.items():
            owner, _, kind = name.rpartition(".")
            if (
                name in OWN_CHECK_IDS
                or (self.model and name == "validator")
                or (owner in self.columns and kind.isidentifier())
            ):
                yield ("rules", name), "This name belongs to one of Rowgate's own checks. Choose another."
            try:
                (rule.typed_where if rule.expect is None else rule.typed)(columns)
            except Invalid as error:
                yield from _below(("rules", name), iter(error.problems))


OWN_CHECK_IDS = (
    "empty",
    "primary_key",
    "extra_column",
    "extra_cell",
    "missing_cell",
    "malformed",
    "descriptor",
    "max_quarantined",
)


def _below(path: KeyPath, problems: Iterator[Problem]) -> Iterator[Problem]:
    return (((*path, *below), message) for below, message in problems)
