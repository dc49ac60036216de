"""Reads the .sql files that a contract's rules name."""

from collections.abc import Callable
from pathlib import Path

from rowgate.contract.base import FrozenDict
from rowgate.contract.model import Contract
from rowgate.errors import ContractError


def names_a_file(query: str) -> bool:
    return query.lower().endswith(".sql") and "\n" not in query and not query.lower().startswith(("select ", "with "))


def read_query(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise ContractError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ContractError(f"Cannot read {path}: it is not UTF-8 text.") from None


def with_queries(contract: Contract, read: Callable[[str], str]) -> Contract:
    """The contract, with each file's text in place of its name."""
    named = {name: rule.query for name, rule in contract.rules.items() if rule.query and names_a_file(rule.query)}
    if not named:
        return contract
    rules = {name: contract.rules[name].model_copy(update={"query": read(file)}) for name, file in named.items()}
    copy = contract.model_copy(update={"rules": FrozenDict({**contract.rules, **rules})})
    copy._files = contract.files and (*contract.files, *(contract.folder / file for file in named.values()))
    return copy
