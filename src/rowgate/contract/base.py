"""What the parts of a contract share: immutability, strict keys, and errors that say where."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, NoReturn, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from rowgate.errors import ContractError
from rowgate.wording import quote, suggestion

KeyPath = tuple[str | int, ...]
Problem = tuple[KeyPath, str]
_T = TypeVar("_T")


class Invalid(ValueError):
    """Problems below the part that is being validated, each with the keys that lead to it."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0][1])
        self.problems = problems


class Unenforceable(Exception):
    """A constraint that is valid where it was written, but that Rowgate cannot run. Its check is an error."""


def problems_in(error: ValidationError) -> Iterator[Problem]:
    for detail in error.errors():
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Invalid):
            yield from (((*detail["loc"], *path), message) for path, message in cause.problems)
        elif cause:
            yield detail["loc"], str(cause)
        else:
            yield detail["loc"], _PLAIN_WORDS.get(detail["type"]) or detail["msg"].replace("Input", "This") + "."


_PLAIN_WORDS = {
    "bool_parsing": "This should be true or false.",
    "bool_type": "This should be true or false.",
    "dict_type": "This should be a mapping of names to values.",
    "int_parsing": "This should be a whole number.",
    "missing": "This key is required.",
    "model_type": "This should be a mapping of keys to values.",
    "too_short": "This cannot be empty.",
    "tuple_type": "This should be a list, like [a, b].",
}


def describe(problem: Problem) -> str:
    path, message = problem
    return f"{'.'.join(map(str, path))}: {message}" if path else message


class Part(BaseModel):
    """A part of a contract. `shorthand` names the field that a bare value stands for."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    shorthand: ClassVar[str | None] = None

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise ContractError("\n".join(map(describe, problems_in(error)))) from None

    # Without this, Pydantic would call the method above for nested parts too, and lose their paths.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def expand(cls, data: Any) -> Any:
        """The long form of what was written."""
        return {cls.shorthand: data} if cls.shorthand and not isinstance(data, Mapping | cls) else data

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        data = cls.expand(data)
        if isinstance(data, Mapping) and (unknown := [key for key in data if key not in cls.model_fields]):
            raise Invalid(*(((str(key),), cls._unknown(str(key), data[key])) for key in unknown))
        return data

    @classmethod
    def _unknown(cls, key: str, value: object) -> str:
        nearest = suggestion(_OTHER_SPELLINGS.get(key, key), cls.model_fields)
        if value is None and not nearest:
            nearest = " Inside {...}, a value that holds a comma needs quotes."
        return f"Unknown key {quote(key)}.{nearest or ' The keys here are ' + ', '.join(cls.model_fields) + '.'}"


_OTHER_SPELLINGS = {
    "checks": "rules",
    "fields": "columns",
    "max": "maximum",
    "min": "minimum",
    "not_null": "required",
    "nullable": "required",
    "regex": "pattern",
    "separator": "delimiter",
    "severity": "on_fail",
}


class FrozenDict(dict[str, _T]):
    """Compiled plans are cached by contract, so a contract must not change under them."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A contract cannot be changed. Build a new one.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, _T]]]:
        return type(self), (dict(self),)


Named = Annotated[dict[str, _T], AfterValidator(FrozenDict)]
Text = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
Names = Annotated[
    tuple[Text, ...],
    Field(min_length=1),
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names, json_schema_input_type=list[str] | str),
]


@dataclass(frozen=True)
class Amount:
    """A number of rows, or a percentage of them."""

    number: Decimal = Decimal(0)
    percent: bool = False
    exclusive: bool = False  # it must not be reached

    def __bool__(self) -> bool:
        return self.number > 0

    def __str__(self) -> str:
        return f"{'<' * self.exclusive}{self.number}{'%' * self.percent}"

    def allows(self, count: int, rows: int) -> bool:
        numerator, denominator = self.number.as_integer_ratio()
        room = numerator * (rows if self.percent else 1) - count * denominator * (100 if self.percent else 1)
        return not count or (room > 0 if self.exclusive else room >= 0)


_PERCENTAGE = r"(?:< ?)?([0-9]+(?:\.[0-9]*)?|\.[0-9]+) ?%"


def parse_amount(value: object) -> Amount:
    text = str(value)
    if re.fullmatch("[0-9]+", text):
        return Amount(Decimal(text))
    if (match := re.fullmatch(_PERCENTAGE, text)) and Decimal(match[1]) <= 100:
        return Amount(Decimal(match[1]), percent=True, exclusive=text.startswith("<"))
    raise ValueError(f"{quote(text)} is neither a whole count, like 10, nor a percentage up to 100%, like 0.5%.")


AmountField = Annotated[
    Amount,
    PlainValidator(parse_amount),
    PlainSerializer(str),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string", "pattern": f"^{_PERCENTAGE}$"}]}),
]


class Policy(Part):
    """What a failure means."""

    on_fail: Literal["block", "warn"] = Field(
        default="block", description="Whether a failure fails the run or only warns."
    )
    tolerance: AmountField = Field(
        default=Amount(), description="How many failing rows still pass: a count, or a percentage such as 0.5%."
    )
