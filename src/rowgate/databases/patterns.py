"""Spells a pattern for a database's own regular expressions, using only what means the same in all of them.

Each character or class becomes explicit ranges of code points, so that no flag, locale or collation has a say.
"""

import re
import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from rowgate.databases.dialect import Unsupported
from rowgate.expressions.regex import ANY_CHARACTER, Regex

Ranges = list[tuple[int, int]]
_CHARACTER = r"\\x\{[0-9a-f]+\}|\\.|."
_WORD = "[0-9A-Z_a-z]"
LOOKAROUND = {
    r"\A": r"\A",
    r"\z": r"\z",
    "^": r"(?<![^\n])",
    "$": r"(?![^\n])",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}


@dataclass(frozen=True)
class Flavour:
    positions: Mapping[str, str]  # for each of \A, \z, \b, \B, and ^ and $ as the ends of a line
    code_point: Callable[[int], str]
    most_repeats: int
    knows_scripts: bool  # such as \p{Greek}


def _braced(point: int) -> str:
    return f"\\x{{{point:x}}}"


RE2 = Flavour({mark: mark for mark in LOOKAROUND} | {"^": "(?m:^)", "$": "(?m:$)"}, _braced, 1000, True)
BACKTRACKING = Flavour(LOOKAROUND, _braced, 65_535, True)


def spell(regex: Regex, flavour: Flavour) -> str:
    groups: list[list[str]] = [[]]
    flags: list[frozenset[str]] = [frozenset()]
    for token in regex.tokens:
        parts = groups[-1]
        if token != ANY_CHARACTER and (opening := re.fullmatch(r"\(\?([ims]*)-?([ims]*)([:)])", token)):
            changed = flags[-1].union(opening[1]).difference(opening[2])
            if opening[3] == ":":
                groups.append([])
                flags.append(changed)
            else:
                flags[-1] = changed
        elif token == ")":
            flags.pop()
            groups.pop()
            groups[-1].append(f"(?:{''.join(parts)})")
        elif token == "|":
            parts.append(token)
        elif token[0] in "*+?{":
            parts[-1] = _repeated(parts[-1], token, flavour.most_repeats)
        elif token in flavour.positions:
            whole = {} if "m" in flags[-1] else {"^": r"\A", "$": r"\z"}
            parts.append(flavour.positions[whole.get(token, token)])
        else:
            parts.append(_atom(token, flags[-1], flavour))
    return "".join(groups[0])


def fixed_width(regex: Regex) -> list[tuple[str, int]] | None:
    """Each token and its count, if the pattern is a whole text with one character or class for each place."""
    tokens = [token for token in regex.tokens[1:-1] if token not in ("(?:", ")")]
    if (regex.tokens[:2], regex.tokens[-2:]) != ((r"\A", "(?:"), (")", r"\z")) or len(tokens) != len(regex.tokens) - 4:
        return None
    places: list[tuple[str, int]] = []
    for token in tokens:
        if count := re.fullmatch(r"\{([0-9]{1,3})\}", token):
            places[-1] = (places[-1][0], int(count[1]))
        elif token[0] in "*+?{|(" or token in LOOKAROUND:
            return None
        else:
            places.append((token, 1))
    return places


def only_character(token: str) -> str | None:
    return None if token[0] in "[." else chr(_point(token))


def spell_opposite(token: str, flavour: Flavour) -> str:
    """The class of the characters that a class does not match."""
    return _spell_ranges(_inverse(_members(token, any_case=False)) if token != "." else [(10, 10)], flavour)


