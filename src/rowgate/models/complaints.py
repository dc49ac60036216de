"""Sorts Pydantic's errors into the contract's checks."""

import json
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core.core_schema import ErrorType

from rowgate.contract.model import Contract
from rowgate.models.describing import Place, describe
from rowgate.models.forms import plain_form
from rowgate.models.places import places
from rowgate.showing import plain
from rowgate.wording import WITHHELD, shorten

_KINDS = {
    "missing": "required",
    "greater_than_equal": "minimum",
    "less_than_equal": "maximum",
    "greater_than": "exclusive_minimum",
    "less_than": "exclusive_maximum",
    **dict.fromkeys(("too_short", "string_too_short"), "min_length"),
    **dict.fromkeys(("too_long", "string_too_long"), "max_length"),
    "string_pattern_mismatch": "pattern",
    **dict.fromkeys(("literal_error", "enum"), "enum"),
    "extra_forbidden": "extra_column",
    **dict.fromkeys(("value_error", "assertion_error", "multiple_of", "finite_number", "uuid_version"), "validator"),
    **{f"{moment}_{side}": "validator" for moment in ("date", "datetime") for side in ("past", "future")},
    **dict.fromkeys(("timezone_aware", "timezone_naive"), "validator"),
}
_BUILT_IN = frozenset(get_args(ErrorType))
_Steps = tuple[int | str, ...]


def path_of(steps: _Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def in_own_words(error: Any) -> bool:
    """Whether a user's code wrote its message, which may then quote anything."""
    return error["type"] not in _BUILT_IN or error["type"] in ("value_error", "assertion_error")


class Complaints:
    def __init__(self, contract: Contract) -> None:
        self._root = describe(contract.model)
        self._secret = {place: secret for place, _, _, secret in places(contract)}
        self._sensitive, self._forbids = bool(contract.sensitive), contract.extra_columns == "forbid"

    def of(self, failure: ValidationError, passed_over: frozenset[str] = frozenset()) -> dict[str, str]:
        """For each check that the record fails, the first fault: its path, value and message, as JSON.

        The checks that were `passed_over` cannot be at fault, so the value's type is.
        """
        found: dict[str, str] = {}
        for error in failure.errors(include_url=False, include_context=False):
            place, kind, path, rest = self.sort(error)
            id = (
                place.id(kind) if place.id(kind) not in passed_over else place.id("type" if place.path else "malformed")
            )
            if id not in found:
                found[id] = json.dumps(self.word(error, place, kind, path, rest))
        return found

    def sort(self, error: Any) -> tuple[Place, str, str, _Steps]:
        """The place that an error is about, the kind of its check, the path to that place, and the steps beyond."""
        surplus = error["loc"][-1:] if error["type"] == "extra_forbidden" else ()  # it may be spelt like a field
        place, path, rest = self._locate(error["loc"][: len(error["loc"]) - len(surplus)])
        return place, self._kind(place, error, bool(rest + surplus)), path, rest + surplus

    def word(self, error: Any, place: Place, kind: str, path: str, rest: _Steps) -> tuple[str, Any, str]:
        """Its path, value and message, without anything sensitive."""
        secret = self._secret[place]
        if not secret or kind == "extra_column":
            path += path_of(rest)
        value = None if secret or error["type"] == "missing" or not place.path else plain(plain_form(error["input"]))
        own_words = in_own_words(error)
        quoting = (secret and (own_words or kind == "type") and bool(place.path or own_words)) or (
            own_words and place.sees_others and self._sensitive
        )
        message = error["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
        message = (WITHHELD if own_words else "") if quoting else shorten(message, 500)
        return shorten(path.removeprefix(".")), value, message

    def conceals(self, place: Place) -> bool:
        return self._secret[place]

    def _locate(self, location: _Steps) -> tuple[Place, str, _Steps]:
        """The deepest place that the model describes, the path to it, and the steps beyond."""
        place, path = self._root, ""
        for at, step in enumerate(location):
            part = place.parts.get(None) if isinstance(step, int) else place.spellings.get(step)
            if part is None:
                return place, path, location[at:]
            place, path = part, path + path_of((step,))
        return place, path, ()

    def _kind(self, place: Place, error: Any, deeper: bool) -> str:
        kind = _KINDS.get(error["type"], "type" if error["type"] in _BUILT_IN else "validator")
        if error["input"] is None and kind in ("type", "enum") and not deeper and "required" in place.column:
            return "required"
        if kind == "extra_column" and (kind in place.in_python or (self._forbids and not place.path)):
            return kind
        if kind in place.column and kind != "type" and not deeper:
            return kind
        if kind != "type" and "validator" in place.in_python:
            return "validator"
        return "type" if place.path else "malformed"
