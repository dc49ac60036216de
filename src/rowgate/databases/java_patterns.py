"""Patterns for Java, which goes one level down its stack for each turn of most repeated groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rowgate.databases import patterns
from rowgate.expressions.regex import ANY_CHARACTER, Regex

_STACK_FRAMES = 6_000  # safely within a thread's default stack of 1 MB
_FRAMES_FOR_A_GROUP = 4
_FEW_TURNS = 10


@dataclass
class _Piece:
    """A character, a class or a position, or else a group's branches."""

    token: str
    branches: list[list[_Piece]]
    repeat: str = ""

    @property
    def turns(self) -> tuple[int, float]:
        named = {"": "1", "?": "0,1", "*": "0,", "+": "1,"}
        low, comma, high = named.get(self.repeat[:1], self.repeat[1:-1]).partition(",")
        return int(low), float(high or "inf") if comma else int(low)

    @property
    def is_even(self) -> bool:
        """Whether each turn takes as many UTF-16 units as the last, so that Java needs no stack for it."""
        if not self.branches:
            return self.token.isascii() and not re.search(r"^\.$|\[\^|\\[pP]|\{\w{5}|^\(", self.token)
        return len(self.branches) == 1 and all(p.is_even and p.turns[0] == p.turns[1] for p in self.branches[0])

    @property
    def loops(self) -> bool:
        endless_class = not self.branches and self.turns[1] == float("inf")
        return self.turns[1] > _FEW_TURNS and not self.is_even and not endless_class

    @property
    def frames(self) -> int:
        """For one turn."""
        paths = [sum(p.frames * (1 if p.loops else p.stacked_turns) for p in branch) for branch in self.branches]
        return _FRAMES_FOR_A_GROUP + max(paths) if paths else 1 + bool(self.repeat)

    @property
    def stacked_turns(self) -> int:
        return int(self.turns[1]) if self.branches and not self.is_even else 1

    @property
    def opening(self) -> str:
        """A token that matches the first character of each turn."""
        if len(self.branches) != 1 or not self.branches[0]:
            return ANY_CHARACTER if self.branches or self.token in patterns.LOOKAROUND else self.token
        first = self.branches[0][0]
        return first.opening if first.turns[0] else ANY_CHARACTER

    def walk(self) -> Iterator[_Piece]:
        yield self
        for branch in self.branches:
            for piece in branch:
                yield from piece.walk()


def spell(regex: Regex) -> str:
    spelt = re.sub(r"(\\[pP]\{)", r"\1Is", patterns.spell(regex, patterns.BACKTRACKING))
    # Java's own search can begin between the halves of a surrogate pair.
    return rf"\A(?s:.)*?(?:{spelt})" if r"\B" in regex.tokens else spelt


def depth_limit(regex: Regex) -> tuple[Regex, int] | None:
    """The characters that can each take the stack deeper, and how many of them a text may hold."""
    loops = [piece for piece in _parsed(regex).walk() if piece.loops]
    loops = [loop for loop in loops if loop.branches or loop.turns[1] * loop.frames > _STACK_FRAMES // 2]
    if not loops:
        return None
    flagged = any(token.startswith("(") and token not in ("(?:", ANY_CHARACTER) for token in regex.tokens)
    openings = dict.fromkeys(ANY_CHARACTER if flagged else loop.opening for loop in loops)
    either = [token for opening in openings for token in ("|", opening)][1:]
    return Regex(tuple(either)), _STACK_FRAMES // sum(loop.frames for loop in loops)


def _parsed(regex: Regex) -> _Piece:
    groups = [_Piece("", [[]])]
    for token in regex.tokens:
        branch = groups[-1].branches[-1]
        if token.startswith("(") and token.endswith(":"):
            groups.append(_Piece(token, [[]]))
            branch.append(groups[-1])
        elif token == ")":
            groups.pop()
        elif token == "|":
            groups[-1].branches.append([])
        elif token[0] in "*+?{":
            branch[-1].repeat = token
        else:
            branch.append(_Piece(token, []))
    return groups[0]
