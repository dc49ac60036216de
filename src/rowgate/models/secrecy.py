"""Which of a model's fields hold something sensitive."""

from contextlib import suppress
from typing import Any, get_args, get_origin, get_type_hints

import pydantic
from pydantic import BaseModel
from pydantic.fields import FieldInfo

SECRETS = (pydantic.Secret, pydantic.SecretStr, pydantic.SecretBytes)


def holds_secret(annotation: Any, in_models: bool, seen: tuple[Any, ...] = ()) -> bool:
    """At any depth of a type or a field. Other models are looked into only if `in_models`."""
    if isinstance(annotation, FieldInfo):
        extra = annotation.json_schema_extra
        marked = isinstance(extra, dict) and bool(extra.get("sensitive"))
        return marked or holds_secret(annotation.annotation, in_models, seen)
    if any(annotation is other for other in seen):
        return False
    origin = get_origin(annotation) or annotation
    inner = list(get_args(annotation))
    with suppress(AttributeError, NameError):
        inner.append(origin.__value__)  # a type alias
    if isinstance(origin, type) and issubclass(origin, SECRETS):
        return True
    if isinstance(origin, type) and issubclass(origin, BaseModel):
        origin.model_rebuild(raise_errors=False)  # until then, a field that names a later class has no type
        inner += origin.model_fields.values() if in_models else ()
    elif isinstance(origin, type):  # a dataclass, a TypedDict or a named tuple
        inner += getattr(origin, "__pydantic_fields__", {}).values()
        with suppress(NameError, TypeError):
            inner += get_type_hints(origin, include_extras=True).values()
    return any(holds_secret(part, in_models, (*seen, annotation)) for part in inner)


def is_secret_text(schema: dict[str, Any]) -> bool:
    """Whether it is the core schema of a SecretStr."""
    in_python = schema.get("strict_schema", schema).get("python_schema", {})
    return any(choice.get("cls") is pydantic.SecretStr for choice in in_python.get("choices", [in_python]))
