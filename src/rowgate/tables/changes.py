"""Asks git which tables are as they were at an earlier commit. What git does not know counts as changed."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rowgate.errors import ContractError
from rowgate.git import commit_of, git, unknown_commit
from rowgate.tables import Table


def unchanged_tables(tables: Sequence[Table], refs: Mapping[str, Table], since: str) -> tuple[Table, ...]:
    """Those whose data and contract are as they were, and the tables that they refer to as well."""
    if not tables:
        return ()
    history = _History(since, next((path.parent for table in tables for path in table.descriptions), Path()))
    same = {id(table): history.is_same(table) for table in (*tables, *refs.values())}

    def parents_are_same(table: Table) -> bool:
        named = {key.references.table or table.name for key in table.contract.foreign_keys} if table.contract else set()
        for name in named - {table.name}:
            found = [refs[name]] if name in refs else [t for t in tables if (t.family, t.name) == (table.family, name)]
            if len(found) != 1 or not same[id(found[0])]:
                return False
        return True

    return tuple(table for table in tables if same[id(table)] and parents_are_same(table))


class _History:
    def __init__(self, since: str, folder: Path) -> None:
        root = git(folder, "rev-parse", "--show-toplevel")
        if root is None:
            raise ContractError("--changed-since needs a git repository.")
        self._root = Path(root.removesuffix("\n"))
        self._changed: set[str] = set()
        self._same: set[str] = set()
        commit = commit_of(self._root, since)
        if commit is None and since == "HEAD":  # before the first commit
            return
        if commit is None:
            raise unknown_commit(since)
        base = (git(self._root, "merge-base", commit, "HEAD") or commit).strip()
        self._changed = self._files("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
        self._same = self._files("ls-files", "-z") - self._changed

    def _files(self, *arguments: str) -> set[str]:
        if (names := git(self._root, *arguments)) is None:
            raise ContractError(f"git {arguments[0]} failed in {self._root}.")
        return {os.path.join(self._root, name) for name in names.split("\0") if name}

    def is_same(self, table: Table) -> bool:
        described = table.descriptions
        # A model is code, which may import anything.
        if table.contract and (table.contract.model or not described):
            return False
        if any(fault.status != "warned" for fault in table.faults) or not table.paths:
            return False
        return all(file in self._same for path in (*table.paths, *described) for file in self._files_of(path))

    def _files_of(self, path: Path) -> Iterator[str]:
        """Those that are there, those that were, and what links lead to."""
        whole = os.path.join(os.path.realpath(path.parent), path.name)
        if os.path.isfile(path):
            found = [whole]
        else:
            pattern = os.path.join(glob.escape(os.path.realpath(path)), "**") if os.path.isdir(path) else whole
            found = [file for file in glob.glob(pattern, recursive=True) if not os.path.isdir(file)] or [whole]
            found += fnmatch.filter(self._changed, pattern.replace("**/", "*"))
            found += [whole] * os.path.islink(path)
        yield from (name for file in found for name in (file, os.path.realpath(file)) if not _is_folder(name))


def _is_folder(name: str) -> bool:
    return os.path.isdir(name) and not os.path.islink(name)
