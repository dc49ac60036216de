"""How users name rows in a database: `rg.table` and `rg.query`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rowgate.credentials import require_no_login
from rowgate.databases.urls import DatabaseUrl, is_database
from rowgate.errors import ContractError
from rowgate.wording import quote

_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`][^.]*'


@dataclass(frozen=True, eq=False)
class Relation:
    """A table or a query. Nothing connects until it is used."""

    database: Any = field(repr=False)  # a DatabaseUrl, or the caller's connection, engine or client
    name: tuple[str, ...] | None = None
    sql: str | None = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return ".".join(self.name) if self.name else "a query"

    @property
    def title(self) -> str:
        """What a report calls it, if the contract has no name."""
        return self.name[-1] if self.name else "query"

    @property
    def identity(self) -> object:
        """Equal for relations that one session can serve."""
        if is_spark(self.database, "SparkSession") and not is_spark_connect(self.database):
            return "spark"  # a process has one Spark context, and each foreachBatch stream a session of its own in it
        if not isinstance(self.database, DatabaseUrl):
            return id(self.database)
        return os.path.realpath(self.database.file) if self.database.is_file else self.database

    def sibling(self, name: Sequence[str]) -> Relation:
        return Relation(self.database, tuple(name), options=self.options)


def is_spark(candidate: Any, name: str) -> bool:
    """Whether it is of the class with this name in pyspark.sql, classic or Connect."""
    return any(cls.__name__ == name and cls.__module__.startswith("pyspark.sql.") for cls in type(candidate).__mro__)


def is_spark_connect(session: Any) -> bool:
    return any(cls.__module__.startswith("pyspark.sql.connect.") for cls in type(session).__mro__)


def table(database: Any, name: str | Sequence[str], **options: Any) -> Relation:
    """A table or a view.

    Args:
        database: A URL, a DB-API connection, a SQLAlchemy engine or connection, a BigQuery client or a SparkSession.
        name: Like "mart.orders". Put a part that holds a dot in double quotes, or pass the parts as a tuple.
        options: For BigQuery: `location`, `labels` and `maximum_bytes_billed`.
    """
    return Relation(_database(database), name_parts(name), options=options)


def query(database: Any, sql: str, **options: Any) -> Relation:
    """The rows of one SELECT, in the database's own dialect. The other arguments are those of `table`."""
    if not isinstance(sql, str) or not sql.strip():
        raise ContractError("A query is one SELECT, in a string.")
    return Relation(_database(database), sql=sql, options=options)


def name_parts(name: str | Sequence[str]) -> tuple[str, ...]:
    require_no_login(name)
    if isinstance(name, str) and "://" in name:
        raise ContractError("A URL stands where the name of a table belongs.")
    if isinstance(name, str) and re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        parts = [p[1:-1].replace(p[0] * 2, p[0]) if p[0] in '"`' else p for p in re.findall(_PART, name)]
    else:
        parts = list(name) if isinstance(name, tuple | list) else []
    if not parts or not all(isinstance(part, str) and part and "\0" not in part for part in parts):
        raise ContractError(f"{quote(name)} is not the name of a table. Write it like orders or mart.orders.")
    return tuple(parts)


def _database(database: Any) -> Any:
    if isinstance(database, str | os.PathLike):
        if not is_database(database):
            # The text is not repeated, since it may hold a password.
            raise ContractError(
                "A database URL starts with postgresql://, mysql://, duckdb:///, sqlite:/// or bigquery://."
            )
        return DatabaseUrl.parse(os.fspath(database))
    if hasattr(database, "render_as_string"):  # SQLAlchemy's URL
        return _database(database.render_as_string(hide_password=False))
    return database
