"""Writers turn a contract into each format that can describe a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rowgate.contract.base import KeyPath
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.writers.imported import as_native
from rowgate.writers.losses import Loss, sentences
from rowgate.writers.native import native_text

FORMATS = ("rowgate", "odcs", "tableschema", "jsonschema")


@dataclass(frozen=True)
class Converted:
    text: str
    lost: tuple[str, ...] = ()  # what the format cannot hold, a sentence for each reason

    def __str__(self) -> str:
        return self.text


def write(contracts: Sequence[Contract], to: str) -> Converted:
    """Only ODCS takes more than one."""
    lost: list[Loss] = []
    native = [as_native(contract, lost) for contract in contracts]
    if to == "rowgate":
        text = native_text(native[0], {})
    elif to == "odcs":
        from rowgate.writers.odcs import odcs
        from rowgate.writers.yaml_text import as_yaml

        text = as_yaml(odcs(native, lost), _is_short_list, {})
    else:
        from rowgate.writers.json_schema import json_schema
        from rowgate.writers.json_text import as_json
        from rowgate.writers.table_schema import table_schema

        text = as_json((json_schema if to == "jsonschema" else table_schema)(native[0], lost))
    return Converted(text, tuple(sentences(lost)))


def _is_short_list(path: KeyPath, value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, Mapping) for item in value)


def lossless_text(contract: Contract) -> str:
    lost: list[Loss] = []
    native = as_native(contract, lost)
    if checks := sentences(loss for loss in lost if loss.is_check):
        raise ContractError(
            "\n".join(["A file cannot hold all of this contract. rg.convert writes the rest.", *checks])
        )
    return native_text(native, {})
