"""What a draft leaves out of today's file must not cost a later file any of its rows."""

import pytest
from workbooks import xlsx

import rowgate as rg

HEADER, BODY = "n,item,cost\n", "1,Lamp,2.5\n2,Desk,30.25\n3,Sofa,4\n"
FIRMS = "firm,land,staff\nShell,NL,10\nEni,IT,20\nOMV,AT,40\n"


@pytest.fixture
def checked(write):
    def outcome(text, draft):
        report = rg.check(write("later.csv", text), draft)
        return report.status, report.tables[0].rows

    return outcome


@pytest.mark.parametrize(
    ("table", "today", "later"),
    [
        (HEADER + BODY, "Total,,36.75\n", "Total,,99\n"),
        (HEADER + BODY, " Summe: ,,$36.8\n", "Summe:,,99\n"),
        (HEADER + BODY, "Total,,\n", "Total,,99\n"),
        (HEADER + BODY, "Total,,36.75\n\nGenerated 2024-01-31\n", "Total,,99\n\nGenerated 2024-02-01\n"),
        (HEADER + BODY, "Total,,36.75\nSource: the shop\n", "Total,,99\n"),
        (HEADER + BODY, "Generated 2024-01-31\n", "Generated 2024-02-01\n"),
        (HEADER + BODY, "Exported by Xan Quill\n", "Exported by Yve Doe\n"),
        (HEADER + BODY, "(3 rows)\n", "(4 rows)\n"),
        (FIRMS, "Total,,70\n", "Total,,99\n"),
        (FIRMS, "Total,All,70\n", "Total,All,99\n"),
        (FIRMS, "Source: the firms,,\n", "Source: the firms\n"),
    ],
)
def test_a_footer_is_left_out_only_where_there_is_one(write, drafted, checked, table, today, later):
    draft = drafted(write("t.csv", table + today))
    assert [checked(table + end, draft) for end in (today, later, "")] == [("passed", 3)] * 3
    assert "Quill" not in draft.to_yaml()


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY + "4,Total Recall,9\n",
        HEADER + BODY + "4,,\n",
        FIRMS + "Total,FR,35\n",
        FIRMS + "Total,FR,70\n",
        FIRMS + "Total,,35\n",
        FIRMS + "Total,,\n",
        FIRMS + "Source Energy 2,,\n",
        FIRMS + "\nAcme Oil,,\n",
        FIRMS.replace("IT", "Total") + "Total,,70\n",
    ],
)
def test_a_last_row_that_may_be_data_is_checked(write, drafted, checked, text):
    assert checked(text, drafted(write("t.csv", text))) == ("passed", 4)


def test_a_firm_called_total_above_a_note(write, drafted, checked):
    text = FIRMS + "Total,FR,35\nSource: the firms\n"
    assert checked(text, drafted(write("t.csv", text))) == ("passed", 4)


def test_a_workbooks_total(write, drafted):
    draft = drafted(write("t.xlsx", xlsx([["item", "cost"], ["Lamp", 2.5], ["Desk", 30], ["Total", 32.5]])))
    assert (draft.read.footer_rows, draft.read.footer_label) == (1, "Total")


def test_a_footer_that_the_user_counts_gets_a_label_or_a_warning(write, drafted):
    assert drafted(write("t.csv", FIRMS + "Mean,,23\n"), read={"footer_rows": 1}).read.footer_label == "Mean"
    assert "Set footer_label" in drafted(write("t.csv", FIRMS + ",,70\n"), read={"footer_rows": 1}).to_yaml()


def test_titles_may_come_and_go(write, drafted, checked):
    draft = drafted(write("t.csv", "Sales\n\n" + HEADER + BODY))
    assert [checked(top + HEADER + BODY, draft) for top in ("", "Sales\nof May\n\n")] == [("passed", 3)] * 2


def test_titles_that_look_like_data_pin_the_header(write, drafted, checked):
    draft = drafted(write("t.csv", "2024,Sales,1\n\n" + HEADER + BODY))
    assert (draft.read.header_row, checked(HEADER + BODY, draft)[0]) == ((3,), "failed")


def test_a_row_of_units_cannot_go_unnoticed(write, drafted, checked):
    header = "id,salary,cost\n"
    body = "".join(f"{n},{51230 + n},2.5\n" for n in range(6))
    draft = drafted(write("t.csv", header + ",EUR,EUR\n" + body))
    assert (draft.read.skip_rows, draft.sensitive, draft.primary_key.columns) == ((), {"salary EUR"}, ("id",))
    assert [checked(header + units + body, draft)[0] for units in ("", ",USD,USD\n")] == ["failed"] * 2
    assert list(drafted("t.csv", read={"skip_rows": 2}).columns) == ["id", "salary", "cost"]


def test_titles_without_a_header_are_skipped_only_on_request(write, drafted, checked):
    draft = rg.infer(write("t.csv", "Sales\n\n" + BODY))
    assert checked(BODY, draft) == ("passed", 3)
    assert "skip_rows=1" in draft.to_yaml()
    assert list(drafted("t.csv", read={"skip_rows": 1}).columns) == list(draft.columns)


@pytest.mark.parametrize(
    ("first", "note", "later"),
    [("4", "* 2024 is provisional", "*4"), ("4", "*2024 is provisional", "*4"), ("4.5", "(4 rows)", "(4.50)")],
)
def test_a_figure_that_starts_like_a_note_is_checked(write, drafted, checked, first, note, later):
    table = f"{HEADER}{BODY}{first},Rug,1\n"
    draft = drafted(write("t.csv", f"{table}{note}\n"))
    assert checked(f"{table}{later},Bed,2\n", draft) == ("failed", 5)


@pytest.mark.parametrize("table", [HEADER + BODY, FIRMS])
@pytest.mark.parametrize("opening", ["```csv", "```"])
def test_a_markdown_fence_is_no_row(write, drafted, checked, table, opening):
    fenced = f"{opening}\n{table}```\n"
    draft = drafted(write("t.csv", fenced))
    assert [checked(text, draft) for text in (fenced, table)] == [("passed", 3)] * 2
