"""The changes between two contracts, and their text, Markdown and JSON forms."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rowgate.escaping import as_markdown, as_text, json_as_text
from rowgate.wording import plural

_HEADINGS = {
    (True, True): "Can reject data that passed, and can break readers",
    (True, False): "Can reject data that passed",
    (False, True): "Can break readers",
    (False, False): "Compatible",
}


@dataclass(frozen=True)
class Change:
    table: str | None
    subject: str  # a column, a check's id or a key
    message: str
    rejects_data: bool = False
    breaks_readers: bool = False

    @property
    def is_breaking(self) -> bool:
        return self.rejects_data or self.breaks_readers


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...]

    @property
    def ok(self) -> bool:
        """True if no change can reject data or break readers."""
        return not any(change.is_breaking for change in self.changes)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        status = "compatible" if self.ok else "breaking"
        return {"format_version": 1, "status": status, "changes": list(map(asdict, self.changes))}

    def to_json(self) -> str:
        return json_as_text(json.dumps(self.to_dict(), indent=2))

    def to_markdown(self) -> str:
        lines = [f"## {self._verdict}"]
        for heading, changes in self._groups():
            lines += ["", f"**{heading}**", ""]
            lines += [f"- {as_markdown(subject)}: {as_markdown(message)}" for subject, message in changes]
        return "\n".join(lines)

    def __str__(self) -> str:
        lines = [self._verdict]
        for heading, changes in self._groups():
            width = min(max(len(as_text(subject)) for subject, _ in changes), 40)
            lines += [
                "",
                f"{heading}:",
                *(f"  {as_text(subject):{width}}  {as_text(text)}" for subject, text in changes),
            ]
        return "\n".join(lines)

    @property
    def _verdict(self) -> str:
        breaking = sum(change.is_breaking for change in self.changes)
        if not self.changes:
            return "No changes"
        return (
            f"{breaking:,} of {plural(len(self.changes), 'change')} can break something"
            if breaking
            else "No breaking changes"
        )

    def _groups(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        several = len({change.table for change in self.changes}) > 1 or any(c.subject == "table" for c in self.changes)
        for effects, heading in _HEADINGS.items():
            alike = [change for change in self.changes if (change.rejects_data, change.breaks_readers) == effects]
            if alike:
                yield heading, [(f"{c.table}: {c.subject}" if several else c.subject, c.message) for c in alike]
