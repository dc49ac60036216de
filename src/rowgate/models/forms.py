"""A validated value as plain data, under the names that the model reads."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache, partial
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel

from rowgate.models.describing import input_name
from rowgate.models.secrecy import SECRETS

_PLAIN = frozenset({int, float, str, bool, type(None)})


def plain_form(value: Any, undecodable: str = "backslashreplace") -> Any:
    """Not the model's dump, which would put stars in place of a secret, and may use other names."""
    if type(value) in _PLAIN:
        return value
    plain = partial(plain_form, undecodable=undecodable)
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value) if _PLAIN.issuperset(map(type, value)) else list(map(plain, value))
    if isinstance(value, BaseModel):
        if value.__pydantic_root_model__:
            return plain(value.root)  # type: ignore[attr-defined]
        fields = {key: value.__dict__.get(name) for name, key in _names(type(value)).items()}
        return plain(fields | (value.model_extra or {}))
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, SECRETS):
        return plain(value.get_secret_value())
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value.decode(errors=undecodable) if isinstance(value, bytes) else value


@lru_cache(maxsize=256)
def _names(model: type[BaseModel]) -> dict[str, str]:
    def written(alias: Any) -> Any:
        return alias.convert_to_aliases() if isinstance(alias, AliasChoices | AliasPath) else alias

    return {name: input_name(name, written(info.validation_alias)) for name, info in model.model_fields.items()}
