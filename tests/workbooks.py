"""Small workbooks, as bytes. A sheet is a list of rows."""

import io
import zipfile
from datetime import date

import xlsxwriter
import xlwt


def xlsx(*sheets, far_corner=False):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for top, row in enumerate(rows):
                for left, cell in enumerate(row):
                    if cell == "=NA()":
                        sheet.write_formula(top, left, cell, None, "#N/A")
                    else:
                        sheet.write(top, left, cell)
            if far_corner:
                sheet.write("XFD1048576", 1)
    return content.getvalue()


def xls(rows):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet1")
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            sheet.write(
                top, left, cell, xlwt.easyxf(num_format_str="YYYY-MM-DD" if isinstance(cell, date) else "General")
            )
    book.save(content)
    return content.getvalue()


def ods(rows):
    def cell(value):
        if value is None:
            return "<table:table-cell/>"
        kind, attribute = {str: ("string", "string-value"), date: ("date", "date-value")}.get(
            type(value), ("float", "value")
        )
        return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}"/>'

    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sheet1">'
            f"{table}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()
