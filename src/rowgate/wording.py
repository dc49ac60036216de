"""Small pieces of English that messages share."""

import difflib
from collections.abc import Collection, Iterable

MASK = "***"
WITHHELD = "Its message is withheld, because it may quote sensitive values."
_LONGEST_VALUE = 200


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, most: int = _LONGEST_VALUE) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}... ({len(text):,} characters)"


def quote(text: object) -> str:
    return f'"{shorten(str(text))}"'


def first_line(message: object) -> str:
    """Of a library's error. The other lines tend to quote a query or data."""
    return str(message).strip().partition("\n")[0]


def listing(items: Iterable[str], most: int = 12) -> str:
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' for the nearest spelling, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return f" Did you mean {quote(by_folded[close[0]])}?" if close else ""


def nearest_or_all(word: str, known: Collection[str]) -> str:
    return suggestion(word, known) or f" There {'is' if len(known) == 1 else 'are'} {listing(known)}."


def snake_case(key: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in key)


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
