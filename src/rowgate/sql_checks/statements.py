"""Works out whether a statement judges each row or the table. Its text is cut and wrapped, but never rewritten."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

# Their values are short, and they pass over nulls.
_PLAIN = (exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.LogicalAnd, exp.LogicalOr, exp.Median)
_SPREADS = (exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
# These are no aggregates in any dialect.
_EVERYDAY = (exp.Connector, exp.Case, exp.If, exp.Cast, exp.Coalesce, exp.Abs, exp.Length, exp.Trim, exp.CurrentDate)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)


@dataclass(frozen=True)
class _Call:
    """Where an aggregate stands in the statement, and its one argument."""

    start: int
    argument_start: int
    argument_end: int
    end: int


@dataclass(frozen=True)
class Statement:
    text: str
    judges: Literal["rows", "table", "unknown"] = "unknown"
    calls: tuple[_Call, ...] = ()
    narrows: bool = True  # whether `calls` are all of its aggregates
    states_row_count: bool = False  # like COUNT(*) = 0, so it has said whether no rows are fine

    def narrowed(self, only: Callable[[str], str]) -> tuple[str, dict[str, str]]:
        """The statement, and each aggregate by its text, with their arguments put through `only`."""
        text, aggregates = self.text, {}
        for call in reversed(self.calls):
            argument = text[call.argument_start : call.argument_end]
            if (narrow := only("1" if argument == "*" else argument)) == "1":
                narrow = argument
            sql = text[call.start : call.argument_start] + narrow + text[call.argument_end : call.end]
            aggregates[text[call.start : call.end]] = sql
            text = text[: call.start] + sql + text[call.end :]
        return text, dict(reversed(aggregates.items()))


def read_statement(text: str, dialect_name: str) -> Statement:
    known = Dialect.get(dialect_name) if dialect_name else None
    dialect = (known or Dialect)()
    try:
        tokens = dialect.tokenize(text)
        (tree,) = dialect.parser().parse_into(exp.Condition, tokens, text)
    except SqlglotError, RecursionError, ValueError:
        return Statement(text)
    if tree is None or tree.find(exp.Window):
        return Statement(text)
    outside = list(tree.walk(prune=lambda node: isinstance(node, exp.Query | exp.Filter) or _aggregates(node)))
    found = [node.this if isinstance(node, exp.Filter) else node for node in outside]
    aggregates = [node for node in found if _aggregates(node)]
    if not aggregates:  # a function that is not known may be an aggregate
        strange = not known and any(not isinstance(call, _EVERYDAY) for call in tree.find_all(exp.Func))
        unsure = strange or tree.find(exp.Query, exp.Anonymous, exp.AggFunc, exp.Filter)
        return Statement(text, "unknown" if unsure else "rows")
    counts = any(map(_states_row_count, aggregates))
    if any(isinstance(node, exp.Column) for node in outside):
        return Statement(text, states_row_count=counts)
    calls = sorted(filter(None, (_call(node, tokens) for node in aggregates)), key=lambda call: call.start)
    narrows = len(calls) == len(aggregates) and not any(isinstance(node, exp.Query | exp.Anonymous) for node in found)
    return Statement(text, "table", tuple(calls), narrows, counts)


def _aggregates(node: exp.Expr) -> bool:
    """In SQLite, MIN and MAX of several arguments compare within a row."""
    return isinstance(node, exp.AggFunc) and not (isinstance(node, exp.Min | exp.Max) and node.expressions)


def _states_row_count(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Count) or not isinstance(node.this, exp.Star | exp.Literal):
        return False
    if not isinstance(node.parent, _COMPARISONS):
        return False
    return sum(not side.is_number for side in node.parent.iter_expressions()) == 1


def _call(node: exp.Expr, tokens: Sequence[Token]) -> _Call | None:
    first = next((at for at, token in enumerate(tokens) if token.start == node.meta.get("start")), None)
    if first is None or not isinstance(node, _PLAIN + _SPREADS) or node.expressions:
        return None
    distinct = isinstance(node.this, exp.Distinct)
    arguments = node.this.expressions if distinct else [node.this]
    if len(arguments) != 1 or not isinstance(argument := arguments[0], exp.Star | exp.Condition | exp.Paren):
        return None
    if isinstance(argument, exp.Column) and argument.is_star:
        return None
    last = closing = _closing(tokens, first + 1)
    if isinstance(node.parent, exp.Filter):
        last = _closing(tokens, closing + 2)
    opening = first + 2 + (tokens[first + 2].token_type in (TokenType.DISTINCT, TokenType.ALL))
    return _Call(tokens[first].start, tokens[opening].start, tokens[closing - 1].end + 1, tokens[last].end + 1)


def _closing(tokens: Sequence[Token], opening: int) -> int:
    depth = 0
    for at in range(opening, len(tokens)):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(tokens[at].token_type, 0)
        if not depth:
            break
    return at
