"""What every database's writer does: scratch tables that no one else uses, and changes that commit together."""

import copy
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

from rowgate.contract.model import Contract
from rowgate.databases.dialect import Native
from rowgate.databases.relations import Relation
from rowgate.databases.session import QueryFailed, Session
from rowgate.databases.source import DatabaseSource
from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError, SourceError
from rowgate.expressions import types
from rowgate.expressions.types import DataType

if TYPE_CHECKING:
    import polars as pl

Name = tuple[str, ...]
SCRATCH_PREFIX = "_rowgate_stage_"


@dataclass(frozen=True)
class Held:
    """A column of a table that is there, or is to be made."""

    name: str
    sql_type: str
    required: bool = False
    native: Native | None = None

    @property
    def base(self) -> str:
        return re.sub(r"\(.*\)| unsigned| zerofill| character set .*", "", self.sql_type.lower(), flags=re.DOTALL)

    @property
    def size(self) -> tuple[int | None, int | None]:
        match = re.fullmatch(r"[\w ]+\((\d+)(?:, ?(-?\d+))?\)[\w ]*", self.sql_type)
        return (int(match[1]), match[2] and int(match[2])) if match else (None, None)  # type: ignore[return-value]


@dataclass(frozen=True)
class Selected:
    """Rows that are in the database: an expression for each column, and what follows the expressions."""

    items: Sequence[str]
    clauses: str

    @property
    def sql(self) -> str:
        return f"SELECT {', '.join(self.items)}\n{self.clauses}"


@dataclass(frozen=True, kw_only=True)
class TableTraits:
    """How an existing table can change what a DELETE or an INSERT does."""

    may_have_triggers: bool = False  # or rules; also true if the catalog hides them from the role
    may_change_other_rows: bool = False  # of the same table, through triggers or a self-referencing foreign key
    generated_columns: frozenset[str] = frozenset()
    null_replacing_columns: frozenset[str] = frozenset()  # these store another value for an explicit NULL


if TYPE_CHECKING:
    Content = Selected | Callable[[], Iterator[pl.DataFrame]]


