"""Rowgate's own contract format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from rowgate.contract.base import Invalid, KeyPath, Problem, describe, problems_in
from rowgate.contract.constraints import Constraints
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.loaders.documents import Document

_CHECK_KEYS = frozenset({*Constraints.model_fields, "where", "group_by"})


def keeps_text(path: KeyPath) -> bool:
    """The model knows each value's type, except in a JSON Schema and in what a query must equal."""
    in_json_schema = any(key == "json_schema" and path[at - 1] != "columns" for at, key in enumerate(path))
    return not in_json_schema and not (len(path) == 3 and path[::2] == ("rules", "equals"))


def native_contract(data: Any, document: Document | None = None) -> Contract:
    if document and (blanks := list(_blank_values(data, ()))):
        raise ContractError(located((blanks[0], "This key has no value. Give it one, or remove it."), document))
    with locating(document):
        contract = Contract.model_validate(data)
    if not contract.columns and not contract.rules:
        raise ContractError(located(((), "A contract needs `columns` or `rules`."), document))
    return contract


def _blank_values(data: Any, path: KeyPath) -> Iterator[KeyPath]:
    """In a file, `minimum:` with nothing after it is a slip or an unset template variable, not a way to say "none"."""
    if isinstance(data, dict) and keeps_text(path):
        for key, value in data.items():
            yield from _blank_values(value, (*path, key))
    elif (data is None and len(path) > 1 and path[-1] in _CHECK_KEYS and path[-2] not in ("columns", "tags")) or (
        data is None and path == ("primary_key",)
    ):
        yield path


@contextmanager
def locating(document: Document | None) -> Iterator[None]:
    """Problems leave the block as one error, each with its line."""
    try:
        yield
    except (Invalid, ValidationError) as error:
        problems = error.problems if isinstance(error, Invalid) else list(problems_in(error))
        raise ContractError("\n".join(located(problem, document) for problem in problems[:20])) from None


def located(problem: Problem, document: Document | None) -> str:
    if document is None:
        return describe(problem)
    return f"{document.place(document.line_of(problem[0]))}: {describe(problem)}"
