"""The column constraints. Each class holds one constraint's parameters, its wording and its meaning."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar

from pydantic import Field, WithJsonSchema

from rowgate.contract.base import Part, Policy, Unenforceable
from rowgate.contract.spelling import directives
from rowgate.expressions import functions, tree, types
from rowgate.expressions.arithmetic import calculate
from rowgate.expressions.pattern_texts import as_whole, respelt
from rowgate.expressions.regex import Regex, parse_regex
from rowgate.expressions.tree import Expr, compare, literal, negate
from rowgate.expressions.values import as_utc, canonical_json, parse_value
from rowgate.wording import listing, plural, quote

LENGTHS = ("min_length", "max_length")
BOUNDS = ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum")
LIMITS = (*BOUNDS, "multiple_of")  # each takes one value of the column's type
_FLOAT_SLACK, _FLOAT32_SLACK = 2.0**-50, 2.0**-22


@dataclass(frozen=True)
class Subject:
    """The column under a constraint."""

    value: Expr  # null where the cell is missing or is not of its type
    missing: Expr
    declared: types.DataType
    format: str | None = None
    absent: Expr = tree.FALSE  # whether a missing value is not there at all, rather than null

    def require(self, *kinds: str) -> None:
        if self.value.kind == "any":
            raise ValueError("This constraint needs the column to have a type.")
        if self.value.kind not in kinds:
            raise ValueError(f"This constraint does not apply to a column of type {self.declared}.")

    def literal(self, written: Any) -> Expr:
        return literal(self.read(written))

    def read(self, written: Any) -> Any:
        """A value from the contract, in the column's own format or else in the standard one."""
        if isinstance(written, str) and self.format and "%" in self.format:
            try:
                moment = as_utc(datetime.strptime(written, "".join(directives(self.format))))
            except ValueError:
                pass
            else:
                written = {"date": moment.date(), "time": moment.time()}.get(self.declared.kind, moment)
        return parse_value(written, self.declared)


@dataclass(frozen=True)
class Meaning:
    fails: Expr
    expected: str  # completes "Expected ..."
    problem: str  # completes "The value ... in column ..."
    near: tuple[str, ...] = ()  # texts that a failing value may be a slip for


class Constraint(Policy):
    shorthand = "value"
    value: Any

    def meaning(self, subject: Subject) -> Meaning:
        """Raises ValueError if the constraint does not suit the column."""
        raise NotImplementedError

    def as_native(self) -> Any:
        """The value under which a contract file's key means the same. None if an imported constraint has none."""
        return self.value


class Required(Constraint):
    value: bool = True

    def meaning(self, subject: Subject) -> Meaning:
        return Meaning(subject.missing, "a value in every row", "is missing, but a value is required")


class Unique(Policy):
    """Not a `Constraint`: it is a key of one column, and looks at more than one row."""

    shorthand = "value"
    nulls_differ: ClassVar[bool] = True
    value: bool = True


class _Bound(Constraint):
    value: Annotated[Any, WithJsonSchema({"type": ["number", "string"]})]
    holds: ClassVar[str]
    words: ClassVar[tuple[str, str]]  # for numbers, and for time

    def meaning(self, subject: Subject) -> Meaning:
        subject.require(*types.NUMERIC, *types.TEMPORAL, *["string"] * (subject.declared.name == "yearmonth"))
        expected = f"{self.words[subject.value.kind not in types.NUMERIC]} {self.value}"
        fails = negate(compare(self.holds, subject.value, subject.literal(self.value)))
        return Meaning(fails, expected, f"is out of range (expected {expected})")


class Minimum(_Bound):
    holds, words = "ge", ("at least", "no earlier than")


class Maximum(_Bound):
    holds, words = "le", ("at most", "no later than")


class ExclusiveMinimum(_Bound):
    holds, words = "gt", ("more than", "later than")


class ExclusiveMaximum(_Bound):
    holds, words = "lt", ("less than", "earlier than")


class MultipleOf(Constraint):
    value: Annotated[Any, WithJsonSchema({"type": ["number", "string"]})]

    def meaning(self, subject: Subject) -> Meaning:
        subject.require(*types.NUMERIC)
        step = subject.literal(self.value)
        if not 0 < subject.read(self.value) < float("inf"):
            raise ValueError("This should be a number above 0.")
        if subject.value.kind == "float":  # in binary, 0.3 is no multiple of 0.1
            steps, size = calculate("divide", subject.value, step), functions.FUNCTIONS["ABS"]
            miss = size(calculate("subtract", steps, functions.round_to(steps, 0)))
            slack = _FLOAT32_SLACK if subject.value.type == types.FLOAT32 else _FLOAT_SLACK
            holds = compare("le", miss, calculate("multiply", size(steps), literal(slack)))
        else:
            holds = compare("eq", calculate("remainder", subject.value, step), literal(0))
        return Meaning(negate(holds), f"a multiple of {self.value}", f"is not a multiple of {self.value}")


