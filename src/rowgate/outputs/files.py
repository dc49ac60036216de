"""Writes an output to its file."""

import fnmatch
import os
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rowgate.errors import ContractError, DestinationError
from rowgate.outputs.protected_paths import DATASET_SUFFIXES

_NEVER_INPUT = (".html", ".htm", ".svg", ".xml", ".md")
_REJECTION_HEADLINE = rb"[0-9,]+ of [0-9,]+ rows? (was|were) rejected"
_OWN_STARTS = (
    rb'\{\s*"format_version":\s*[0-9]+,\s*"status":\s*"[a-z]+",\s*"tables"',
    rb"(PASSED|WARNED|FAILED|ERROR )  ",
    rb"## \S+ (The data |" + _REJECTION_HEADLINE + rb")",
    rb'(?s)<.*(name="rowgate[":]|<title>((The |changed )?data|' + _REJECTION_HEADLINE + rb"))",
)


def require_apart(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """`inputs` may hold anything that the run names: what is not a path is passed over."""
    for other in filter(None, inputs):
        same = False
        with suppress(OSError, ValueError):
            same = os.path.realpath(output) == os.path.realpath(other) or os.path.samefile(output, other)
        if same:
            raise ContractError(
                f"{os.fspath(output)} is in use by this run, and would be overwritten. Name another file."
            )


def require_replaceable(output: str | os.PathLike[str]) -> None:
    """A slip in a name must not cost a table or a contract, also one that this run does not read."""
    path = Path(output)
    if not os.path.isfile(path):
        return
    # A link's own suffix does not describe its target, and a hard link's other names are unknown.
    suffix = path.resolve().suffix.lower()
    if suffix in _NEVER_INPUT and path.stat().st_nlink == 1:
        return
    with suppress(OSError, KeyError, zipfile.BadZipFile):
        with path.open("rb") as file:
            start = file.read(1_000)
        # A JSON Lines destination or quarantine without rows is an empty file.
        is_unused = not start.strip() and suffix not in DATASET_SUFFIXES
        if is_unused or any(re.match(own, start) for own in _OWN_STARTS):
            return
        with zipfile.ZipFile(path) as book:
            if b">Rowgate<" in book.read("docProps/core.xml"):
                return
    raise ContractError(f"{path} is not one of Rowgate's outputs, so it is not replaced. Name another file.")


def is_within(output: str | os.PathLike[str], place: Path) -> bool:
    """Whether a folder or a glob holds the output."""
    whole, pattern = os.path.realpath(output), os.path.realpath(place)
    return Path(whole).is_relative_to(pattern) or fnmatch.fnmatch(whole, pattern.replace("**/", "*"))


def write(output: str | os.PathLike[str], content: bytes, mode: str = "wb") -> None:
    path = Path(output)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
    except OSError as error:
        raise DestinationError(f"Cannot write {path}: {error.strerror}.") from None
