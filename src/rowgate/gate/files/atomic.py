"""Replaces a file in one step. The kernel drops a dead process's locks, which tells its leavings from a live run's."""

import fcntl
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_STAGE, _LOCK = ".rowgate-stage", ".rowgate-lock"


@contextmanager
def _held(path: Path, flags: int, mode: int) -> Iterator[BinaryIO]:
    """A locked file that is removed on leaving. Whoever removes one holds it, so a waiter must look again."""
    while True:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, mode)
        with open(descriptor, "wb" if flags & os.O_WRONLY else "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if _still_at(path, descriptor):
                try:
                    yield file
                finally:
                    with suppress(OSError):
                        path.unlink()
                    with suppress(OSError):  # on a full disk, what is left in its buffer fails again
                        file.close()
                return


def _still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def hidden(folder: Path, name: str, suffix: str) -> Path:
    return folder / f".{name.encode()[:180].decode(errors='ignore')}{suffix}"


def lock(cleanup: ExitStack, folder: Path, name: str) -> None:
    cleanup.enter_context(_held(hidden(folder, name, _LOCK), os.O_RDONLY, 0o666))


def clear_leavings(folder: Path) -> None:
    for path in folder.glob(f".*{_STAGE}"):
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


class StagedFile:
    """It is written in `folder`, where only its owner can read it, and then takes the place of `target`."""

    def __init__(self, cleanup: ExitStack, folder: Path, target: Path) -> None:
        self._target = target
        self.path = hidden(folder, target.name, f".{secrets.token_hex(6)}{_STAGE}")
        self.file = cleanup.enter_context(_held(self.path, os.O_WRONLY | os.O_EXCL, 0o600))

    def permit_like(self, model: Path | None) -> None:
        """Take a file's owner, group, mode and access list, or those that a new file would get."""
        self.file.flush()
        if model is None:
            with _held(self.path.with_suffix(f".new{_STAGE}"), os.O_WRONLY, 0o666) as new:
                self.path.chmod(stat.S_IMODE(os.fstat(new.fileno()).st_mode))
            return
        wanted = model.stat()
        for owner in (wanted.st_uid, -1):
            with suppress(PermissionError):
                os.chown(self.path, owner, wanted.st_gid)
                break
        shutil.copystat(model, self.path)
        os.utime(self.path)
        if self.path.stat().st_gid != wanted.st_gid:  # what one group may do is no right of another's
            self.narrow(~stat.S_IRWXG | (wanted.st_mode & stat.S_IRWXO) << 3)

    def narrow(self, mode: int) -> None:
        self.path.chmod(stat.S_IMODE(self.path.stat().st_mode) & mode)

    def flush(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())

    def commit(self) -> None:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        self.path.replace(self._target)
        with suppress(OSError):  # it is visible by now, and not every file system can flush a folder
            folder = os.open(self._target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