class _Length(Constraint):
    value: int = Field(ge=0)
    breaks: ClassVar[str]
    words: ClassVar[tuple[str, str]]

    def meaning(self, subject: Subject) -> Meaning:
        subject.require("string", *types.NESTED)
        unit = {"string": "character", "array": "item", "object": "key"}[subject.value.kind]
        expected = f"{self.words[0]} {plural(self.value, unit)}"
        fails = compare(self.breaks, functions.length(subject.value), literal(self.value))
        return Meaning(fails, expected, f"is too {self.words[1]} (expected {expected})")


class MinLength(_Length):
    breaks, words = "lt", ("at least", "short")


class MaxLength(_Length):
    breaks, words = "gt", ("at most", "long")


class Pattern(Constraint):
    value: str
    anywhere: ClassVar[bool] = False  # other formats look for theirs in any part of the text

    def regex(self) -> Regex:
        return parse_regex(self.value)

    def meaning(self, subject: Subject) -> Meaning:
        subject.require("string")
        fails = negate(functions.matches(subject.value, self.regex() if self.anywhere else self.regex().anchored()))
        return Meaning(fails, f"text that matches {self.value}", f"does not match the pattern {self.value}")

    def as_native(self) -> Any:
        try:
            text = respelt(self.value, self.regex())
        except Unenforceable:
            return None
        return as_whole(text) if text is not None and self.anywhere else text


class Enum(Constraint):
    value: tuple[Any, ...] = Field(min_length=1)

    def meaning(self, subject: Subject) -> Meaning:
        value = subject.value
        if value.kind in types.NESTED:
            value = Expr("json_text", types.STRING, (value,))
        elif subject.declared.kind == "any":  # compared as text, as it would be in a file
            value = tree.convert(value, types.STRING)
        else:
            subject.require("string", "boolean", *types.NUMERIC, *types.TEMPORAL)
        if None in self.value:
            raise ValueError("Leave null out of the list: a null value fails only `required`.")
        options = [subject.literal(option) for option in self.value]
        texts = tuple(option.value for option in options if subject.declared.kind == "string")
        expected = "one of " + listing(map(quote, texts) if texts else map(str, self.value))
        return Meaning(negate(tree.is_in(value, options)), expected, f"is not allowed (expected {expected})", texts)


class JsonSchema(Constraint):
    value: dict[str, Any]

    @classmethod
    def expand(cls, data: Any) -> Any:
        # The bare value is a mapping too. JSON Schema has no keyword called "value".
        return {"value": data} if isinstance(data, Mapping) and "value" not in data else super().expand(data)

    def meaning(self, subject: Subject) -> Meaning:
        from jsonschema import Draft202012Validator, SchemaError, validators

        subject.require(*types.NESTED)
        try:
            validators.validator_for(self.value, Draft202012Validator).check_schema(self.value)
        except SchemaError as error:
            raise ValueError(f"This is not a valid JSON Schema: {error.message}.") from None
        text = Expr("json_text", types.STRING, (subject.value,))
        fails = negate(Expr("fits_json_schema", types.BOOLEAN, (text,), canonical_json(self.value)))
        return Meaning(fails, "a value that fits the column's JSON Schema", "does not fit the column's JSON Schema")


class Constraints(Part):
    """The keys of a column that constrain its values. A key's name is its check's kind."""

    required: Required | None = Field(default=None, description="No value is null.")
    unique: Unique | None = Field(default=None, description="No value appears twice.")
    minimum: Minimum | None = Field(default=None, description="The lowest value allowed.")
    maximum: Maximum | None = Field(default=None, description="The highest value allowed.")
    exclusive_minimum: ExclusiveMinimum | None = Field(default=None, description="Every value is above this.")
    exclusive_maximum: ExclusiveMaximum | None = Field(default=None, description="Every value is below this.")
    multiple_of: MultipleOf | None = Field(default=None, description="Every value is a whole multiple of this.")
    min_length: MinLength | None = Field(default=None, description="The fewest characters, items or keys.")
    max_length: MaxLength | None = Field(default=None, description="The most characters, items or keys.")
    pattern: Pattern | None = Field(default=None, description="An RE2 pattern that the whole value matches.")
    enum: Enum | None = Field(default=None, description="The values allowed.")
    json_schema: JsonSchema | None = Field(default=None, description="A JSON Schema that every array or object fits.")

    def constraints(self) -> Iterator[tuple[str, Constraint]]:
        for kind in Constraints.model_fields:
            constraint = getattr(self, kind)
            if isinstance(constraint, Constraint) and not (kind == "required" and not constraint.value):
                yield kind, constraint
