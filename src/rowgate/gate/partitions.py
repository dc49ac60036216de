"""The one partition that a run writes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import quote as escape

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import Guard, RowCheck
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import parse_value
from rowgate.gate.columns import Outgoing
from rowgate.wording import quote, suggestion

_KINDS = ("string", "integer", "decimal", "boolean", "date", "time", "datetime")


@dataclass(frozen=True)
class Partition:
    """With no values, it is the whole table."""

    values: Mapping[str, Any]
    contract: Contract = field(compare=False)

    @classmethod
    def parse(cls, written: Mapping[str, Any], contract: Contract) -> Partition:
        values = {}
        for name, value in written.items():
            if name not in contract.columns:
                advice = suggestion(str(name), contract.columns) or " Declare it, with its type."
                raise ContractError(f"The contract has no column {quote(name)} to partition by.{advice}")
            type = contract.columns[name].type
            if name in contract.sensitive:
                raise ContractError(f"{quote(name)} is sensitive, and a partition's name would show its value.")
            if type.kind not in _KINDS:
                raise ContractError(
                    f"A partition needs a column of type {', '.join(_KINDS)}, but {quote(name)} is {type}."
                )
            if value is None or value == "":
                raise ContractError(f"The partition has no value for {quote(name)}.")
            try:
                values[name] = parse_value(value, type)
            except ValueError as error:
                raise ContractError(f"partition: {error}") from None
        return cls(values, contract)

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def texts(self) -> dict[str, str]:
        """One spelling for each value, however it was written."""
        return {name: _text(value) for name, value in self.values.items()}

    @property
    def label(self) -> str:
        """Identifies the partition in run logs and quarantines, so its format must not change."""
        parts = (f"{escape(name, safe=' ')}={escape(text, safe='')}" for name, text in self.texts.items())
        return "/".join(sorted(parts))

    def select_columns(self, names: Collection[str]) -> Partition:
        """Return the coarser partition that has only the columns in `names`."""
        return Partition({name: value for name, value in self.values.items() if name in names}, self.contract)

    def holds(self, cells: Mapping[str, Expr]) -> Expr:
        """True in the partition's rows."""
        return tree.all_of(*(self._equals(name, cells[name]) for name in self.values))

    def guards(self, columns: Sequence[Outgoing], plan: Plan, row_faults: Sequence[str]) -> list[Guard]:
        """A row whose partition cannot be told is left to the check that is sure to reject it."""
        checks = {check.id: check for check in plan.checks if isinstance(check, RowCheck)}
        guards = []
        for column in (column for column in columns if column.name in self.values):
            name, text = column.name, quote(self.texts[column.name])
            others = [checks.get(id) for id in (f"{name}.type", f"{name}.required")]
            certain = [tree.is_true(check.fails) for check in others if check and check.blocks and not check.tolerance]
            guards.append(
                Guard(
                    id=f"{name}.partition",
                    kind="partition",
                    column=name,
                    columns=(name,),
                    expected=f"{text}, the partition that is being written",
                    problem=f"is outside the partition {text}",
                    fails=tree.negate(
                        tree.any_of(
                            tree.is_true(self._equals(name, column.value)), *certain, *map(tree.flag, row_faults)
                        )
                    ),
                )
            )
        return guards

    def _equals(self, name: str, cell: Expr) -> Expr:
        return tree.compare("eq", cell, tree.literal(self.values[name])) if cell.type != types.NULL else tree.FALSE


def _text(value: Any) -> str:
    if isinstance(value, Decimal):
        text = format(value + 0 if value.is_zero() else value, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value).lower() if isinstance(value, bool) else str(value)
