"""The columns that go through the gate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rowgate import bookkeeping
from rowgate.checks.columns import bind
from rowgate.contract.model import Column, Contract
from rowgate.errors import ContractError, DestinationError
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.layout import Layout
from rowgate.wording import listing, quote, suggestion


@dataclass(frozen=True)
class Outgoing:
    name: str
    declared: Column  # of type `any`, if the contract does not name it
    value: Expr
    present: bool = True  # an optional column may be absent

    @property
    def type(self) -> types.DataType:
        """As the contract says, or as the source holds it where the contract leaves room."""
        declared = self.declared.type
        return self.value.type if declared.name in ("any", "number") else declared


@lru_cache(maxsize=64)
def incoming(contract: Contract, layout: Layout) -> Sequence[Outgoing]:
    """The contract's columns, and then the source's others."""
    stored = {column.name: column for column in layout.columns}
    bound = [bind(contract, name, stored.get(name)) for name in contract.columns]
    columns = [Outgoing(column.name, column.column, column.subject.value, column.name in stored) for column in bound]
    others = [column for column in layout.columns if column.name not in contract.columns and not column.hidden]
    return columns + [Outgoing(c.name, Column(), tree.column(c.name, c.type or types.STRING)) for c in others]


def published(contract: Contract, columns: Sequence[Outgoing]) -> list[Outgoing]:
    return [column for column in columns if column.name in contract.columns or contract.extra_columns != "drop"]


def require_no_bookkeeping(columns: Sequence[Outgoing], check_ids: list[str]) -> None:
    taken = {*bookkeeping.NAMES, *(bookkeeping.FLAG_PREFIX + id for id in check_ids)}
    if clash := next((column.name for column in columns if column.name.lower() in taken), None):
        raise ContractError(f"The quarantine needs the column name {quote(clash)} for itself. Rename the input's.")


def require_same_names(held: Sequence[str], columns: Sequence[Outgoing], destination: str) -> None:
    names = {column.name for column in columns}
    require_room_for(columns, held, destination)
    if lacking := [name for name in held if name not in names]:
        raise DestinationError(f"{destination} has columns that the new rows lack: {listing(map(quote, lacking))}.")


def require_room_for(columns: Sequence[Outgoing], held: Collection[str], destination: str) -> None:
    if homeless := [column.name for column in columns if column.present and column.name not in held]:
        raise DestinationError(
            f"{destination} has no column {listing(map(quote, homeless))}.{suggestion(homeless[0], held)}"
            " Add it there or, if it is not in the contract, set extra_columns: drop."
        )


def plain_column(name: str, type: types.DataType, missing_values: tuple[str, ...] = ("",)) -> Outgoing:
    """One that no contract describes."""
    return Outgoing(name, Column(missing_values=missing_values), tree.column(name, type))
