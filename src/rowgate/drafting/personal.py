"""Which values look personal."""

import re
from collections.abc import Collection, Iterable

from rowgate.drafting.personal_names import by_name

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_SHAPES = {
    "phone numbers": r"\+(?![0-9]+[.,][0-9]+\Z)[1-9](?:[ ().-]{0,2}[0-9]){7,14}|(?:1[ -])?\(?[0-9]{3}\)?[ .-][0-9]{3}"
    r"[ .-][0-9]{4}|\(?0[1-9][0-9]{1,3}\)?[ /-][0-9]{3,4}[ -]?[0-9]{3,4}|0[1-9](?:[ .][0-9]{2}){4}",
    "bank details": r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7} ?[A-Z0-9]{0,3}(?<=[A-Z0-9 ]{15})"
    "|[2-6][0-9]{3}(?:[ -][0-9]{4}){3}|3[47][0-9]{2}[ -][0-9]{6}[ -][0-9]{5}",
    "IP addresses": rf"{_OCTET}(?:\.{_OCTET}){{3}}(?:/[0-9]{{1,2}})?|(?i:(?:[0-9a-f]{{1,4}}:){{7}}[0-9a-f]{{1,4}}"
    "|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6})",
    # Those of the United States, Britain, Brazil, Spain and Italy.
    "identity numbers": r"[0-9]{3}-[0-9]{2}-[0-9]{4}|[A-Z]{2}(?: ?[0-9]{2}){3} ?[A-D]"
    r"|[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}|[0-9]{8}[A-HJ-NP-TV-Z]|[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z]",
}
_GIVEN_NAMES = re.compile(
    "(?:Ahmed|Ali|Alice|Amy|Ana|Andrew|Ann|Anna|Anne|Antonio|Barbara|Ben|Bob|Carlos|Carol|Charles|Chris|Daniel|Dave"
    "|David|Elena|Elizabeth|Emily|Emma|Eva|Fatima|Francesco|Giulia|Hannah|Hans|Ivan|Jack|James|Jane|Jean|Jennifer"
    "|Jessica|Jo[eã]o?|John|Jos[eé]|Joseph|Juan|Julia|Karen|Kate|Klaus|Laura|Linda|Lisa|Lucas|Luis|Marco|Mar[ií]a|Marie"
    "|Mary|Matthew|Michael|Mike|Mohammed|Olga|Olivia|Patricia|Paul|Pedro|Peter|Pierre|Priya|Raj|Richard|Robert|Sarah?"
    r"|Sophie|Stefan|Steven?|Susan|Thomas|Tom|Wei|William|Yuki)(?: [^\W\d_][\w'.-]*){0,2}"
)
_SHAPE = re.compile("|".join(f"({shape})" for shape in _SHAPES.values()))
_EMAIL = re.compile(r"[\w.+-]@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")
_CARD = re.compile("[2-6][0-9]{14,15}")
_JSON_TEXT = re.compile(r'"((?:[^"\\]|\\.)*)"(\s*:)?')
_SHARE = 0.05  # so that one among the values of an enum is enough
_LONGEST = 10_000  # characters of a cell that are looked at


def are_people(cells: Collection[str]) -> bool:
    """Whether many start with a common given name. Some towns and firms do too, so a few prove nothing."""
    return 4 * sum(bool(_GIVEN_NAMES.fullmatch(cell)) for cell in cells) > len(cells)


def by_content(cells: Iterable[str]) -> str | None:
    """What the cells look like, if that is personal. JSON is looked into."""
    texts = {cell[:_LONGEST].strip() for cell in cells} - {""}
    if any("@" in text and _EMAIL.search(text) for text in texts):
        return "e-mail addresses"
    if nested := [text for text in texts if text[0] in "[{"]:
        parts = {part for text in nested for part in _JSON_TEXT.findall(text)}
        if found := next(filter(None, (by_name(key) for key, colon in sorted(parts) if colon)), None):
            return found
        texts = texts.difference(nested) | {text for text, _ in parts}
    shapes = [match.lastindex or 0 for match in map(_SHAPE.fullmatch, texts) if match]
    if len(shapes) > _SHARE * len(texts):
        return list(_SHAPES)[max(sorted(set(shapes)), key=shapes.count) - 1]
    if len(texts) > 1 and are_people(texts):
        return "people's names"
    # One number in ten has a right check digit by chance.
    return "bank details" if 2 * sum(map(_is_card, texts)) > len(texts) else None


def _is_card(text: str) -> bool:
    if not _CARD.fullmatch(text):
        return False
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(text))) % 10 == 0
