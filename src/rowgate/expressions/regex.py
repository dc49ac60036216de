"""Reads RE2 patterns into tokens that mean the same to every regular-expression engine.

Shorthands become explicit classes, groups stop capturing, and what engines read differently is escaped.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from rowgate import limits

_MOST_REPEATS = 1000
_LAST_CODE_POINT = 0x10FFFF
_SPECIAL = frozenset(r"\.+*?()|[]{}^$")
_SPECIAL_IN_CLASS = frozenset(r"\[]^-&~")
_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

# Each string lists ranges as pairs of characters, in order.
_SHORTHANDS = {"d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az"}
_POSIX = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_UNICODE_SHORTHANDS = {"d": r"\p{Nd}", "s": r"\x{9}-\x{d}\p{Z}", "w": r"\p{L}\p{M}\p{N}_"}


@dataclass(frozen=True)
class Regex:
    tokens: tuple[str, ...]
    for_rust: str | None = None  # the pattern itself, if it was written for the engine that Polars has

    def render(self, spellings: Mapping[str, str]) -> str:
        """The pattern, with an engine's own spelling for some tokens."""
        return "".join(spellings.get(token, token) for token in self.tokens)

    def anchored(self) -> Regex:
        return Regex((r"\A", "(?:", *self.tokens, ")", r"\z"))


def parse_regex(pattern: str, *, table_schema: bool = False) -> Regex:
    """In a Table Schema, shorthands cover all of Unicode, and counts may be larger or lack their lower end."""
    try:
        return Regex(tuple(_Reader(pattern, table_schema).tokens()))
    except ValueError as error:
        raise ValueError(f"The pattern cannot be used: {error}.") from None


def like_regex(pattern: str, escape: str | None) -> Regex:
    """The pattern of a SQL LIKE."""
    tokens: list[str] = []
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            if (escaped := next(characters, None)) is None:
                raise ValueError("A LIKE pattern cannot end with its escape character.")
            tokens.append(_escape(escaped, _SPECIAL))
        elif character in "%_":
            tokens += [ANY_CHARACTER, "*"] if character == "%" else [ANY_CHARACTER]
        else:
            tokens.append(_escape(character, _SPECIAL))
    return Regex(tuple(tokens)).anchored()


ANY_CHARACTER = "(?s:.)"
ASCII_BOUNDARIES = {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}  # as Rust's engine spells them


def _escape(character: str, special: frozenset[str]) -> str:
    if character in special:
        return "\\" + character
    return character if character.isprintable() else f"\\x{{{ord(character):x}}}"


def _ranges(pairs: str, negated: bool) -> str:
    edges = [ord(character) for character in pairs]
    if negated:
        edges = [0, *(edge + (1 if index % 2 else -1) for index, edge in enumerate(edges)), _LAST_CODE_POINT]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return "".join(_span(chr(low), chr(high)) for low, high in spans if low <= high)


def _span(low: str, high: str) -> str:
    if low > high:
        raise ValueError(f"the range {low}-{high} runs backwards")
    return "-".join(_escape(end, _SPECIAL_IN_CLASS) for end in dict.fromkeys((low, high)))


