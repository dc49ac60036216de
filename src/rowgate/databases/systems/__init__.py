"""One file for each database: its SQL, and its session as `SESSION`. The file's name is the scheme of its URLs."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowgate.databases.session import Session

# Other ways to name a database. They stand here so that telling a path from a database loads no database's file.
ALIASES = {"postgres": "postgresql", "mariadb": "mysql"}
FILE_SUFFIXES = {".duckdb": "duckdb", ".ddb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite"}


@cache
def names() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(__path__))


def session_class(system: str) -> type[Session]:
    found: type[Session] = import_module(f"{__name__}.{system}").SESSION
    return found
