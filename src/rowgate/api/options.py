"""The options that every call on data takes, and the run that they make."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from rowgate.access import Access
from rowgate.cancellation import Cancellation
from rowgate.databases.connecting import Sessions
from rowgate.databases.spark_frames import SparkFrame, as_relation
from rowgate.errors import ContractError
from rowgate.expressions import types
from rowgate.expressions.values import parse_value
from rowgate.loaders import ContractLike, load
from rowgate.run import Progress, Run
from rowgate.stores.connecting import Stores
from rowgate.tables.discovery import find_tables, reference_table


@dataclass(frozen=True)
class Options:
    where: str | None = None
    refs: Mapping[str, Any] | None = None
    table: str | None = None
    query: str | None = None
    server: str | None = None
    samples: int = 5
    skip: Iterable[str] = ()
    now: datetime | str | None = None
    trust: bool = False
    timeout: float | None = None
    progress: Progress | None = None
    cancellation: Cancellation | None = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.samples, int) or self.samples < 0:
            raise ContractError("samples must be a whole number, 0 or more.")
        if not isinstance(self.where, str | None) or not isinstance(self.refs, Mapping | None):
            raise ContractError("`where` is SQL in a string, and `refs` is a dict of tables by name.")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and 0 < self.timeout < 10**6):
            raise ContractError("timeout must be a number of seconds, above 0 and below a million.")

    @contextmanager
    def run(self, data: Any, contract: ContractLike | None) -> Iterator[Run]:
        """Downloads and database sessions last as long as the block."""
        try:
            moment = parse_value(self.now or datetime.now(UTC), types.DATETIME)
        except ValueError as error:
            raise ContractError(f"now: {error}") from None
        data, refs = as_relation(data), {name: as_relation(other) for name, other in (self.refs or {}).items()}
        if isinstance(data, SparkFrame):
            if contract is None or self.query is not None:
                raise ContractError("Checking a Spark frame needs a contract, and takes no query.")
            contract = load(contract, table=self.table)
        with ExitStack() as scratch:
            cancellation = self.cancellation or Cancellation()
            access = Access(
                scratch, None, Sessions(scratch, self.timeout, cancellation), Stores(self.storage_options, scratch)
            )
            tables, only = find_tables(data, contract, self.table, self.query, self.server, access, self.trust)
            yield Run(
                tables=tables,
                access=access,
                now=moment,
                samples=min(self.samples, 2**31),
                where=self.where,
                skip=frozenset([self.skip] if isinstance(self.skip, str) else self.skip or ()),
                refs={name: reference_table(name, other, tables, access) for name, other in refs.items()},
                only=only,
                progress=self.progress,
                timeout=self.timeout,
                cancellation=cancellation,
            )
