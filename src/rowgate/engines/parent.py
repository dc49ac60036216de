"""The other side of a foreign key."""

from collections.abc import Callable
from dataclasses import dataclass

from rowgate.engines.findings import Finding
from rowgate.expressions.tree import Expr


@dataclass(frozen=True)
class Parent[Source]:
    """Its key and the child's have the same types."""

    source: Source
    key: tuple[Expr, ...]
    child_key: tuple[Expr, ...]
    unusable: Callable[[str], Finding]  # what to report, for a reason, if its keys cannot be read
