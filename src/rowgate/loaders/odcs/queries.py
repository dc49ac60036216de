"""The SQL of quality rules, with `this` for the object and with its placeholders filled in."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from rowgate.contract.rules import Rule
from rowgate.expressions.sql_text import name_in_sql, with_table_replaced

_OBJECT, _PROPERTY = ("object", "table", "model"), ("property", "column", "field")
_OF_SERVER = ("schema", "dataset", "project", "database", "catalog")
PLACEHOLDERS = (*_OBJECT, *_PROPERTY, *_OF_SERVER)


def _placeholder(names: Collection[str]) -> str:
    return rf"""["`]?\$?\{{(?:{"|".join(names)})\}}["`]?"""


def marked(column: str) -> str:
    """Stands for a column in the text that `query_rule` takes."""
    return f"\0{column.encode().hex()}\0"


class _QuotingRule(Rule):
    """In MySQL, BigQuery and Spark, a name in double quotes would be taken for text."""

    _template: str = ""

    def sql(self, identifier: Callable[[str], str]) -> str:
        return _with_names(self._template, identifier)


def _with_names(template: str, identifier: Callable[[str], str]) -> str:
    return re.sub("\0([0-9a-f]*)\0", lambda name: identifier(bytes.fromhex(name[1]).decode()), template)


def query_rule(template: str, keys: Mapping[str, Any]) -> Rule:
    rule = _QuotingRule.model_validate({"query": _with_names(template, name_in_sql), **keys})
    rule._template = template
    return rule


def query_template(sql: str, own_names: Collection[str], column: str | None, server: Mapping[str, Any]) -> str:
    """Raises ValueError if a placeholder has nothing to stand for."""
    sql = re.sub(rf"(?:{_placeholder(_OF_SERVER)}\.)*{_placeholder(_OBJECT)}", "this", sql.replace("\0", ""))
    for name in own_names:
        sql = re.sub(rf"""(?:{_placeholder(_OF_SERVER)}\.)+(?=["`]?{re.escape(name)}\b)""", "", sql)
    for key in _OF_SERVER:
        if re.search(_placeholder([key]), sql) and not server.get(key):
            raise ValueError(f"The query has {{{key}}}, and no server says what that is.")
        sql = re.sub(rf"\$?\{{{key}\}}", str(server.get(key)).replace("\\", r"\\"), sql)
    if column is None and re.search(_placeholder(_PROPERTY), sql):
        raise ValueError("The query has {property}, but the rule is not on a property.")
    stand_in = "rowgate_property"
    sql = re.sub(rf"'\$?\{{(?:{'|'.join(_PROPERTY)})\}}'", lambda _: "'" + (column or "").replace("'", "''") + "'", sql)
    sql = with_table_replaced(re.sub(_placeholder(_PROPERTY), stand_in, sql), own_names, "this")
    return re.sub(r"\bthis AS this\b", "this", sql).replace(stand_in, marked(column or ""))
