"""Runs git."""

import os
import subprocess
from pathlib import Path

from rowgate.errors import ContractError
from rowgate.wording import quote


def git(folder: Path, *arguments: str) -> str | None:
    """What it prints, or None if it fails."""
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True)
    except OSError, ValueError:
        raise ContractError("An earlier version is read with git, which could not be run.") from None
    if b"dubious ownership" in done.stderr:
        raise ContractError("git does not trust this repository, which another user owns. Set its safe.directory.")
    return None if done.returncode else os.fsdecode(done.stdout)


def commit_of(folder: Path, name: str) -> str | None:
    found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return found and found.strip()


def unknown_commit(name: str) -> ContractError:
    advice = "In a shallow clone, fetch it first: on GitHub, give actions/checkout fetch-depth: 0."
    return ContractError(f"git does not know {quote(name)}. {advice}")
