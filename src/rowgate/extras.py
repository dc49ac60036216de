"""Loads a library that only some installations have."""

from importlib import import_module
from typing import Any

from rowgate.errors import SourceError


def library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise SourceError(f"This needs {module}. Install it with: pip install 'rowgate[{extra}]'") from None
