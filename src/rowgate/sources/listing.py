"""Lists the files behind a path, a folder or a glob, on a disk or in an object store."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path, PurePath, PurePosixPath

from rowgate import paths
from rowgate.access import Absent, Access, is_url, without_secrets
from rowgate.errors import SourceError
from rowgate.sources.delta_folders import inside_delta, is_table, tables_among
from rowgate.sources.files import FORMATS, is_data, is_hidden
from rowgate.stores.urls import WILDCARD, ObjectUrl, is_object
from rowgate.wording import suggestion


@dataclass(frozen=True)
class Entry:
    name: str
    path: Callable[[], Path]  # an object is downloaded when this is first called
    folders: tuple[str, ...] = ()  # those between the folder that was named, or the glob's first wildcard, and the file


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    passed_over: list[str]  # the visible files in a folder that are no part of its table


def list_files(reference: str, folder: Path, access: Access) -> Listing:
    """`reference` may also be a URL, or `-` for standard input."""
    if reference == "-" and not access.root:
        return _one("standard input", access.spool(sys.stdin.buffer, "input"))
    name = without_secrets(reference) if is_url(reference) else str(folder / reference)
    try:
        if is_object(reference):
            return _objects(ObjectUrl.parse(reference), access)
        return _on_disk(reference, name, folder, access)
    except OSError as error:
        raise SourceError(f"Cannot read {name}: {error.strerror}.") from None


def fixed_folders(reference: str) -> tuple[str, ...]:
    """The parts of a path up to its first wildcard."""
    return tuple(takewhile(lambda part: not WILDCARD.search(part), PurePosixPath(reference).parts))


def _one(name: str, path: Path) -> Listing:
    return Listing([Entry(name, lambda: path)], [])


def _on_disk(reference: str, name: str, folder: Path, access: Access) -> Listing:
    def entry(path: Path, below: Iterable[str]) -> Entry:
        return Entry(str(path), partial(Path, access.allowed(path)), tuple(below)[:-1])

    path = access.locate(reference, folder)
    if paths.is_dir(path):
        found = sorted(file.relative_to(path) for file in _walk(path))
        return _folder(name, found, lambda file: entry(path / file, file.parts))
    if path.is_file():
        return _one(name, path)
    if path.exists():
        with path.open("rb") as pipe:
            return _one(name, access.spool(pipe, path.name))
    matches, fixed = paths.matching(reference, folder), len(fixed_folders(reference))
    files = (found for found in matches if paths.is_file(folder / found))
    if entries := [entry(folder / found, Path(found).parts[fixed:]) for found in files]:
        for above in dict.fromkeys(
            above for found in matches for above in Path(found).parents[: len(Path(found).parts) - fixed]
        ):
            if is_table(folder / above, access):
                raise inside_delta(folder / above)
        return Listing(entries, [])
    raise _nothing_at(name, (other.name for other in path.parent.glob("*")))


def _walk(root: Path) -> Iterator[Path]:
    """Each file below a folder, once. A link to a folder is followed if it leads to one that is not read anyway."""

    def refuse(error: OSError) -> None:
        if not (is_hidden(inside := Path(error.filename).relative_to(root)) or inside.name == "lost+found"):
            raise SourceError(f"Cannot look in {error.filename}: {error.strerror}.")

    reached = [root.resolve()]
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        subfolders.sort()
        for link in [path for name in subfolders if (path := Path(folder, name)).is_symlink()]:
            if any(link.resolve().is_relative_to(other) or other.is_relative_to(link.resolve()) for other in reached):
                subfolders.remove(link.name)
            else:
                reached.append(link.resolve())
        for path in (Path(folder, name) for name in names):
            try:
                if paths.is_file(path):
                    yield path
            except OSError as error:
                refuse(error)


def _objects(url: ObjectUrl, access: Access) -> Listing:
    def entry(key: str, start: str) -> Entry:
        below = key.removeprefix(start).split("/")[:-1]
        return Entry(str(url.at(key)), cache(partial(access.download, url.at(key))), tuple(below))

    def keys(prefix: str) -> list[str]:
        return sorted((each.key for each in store.below(prefix) if not each.key.endswith("/")), key=PurePosixPath)

    store = access.store(url)
    exact = store.find(url.key)
    if not (exact and exact.size) and (inside := keys(url.as_folder)):  # an empty object may stand for a folder
        by_path = {PurePosixPath(key.removeprefix(url.as_folder)): key for key in inside}
        return _folder(str(url), by_path, lambda file: entry(by_path[file], url.as_folder))
    if exact:
        return Listing([entry(url.key, url.key)], [])
    fixed = WILDCARD.split(url.key)[0]
    start = fixed[: fixed.rfind("/") + 1]
    candidates = keys(fixed) if fixed != url.key else []
    if matches := [key for key in candidates if url.matches(key)]:
        for table in tables_among(candidates):
            if any(key.startswith(f"{table}/") for key in matches):
                raise inside_delta(url.at(table))
        return Listing([entry(key, start) for key in matches], [])
    raise _nothing_at(str(url), (each.key.removeprefix(start) for each in store.below(start)))


def _folder(name: str, files: Collection[PurePath], entry: Callable[..., Entry]) -> Listing:
    tables = tables_among(file.as_posix() for file in files)
    if table := next((table for table in tables if is_data(PurePath(table, "data.parquet"))), None):
        raise inside_delta(f"{name}/{table}")
    if not (entries := [entry(file) for file in files if is_data(file)]):
        raise Absent(f"There are no data files in {name}. Rowgate looks for {', '.join(FORMATS)}.")
    return Listing(entries, [str(file) for file in files if not is_data(file) and not is_hidden(file)])


def _nothing_at(name: str, neighbours: Iterable[str]) -> Absent:
    if set(name) & set("*?"):
        return Absent(f"No file matches {name}.")
    return Absent(f"There is no file {name}.{suggestion(PurePath(name).name, list(islice(neighbours, 1000)))}")
