"""What to say when the data or the contract is named wrongly."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from rowgate.access import is_url, without_secrets
from rowgate.contract.reading import COMPRESSIONS
from rowgate.errors import ContractError
from rowgate.models.importing import names_a_model
from rowgate.sources.files import FORMATS
from rowgate.wording import suggestion

_DATA_SUFFIXES = tuple({*FORMATS, *COMPRESSIONS} - {".json"})  # a contract may be JSON too


def require_named(**places: Any) -> None:
    """An empty path is the working directory, and what a shell makes of a variable that is not set."""
    for name, place in places.items():
        if isinstance(place, str) and not place:
            raise ContractError(f"The name of the {name} is empty. If it comes from a variable, set that.")


def require_contract_file(contract: Any) -> None:
    if not isinstance(contract, str | os.PathLike) or names_a_model(contract):
        return
    name = os.fspath(contract)
    if is_url(name):
        raise ContractError(f"A contract is a local file, and {without_secrets(name)} is a URL.")
    if name.lower().endswith(_DATA_SUFFIXES):
        raise ContractError(f"{name} is data, not a contract. The data comes first: rowgate check DATA -c CONTRACT.")
    if name.endswith(".py"):
        raise ContractError(f"Name the model in {name} too, like {name}:Order.")
    if not os.path.lexists(name):
        meant_a_model = re.search(r"[.:][A-Z]\w*[a-z]\w*$", name)
        advice = " Name a model like models:Order or path/to/models.py:Order." if meant_a_model else similar_file(name)
        raise ContractError(f"Cannot read {name}: there is no such file.{advice}")


def similar_file(name: str | Path) -> str:
    with suppress(OSError, ValueError):
        return suggestion(Path(name).name, os.listdir(Path(name).parent)[:1000])
    return ""


def without_contract(reference: str) -> ContractError:
    path, advice = Path(reference), "Name one with -c, or draft one with rowgate init."
    for name in (f"{path.name.partition('.')[0]}.rowgate.yaml", "datapackage.json"):
        if not is_url(reference) and os.path.isfile(beside := path.parent / name):
            advice = f"Name one, like -c {beside}."
            break
    return ContractError(f"Checking {without_secrets(reference)} needs a contract. {advice}")
