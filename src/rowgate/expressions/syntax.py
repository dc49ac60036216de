"""Parses the text of a rule with sqlglot, leaving calls of the rule language's functions as they were written."""

from functools import lru_cache
from itertools import pairwise

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import TokenType

from rowgate.expressions.aggregates import AGGREGATE_FUNCTIONS, AGGREGATE_SYNONYMS
from rowgate.expressions.functions import FUNCTIONS, SYNONYMS
from rowgate.wording import quote

# sqlglot reorders, defaults or drops the arguments of functions that it knows, so it is not shown their names.
# SUBSTRING and TRIM have a syntax of their own, which it must still see.
_HIDDEN = {*FUNCTIONS, *SYNONYMS, *AGGREGATE_FUNCTIONS, *AGGREGATE_SYNONYMS} - {"SUBSTRING", "TRIM"}
_DISGUISE = "rowgate:"


@lru_cache(maxsize=1024)
def parse_syntax(text: str) -> exp.Expr:
    dialect = Dialect()
    try:
        tokens = dialect.tokenize(text)
        for token, following in pairwise(tokens):
            if following.token_type == TokenType.L_PAREN and text[token.start : token.end + 1].upper() in _HIDDEN:
                token.token_type, token.text = TokenType.VAR, _DISGUISE + token.text.upper()
        statements = dialect.parser().parse_into(exp.Condition, tokens, text)
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        raise ValueError(f"This is not a valid SQL expression{f' (near {quote(near)})' if near else ''}.") from None
    except SqlglotError:
        raise ValueError("This is not a valid SQL expression: a quote or a comment is never closed.") from None
    if len(statements) != 1 or statements[0] is None:
        raise ValueError("Write exactly one SQL expression.")
    for call in statements[0].find_all(exp.Anonymous):
        call.set("this", call.name.removeprefix(_DISGUISE))
    return statements[0]
