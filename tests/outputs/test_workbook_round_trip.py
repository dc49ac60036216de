"""A cell that the workbook masks or shortens never passes as a value when the workbook is sent again."""

import csv
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlwt
from pydantic import BaseModel, SecretStr

import rowgate as rg

COLUMNS = {
    "id": "integer",
    "amount": {"type": "integer", "minimum": 0},
    "email": {"type": "string", "sensitive": True},
    "note": "string",
}
CONTRACT = {"columns": COLUMNS, "extra_columns": "drop"}
PUBLIC_CONTRACT = {"columns": COLUMNS | {"email": "string"}, "extra_columns": "drop"}
HEADER = "id,amount,email,note\n"
REAL_EMAIL = {"email": "a@example.com"}

pytestmark = pytest.mark.usefixtures("write")


def write_workbook(rows="1,-1,a@example.com,x\n", *, header=HEADER, contract=CONTRACT, corrections=None):
    """Returns the workbook of rejected rows, with the amount and `corrections` entered in its first row."""
    Path("in.csv").write_text(header + rows)
    rg.check("in.csv", contract, workbook="rejected.xlsx")
    workbook = openpyxl.load_workbook("rejected.xlsx")
    header_cells, first_row, *_ = workbook.worksheets[1].iter_rows()
    for header_cell, cell in zip(header_cells, first_row, strict=True):
        cell.value = ({"amount": "1"} | (corrections or {})).get(header_cell.value, cell.value)
    return workbook


def save_xlsx(workbook):
    workbook.properties.creator = "Another program"
    workbook.save("corrected.xlsx")
    return "corrected.xlsx"


def save_xlsx_without_summary(workbook):
    del workbook["Summary"]
    return save_xlsx(workbook)


def save_xlsx_without_reason_column(workbook):
    sheet = workbook.worksheets[1]
    sheet.delete_cols(1, [cell.value for cell in sheet[1]].index("What is wrong") + 1)
    return save_xlsx(workbook)


def save_xls(workbook):
    copy = xlwt.Workbook()
    for sheet in workbook:
        copied_sheet = copy.add_sheet(sheet.title)
        for row_index, row in enumerate(sheet.values):
            for column_index, value in enumerate(row):
                copied_sheet.write(row_index, column_index, value)
    copy.save("corrected.xls")
    return "corrected.xls"


def export_csv(workbook):
    with open("corrected.csv", "w", newline="") as file:
        csv.writer(file).writerows(workbook.worksheets[1].values)
    return "corrected.csv"


def export_frame(workbook):
    return pl.read_csv(export_csv(workbook))


WORKBOOK_SAVERS = [save_xlsx, save_xlsx_without_summary, save_xlsx_without_reason_column, save_xls]
ALL_SAVERS = [*WORKBOOK_SAVERS, export_csv, export_frame]


def assert_publish_refused(data, *, column_name, contract=CONTRACT, **options):
    with pytest.raises(rg.RowgateError, match="the real value") as raised:
        rg.publish(data, contract, to="out.parquet", **options)
    assert column_name in str(raised.value)
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize("save", ALL_SAVERS)
@pytest.mark.parametrize("quarantine", [False, True])
def test_publish_with_masked_sensitive_cell_is_refused(save, quarantine):
    assert_publish_refused(save(write_workbook()), column_name="email", quarantine=quarantine)


@pytest.mark.parametrize("save", ALL_SAVERS)
@pytest.mark.parametrize(
    "rows", ['1,-1,a@example.com,"two\nlines"\n', "1,1,a@example.com,x,surplus\n2,2,b@b,y\n3,3,c@c,z\n"]
)
def test_publish_with_masked_cell_outside_sensitive_column_is_refused(save, rows):
    workbook = write_workbook(rows, corrections={"id": "1", **REAL_EMAIL})

    assert_publish_refused(save(workbook), column_name="note")


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_shortened_cell_is_refused(save):
    workbook = write_workbook(f"1,-1,a@example.com,{'x' * 20_000}\n", contract=PUBLIC_CONTRACT)

    assert_publish_refused(save(workbook), column_name="note", contract=PUBLIC_CONTRACT)


@pytest.mark.parametrize("save", [save_xlsx, export_csv])
def test_publish_with_shortened_list_is_refused(save):
    contract = PUBLIC_CONTRACT | {"columns": PUBLIC_CONTRACT["columns"] | {"note": "list"}}
    workbook = write_workbook(f'1,-1,a@example.com,"{"x," * 10_000}y"\n', contract=contract)

    assert_publish_refused(save(workbook), column_name="note", contract=contract)


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_masked_extra_column_is_refused_unless_dropped(save):
    header = "id,amount,email,note,E-mail 2\n"
    data = save(
        write_workbook("1,-1,a@a,x,b@b\n", header=header, contract={"columns": COLUMNS}, corrections=REAL_EMAIL)
    )

    assert_publish_refused(data, column_name="E-mail 2", contract={"columns": COLUMNS})
    assert rg.check(data, CONTRACT).ok


