"""Where a model's constraints mean something else than a contract's."""

import re
from dataclasses import replace
from typing import Any

from rowgate.contract.base import Unenforceable
from rowgate.contract.constraints import Meaning, Pattern, Required, Subject
from rowgate.expressions import tree
from rowgate.expressions.regex import Regex, parse_regex


class NotNull(Required):
    """A field with a default."""

    def meaning(self, subject: Subject) -> Meaning:
        fails = tree.all_of(subject.missing, tree.negate(subject.absent))
        return Meaning(fails, "a value, if the field is there", "is null, but the field cannot be")

    def as_native(self) -> Any:
        return None


class Present(Required):
    """A field that can be None, but has no default."""

    def meaning(self, subject: Subject) -> Meaning:
        return Meaning(subject.absent, "the field to be there, even if null", "is missing, but the field is required")

    def as_native(self) -> Any:
        return None


def search_regex(pattern: str) -> Regex:
    regex = parse_regex(pattern, table_schema=True)
    if {r"\b", r"\B"} & set(regex.tokens) or re.search(r"&&|~~|\[[^\]]*--", pattern):
        raise ValueError("Databases do not read this pattern as Pydantic does.")
    return replace(regex, for_rust=pattern)


class Search(Pattern):
    """Pydantic looks for its pattern anywhere in the text, and its shorthands cover all of Unicode."""

    anywhere = True

    def regex(self) -> Regex:
        try:
            return search_regex(self.value)
        except ValueError as error:
            raise Unenforceable(f"{error} Only Pydantic can run it.") from None