class _Reader:
    def __init__(self, pattern: str, table_schema: bool) -> None:
        self._pattern = pattern
        self._at = 0
        self._table_schema = table_schema

    def _take(self, syntax: str) -> re.Match[str] | None:
        match = re.compile(syntax, re.DOTALL).match(self._pattern, self._at)
        if match:
            self._at = match.end()
        return match

    def tokens(self) -> list[str]:
        tokens: list[str] = []
        depth, repeatable = 0, False
        lowest, most = ("[0-9]+|(?=,[0-9])", 100 * _MOST_REPEATS) if self._table_schema else ("[0-9]+", _MOST_REPEATS)
        while self._at < len(self._pattern):
            if repeat := self._take(rf"([*+?]|\{{({lowest})(?:,([0-9]*))?\}})\??"):
                if not repeatable:
                    raise ValueError(f"there is nothing for {repeat[0]} to repeat")
                low, high = int(repeat[2] or 0), int(repeat[3] or repeat[2] or 0)
                if not low <= high <= most:
                    raise ValueError(f"{repeat[1]} must count upwards, to {most} at most")
                new, repeatable = [repeat[1].replace("{,", "{0,")], False
            elif mark := self._group() or self._mark():
                depth += mark.endswith(":") - (mark == ")")
                new, repeatable = [mark], mark in (")", ".")
            else:
                new, repeatable = self._atoms(), True
            if depth < 0:
                raise ValueError("a ) has no ( before it")
            if depth > limits.NESTING:
                raise ValueError(f"its groups are nested more than {limits.NESTING} deep")
            tokens += new
        if depth:
            raise ValueError("a ( is never closed")
        return tokens

    def _group(self) -> str | None:
        if self._take(r"\(\?<?[=!]"):
            raise ValueError("lookahead and lookbehind are not part of RE2 syntax")
        if self._take(r"\((?!\?)|\(\?P?<\w+>|\(\?:"):
            return "(?:"
        if flags := self._take(r"\(\?(?:[ims]+(?:-[ims]+)?|-[ims]+)[:)]"):
            return flags[0]
        if self._take(r"\(\?"):
            raise ValueError("this kind of (?...) group is not part of RE2 syntax")
        return None

    def _mark(self) -> str | None:
        mark = self._take(r"[|).^$]|\\[AzZbB]")
        return mark[0].replace("Z", "z") if mark else None

    def _atoms(self) -> list[str]:
        if quoted := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
            return [_escape(character, _SPECIAL) for character in quoted[1]]
        if self._take(r"\["):
            return [self._class()]
        if named := self._named_set():
            return [f"[{named}]"]
        return [_escape(self._character(), _SPECIAL)]

    def _class(self) -> str:
        negation = "^" if self._take(r"\^") else ""
        members: list[str] = []
        while not (members and self._take(r"\]")):
            if self._at == len(self._pattern):
                raise ValueError("a [ is never closed")
            if members and self._table_schema and self._take(r"-\["):
                raise ValueError("subtracting one class from another is not part of RE2 syntax")
            if posix := self._take(r"\[:(\^?)([a-z]+):\]"):
                if posix[2] not in _POSIX:
                    raise ValueError(f"there is no class {posix[0]}")
                members.append(_ranges(_POSIX[posix[2]], bool(posix[1])))
            elif named := self._named_set():
                members.append(named)
            else:
                low = self._character()
                members.append(_span(low, self._character() if self._take(r"-(?!\]|\\[dswDSWpP]|\Z)") else low))
        return f"[{negation}{''.join(members)}]"

    def _named_set(self) -> str | None:
        """The members of a shorthand or a Unicode property, for use inside brackets."""
        if shorthand := self._take(r"\\([dswDSW])"):
            letter, negated = shorthand[1].lower(), shorthand[1].isupper()
            if not self._table_schema:
                return _ranges(_SHORTHANDS[letter], negated)
            return f"[^{_UNICODE_SHORTHANDS[letter]}]" if negated else _UNICODE_SHORTHANDS[letter]
        if category := self._take(r"\\([pP])(?:([A-Z])|\{(\^?)([A-Za-z_]+)\})"):
            letter = category[1].swapcase() if category[3] else category[1]
            return f"\\{letter}{{{category[2] or category[4]}}}"
        return None

    def _character(self) -> str:
        if code := self._take(r"\\x([0-9a-fA-F]{2})|\\x\{([0-9a-fA-F]{1,6})\}|\\u([0-9a-fA-F]{4})"):
            point = int(code[1] or code[2] or code[3], 16)
            if point > _LAST_CODE_POINT or 0xD800 <= point <= 0xDFFF:
                raise ValueError(f"{code[0]} is not a character")
            return chr(point)
        if octal := self._take(r"\\(0[0-7]{0,2})"):
            return chr(int(octal[1], 8))
        if self._take(r"\\[1-9k]"):
            raise ValueError("backreferences are not part of RE2 syntax")
        if escaped := self._take(r"\\(.?)"):
            if escaped[1] not in _CONTROLS and (escaped[1].isalnum() or not escaped[1]):
                raise ValueError(f"{escaped[0]} is not an escape that RE2 knows")
            return _CONTROLS.get(escaped[1], escaped[1])
        self._at += 1
        return self._pattern[self._at - 1]
