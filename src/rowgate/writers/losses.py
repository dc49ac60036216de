"""What a conversion could not carry over."""

from collections.abc import Iterable
from dataclasses import dataclass

from rowgate.contract.base import Policy
from rowgate.wording import listing


@dataclass(frozen=True)
class Loss:
    subject: str  # a check's id, or a key
    reason: str
    is_check: bool = True  # if not, no verdict depends on it
    written: str = ""  # it tells two versions apart


def sentences(losses: Iterable[Loss]) -> list[str]:
    """One for each reason."""
    subjects: dict[str, dict[str, None]] = {}
    for loss in losses:
        subjects.setdefault(loss.reason, {})[loss.subject] = None
    return [f"{listing(names, len(names))}: {reason}" for reason, names in subjects.items()]


def is_firm(policy: Policy) -> bool:
    """Whether one failing row fails the table."""
    return policy.on_fail == "block" and not policy.tolerance
