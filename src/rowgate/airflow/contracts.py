"""Finds a task's contract beside its DAG, and renders the templates in it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow.sdk import XComArg

from rowgate.contract.base import FrozenDict
from rowgate.contract.model import Contract
from rowgate.contract.query_files import names_a_file, read_query
from rowgate.errors import ContractError
from rowgate.loaders import contract_in, describes_package, load, odcs_in
from rowgate.loaders.documents import Document
from rowgate.models.importing import import_model, names_a_model
from rowgate.wording import listing

_SQL_KEYS = ("expect", "where", "query")


class Contracts:
    def __init__(self, folders: Sequence[str], render: Callable[[str], str], context: Any) -> None:
        """Relative paths are looked for in each of `folders`, and then in the working directory."""
        self._folders, self._render_text = [*map(Path, folders), Path()], render
        self._context = context

    def load(self, given: Any, table: str | None = None) -> Any:
        """A contract, or the path of a Data Package, which may describe several tables."""
        given = self._rendered(os.fspath(given) if isinstance(given, os.PathLike) else given)
        if names_a_model(given):
            return load(import_model(given, self._folders[0]))
        if isinstance(given, str):
            path = self._find(given, self._folders)
            document = Document.read(path)
            if describes_package(document):
                return path
            document = replace(document, text=self._rendered(document.text))
            contract = odcs.one(table) if (odcs := odcs_in(document, path)) else contract_in(document, path)
            return self._with_sql(contract, [contract.folder], inline=False)
        if given is None or (isinstance(given, Mapping) and "resources" in given):
            return given
        contract = load(given, table=table)
        return self._with_sql(contract, [contract.folder, *self._folders], inline=isinstance(given, Contract))

    def _rendered(self, value: Any) -> Any:
        """Text without {{ is left alone, so that a pattern can hold {# and {%."""
        if isinstance(value, XComArg):
            return value.resolve(self._context)
        if isinstance(value, Mapping):
            return {key: self._rendered(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._rendered, value))
        return self._render_text(value) if isinstance(value, str) and "{{" in value else value

    def _with_sql(self, contract: Contract, folders: Sequence[Path], inline: bool) -> Contract:
        """`inline` says that the SQL in the rules themselves has not been rendered yet."""
        rules = {}
        for name, rule in contract.rules.items():
            sql = {key: self._rendered(getattr(rule, key)) if inline else getattr(rule, key) for key in _SQL_KEYS}
            if sql["query"] and names_a_file(sql["query"]):
                sql["query"] = self._render_text(read_query(self._find(sql["query"], folders)))
            rules[name] = rule.model_copy(update={key: text for key, text in sql.items() if text})
        return contract.model_copy(update={"rules": FrozenDict(rules)}) if rules else contract

    @staticmethod
    def _find(name: str, folders: Sequence[Path]) -> Path:
        found = next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
        if found is None:
            places = listing(dict.fromkeys(str(folder.absolute()) for folder in folders))
            raise ContractError(f"There is no file {name}{'' if os.path.isabs(name) else f' in {places}'}.")
        return found
