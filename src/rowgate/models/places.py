"""Pairs the places in a model with the columns of its contract."""

from collections.abc import Iterator

from rowgate.contract.model import Column, Contract
from rowgate.models.describing import Place, describe


def places(contract: Contract) -> Iterator[tuple[Place, str | None, Column | None, bool]]:
    """Each place in the model, with the column that holds it, its own part of that, and whether it is sensitive."""
    root = describe(contract.model)
    yield root, None, None, bool(contract.sensitive)
    for name, column in contract.columns.items():
        inside = {place.path: place for place in root.parts[name].walk()}
        yield root.parts[name], name, column, column.conceals
        yield from (
            (inside[path], name, part, secret) for _, path, part, secret in column.descendants(name) if path in inside
        )
