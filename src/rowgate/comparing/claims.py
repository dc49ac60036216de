"""What a check claims of the data, in forms that tell whether one claim follows from another."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from rowgate.contract.base import Amount


@dataclass(frozen=True)
class Claim:
    """In this plain form, it follows only from itself."""

    about: Any
    content: Any = None

    def implies(self, other: Claim) -> bool:
        return self == other


@dataclass(frozen=True)
class Limit(Claim):
    is_lower: bool = True
    exclusive: bool = False

    def admits(self, value: Any, exclusive: bool = False) -> bool:
        try:
            beyond = value > self.content if self.is_lower else value < self.content
        except TypeError:  # the column's type has changed
            return False
        return bool(beyond or (value == self.content and exclusive >= self.exclusive))

    def implies(self, other: Claim) -> bool:
        return (
            isinstance(other, Limit) and other.is_lower == self.is_lower and other.admits(self.content, self.exclusive)
        )


class Among(Claim):
    def implies(self, other: Claim) -> bool:
        if isinstance(other, Limit):
            return all(map(other.admits, self.content))
        return isinstance(other, Among) and bool(self.content <= other.content)


class Multiple(Claim):
    content: Decimal

    def implies(self, other: Claim) -> bool:
        return isinstance(other, Multiple) and not Fraction(self.content) % Fraction(other.content)


class Distinct(Claim):
    """Columns that are unique stay so with more beside them."""

    def implies(self, other: Claim) -> bool:
        return isinstance(other, Distinct) and bool(self.content <= other.content)


def is_within(amount: Amount, other: Amount) -> bool:
    """Whether `other` allows whatever `amount` does, in a table of any size."""
    if not amount or (other.percent and other.number == 100 and not other.exclusive):
        return True
    return amount.percent == other.percent and (amount.number, not amount.exclusive) <= (
        other.number,
        not other.exclusive,
    )
