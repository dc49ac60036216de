"""The HTML report, in headless Chromium."""

import polars as pl
import pytest
import servers
from playwright.sync_api import sync_playwright

import rowgate as rg

HOSTILE = "<img src=x onerror=alert(1)>" + "long" * 40
CONTRACT = {
    "columns": {
        "size": {"type": "integer", "minimum": 0, "maximum": {"value": 97, "on_fail": "warn"}},
        HOSTILE: {"type": "string", "enum": ["plain"]},
    }
}
NUMBER = pl.int_range(100)
BAD = pl.select(
    pl.when(NUMBER == 50).then(pl.lit(HOSTILE)).otherwise(pl.lit("plain")).alias(HOSTILE),
    size=NUMBER - 3 * (NUMBER < 3),
)


@pytest.fixture(scope="module")
def browser():
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=servers.program("chromium"), args=offline)


@pytest.fixture(scope="module")
def report():
    tables = (
        rg.check(frame, {**CONTRACT, "name": name}).tables[0] for name, frame in (("good", BAD[5:9]), ("bad", BAD))
    )
    return rg.Report(tuple(tables))


@pytest.fixture
def opened(browser, report, tmp_path):
    """Fails if the page asks for anything, or complains."""
    events = []

    def opened(content=None, **options):
        (file := tmp_path / "report.html").write_text(content or report.to_html(), "utf-8")
        page = browser.new_page(**options)
        for name in ("request", "console", "pageerror", "dialog"):
            page.on(name, lambda event: getattr(event, "url", "") == file.as_uri() or events.append(event))
        page.goto(file.as_uri())
        return page

    yield opened
    assert events == []


def test_the_verdict_comes_first_and_then_the_heaviest_check(opened):
    page = opened()
    assert (page.inner_text("h1"), page.locator("dd").all_inner_texts()[:2]) == ("✗ The data failed", ["104", "4"])
    assert page.locator("h3").all_inner_texts() == [
        "✗ failed size.minimum",
        f"✗ failed {HOSTILE}.enum",
        "! warned size.maximum",
    ]
    assert page.locator("mark").all_inner_texts() == ["-3", "-2", "-1", f'"{HOSTILE}"', "98", "99"]
    assert page.locator(".share").first.inner_text() == "3 of 100 rows (3%)"
    heights = page.eval_on_selector_all(".strip i", "bars => bars.map(bar => bar.offsetHeight)")
    assert [at for at, height in enumerate(heights) if height] == [0, 1, 25, 49]


def test_filters_work_by_keyboard(opened):
    page = opened()
    for key in ("Tab", "Tab", "s"):
        page.keyboard.press(key)
    assert page.locator("h3:visible").all_inner_texts() == ["✗ failed size.minimum", "! warned size.maximum"]
    for key in ("Tab", "w"):
        page.keyboard.press(key)
    assert (page.locator("[data-status]:visible").count(), page.locator("h2:visible").count()) == (1, 1)
    page.select_option("[name=table]", "good")
    assert page.inner_text("output").startswith("0 of")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_readable_on_a_phone(opened, scheme):
    page = opened(viewport={"width": 340, "height": 700}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    colours = page.eval_on_selector_all(
        "h1, .status, .quiet, mark, td",
        """all => all.map(one => {
            let behind = one;
            while (getComputedStyle(behind).backgroundColor === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
            return [getComputedStyle(one).color, getComputedStyle(behind).backgroundColor];
        })""",
    )

    def luminance(colour):
        parts = [int(part) / 255 for part in colour[4:-1].split(",")]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    for text, behind in (map(luminance, pair) for pair in colours):
        assert (text / behind if scheme == "dark" else behind / text) >= 4.5


def test_in_print_and_without_scripts_the_faults_stay(opened):
    printed = opened(color_scheme="dark")
    printed.emulate_media(media="print")
    assert printed.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    for page in (printed, opened(java_script_enabled=False)):
        assert (page.locator("form").is_visible(), page.locator("article:visible").count()) == (False, 3)


def test_in_a_notebook_it_styles_only_itself(opened, report):
    page = opened(f"<meta charset=utf-8><link rel=icon href=data:,><h1>Notebook</h1>{report._repr_html_()}")
    own, ours = page.eval_on_selector_all("h1", "all => all.map(one => getComputedStyle(one).color)")
    assert (own, ours != own, page.locator("script").count()) == ("rgb(0, 0, 0)", True, 0)
