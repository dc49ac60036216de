"""What every database's session does: one snapshot, a deadline, and errors in plain words."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from rowgate.databases.dialect import Dialect, Native
from rowgate.databases.relations import Relation
from rowgate.databases.statements import one_select
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import ContractError, RowgateError, SourceError
from rowgate.wording import WITHHELD, first_line, quote, shorten

# What went wrong: no such table; the statement's own text, so the message quotes no data; anything else that is the
# statement's fault; the time ran out; or the session cannot go on.
Cause = Literal["absent", "statement", "data", "timeout", "fatal"]
UNREPEATABLE = "The caller's transaction is READ COMMITTED, so each query saw its own snapshot."


class QueryFailed(Exception):
    """One statement failed, and the session can go on."""

    def __init__(self, text: str, cause: Cause, kind: str = "an error") -> None:
        super().__init__(text)
        self.cause, self.kind = cause, kind

    def explain(self, sensitive: bool) -> str:
        if sensitive and self.cause == "data":
            return f"The database refused it with {self.kind}. {WITHHELD}"
        return f"The database said: {self}."


@dataclass(frozen=True)
class Result:
    description: Sequence[Any]  # DB-API's, for each column
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Described:
    source: str  # what stands after FROM
    columns: Sequence[Native]
    after_alias: str = ""
    hidden: Sequence[Native] = ()  # columns that only `where` can name
    notes: tuple[str, ...] = ()


class Session:
    """A subclass leaves a caller's connection as it found it, by what it puts on `cleanup`."""

    dialect: Dialect
    drivers: ClassVar[tuple[str, ...]] = ()  # the modules whose connections a caller may pass
    has_cursors: ClassVar[bool] = True  # whether those are DB-API connections
    url_names: ClassVar[Literal["server", "file", "project"] | None] = "server"  # None if it has no URLs
    known_options: ClassVar[tuple[str, ...]] = ()
    gives_rows: ClassVar[bool] = True  # whether a whole table may be read into Python
    connection: Any
    in_callers_transaction = False  # also if the driver has not begun it yet

    def __init__(
        self, database: Any, options: Mapping[str, Any], cleanup: ExitStack, timeout: float | None, writes: bool = False
    ) -> None:
        if unknown := sorted(set(options) - set(self.known_options)):
            raise ContractError(f"This database takes no option {quote(unknown[0])}.")
        self.url = database if isinstance(database, DatabaseUrl) else None
        self.options = options
        self.writes = writes
        self.queries = 0
        self.notes: tuple[str, ...] = ()
        self._timeout = timeout
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._cancelled = False
        self._withholds_messages = False
        try:
            self.connection = self.connect(self.url) if self.url else database
        except ContractError, SourceError:
            raise
        except Exception as error:
            raise SourceError(f"Cannot connect to {self}: {self._words(error)}.") from None
        if self.url:
            cleanup.callback(self._quietly, self.connection.close)

    def __str__(self) -> str:
        return str(self.url or self.dialect.title)

    def connect(self, url: DatabaseUrl) -> Any:
        raise NotImplementedError

    def begin_reading(self, cleanup: ExitStack) -> None:
        """From here on, queries see one snapshot and cannot write."""
        raise NotImplementedError

    def cause(self, error: Exception) -> Cause:
        raise NotImplementedError

    def natives(self, source: str, name: tuple[str, ...] | None) -> Sequence[Native]:
        raise NotImplementedError

    def interrupt(self) -> None:
        """Stop the running statement, from another thread."""

    def statistics(self) -> dict[str, Any]:
        return {"queries": self.queries}

    def cancel(self) -> None:
        self._cancelled = True
        self._quietly(self.interrupt)

    def qualified(self, name: Sequence[str]) -> str:
        return ".".join(map(self.dialect.identifier, name))

    def source_of(self, relation: Relation) -> str:
        return (
            self.qualified(relation.name) if relation.name else f"(\n{one_select(relation.sql or '', self.dialect)}\n)"
        )

    def describe(self, relation: Relation) -> Described:
        """Raises QueryFailed."""
        source = self.source_of(relation)
        return Described(source, self.natives(source, relation.name))

    def fetch(self, sql: str) -> Result:
        """Run a query that reads the data. Raises QueryFailed, or SourceError if nothing more can run."""
        self.queries += 1
        return self.attempt(sql)

    def attempt(self, sql: str) -> Result:
        """Run a statement that may fail, within the time that is left."""
        with self._watched():
            return self.run(sql)

    def run(self, sql: str) -> Result:
        with self.translating():
            return self.execute(sql)

    def execute(self, sql: str) -> Result:
        cursor = self.cursor()
        try:
            cursor.execute(sql)
            return Result(cursor.description or (), cursor.fetchall() if cursor.description else ())
        finally:
            self._quietly(cursor.close)

    def cursor(self) -> Any:
        return self.connection.cursor()

    def value(self, sql: str) -> Any:
        return self.run(sql).rows[0][0]

    def finally_run(self, cleanup: ExitStack, sql: str) -> None:
        cleanup.callback(self.try_to, sql)

    def try_to(self, sql: str) -> None:
        self._quietly(lambda: self.execute(sql))

    def seconds_left(self) -> float | None:
        if self._cancelled:
            raise self._stopped()
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and left <= 0:
            raise self._stopped()
        return left

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Drivers' exceptions are dropped, not chained: they can hold passwords and values."""
        try:
            yield
        except QueryFailed, RowgateError:
            raise
        except Exception as error:
            cause, words = self.cause(error), self._words(error)
            if cause == "timeout" and (self._cancelled or self._deadline is not None):
                raise self._stopped() from None
            if self._withholds_messages:
                words = f"{type(error).__name__}. {WITHHELD}".removesuffix(".")
                cause = cause if cause in ("timeout", "fatal") else "data"
            if cause in ("timeout", "fatal"):
                raise SourceError(f"Cannot go on with {self}: {words}.") from None
            raise QueryFailed(words, cause, type(error).__name__) from None

    @contextmanager
    def withhold_messages(self, enabled: bool) -> Iterator[None]:
        """If `enabled`, errors in the block give only their type, whatever their cause."""
        self._withholds_messages = enabled
        try:
            yield
        finally:
            self._withholds_messages = False

    @contextmanager
    def _watched(self) -> Iterator[None]:
        left, done = self.seconds_left(), threading.Event()

        def watch(wait: float) -> None:
            while not done.wait(wait):
                self._quietly(self.interrupt)
                wait = 0.1  # an interrupt is lost if the statement has not quite begun

        alarm = None if left is None else threading.Thread(target=watch, args=[left])
        if alarm:
            alarm.start()
        try:
            yield
        finally:
            done.set()
            if alarm:
                alarm.join()

    def _stopped(self) -> SourceError:
        if self._cancelled:
            return SourceError(f"The work in {self} was cancelled.")
        return SourceError(f"The work in {self} was stopped at its timeout of {self._timeout:g} s.")

    def message(self, error: Exception) -> str:
        return str(error)

    def _words(self, error: Exception) -> str:
        line = first_line(self.message(error)).rstrip(".!") or type(error).__name__
        return shorten(self.url.scrubbed(line) if self.url else line, 400)

    @staticmethod
    def _quietly(action: Any) -> None:
        """For tidying up, which fails on a lost connection and must not hide why it was lost."""
        try:
            action()
        except Exception:
            return
