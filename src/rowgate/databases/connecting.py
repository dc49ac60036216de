"""Opens one session for each database of a run, so that its tables are seen in one snapshot."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from rowgate.cancellation import Cancellation
from rowgate.databases import systems
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import SourceError
from rowgate.wording import first_line

if TYPE_CHECKING:
    from rowgate.databases.relations import Relation
    from rowgate.databases.session import Session


class Sessions:
    def __init__(self, cleanup: ExitStack, timeout: float | None, cancellation: Cancellation) -> None:
        self.timeout, self._cancellation = timeout, cancellation
        self._cleanup = cleanup
        self._open: dict[object, Session] = {}

    def reading(self, relation: Relation) -> Session:
        identity = relation.identity
        if identity not in self._open:
            from rowgate.databases.session import QueryFailed

            session = self._connect(relation, writes=False)
            try:
                session.begin_reading(self._cleanup)
            except QueryFailed as failure:
                raise SourceError(f"Cannot read from {session}: {failure}.") from None
            self._open[identity] = session
        return self._open[identity]

    def writing(self, relation: Relation) -> Session:
        """Call it before anything is read from that database. Its caller begins the transaction."""
        self._open[relation.identity] = self._connect(relation, writes=True)
        return self._open[relation.identity]

    def _connect(self, relation: Relation, writes: bool) -> Session:
        session = connect(relation, self._cleanup, self.timeout, writes)
        self._cleanup.enter_context(self._cancellation.calling(session.cancel))
        return session


def connect(relation: Relation, cleanup: ExitStack, timeout: float | None, writes: bool = False) -> Session:
    database = relation.database
    # SQLAlchemy tells the driver of its transaction only with the first statement.
    promised = callable(getattr(type(database), "in_transaction", None)) and bool(database.in_transaction())
    if isinstance(database, DatabaseUrl):
        session_class = systems.session_class(database.system)
    else:
        database = _drivers_own(database, cleanup)
        session_class = _session_class_for(database)
    session = session_class(database, relation.options, cleanup, timeout, writes)
    session.in_callers_transaction = promised
    return session


def _session_class_for(connection: Any) -> type[Session]:
    modules = [f"{cls.__module__}." for cls in type(connection).__mro__]
    for candidate in map(systems.session_class, systems.names()):
        known = any(module.startswith(f"{driver}.") for module in modules for driver in candidate.drivers)
        usable = hasattr(connection, "cursor") or not candidate.has_cursors
        if known and usable and not hasattr(connection, "__aenter__"):
            return candidate
    raise SourceError(
        f"Rowgate cannot use a {type(connection).__name__} as a database. Pass a URL, a SQLAlchemy engine, a BigQuery"
        " client, a SparkSession, or a connection from psycopg, psycopg2, a MySQL driver, duckdb or sqlite3."
    )


def _drivers_own(database: Any, cleanup: ExitStack) -> Any:
    """The DB-API connection inside a SQLAlchemy engine, session or connection."""
    modules = [cls.__module__ for cls in type(database).__mro__]
    if not any(module.startswith("sqlalchemy.") for module in modules) or "asyncio" in modules[0]:
        return database
    try:
        if hasattr(database, "session_factory"):  # a scoped session
            database = database()
        if hasattr(database, "flush") and not database.in_transaction():
            database = database.get_bind()  # asking the session for its connection would begin one
        if hasattr(database, "raw_connection"):
            database = database.raw_connection()
            cleanup.callback(database.close)  # which returns it to the pool
        elif hasattr(database, "flush"):
            database = database.connection().connection
        elif not hasattr(database, "driver_connection"):
            database = database.connection
        return database.driver_connection
    except Exception as error:
        cause = first_line(getattr(error, "orig", None) or error)
        raise SourceError(f"Cannot connect through SQLAlchemy: {cause.rstrip('.')}.") from None
