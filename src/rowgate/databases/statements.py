"""Looks at the SQL that users write in a database's own dialect."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from rowgate.errors import ContractError

if TYPE_CHECKING:
    from rowgate.databases.dialect import Dialect

_OPENINGS = ("SELECT", "WITH", "(", "VALUES", "FROM", "TABLE")


def one_select(sql: str, dialect: Dialect) -> str:
    """The query without its last semicolon, once it is sure to stay inside a pair of brackets."""
    from sqlglot import tokenize
    from sqlglot.errors import SqlglotError
    from sqlglot.tokenizer_core import TokenType

    try:
        tokens = tokenize(sql, dialect.sqlglot)
    except SqlglotError:
        raise ContractError("In the query, a quote or a comment is never closed.") from None
    end = len(sql)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        end = tokens.pop().start
    if not tokens or tokens[0].text.upper() not in _OPENINGS or "\0" in sql:
        raise ContractError("The query must be a SELECT.")
    depth, outermost = 0, 0
    for token in tokens:
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if token.token_type == TokenType.SEMICOLON:
            raise ContractError("The query must be one statement.")
        if depth < 0:
            break
        outermost += not depth
    if depth:
        raise ContractError("The query's brackets do not match.")
    if outermost == 1 and tokens[0].token_type == TokenType.L_PAREN:  # a WITH cannot stand before these everywhere
        return one_select(sql[tokens[0].end + 1 : tokens[-1].start], dialect)
    return sql[:end].strip().removeprefix("\ufeff")


def with_this(query: str, this: str, dialect: Dialect) -> str:
    """The query with `this` defined for it. It joins the query's own WITH, which in MariaDB would hide another."""
    from sqlglot import tokenize

    first, *others = tokenize(query, dialect.sqlglot)
    definition = f"this AS (\n{this}\n)"
    if first.text.upper() != "WITH" or not others:
        return f"WITH {definition}\n{query}"
    at = (others[0] if others[0].text.upper() == "RECURSIVE" else first).end + 1
    return f"{query[:at]} {definition},{query[at:]}"


def names_table(sql: str, table: str, dialect: Dialect) -> list[tuple[str, ...]]:
    """The names in a query that may stand for a table with this one, in any schema."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    if table.casefold() not in sql.casefold():
        return []
    try:
        query = parse_one(sql, dialect=dialect.sqlglot)
    except SqlglotError, RecursionError:
        return [(table,)]
    names = [tuple(part.name for part in node.parts) for node in query.find_all(exp.Table) if node.name]
    defined = [cte for cte in query.find_all(exp.CTE) if cte.alias.casefold() == table.casefold()]
    inside = [
        node for cte in defined for node in cte.this.find_all(exp.Table) if node.name.casefold() == table.casefold()
    ]
    shadowed = bool(defined) and not inside
    return [name for name in names if name[-1].casefold() == table.casefold() and not (shadowed and len(name) == 1)]


def may_reveal(sql: str, dialect: Dialect, harmless: Collection[str]) -> bool:
    """Whether the query's result can hold anything but counts, constants and the `harmless` columns."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    try:
        query = parse_one(sql, dialect=dialect.sqlglot)
    except SqlglotError, RecursionError:
        return True
    conditions = (exp.Where, exp.Having, exp.Group, exp.Count, exp.CountIf, exp.Exists)
    names = {name.casefold() for name in harmless}

    def is_condition(node: exp.Expr) -> bool:
        ordering = isinstance(node, exp.Order) and isinstance(node.parent, exp.Query)
        return ordering or isinstance(node, conditions) or node.arg_key == "on"

    for node in query.walk(prune=is_condition):
        if is_condition(node):
            continue
        if isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn | exp.Command | exp.Pivot):
            return True
        if isinstance(node, exp.TableAlias) and node.columns:
            return True
        if isinstance(node, exp.Column) and node.name.casefold() not in names:
            return True
    return not query.find(exp.Select)
