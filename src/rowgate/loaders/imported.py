"""What the loaders of ODCS and JSON Schema share: a contract that remembers what it could not take in."""

from collections.abc import Mapping
from typing import Any

from rowgate.contract.base import Invalid, KeyPath, Unenforceable
from rowgate.contract.constraints import Pattern
from rowgate.contract.model import Contract, Unchecked
from rowgate.expressions.regex import Regex, parse_regex

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_HEX = "[0-9A-Fa-f]{1,4}"
_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"


def _ipv6() -> str:
    """Eight groups, of which :: stands for one or more, and an IPv4 address for the last two."""
    last_two = f"(?:{_HEX}:{_HEX}|{_IPV4})"
    after = [*(f"(?:{_HEX}:){{{count}}}{last_two}" for count in range(5, -1, -1)), _HEX, ""]
    before = ["", *(f"(?:(?:{_HEX}:){{0,{count}}}{_HEX})?" for count in range(7))]
    return "|".join([f"(?:{_HEX}:){{6}}{last_two}", *map("::".join, zip(before, after, strict=True))])


# The formats of strings that a contract has, and patterns for those that it lacks.
STRING_FORMATS = {"email": "email", "uuid": "uuid", "uri": "uri", "url": "uri", "byte": "binary"}
FORMAT_PATTERNS = {"ipv4": _IPV4, "ipv6": _ipv6(), "hostname": rf"{_LABEL}(?:\.{_LABEL})*"}


class Imported(Contract):
    _warnings: tuple[str, ...] = ()
    _unchecked: tuple[Unchecked, ...] = ()
    _check_names: Mapping[str, str] = {}
    _descriptive: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings

    @property
    def unchecked(self) -> tuple[Unchecked, ...]:
        return self._unchecked

    @property
    def check_names(self) -> Mapping[str, str]:
        return self._check_names

    @property
    def passed_over(self) -> tuple[str, ...]:
        return self._descriptive

    @property
    def may_empty_a_table(self) -> bool:
        return False


class EcmaPattern(Pattern):
    anywhere = True

    def regex(self) -> Regex:
        try:
            return parse_regex(self.value)
        except ValueError as error:
            if "RE2" not in str(error):
                raise
            raise Unenforceable(f"{error} Rewrite it, or skip this check.") from None


_NOUNS: dict[Any, str] = {dict: "a mapping of keys to values", list: "a list", str: "text", bool: "true or false"}


def at(mapping: Mapping[str, Any], key: str, kind: Any, path: KeyPath) -> Any:
    """The key's value, which must be of this kind. If it has none, the kind's empty value."""
    return kind() if mapping.get(key) is None else shaped(mapping[key], kind, (*path, key))


def shaped(value: Any, kind: Any, path: KeyPath) -> Any:
    if kind is str and type(value) in (int, float):
        return str(value)
    if not isinstance(value, kind):
        raise Invalid((path, f"This should be {_NOUNS[kind]}."))
    return value
