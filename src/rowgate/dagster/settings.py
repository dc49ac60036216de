"""The contract and the options of a definition, settled when it is made."""

import os
import sys
from pathlib import Path
from typing import Any

from rowgate.contract.base import parse_amount
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.loaders import load
from rowgate.wording import quote

_DEFAULTS: dict[str, Any] = {"granularity": "check", "samples": 5, "row_sample": 5, "statistics": True}
_FROM_TEXT = {"true": True, "false": False}


def setting(name: str, given: Any) -> Any:
    """The argument, or else the environment's value, or else the default."""
    source, value, default = name, given, _DEFAULTS[name]
    if given is None:
        source = f"ROWGATE_DAGSTER_{name.upper()}"
        text = os.environ.get(source, str(default)).strip().lower()
        value = int(text) if text.isdecimal() else _FROM_TEXT.get(text, text)
    if isinstance(default, str):
        wanted, valid = '"check" or "column"', value in ("check", "column")
    else:
        wanted = "true or false" if isinstance(default, bool) else "a whole number, 0 or more"
        valid = type(value) is type(default) and value >= 0
    if not valid:
        raise ContractError(f"{source} is {wanted}, not {quote(value)}.")
    return value


def contract_of(given: Any) -> Contract:
    """A path is looked for beside the caller's module first, since Dagster's working directory varies."""
    if isinstance(given, str | os.PathLike):
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("rowgate."):
            frame = frame.f_back
        beside = Path(frame.f_code.co_filename).parent / given
        given = beside if os.path.isfile(beside) else given
    return load(given)


def for_replacing(contract: Contract, allow_empty: bool | None, max_quarantined: int | str | None) -> Contract:
    """An imported contract allows no rows only because its format cannot say otherwise."""
    changes: dict[str, Any] = {"allow_empty": contract.may_empty_a_table if allow_empty is None else allow_empty}
    if max_quarantined is not None:
        try:
            changes["max_quarantined"] = parse_amount(max_quarantined)
        except ValueError as error:
            raise ContractError(f"max_quarantined: {error}") from None
    return contract.model_copy(update=changes)
