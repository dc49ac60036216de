"""Rewrites patterns between formats, which differ in their shorthands and in whether they match the whole text."""

import re

from rowgate.expressions.regex import Regex, parse_regex

_ANYTHING = r"[\s\S]*"
_ONLY_IN_RE2 = re.compile(r"\[:\^?[a-z]+:\]|\\[QAzZa]|\\x\{|\(\?P?<")


def respelt(text: str, meant: Regex, *, table_schema: bool = False) -> str | None:
    """Text that Rowgate, or a Table Schema, reads as `meant`."""
    for candidate in (text, _spelt_out(meant)):
        try:
            found = parse_regex(candidate, table_schema=table_schema).tokens
        except ValueError:
            continue
        if list(map(_unanchored, found)) == list(map(_unanchored, meant.tokens)):
            return candidate
    return None


def portable(text: str) -> str:
    """Without the syntax that only RE2 knows, apart from flags and Unicode classes."""
    return _spelt_out(parse_regex(text)) if _ONLY_IN_RE2.search(text) else text


def _spelt_out(regex: Regex) -> str:
    return re.sub(r"\\.(?:(?<=x)\{(\w+)\})?", _portable_escape, regex.render({}), flags=re.DOTALL)


def _unanchored(token: str) -> str:
    return {r"\A": "^", r"\z": "$"}.get(token, token)


def _portable_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return _unanchored(escape[0])
    point = int(escape[1], 16)
    return f"\\u{point:04x}" if point <= 0xFFFF else chr(point)


def as_whole(search: str) -> str:
    """A pattern that matches the whole of each text in which `search` is found."""
    tokens = parse_regex(search).tokens
    if _needs_brackets(tokens):
        return f"{_ANYTHING}(?:{search}){_ANYTHING}"
    starts, ends = search.startswith("^"), tokens[-1:] == ("$",) and search.endswith("$")
    body = search[starts : len(search) - ends]
    if starts and ends and body.startswith("(?:") and _is_one_group(tokens[1:-1]):
        return body[3:-1]
    return _ANYTHING * (not starts) + body + _ANYTHING * (not ends)


def as_search(whole: str) -> str:
    """A pattern that is found in exactly the texts that `whole` matches."""
    tokens = parse_regex(whole).tokens
    if flags := re.match(r"\(\?([ims-]+)\)", whole):  # only at the very start do other engines take these
        return f"^(?{flags[1]}:{whole[flags.end() :]})$"
    if _needs_brackets(tokens) or whole.endswith("\\E") or "\\Q" in whole:
        return f"^(?:{whole})$"
    start = "" if whole.startswith((_ANYTHING, "^")) else "^"
    open_ended = whole.endswith(_ANYTHING) and len(tokens) > 3 and tokens[-2] == parse_regex(_ANYTHING).tokens[0]
    end = "" if open_ended or tokens[-1:] == ("$",) else "$"
    body = whole.removesuffix(_ANYTHING) if open_ended else whole
    return start + (body if body.startswith(f"{_ANYTHING}?") else body.removeprefix(_ANYTHING)) + end


def _depths(tokens: tuple[str, ...]) -> list[int]:
    depths, depth = [], 0
    for token in tokens:
        depth += (token.startswith("(?") and token.endswith(":")) - (token == ")")
        depths.append(depth)
    return depths


def _needs_brackets(tokens: tuple[str, ...]) -> bool:
    """Whether a branch or a flag would reach what is put around it."""
    outermost = [token for token, depth in zip(tokens, _depths(tokens), strict=True) if not depth]
    return any(token == "|" or token.startswith("(?") for token in outermost)


def _is_one_group(tokens: tuple[str, ...]) -> bool:
    return tokens[-1] == ")" and all(_depths(tokens)[:-1])
