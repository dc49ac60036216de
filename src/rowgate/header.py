"""Matches the column names that a source has with those that the contract wants."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from rowgate import bookkeeping, limits
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.layout import Fault
from rowgate.wording import listing, quote, shorten, suggestion


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]  # of the contract's columns, then of the others
    faults: tuple[Fault, ...]
    extra_cells: int | None = None  # the position of a quarantine's column of that name

    def find_leading_columns(self, contract: Contract) -> frozenset[str]:
        """Return the columns of `contract` that no other column precedes."""
        names_by_index = {index: name for name, index in self.positions.items() if name in contract.columns}
        indexes = takewhile(names_by_index.__contains__, range(len(names_by_index)))
        return frozenset(names_by_index[index] for index in indexes)


def folded(label: str) -> str:
    """A name without the differences that people do not see or do not mean."""
    return " ".join(unicodedata.normalize("NFKC", label).replace("\ufeff", "").casefold().split())


def require_width(width: int, source: str) -> None:
    if width > limits.COLUMNS:
        raise SourceError(f"{source} has {width:,} columns. The limit is {limits.COLUMNS:,}.")


def match_header(labels: Sequence[str | None], contract: Contract, *, text: bool, file: str | None = None) -> Header:
    """A label of None is a column without a header cell. `file` is named in messages, if there are several."""
    strict = contract.read.strict
    # A second column called "x" is known to the contract as "x#2".
    names = numbered([label.strip() if text and label and label not in contract.columns else label for label in labels])
    if "" in contract.columns and "" in labels:  # R and pandas write their row numbers under no name
        names[labels.index("")] = ""
    found = {name: position for position, name in enumerate(names) if name is not None}
    positions = {name: found[name] for name in contract.columns if name in found}
    twice = [name.rpartition("#")[0] for at, name in enumerate(names) if name and _repeat(name, labels[at])]
    twice = [name for name in twice if f"{name}#2" not in contract.columns]

    if text:
        ignore_case = not strict if contract.read.ignore_case is None else contract.read.ignore_case
        simplify = folded if ignore_case else str.strip
        spare: dict[str, list[int]] = {}
        for name, position in found.items():
            if name not in positions:
                spare.setdefault(simplify(name), []).append(position)
        for name in contract.columns:
            if name not in positions and (alike := spare.pop(simplify(name), None)):
                positions[name] = alike[0]
                twice += [name] * (len(alike) > 1)

    taken = set(positions.values())
    others = {name: at for name, at in found.items() if at not in taken and not _repeat(name, labels[at])}
    extra_cells = None
    if bookkeeping.is_quarantine(others):
        extra_cells = others.get(bookkeeping.EXTRA_CELLS)
        others = {name: at for name, at in others.items() if not bookkeeping.is_bookkeeping(name)}
    blanks = [
        at
        for at, label in enumerate(labels)
        if text and strict and label is not None and not label.strip() and at not in taken
    ]
    faults = _Faults(contract, positions, others, f" in {file}" if file else "")
    every = (*faults.missing(), *faults.repeated(twice), *faults.extra(blanks), *faults.out_of_order())
    return Header(positions | others, tuple(replace(fault, file=file) for fault in every), extra_cells)


def numbered(labels: Sequence[str | None]) -> list[str | None]:
    seen: Counter[str] = Counter()
    names: list[str | None] = []
    for label in labels:
        seen[label or ""] += 1
        names.append(None if not label else label if seen[label] == 1 else f"{label}#{seen[label]}")
    return names


def _repeat(name: str | None, label: str | None) -> bool:
    return bool(name and label and name not in (label, label.strip()))


@dataclass(frozen=True)
class _Faults:
    contract: Contract
    positions: dict[str, int]
    others: dict[str, int]
    place: str

    @property
    def _discreet(self) -> bool:
        """If no name fits, the header may be a row of data, and hold sensitive values."""
        return bool(self.contract.sensitive) and not self.positions

    def missing(self) -> Iterator[Fault]:
        absent = [name for name in self.contract.columns if name not in self.positions]
        for count, name in enumerate(absent):
            # Optional columns may be absent, but a table that has none of the contract's is another table.
            if self.contract.columns[name].optional and self.positions:
                continue
            advice = "" if self._discreet or count >= 50 else suggestion(name, self.others)
            if not advice and not self._discreet and self.others and count == 0:
                advice = f" The columns that the contract does not name are {listing(map(quote, self.others))}."
            yield Fault("missing_column", f"Column {quote(name)} is missing{self.place}.{advice}", name)

    def repeated(self, names: list[str]) -> Iterator[Fault]:
        if self._discreet:
            return
        for name in dict.fromkeys(names):
            yield Fault("duplicate_column", f"Column {quote(name)} appears more than once{self.place}.", shorten(name))

    def extra(self, blanks: list[int]) -> Iterator[Fault]:
        if self.contract.extra_columns != "forbid" or self._discreet:
            return
        for name in self.others:
            yield Fault("extra_column", f"Column {quote(name)}{self.place} is not in the contract.", shorten(name))
        for position in blanks:
            yield Fault("extra_column", f"Column {position + 1}{self.place} has no name.")

    def out_of_order(self) -> Iterator[Fault]:
        if not self.contract.ordered:
            return
        wanted = [name for name in self.contract.columns if name in self.positions]
        actual = sorted(wanted, key=self.positions.__getitem__)
        for name, instead in zip(wanted, actual, strict=True):
            if name != instead:
                message = f"Column {quote(name)} is out of order{self.place}: {quote(instead)} stands in its place."
                yield Fault("missing_column", message, name)