@pytest.mark.parametrize("save", [save_xlsx, export_csv])
@pytest.mark.parametrize("column", [{"type": "list"}, {"type": "any"}, {"type": "string", "format": "email"}])
def test_publish_with_mask_in_column_of_other_text_type_is_refused(save, column):
    contract = CONTRACT | {"columns": COLUMNS | {"email": column | {"sensitive": True}}}

    assert_publish_refused(save(write_workbook(contract=contract)), column_name="email", contract=contract)


@pytest.mark.parametrize("column", [{"type": "integer"}, {"type": "string", "missing_values": ["***"]}])
@pytest.mark.parametrize("save", [save_xlsx, export_csv])
def test_publish_with_mask_that_parses_to_null_is_refused(save, column):
    contract = CONTRACT | {"columns": COLUMNS | {"email": column | {"sensitive": True}}}

    assert_publish_refused(save(write_workbook(contract=contract)), column_name="email", contract=contract)


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_masked_cell_beside_literal_asterisks_is_refused(save):
    assert_publish_refused(save(write_workbook("1,-1,a@example.com,***\n")), column_name="email")


@pytest.mark.parametrize("save", [save_xlsx_without_summary, export_csv, export_frame])
def test_publish_with_masked_cell_and_emptied_reason_is_refused(save):
    rows = '1,-1,a@a,"two\nlines"\n2,-2,b@b,x\n'
    workbook = write_workbook(rows, corrections={"What is wrong": None, **REAL_EMAIL})

    assert_publish_refused(save(workbook), column_name="note")


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_masked_cell_in_rejected_row_writes_no_quarantine(save):
    workbook = write_workbook("1,-1,a@a,x\n2,-2,b@b,y\n", corrections=REAL_EMAIL)

    assert_publish_refused(save(workbook), column_name="email", quarantine=True)
    assert not Path("out_quarantine.parquet").exists()


class Order(BaseModel):
    id: int
    amount: int
    email: SecretStr
    note: str


@pytest.mark.parametrize("save", [*WORKBOOK_SAVERS, export_csv])
def test_publish_with_model_and_masked_cell_is_refused(save):
    assert_publish_refused(save(write_workbook()), column_name="email", contract=Order)


def test_publish_with_contract_that_lacks_sensitive_flag_is_refused():
    assert_publish_refused(save_xlsx(write_workbook()), column_name="email", contract=PUBLIC_CONTRACT)


def test_publish_with_renamed_masked_column_is_refused():
    workbook = write_workbook()
    workbook.worksheets[1]["E1"] = "contact"

    assert_publish_refused(save_xlsx(workbook), column_name="contact", contract={"columns": {"contact": "string"}})


def test_check_of_workbook_with_masks_names_their_rows():
    data = save_xlsx(write_workbook("1,-1,a@a,x\n2,-2,b@b,y\n3,-3,c@c,z\n", corrections=REAL_EMAIL))

    with pytest.raises(rg.SourceError, match=r'column "email" \(rows 3, 4\)\. Enter the real value'):
        rg.check(data, CONTRACT)


def test_check_of_sheet_loaded_into_database_fails_masked_cell(database):
    table = database.load(export_frame(write_workbook()))

    (report,) = rg.check(table, CONTRACT).tables

    assert [check.id for check in report.checks if check.status != "passed"] == ["email.placeholder"]


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_real_values_entered_writes_them(save):
    rg.publish(save(write_workbook(corrections=REAL_EMAIL)), CONTRACT, to="out.parquet")

    assert pl.read_parquet("out.parquet").rows() == [(1, 1, "a@example.com", "x")]


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_publish_with_asterisks_in_unmasked_column_writes_them(save):
    data = save(write_workbook("1,-1,a@example.com,***\n", corrections=REAL_EMAIL))

    rg.publish(data, CONTRACT, to="out.parquet")

    assert pl.read_parquet("out.parquet")["note"].to_list() == ["***"]


@pytest.mark.parametrize("save", ALL_SAVERS)
def test_check_with_asterisks_and_no_sensitive_column_passes(save):
    workbook = write_workbook("1,-1,***,***\n", contract=PUBLIC_CONTRACT)

    assert rg.check(save(workbook), PUBLIC_CONTRACT).status == "passed"


@pytest.mark.parametrize("save", [save_xlsx, export_csv, export_frame])
def test_check_of_ordinary_data_resembling_placeholders_passes(save):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Summary"
    sheet = workbook.create_sheet("orders")
    sheet.append(list(COLUMNS))
    sheet.append([1, 1, "***", "and so on... (20,000 characters)"])

    assert rg.check(save(workbook), CONTRACT).status == "passed"
