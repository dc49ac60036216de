"""What a column's name says about it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


@lru_cache(maxsize=256)
def words(name: str) -> str:
    """In lower case, without accents, and with a space between the words of snake_case and camelCase."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=[0-9])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain).casefold()))


def says(name: str, choices: str) -> bool:
    """Whether some of its words, in a row, match the pattern."""
    return bool(re.search(rf"\b(?:{choices})\b", words(name)))


def ends_in(name: str, choices: str) -> bool:
    """The last word says what a column holds: `phone_number` holds phone numbers, and `phone_calls` does not."""
    return bool(re.search(rf"\b(?:{choices})(?: [0-9]+)?\Z", words(name)))


PHONE = (
    "(?:tele|cell|mobile ?|home|work)?phone|tel|telef|tlf|tfno|mobile?|mobiel|gsm (?:nr|nummer)|rufnummer|festnetz"
    "|(?:mob|cell|ph) ?(?:no|nr)|(?:tele)?fax|msisdn|telefo+n[eo]?|mobiltelefon|handy|celular|movil|whatsapp|телефон"
)
POSTCODE = "zip(?: ?code)?|post(?:al)? ?code|plz|postleitzahl|code postal|codigo postal|cep"
NUMBERED = "(?: ?(?:number|num|no|nr|nbr|nummer|numero))?"


def is_code(name: str) -> bool:
    """Digits that are not a number, and may start with a zero tomorrow."""
    return ends_in(name, f"(?:{PHONE}|{POSTCODE}|ssn|iban|isbn|ean|upc|gtin|barcode|fips|imei){NUMBERED}")


def is_day(name: str) -> bool:
    return says(name, r"\w*date|\w*datum|day|dt|dob|fecha")


def is_measure(name: str) -> bool:
    """A quantity that can have a fraction."""
    return ends_in(
        name,
        "price|amount|cost|fee|tax|revenue|balance|discount|rate|ratio|percent(?:age)?|pct|average|avg|mean|weight"
        "|height|width|distance|temp(?:erature)?|lat(?:itude)?|lon(?:gitude)?|lng|kg|km|usd|eur|gbp"
        "|preis|betrag|gewicht|prix|montant|precio|importe",
    )


def is_open_set(name: str) -> bool:
    """However few values it has today, there will be others."""
    return ends_in(
        name,
        r"\w*name|title|id|sku|city|town|country(?: code)?|product|item|customer|client|user|owner|author|by|vendor"
        "|assignee|manager|agent|supplier|company|store|version|date|day|week|month|quarter|year|period|notes?|comments?|description|message"
        "|text|url|path|file|host",
    )


def is_label(cell: str) -> bool:
    """A word that is far likelier to head a column than to be a value."""
    labels = "id|name|key|value|type|code|date|time|year|age|country|region|category|item|product|label|description"
    return bool(re.fullmatch(labels, words(cell)))


def is_identifier(name: str) -> bool:
    if ends_in(name, f"(?:{PHONE}|{POSTCODE}){NUMBERED}"):  # people share these
        return False
    return ends_in(name, r"id|uuid|guid|key|pk|(?:geoname|row|object|user|order)id|\w+ (?:no|nr)|\w+nummer")


def likely_keys(columns: Sequence[str], table: str) -> list[str]:
    """The columns that may identify a row, the likeliest first. Identifiers after the first refer to other tables."""
    entity = words(table).rpartition(" ")[2].removesuffix("s")
    own = [name for name in columns if words(name) in ("id", "uuid", f"{entity} id", f"{entity}id")]
    return own[:1] or list(dict.fromkeys([*[name for name in columns if is_identifier(name)][:1], *columns[:1]]))