def _repeated(atom: str, repeat: str, most: int) -> str:
    if repeat[0] != "{":
        return atom + repeat
    first, comma, last = repeat[1:-1].partition(",")
    low, high = int(first), int(last or first)
    if high <= most:
        return atom + repeat
    needed = f"{atom}{{{most}}}" * (low // most) + f"{atom}{{{low % most}}}"
    spare = f"{atom}{{0,{most}}}" * ((high - low) // most) + f"{atom}{{0,{(high - low) % most}}}"
    return needed + (f"{atom}*" if comma and not last else spare)


def _atom(token: str, flags: frozenset[str], flavour: Flavour) -> str:
    if token in (".", ANY_CHARACTER):
        ranges = _inverse([] if token == ANY_CHARACTER or "s" in flags else [(10, 10)])
    else:
        try:
            ranges = _members(token if token[0] == "[" else f"[{token}]", "i" in flags)
        except Unsupported:
            if flavour.knows_scripts and "i" not in flags and not re.search(r"(?<!\\)\[\^", token[1:]):
                return token
            raise
    return _spell_ranges(ranges, flavour)


def _spell_ranges(ranges: Ranges, flavour: Flavour) -> str:
    def written(point: int) -> str:
        character = chr(point)
        if character.isascii() and (character.isalnum() or character in " !%,/:;<=>@_"):
            return character
        return "\\" + character if character in ".-+*?()|{}$" else flavour.code_point(point)

    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return written(ranges[0][0])
    others = _inverse(ranges)
    negated = not ranges or bool(others and ranges[-1][1] == sys.maxunicode)
    ends = [_outside_surrogates(low, high) for low, high in (others if negated else ranges)]
    spans = ("-".join(map(written, dict.fromkeys(pair))) for pair in ends if pair[0] <= pair[1])
    return f"[{'^' * negated}{''.join(spans)}]"


def _outside_surrogates(low: int, high: int) -> tuple[int, int]:
    return 0xE000 if 0xD800 <= low < 0xE000 else low, 0xD7FF if 0xD800 <= high < 0xE000 else high


def _members(bracketed: str, any_case: bool) -> Ranges:
    negated = bracketed.startswith("[^")
    member = rf"(\[\^[^]]*\])|\\([pP])\{{(\w+)\}}|({_CHARACTER})(?:-({_CHARACTER}))?"
    ranges: Ranges = []
    for nested, sign, category, low, high in re.findall(member, bracketed[1 + negated : -1], re.DOTALL):
        if nested:
            ranges += _members(nested, any_case)
        elif category:
            named = _with_other_cases(_category(category)) if any_case else _category(category)
            ranges += _inverse(named) if sign == "P" else named
        else:
            ranges.append((_point(low), _point(high or low)))
    ranges = _with_other_cases(_merged(ranges)) if any_case else _merged(ranges)
    return _inverse(ranges) if negated else ranges


def _point(written: str) -> int:
    return int(written[3:-1], 16) if written.startswith("\\x{") else ord(written[-1])


def _merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: Ranges = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def _inverse(ranges: Ranges) -> Ranges:
    edges = [-1, *(edge for pair in ranges for edge in pair), sys.maxunicode + 1]
    return [
        (after + 1, before - 1) for after, before in zip(edges[::2], edges[1::2], strict=True) if after + 1 < before
    ]


def _category(name: str) -> Ranges:
    if ranges := [span for category, span in _category_runs() if name in (category, category[0])]:
        return _merged(ranges)
    raise Unsupported(f"In this database a pattern can name general categories, like \\p{{L}}, but not {name}.")


@cache
def _category_runs() -> list[tuple[str, tuple[int, int]]]:
    categories = list(map(unicodedata.category, map(chr, range(sys.maxunicode + 1))))
    starts = [0, *(point for point in range(1, len(categories)) if categories[point] != categories[point - 1])]
    ends = [*starts[1:], len(categories)]
    return [(categories[start], (start, end - 1)) for start, end in zip(starts, ends, strict=True)]


def _with_other_cases(ranges: Ranges) -> Ranges:
    def holds(point: int) -> bool:
        at = bisect_right(ranges, (point, sys.maxunicode))
        return at > 0 and point <= ranges[at - 1][1]

    others = [(point, point) for cases in _case_families() if any(map(holds, cases)) for point in cases]
    return _merged([*ranges, *others])


@cache
def _case_families() -> list[list[int]]:
    families: dict[str, list[int]] = {}
    for character in map(chr, range(0x20000)):  # no later plane has letter case
        if character.lower() != character or character.upper() != character:
            families.setdefault(character.casefold(), []).append(ord(character))
    return [family for family in families.values() if len(family) > 1]
