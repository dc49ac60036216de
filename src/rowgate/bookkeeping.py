"""The columns that a quarantine adds to its rows. They are no part of the data when it is sent again."""

from collections.abc import Collection

ROW, FAILED, RUN_ID = "_row", "_failed", "_run_id"
EXTRA_CELLS, FILE, PARTITION = "_extra_cells", "_file", "_partition"
ALWAYS = (ROW, FAILED, RUN_ID)
NAMES = (*ALWAYS, EXTRA_CELLS, FILE, PARTITION)
FLAG_PREFIX = "failed__"


def is_quarantine(names: Collection[str | None]) -> bool:
    return all(name in names for name in ALWAYS)


def holds_text(names: Collection[str | None]) -> bool:
    """Whether it is the quarantine of a text source, whose cells are still to be parsed."""
    return EXTRA_CELLS in names and is_quarantine(names)


def is_bookkeeping(name: str) -> bool:
    return name in NAMES or name.startswith(FLAG_PREFIX)
