"""A type hint as the contract of one value, which travels between processes as plain JSON."""

import dataclasses
import json
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, RootModel, ValidationError, create_model
from pydantic_core import PydanticSerializationError, to_jsonable_python

from rowgate.errors import ContractError, DataFailed
from rowgate.models.annotations import why_unreadable
from rowgate.models.secrecy import SECRETS
from rowgate.showing import portable
from rowgate.wording import first_line

_WHY_IT_CHANGES = (
    "The cause may be a secret or an excluded field, a class that the hint does not tell from another, or a validator"
    " that changes a value each time it runs."
)


class Hint:
    def __init__(self, name: str, annotation: Any, owner: str) -> None:
        """`name` starts each path in a report, and `owner` says whose value it is."""
        self._name, self._owner = name, owner
        if get_origin(annotation) in (Iterable, Iterator, Generator):  # which Pydantic validates only when it is read
            annotation = list[get_args(annotation)[0]]  # type: ignore[misc]
        try:
            config = ConfigDict(arbitrary_types_allowed=True)
            self._holder = create_model("Hint", __config__=config, value=(annotation, Field(alias=name)))
            self._holder.model_rebuild()
        except (PydanticUserError, NameError) as error:
            raise ContractError(f"Pydantic cannot use the type hint of {name}: {why_unreadable(error)}") from None

    def read(self, value: Any) -> Any:
        """The validated value. Raises DataFailed."""
        with suppress(TypeError, ValueError, RecursionError):  # what is not plain JSON is validated as it is
            text = json.dumps(value)
            if json.loads(text) == value:
                return self._validated(value, text).value
        return self._validated(value).value

    def write(self, value: Any) -> Any:
        """JSON from which `read` gives the same value. Raises DataFailed, or ContractError if there is none."""
        holder = self._validated(list(value) if isinstance(value, Iterator) else value)
        with suppress(ContractError):
            return self._as_json(holder)
        # Pydantic trusts an instance, but it may have been changed since it was made.
        again = self._validated(_opened(holder.value), lax=True)
        self._require_same(_difference(holder.value, again.value, self._name, lambda *_: True))
        return self._as_json(again)

    def _validated(self, value: Any, text: str | None = None, lax: bool = False) -> Any:
        try:
            if text is not None:
                return self._from_json(text)
            return self._holder.model_validate({self._name: value}, by_name=True, strict=False if lax else None)
        except ValidationError as failure:
            from rowgate.models.hint_reports import failure_report

            report = failure_report(failure, self._holder, self._owner, value)
            raise DataFailed(str(report), report) from None

    def _from_json(self, text: str) -> Any:
        return self._holder.model_validate_json(f"{{{json.dumps(self._name)}:{text}}}", by_name=True)

    def _as_json(self, holder: Any) -> Any:
        place = self._name
        for by_alias in (True, False):  # a model may write a name that it does not read
            try:
                (dumped,) = holder.model_dump(mode="json", by_alias=by_alias, round_trip=True, warnings=False).values()
            except (PydanticSerializationError, TypeError, ValueError) as error:
                cause = first_line(error) if "unknown type" in str(error) else type(error).__name__
                cause = "hint bytes that are not text as Base64Bytes." if "utf-8" in str(error) else cause
                raise ContractError(f"The {self._name} of {self._owner} cannot be written as JSON: {cause}") from None
            written = portable(dumped)
            with suppress(ValidationError):
                place = _difference(holder.value, self._from_json(json.dumps(written)).value, self._name, _alike)
                if not place:
                    break
        self._require_same(place)
        return written

    def _require_same(self, differing: str) -> None:
        if differing:
            raise ContractError(f"{differing}, from {self._owner}, would not arrive as it left. {_WHY_IT_CHANGES}")


def write_unhinted(value: Any, name: str, owner: str) -> Any:
    """Each model in the value is its own hint. The rest stays as it is."""
    hints: dict[type, Hint] = {}

    def write(part: Any) -> Any:
        if isinstance(part, BaseModel):
            hint = hints[type(part)] = hints.get(type(part)) or Hint(name, type(part), owner)
            return hint.write(part)
        if type(part) is dict:
            return {key: write(item) for key, item in part.items()}
        return type(part)(map(write, part)) if type(part) in (list, tuple) else part

    return write(value)


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name, None) for name in type(value).model_fields} | (value.model_extra or {})
    return (
        {f.name: getattr(value, f.name) for f in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else None
    )


def _opened(value: Any) -> Any:
    """The value with a dict in place of each instance."""
    if isinstance(value, RootModel):
        return _opened(value.root)
    if (parts := value if isinstance(value, Mapping) else _fields(value)) is not None:
        return {key: _opened(part) for key, part in parts.items()}
    return type(value)(map(_opened, value)) if type(value) in (list, tuple) else value


def _difference(sent: Any, arrived: Any, path: str, alike: Callable[[Any, Any], bool]) -> str:
    """The path of the first instance of another class, or plain value that is not `alike`. Or nothing."""
    with suppress(TypeError, ValueError):  # arrays compare otherwise
        if sent == arrived:
            return ""
    if (fields := _fields(sent)) is not None:
        return _difference(fields, _fields(arrived), path, alike) if type(sent) is type(arrived) else path
    parts: Iterable[tuple[Any, Any, str]]
    if isinstance(sent, Mapping) and isinstance(arrived, Mapping) and sent.keys() == arrived.keys():
        parts = ((sent[key], arrived[key], f"{path}.{key}") for key in sent)
    elif isinstance(sent, list | tuple) and isinstance(arrived, list | tuple) and len(sent) == len(arrived):
        parts = ((item, arrived[at], f"{path}[{at}]") for at, item in enumerate(sent))
    else:
        return "" if alike(sent, arrived) else path
    return next(filter(None, (_difference(*part, alike) for part in parts)), "")


def _alike(sent: Any, arrived: Any) -> bool:
    """Where the hint allows text, a date or the like may arrive as its text."""
    if isinstance(sent, SECRETS):
        return False
    forms = [portable(to_jsonable_python(side, serialize_unknown=True)) for side in (sent, arrived)]
    return bool(forms[0] == forms[1])
