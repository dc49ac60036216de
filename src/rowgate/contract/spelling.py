"""How text sources spell values: the options, and the formats of strings, dates and times."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from rowgate.contract.base import Part, Text
from rowgate.expressions.types import DataType
from rowgate.wording import quote

Character = Annotated[str, Field(min_length=1, max_length=1)]


class Spelling(Part):
    """Set on a column, or on the table for all its columns."""

    format: str | None = Field(
        default=None,
        description="How dates and times are written, such as %d/%m/%Y. For a string: email, uri, uuid or binary.",
    )
    decimal_char: Character = Field(default=".", description="The decimal mark.")
    group_char: Character | None = Field(default=None, description="The thousands separator.")
    bare_number: bool = Field(
        default=True, description="If false, text around a number, such as a currency sign, is ignored."
    )
    true_values: tuple[Text, ...] = Field(
        default=("true", "True", "TRUE", "1"), description="The texts that mean true."
    )
    false_values: tuple[Text, ...] = Field(
        default=("false", "False", "FALSE", "0"), description="The texts that mean false."
    )
    missing_values: tuple[Text, ...] = Field(default=("",), description="The texts that mean null.")

    def require_unambiguous(self) -> Self:
        if self.decimal_char == self.group_char:
            raise ValueError(f"decimal_char and group_char are both {quote(self.group_char)}. They must differ.")
        if any(mark and mark in "0123456789+-" for mark in (self.decimal_char, self.group_char)):
            raise ValueError("decimal_char and group_char cannot be a digit or a sign.")
        if both := set(self.true_values) & set(self.false_values):
            raise ValueError(f"{quote(min(both))} is among both true_values and false_values.")
        return self

    @model_validator(mode="after")
    def _valid_directives(self) -> Self:
        if self.format and "%" in self.format:
            directives(self.format)
        return self


_LABEL = r"[\p{L}\p{N}](?:[\p{L}\p{N}-]*[\p{L}\p{N}])?"
_ATOM = r"[\p{L}\p{N}!#$%&'*+/=?^_`{|}~-]+"
_BASE64 = "[A-Za-z0-9+/]"

# What a string of each format looks like, and what a message calls it.
STRING_FORMATS = {
    "email": (rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})+", "email address"),
    "uri": (r"[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20\x7f<>\x22]+", "URI"),
    "uuid": (r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "UUID"),
    "binary": (rf"(?:{_BASE64}{{4}})*(?:{_BASE64}{{2}}==|{_BASE64}{{3}}=)?", "base64 text"),
}
_OTHER_FORMATS = {"geopoint": ("array", "object"), "geojson": ("topojson",), "string": tuple(STRING_FORMATS)}

# What each directive matches, and how a message shows it.
DIRECTIVES = {
    "%Y": (r"(?:[0-9]{3}[1-9]|[0-9]{2}[1-9]0|[0-9][1-9]00|[1-9]000)", "YYYY"),
    "%y": (r"[0-9]{2}", "YY"),
    "%m": (r"[0-9]{1,2}", "MM"),
    "%b": (r"[A-Za-z]{3}", "Mon"),
    "%B": (r"[A-Za-z]{3,9}", "Month"),
    "%d": (r"[0-9]{1,2}", "DD"),
    "%j": (r"[0-9]{1,3}", "DDD"),
    "%G": (r"[0-9]{4}", "YYYY"),
    **dict.fromkeys(("%V", "%W", "%U"), (r"[0-9]{1,2}", "WW")),
    **dict.fromkeys(("%u", "%w"), ("[0-7]", "D")),
    "%a": (r"[A-Za-z]{3}", "Day"),
    "%A": (r"[A-Za-z]{6,9}", "Weekday"),
    "%H": (r"[0-9]{1,2}", "hh"),
    "%I": (r"[0-9]{1,2}", "hh"),
    "%M": (r"[0-9]{1,2}", "mm"),
    "%S": (r"[0-5]?[0-9]", "ss"),
    "%f": (r"[0-9]{1,9}", "fff"),
    "%p": (r"[AaPp][Mm]", "AM"),
    "%z": (r"(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)", "+hh:mm"),
    "%Z": (r"(?:UTC|GMT)", "UTC"),
    "%%": ("%", "%"),
}
_ABBREVIATIONS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%.f": ".%f", "%:z": "%z"}
DATE_DIRECTIVES = frozenset({"%Y", "%y", "%m", "%b", "%B", "%d", "%j", "%G"})
TIME_DIRECTIVES = frozenset({"%H", "%I", "%M", "%S"})


def directives(format: str) -> list[str]:
    """A date format, cut into directives and single characters."""
    parts: list[str] = []
    for part in re.findall(r"%[-.:]?.?|.", format, re.DOTALL):
        part = part.replace("%-", "%")
        if part in _ABBREVIATIONS:
            parts += directives(_ABBREVIATIONS[part])
        elif part.startswith("%") and part not in DIRECTIVES:
            raise ValueError(f"A format cannot hold {quote(part)}. The directives are {' '.join(DIRECTIVES)}.")
        else:
            parts.append(part)
    return parts


def formatted_kind(format: str) -> str:
    """Whether a format spells a date, a time or a datetime."""
    parts = directives(format)
    has_date, has_time = DATE_DIRECTIVES.intersection(parts), TIME_DIRECTIVES.intersection(parts)
    if not has_date and not has_time:
        raise ValueError(f"{quote(format)} is not a date format. Write one like %d/%m/%Y.")
    return "datetime" if has_date and has_time else "date" if has_date else "time"


def require_format(format: str, type: DataType) -> None:
    if type.kind in ("date", "time", "datetime"):
        if format != "any":
            formatted_kind(format)
    elif format not in (known := _OTHER_FORMATS.get(type.name, ())):
        raise ValueError(f"The formats of {type} are {', '.join(known)}." if known else f"{type} takes no format.")


def picture(format: str) -> str:
    """A date format as a person would write it: DD/MM/YYYY."""
    return "".join(DIRECTIVES[part][1] if part in DIRECTIVES else part for part in directives(format))
