"""Finds the model that `module:Class` or `path/to/file.py:Class` names. This runs the module's code."""

import importlib
import importlib.util
import os
import re
import sys
import zlib
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, TypeGuard

from pydantic import BaseModel

from rowgate.errors import ContractError
from rowgate.wording import listing, quote, shorten, suggestion

_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):([^\W\d][\w.]*)")


def is_model(candidate: Any) -> TypeGuard[type[BaseModel]]:
    return isinstance(candidate, type) and issubclass(candidate, BaseModel)


def is_schema(candidate: Any) -> TypeGuard[Any]:
    """Whether it is one of dataframely's."""
    library = sys.modules.get("dataframely")
    return library is not None and isinstance(candidate, type) and issubclass(candidate, library.Schema)


def names_a_model(text: Any) -> bool:
    return isinstance(text, str) and bool(_REFERENCE.fullmatch(text)) and not os.path.exists(text)


def import_model(reference: str, folder: Path) -> Any:
    """The module is looked for in `folder`, then in the working directory, and then where Python looks."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise ContractError(f"{quote(reference)} does not name a model. Write it like models:Order.")
    added = [str(folder.absolute()), os.getcwd()]
    sys.path[:0] = added
    try:
        module = _module(match[1], folder)
    except Exception as error:
        raise ContractError(f"Cannot import {match[1]}: {_why_not(match[1], folder, error)}") from None
    finally:
        for entry in added:
            sys.path.remove(entry)
    try:
        model = reduce(getattr, match[2].split("."), module)
    except AttributeError:
        advice = suggestion(match[2], dir(module)) or _contents(module)
        raise ContractError(f"{match[1]} has no {match[2]}.{advice}") from None
    if not is_model(model) and not is_schema(model):
        raise ContractError(f"{reference} is not a Pydantic model or a dataframely schema.")
    return model


def _why_not(name: str, folder: Path, error: Exception) -> str:
    if name.endswith(".py") and not os.path.exists(folder / name):
        return f"there is no file {folder / name}."
    said = f"{type(error).__name__}: {shorten(str(error))}"
    if not isinstance(error, ModuleNotFoundError):
        return said
    if f"{name}.".startswith(f"{error.name}."):
        return "there is no such module. For a file in another folder, write path/to/models.py:Order."
    return f"{said}. Install it in the environment that Rowgate runs in."


def _contents(module: ModuleType) -> str:
    if getattr(module, "__file__", None) is None and hasattr(module, "__path__"):
        return " It is a folder. Name the file, like path/to/models.py:Order."
    own = [name for name, value in vars(module).items() if is_model(value) and value.__module__ == module.__name__]
    return f" Its models are {listing(own)}." if own else ""


def _module(name: str, folder: Path) -> ModuleType:
    file = (folder / (name if name.endswith(".py") else f"{name.replace('.', '/')}.py")).absolute()
    loaded = sys.modules.get(name)
    another = loaded and file.is_file() and Path(getattr(loaded, "__file__", None) or "").resolve() != file.resolve()
    if not name.endswith(".py") and not another:
        importlib.invalidate_caches()
        return importlib.import_module(name)
    # Two folders can each have a models.py.
    own_name = f"{file.stem}_{zlib.crc32(os.fsencode(file)):08x}"
    if own_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(own_name, file)
        assert spec
        assert spec.loader
        sys.modules[own_name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[own_name]
            raise
    return sys.modules[own_name]
