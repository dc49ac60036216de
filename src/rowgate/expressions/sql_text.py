"""Small edits to SQL that users wrote, which leave the rest of it as it is."""

import re
from collections.abc import Collection

from rowgate.escaping import enclosed


def name_in_sql(name: str) -> str:
    """Quoted only if it must be."""
    from sqlglot import Tokenizer

    bare = re.fullmatch("[a-z_][a-z0-9_]*", name) and name.upper() not in (*Tokenizer.KEYWORDS, *_RESERVED)
    return name if bare else enclosed(name, '"')


_RESERVED = ("ORDER", "GROUP", "USER", "CHECK", "TO", "PRIMARY", "FOREIGN", "CAST", "BOTH", "KEY", "RANK", "DO")


def text_in_sql(text: str) -> str:
    return enclosed(text, "'")


def with_table_replaced(sql: str, names: Collection[str], replacement: str, always_alias: bool = False) -> str:
    """Where it reads a table with one of these names and no schema. SQL that cannot be parsed stays as it is."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    wanted = {name.casefold() for name in names}
    if not any(name in sql.casefold() for name in wanted):
        return sql
    try:
        query = parse_one(sql, dialect="mysql" if "`" in sql else "duckdb")
    except SqlglotError, RecursionError:
        return sql
    wanted -= {cte.alias.casefold() for cte in query.find_all(exp.CTE)}
    qualifiers = {column.table.casefold() for column in query.find_all(exp.Column)}
    tables = [table for table in query.find_all(exp.Table) if not table.db and table.name.casefold() in wanted]
    for table in sorted(tables, key=lambda table: -table.this.meta["start"]):
        start, end = table.this.meta["start"], table.this.meta["end"] + 1
        aliased = not table.alias and (always_alias or table.name.casefold() in qualifiers)
        sql = sql[:start] + replacement + f" AS {sql[start:end]}" * aliased + sql[end:]
    return sql


def has_aggregate(condition: str) -> bool:
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    try:
        return parse_one(condition, dialect="duckdb").find(exp.AggFunc) is not None
    except SqlglotError:
        return False