class Writer:
    # By a type's name or, failing that, its kind. "zoned" is a datetime with a zone, and "json" any nested value.
    type_names: ClassVar[Mapping[str, str]]
    zoned_endings: ClassVar[tuple[str, ...]] = ()  # of the types whose zone a copy of the column keeps
    longest_name: ClassVar[int] = 1_000  # in bytes
    fraction_digits: ClassVar[int] = 6  # of a second, where a type does not say
    temporary: ClassVar[str] = "TEMPORARY "
    delete: ClassVar[str] = "DELETE"
    retype: ClassVar[str | None] = "ALTER COLUMN {0} TYPE {1}"
    # Besides `type_names`, the base types for which the guards in `capacity` find every value that would change.
    other_exact_types: ClassVar[frozenset[str]] = frozenset()
    can_store_nul: ClassVar[bool] = True
    lock_excludes_all_writers: ClassVar[bool] = False  # if not, `lock` excludes only other Rowgate runs
    row_lock_clause: ClassVar[str] = ""  # makes a SELECT lock its rows until the commit

    def __init__(self, session: Session, cleanup: ExitStack, sensitive: bool) -> None:
        self.session, self.cleanup, self._sensitive = session, cleanup, sensitive
        self._changes: list[tuple[str, Callable[[], object]]] = []  # each with the table that it is for
        with self.writing(str(session)):
            self.begin()

    def begin(self) -> None:
        raise NotImplementedError

    def resolve(self, name: Name) -> Name:
        """One spelling for each table, with its schema."""
        raise NotImplementedError

    def lock(self, name: Name) -> None:
        """Keep other publishers away from the table, also if it is not there yet. Readers go on."""
        raise NotImplementedError

    def sql_types(self, name: Name) -> dict[str, str]:
        """Each column's type as CREATE TABLE would write it. Empty if there is no such table."""
        raise NotImplementedError

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        """Why the table cannot be changed in one step, or without harm to others."""
        raise NotImplementedError

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        """Add local rows now, by the driver's bulk path."""
        raise NotImplementedError

    def transaction(self) -> AbstractContextManager[object]:
        """Begins one if need be, and commits it unless the block raises."""
        raise NotImplementedError

    def read_only(self) -> AbstractContextManager[object]:
        return nullcontext()

    def lenient(self) -> AbstractContextManager[object]:
        """While rows are copied by conditions that only warn in a plain query."""
        return nullcontext()

    def permit_like(self, name: Name, like: Name | None) -> None:
        """Open a new table to the publishers of another, and to no one who cannot read that."""

    def views_over(self, table: str) -> Sequence[Sequence[str]]:
        """The views whose text may name the table: for each, the parts of its name and then that text."""
        return ()

    def nested_text(self, json_text: str) -> str:
        """A JSON value as the text that the database's own array and struct types are loaded from."""
        return json_text

    def held_as_json(self, texts: Sequence[str], target: Held) -> list[str]:
        """What a column of such a type would make of each text."""
        raise DestinationError(f"Rowgate cannot load local rows into {target.sql_type}. Make the column JSON.")

    def takes_text_for_numbers(self, column: Held) -> bool:
        return False

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        """`deletes` is whether the run deletes rows before it inserts."""
        raise NotImplementedError

    def list_tables_sharing_rows(self, name: Name) -> Sequence[Name]:
        """Return the table's partitions and the tables that it is a partition of, at any depth."""
        return ()

    def is_exact_type(self, column: Held) -> bool:
        return column.base in self.other_exact_types or any(
            Held(column.name, sql_type).base == column.base for sql_type in self.type_names.values()
        )

    def is_native_nested(self, column: Held) -> bool:
        return self.type_of(column, types.ANY).kind in types.NESTED

    def hash_text(self, text: str) -> str:
        """Return SQL for an integer hash of `text`. Run logs store its SUM, which must be stable and not overflow."""
        raise NotImplementedError

    def build_cell_text(self, column: Held) -> str:
        """Return SQL for a text that differs for different values of `column`, and is NULL for NULL."""
        dialect = self.session.dialect
        assert column.native
        field = dialect.field(self.refer_to_column(column.name), column.native, None)
        return dialect.cast(field.shown or dialect.output(field.value, field.type), "string")

    def refer_to_column(self, name: str) -> str:
        return ".".join(map(self.session.dialect.identifier, ("this", name)))

    def alias_table(self, name: Name) -> str:
        return f"{self.session.qualified(name)} AS {self.session.dialect.identifier('this')}"

    def try_without_side_effects(self, name: Name, write: Callable[[], int]) -> bool:
        """Call `write`, which returns how many rows of table `name` it inserted and deleted.

        Return True if the database confirms that no further row changed. Otherwise, `write` is undone or never called.
        """
        return False

    def fire_deferred_triggers(self) -> None:
        """Run the triggers that would otherwise run at the commit, after the postconditions."""

    def converted(self, raw: str, source: Held, target: Held) -> str:
        """A column as a value for a column of another type."""
        return raw

    def type_for(self, type: DataType, zoned: bool = False) -> str | None:
        kind = (
            "zoned"
            if zoned
            else "json"
            if type.kind in types.NESTED
            else "string"
            if type.kind == "null"
            else type.kind
        )
        form = self.type_names.get(type.name if type.pinned else kind, self.type_names.get(kind))
        return form and form.format(type.precision, type.scale)

    def type_of(self, column: Held, declared: DataType) -> DataType:
        """What a check would take the column for."""
        native = column.native or Native(column.name, column.base, *column.size, frozenset(column.sql_type.split()))
        return self.session.dialect.field("x", native, declared).type

    def beside(self, name: Name, form: str) -> Name:
        """The name of a table of Rowgate's own that belongs to another."""
        own = name[-1]
        if len(form.format(own).encode()) > self.longest_name:
            own = f"{own.encode()[: self.longest_name - 20].decode(errors='ignore')}_{zlib.crc32(own.encode()):08x}"
        return (*name[:-1], form.format(own))

    def require_short(self, names: Sequence[str]) -> None:
        for name in names:
            if len(name.encode()) > self.longest_name:
                raise DestinationError(
                    f"{name} is longer than the {self.longest_name} bytes that this database allows a name."
                )

    def columns(self, name: Name) -> list[Held]:
        sql_types = self.sql_types(name)
        natives = self.session.describe(Relation(None, name)).columns if sql_types else ()
        return [
            Held(native.name, sql_types[native.name], native=native) for native in natives if native.name in sql_types
        ]

    def rows(self, name: Name, contract: Contract) -> Rows:
        """A table as it is now."""
        source = DatabaseSource(self.session, Relation(None, name), contract)
        return Rows(reading_from(source, self.session.qualified(name)), datetime.now(UTC))

    def scratch(self, like: Name, content: str | Sequence[Held]) -> Name:
        """A table for this run alone, from a SELECT or with the given columns. `like` is a table that it serves."""
        name = self.scratch_name(like, SCRATCH_PREFIX + os.urandom(8).hex())
        self.drop_at_end(name)
        body = f"AS\n{content}" if isinstance(content, str) else self.definitions(content)
        self.session.fetch(self.scratch_sql(name, body, isinstance(content, str)))
        return name

    def create_filled_scratch(self, like: Name, columns: Sequence[Held], content: Content) -> Name:
        """Create a scratch table, and insert `content` at once rather than at the commit."""
        name = self.scratch(like, columns)
        queued_changes, self._changes = self._changes, []
        self.insert(name, columns, content)
        self.apply_changes()
        self._changes = queued_changes
        return name

    def scratch_name(self, like: Name, own: str) -> Name:
        return (own,) if self.temporary else (*like[:-1], own)

    def scratch_sql(self, name: Name, body: str, selects: bool) -> str:
        return f"CREATE {self.temporary}TABLE {self.session.qualified(name)} {body}"

    def drop_at_end(self, name: Name) -> None:
        self.session.finally_run(self.cleanup, f"DROP TABLE IF EXISTS {self.session.qualified(name)}")

    def definitions(self, columns: Sequence[Held]) -> str:
        self.require_short([column.name for column in columns])
        quoted = self.session.dialect.identifier
        return "(" + ", ".join(f"{quoted(c.name)} {c.sql_type}{' NOT NULL' * c.required}" for c in columns) + ")"

    def names(self, columns: Sequence[Held]) -> str:
        return ", ".join(self.session.dialect.identifier(column.name) for column in columns)

    def change(self, step: str | Callable[[], object]) -> None:
        """Add to what `commit` does in one transaction."""
        self._changes.append((self._subject, partial(self.session.attempt, step) if isinstance(step, str) else step))

    def define(self, sql: str) -> None:
        """A change to the tables themselves. It must be harmless alone, since some databases commit it at once."""
        self.change(sql)

    def create(self, name: Name, columns: Sequence[Held]) -> None:
        self.define(f"CREATE TABLE {self.session.qualified(name)} {self.definitions(columns)}")

    def create_with(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        """A table that is never seen empty."""
        self.create(name, columns)
        self.insert(name, columns, content)

    def insert(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        if isinstance(content, Selected):
            self.change(f"{self.insert_into(name, columns)}\n{content.sql}")
        else:
            self.change(lambda: self.load(name, columns, content()))

    def insert_into(self, name: Name, columns: Sequence[Held]) -> str:
        return f"INSERT INTO {self.session.qualified(name)} ({self.names(columns)})"

    def remove(self, rows: Rows) -> None:
        """Not TRUNCATE, which shows a reader that began earlier an empty table."""
        self.change(f"{self.delete} {rows.clauses('TRUE')}")

    def remove_published_rows(self, name: Name, rows: Rows) -> None:
        """Queue the removal of `rows` from the destination `name`, to which other tables may refer."""
        self.remove(rows)

    def count(self, rows: Rows) -> int:
        return int(self.session.attempt(f"SELECT COUNT(*) {rows.clauses()}").rows[0][0])

    def require_result(self, query: str, comparison: Literal["=", "<="], expected: int, message: str) -> None:
        """Queue a step that fails the commit with `message`, unless the integer from `query` compares as stated."""

        def verify() -> None:
            actual = int(self.session.attempt(query).rows[0][0])
            if actual > expected or (comparison == "=" and actual < expected):
                raise DestinationError(message)

        self.change(verify)

    def apply_changes(self) -> None:
        """Run the queued changes now. A change may queue and apply further ones."""
        changes, self._changes = self._changes, []
        for subject, change in changes:
            with self.writing(subject):
                change()

    def commit(self) -> None:
        if self._changes:
            # A trigger chooses both the text and the code of its error, so any message may quote a row.
            with self.session.withhold_messages(self._sensitive), self.transaction():
                self.apply_changes()

    @contextmanager
    def committing(self) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            unknown = "It happened at the commit, so the destination holds either all the old rows or all the new."
            raise DestinationError(f"{error} {unknown}") from None

    @contextmanager
    def writing(self, name: str) -> Iterator[None]:
        self._subject = name
        try:
            yield
        except QueryFailed as failure:
            raise DestinationError(f"Cannot write {name}. {failure.explain(self._sensitive)}") from None
        except SourceError as error:
            raise DestinationError(str(error)) from None


def reading_from(source: DatabaseSource, relation: str) -> DatabaseSource:
    """The same columns, in a table or a subquery that has them too."""
    other = copy.copy(source)
    other.from_clause = f"{relation} AS {source.session.dialect.identifier('this')}"
    return other
