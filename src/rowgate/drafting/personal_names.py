"""Which column names suggest personal data. The patterns are matched against `names.words`."""

import re

from rowgate.drafting import names
from rowgate.drafting.names import NUMBERED, PHONE, POSTCODE

_PERSON = "customer|client|user|employee|patient|person|people|member|contact|student|guest|staff|owner|holder|buyer"
_WHOSE = f"{_PERSON}|cust|emp|usr|recipient|cardholder|spouse|mother|father|kunden?|mitarbeiter|klant"
_PART_OF_BIRTH = "date|day|dt|year|yr|month|place|city|town|country|name"
_COORDINATE = "lat(?:itude)?|lon(?:g|gitude)?|lng|coord(?:inate)?s?|geo|gps|location"
# These end a name, whatever comes before them.
_ENDINGS = {
    "e-mail addresses": "e ?mails?(?: ?(?:addr(?:ess)?(?:es)?|adres(?:se)?))?|mail|courriel|correo(?: electronico)?"
    "|почта",
    "phone numbers": f"(?:{PHONE})s?{NUMBERED}",
    "people's names": f"(?:first|last|middle|given|family|full|maiden|nick|sur|fore|[fl]|{_WHOSE}) ?(?:names?|nm|naam)"
    "|(?:vor|nach|familien|geburts|zu)name|vorn|nachn|prenoms?|nom (?:de famille|complet|d usage|(?:du )?client)"
    "|apellidos?|nombre (?:completo|(?:del? )?cliente)|cognome|sobrenome|(?:voor|achter|roep|meisjes)naam|voorletters"
    "|imie|nazwisko|имя|фамилия|фио",
    "addresses": r"addr(?:ess)?(?:es)?(?: line)?|street(?: name)?|\w*strasse|\w*anschrift|\w*adres(?:se)?|direccion"
    "|(?:house|haus|huis) ?(?:number|no|nr|nummer)|wohnort|woonplaats|straat(?:naam)?|domicilio|domicile"
    f"|indirizzo|endereco|адрес|{POSTCODE}",
    "where people are": f"(?:home|residence|{_WHOSE}) ?(?:{_COORDINATE})|(?:{_COORDINATE}) home",
    "dates or places of birth": f"(?:birth|dob|born) ?(?:{_PART_OF_BIRTH})|(?:{_PART_OF_BIRTH}) (?:of )?birth"
    "|dob|d o b|yob|b ?day|bdate|born(?: on| at| in)?|geb(?:urts|oorte)? ?(?:dat|datum|dt|tag|jahr|jaar|ort|plaats)"
    "|geb(?:oren)? am|geboren|naissance|(?:date|dt|annee|lieu) ?naiss?|ddn|nee? le"
    "|nacimiento|(?:fecha|fec|fch|f|ano) ?nac|nascita|nascimento",
    "bank details": f"iban{NUMBERED}|(?:credit|debit) ?card{NUMBERED}|(?:card|cc|account|acct) ?(?:number|num|no|nr)"
    "|(?:card|cc) ?(?:pan|exp(?:iry|iration)?(?: date| month| year)?)|(?:card|cc|pan|account) ?last ?(?:4|four)"
    "|cvv|cvc|bank account|(?:konto|kto|karten|kreditkarten|rekening) ?(?:nummer|nr)|kreditkarte|carte bancaire"
    "|num(?:ero)? (?:de )?(?:carte|compte|tarjeta|cuenta)|tarjeta (?:de )?credito",
    "identity numbers": "(?:ssn|social security|passport|national (?:id|insurance)|tax ?id|drivers? (?:s )?licen[cs]e"
    "|mrn|medical record|nino|dni|nif|curp|cpf|bsn|pesel|aadhaar|personnummer|steuer ?id|codice fiscale|pasaporte"
    rf"|passeport|paspoort|reisepass|\w*ausweis|securite sociale|seguridad social){NUMBERED}"
    "|(?:nhs|ni|sv|rv|ahv|sofi|versicherten|sozialversicherungs|burgerservice|rijksregister) ?(?:number|no|nr|nummer)"
    "|num(?:ero)? secu",
    "IP addresses": "ip(?: ?v ?[46])?(?: ?addr(?:ess)?)?",
    "user names": "login ?(?:name|id)|screen ?name|(?:benutzer|anmelde)name|gebruikersnaam|nom d utilisateur"
    "|nombre (?:de )?usuario",
    "secrets": "(?:password|passwd|pwd|passwort|kennwort|wachtwoord|contrasena|mot de passe)(?: hash)?|secret|api ?key"
    "|(?:access|auth|refresh|session) ?token|passcode|pin ?code|code pin|security answer",
    "personal details": "salary|gehalt|salaire|salario|salaris|gender|sex|sexe|sexo|geschlecht|geslacht|ethnicity"
    "|religion|religie|konfession|diagnosis|diagnose|diagnostico|blood (?:type|group)|blutgruppe|sexual orientation"
    "|marital status|familienstand|etat civil|estado civil|burgerlijke staat"
    "|nationality|nationalite|nationaliteit|nacionalidad|staatsangehorigkeit",
}
# These are harmless after most words, as in `last_login` and `gpio_pin`.
_ALONE = {
    "user names": "log ?in|logon",
    "secrets": f"pin{NUMBERED}",
    "bank details": "last ?(?:4|four)(?: digits)?",
    "dates or places of birth": "geb|birth",
}
# What may follow without changing what the column holds.
_FORM = "[0-9]+|hash(?:ed)?|masked|enc(?:rypted)?|raw|clean|norm(?:alized)?|lower|old|new|alt|last (?:4|four)|digits"
_PATTERNS = [
    (what, re.compile(rf"{start}(?:{choices})(?: (?:{_FORM}))*\Z"))
    for start, table in ((r"\b", _ENDINGS), (rf"\A(?:(?:{_WHOSE}|account|card|atm) )?", _ALONE))
    for what, choices in table.items()
]
# These say what the column holds wherever they stand, as in `email_work` or in a script without spaces.
_ANYWHERE = re.compile(
    r"\b(?:e ?mail|phone|tel|telefon|address|iban|ssn)"
    r" (?:home|work|primary|secondary|private?|prive|mobile?|portable|fixe|of|de|du)\b"
    "|姓名|氏名|名前|電話|电话|手机|住所|地址|邮箱|メール|生年月日|身份证|이름|전화|주소"
)


def by_name(name: str) -> str | None:
    """What the column seems to hold, if that is personal."""
    words = names.words(name)
    found = (what for what, pattern in _PATTERNS if pattern.search(words))
    return next(found, "personal details" if _ANYWHERE.search(words) else None)


def is_bare_name(name: str) -> bool:
    """It is a person's in a table about people, and a product's or a city's in others."""
    return names.words(name) in ("name", "nom", "nombre", "nome", "naam")


def is_about_people(name: str) -> bool:
    return names.says(name, f"(?:{_PERSON}|author|kunde|mitarbeiter|cliente|usuario)[sn]?")
