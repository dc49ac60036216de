"""Columns that are personal by their name alone, and names that only resemble them."""

import rowgate as rg

PERSONAL = """
Geb.-Dat. GebDatum Geburtsjahr geb. dob_year birth_year YEAR_OF_BIRTH D.O.B. birthplace date_naiss fecha_nac
geboortejaar login user_login Benutzername pin card_pin PIN_CODE pwd wachtwoord mrn patient_mrn nhs_no SV-Nr. num_secu
Konfession Familienstand sexo geslacht home_lat homeLongitude customer_lng cc_last4 CC_LAST4 last4 ssn_last4 Kto-Nr
tel_nr Tel.-Nr. Telefonnummer tfno tel_portable mobiel PHONE1 phone_hash EMAIL2 cust_nm Hausnr woonplaats
""".split()  # noqa: SIM905
HARMLESS = """
product_name shipping shipping_cost mapping spin gpio_pin pin_count last_login login_count logins birth_rate births
lat store_lat home_team home_goals cc engine_cc card_type sales_last4 hotel cell gebiet gebuehr nac file_name
paper_gsm confession_count mail_count ip_rating account_type record_no
""".split()  # noqa: SIM905


def drafted_alone(name):
    return rg.infer([{name: 1984}, {name: 1991}], name="t")


def test_personal_names():
    drafts = {name: drafted_alone(name) for name in PERSONAL}
    assert [name for name, draft in drafts.items() if not draft.sensitive or "1984" in draft.to_yaml()] == []


def test_harmless_names():
    assert [name for name in HARMLESS if drafted_alone(name).sensitive] == []
