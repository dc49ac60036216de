"""Reads JSON and YAML 1.2 files into plain data, and finds the line on which a key stands."""

import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rowgate import limits
from rowgate.contract.base import KeyPath
from rowgate.credentials import require_no_login
from rowgate.errors import ContractError
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.wording import quote

if TYPE_CHECKING:
    from ruamel.yaml.nodes import Node

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}


class UnreadableDocument(ContractError):
    """The file exists, but is not JSON or YAML."""


@dataclass(frozen=True)
class Document:
    name: str
    text: str

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> Document:
        require_no_login(path)
        name = name or str(path)
        try:
            content = path.read_bytes()
        except (OSError, ValueError) as error:
            raise ContractError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
        return cls.decoded(content, name)

    @classmethod
    def decoded(cls, content: bytes, name: str) -> Document:
        try:
            return cls(name, io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())
        except UnicodeDecodeError:
            raise UnreadableDocument(f"{name} is not UTF-8 text. Save it as UTF-8.") from None

    def data(self, keeps_text: Callable[[KeyPath], bool], null_items: bool = False) -> Any:
        """Where `keeps_text` says so, an unquoted YAML value stays as it was written: 007 is not 7.

        In a list of missing values, NULL is a word that a file holds, unless `null_items`.
        """
        try:
            if self.name.lower().endswith(".json"):
                data = json.loads(self.text, object_pairs_hook=self._json_object)
            else:
                data = _Builder(self, keeps_text, null_items).build(self._root, ())
            json.dumps(data, ensure_ascii=False).encode()
            return data
        except UnicodeEncodeError:
            raise self.refusal(None, "It holds a \\u escape for half of a character.") from None
        except json.JSONDecodeError as error:
            raise self.refusal(error.lineno, f"This is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise self.refusal(None, "It is nested too deeply.") from None
        except ValueError:
            raise self.refusal(None, "It holds a number that is too long to read.") from None

    def line_of(self, path: KeyPath) -> int | None:
        """The line of the deepest key of `path` that the file holds."""
        try:
            node, line = self._root, None
        except UnreadableDocument:
            return None
        for key in path:
            if node and node.id == "mapping":
                entries = [entry for entry in node.value if entry[0].value == str(key)]
            elif node and node.id == "sequence" and isinstance(key, int):
                entries = [(item, item) for item in node.value[key : key + 1]]
            else:
                entries = []
            if not entries:
                break
            line, node = entries[0][0].start_mark.line + 1, entries[0][1]
        return line

    def place(self, line: int | None) -> str:
        return f"{self.name}:{line}" if line else self.name

    def refusal(self, line: int | None, message: str) -> UnreadableDocument:
        return UnreadableDocument(f"{self.place(line)}: {message}")

    def _json_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if entries.setdefault(key, value) != value:
                raise self.refusal(None, f"The key {quote(key)} appears twice in one object.")
        return entries

    @cached_property
    def _root(self) -> Any:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            return YAML(typ="base", pure=True).compose(self.text)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
            advice = (
                "Check the indentation. A value that holds , : # [ { or starts with a sign such as % or * needs quotes."
            )
            raise self.refusal(mark and mark.line + 1, f"This is not valid YAML: {problem}. {advice}") from None


class _Builder:
    def __init__(self, document: Document, keeps_text: Callable[[KeyPath], bool], null_items: bool) -> None:
        self._document = document
        self._keeps_text, self._null_items = keeps_text, null_items
        self._nodes = 0

    def _refusal(self, node: Node, message: str) -> UnreadableDocument:
        return self._document.refusal(node.start_mark.line + 1, message)

    def build(self, node: Any, path: KeyPath) -> Any:
        if node is None:
            return None
        self._nodes += 1
        if self._nodes > limits.DOCUMENT_NODES:
            raise self._refusal(node, f"With its aliases written out, it has over {limits.DOCUMENT_NODES:,} values.")
        if len(path) > limits.NESTING:
            raise self._refusal(node, f"It is nested more than {limits.NESTING} deep.")
        if node.id == "sequence":
            return [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        if node.id == "mapping":
            return self._mapping(node, path)
        return node.value if node.style else self._plain(node.value, path)

    def _mapping(self, node: Node, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.id != "scalar":
                raise self._refusal(key, "A key must be a name. A value that starts with { or [ needs quotes.")
            if key.value in own:
                raise self._refusal(key, f"The key {quote(key.value)} appears twice.")
            if key.value == "<<" and not key.style:
                for parent in value.value if value.id == "sequence" else [value]:
                    if parent.id != "mapping":
                        raise self._refusal(key, "Only a mapping can be merged with <<.")
                    merged = self.build(parent, path) | merged
            else:
                own[key.value] = self.build(value, (*path, key.value))
        return merged | own

    def _plain(self, text: str, path: KeyPath) -> Any:
        if self._keeps_text(path):
            is_word = path and isinstance(path[-1], int) and not self._null_items
            return None if text in _NULLS and not is_word else text
        if re.fullmatch("[+-]?[0-9]+", text):
            return int(text)
        if re.fullmatch(NUMBER_SYNTAX, text):
            return float(text)
        return None if text in _NULLS else _BOOLEANS.get(text, text)
