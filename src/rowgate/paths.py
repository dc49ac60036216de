"""Asks what is on a disk. pathlib and glob take what they may not look at for absent, and here that raises OSError."""

import glob
import os
import stat
from pathlib import Path, PurePath


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except FileNotFoundError, NotADirectoryError, ValueError:
        return 0


def exists(path: Path) -> bool:
    return bool(_mode(path))


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_dir(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def matching(pattern: str, root: Path) -> list[str]:
    """The sorted matches of a glob, relative to `root`. Each folder on the way to them must be open."""
    parts = PurePath(pattern).parts
    for depth, part in enumerate(parts):
        above = os.path.join("", *parts[: depth + (part == "**")], "")
        for folder in glob.glob(above, root_dir=root, recursive=True) if above else [""]:
            if Path(folder).name == "lost+found":
                continue
            if glob.escape(part) == part:
                exists(root / folder / part)
            elif is_dir(root / folder):
                os.scandir(root / folder).close()
    return sorted(glob.glob(pattern, root_dir=root, recursive=True))
