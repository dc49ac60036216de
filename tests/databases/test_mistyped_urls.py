"""No output shows the password of a URL that is mistyped, or passed in the wrong position."""

from pathlib import Path

import pytest

import rowgate as rg

PASSWORD = "hunter2pw"
LOGIN = f"etl:{PASSWORD}@127.0.0.1:1/shop"
MISTYPED_URLS = [
    f" postgresql://{LOGIN}",
    f'"postgresql://{LOGIN}"',
    f"'postgresql://{LOGIN}'",
    f"\ufeffpostgresql://{LOGIN}",
    f"DATABASE_URL=postgresql://{LOGIN}",
    f"postgresql:/{LOGIN}",
    f"postgresql:{LOGIN}",
    f"postgresql//{LOGIN}",
    f"postgresql:///{LOGIN}",
    f"postgresql:\\\\{LOGIN}",
    f"postgresql: //{LOGIN}",
    f"postgersql://{LOGIN}",
    f"postgre_sql://{LOGIN}",
    f"postgresql+://{LOGIN}",
    f"sqlite://{LOGIN}",
    f"://{LOGIN}",
    f"//{LOGIN}",
    LOGIN,
    f"{LOGIN}.db",
    f"{LOGIN}.csv",
    f"etl:a/{PASSWORD}@127.0.0.1:1/shop",
    f" postgresql://127.0.0.1:1/shop?password={PASSWORD}",
    f"127.0.0.1/shop?user=etl&password={PASSWORD}",
    f'"password={PASSWORD} host=127.0.0.1"',
    f" https://127.0.0.1:1/orders.csv?token={PASSWORD}",
    f"https:/{PASSWORD}@127.0.0.1:1/orders.csv",
]
CONTRACT = {
    "name": "orders",
    "columns": {"id": "integer"},
    "foreign_keys": [{"columns": ["id"], "references": {"table": "parent"}}],
}
OUTPUTS = "--format json=out/report.json --format junit=out/report.xml --html out/report.html"
PUBLISH = "publish orders.csv -c orders.json --ref parent=orders.csv"
COMMANDS = [
    f"check URL -c orders.json {OUTPUTS}",
    f"check URL {OUTPUTS}",
    f"check orders.csv -c URL {OUTPUTS}",
    f"check orders.csv -c orders.json --ref parent=URL {OUTPUTS}",
    f"check orders.csv -c orders.json --table URL {OUTPUTS}",
    f"check sqlite:///shop.sqlite -c orders.json --table URL {OUTPUTS}",
    f"check -c contracts/orders.rowgate.yaml {OUTPUTS}",
    f"check contracts {OUTPUTS}",
    f"{PUBLISH} --to URL {OUTPUTS}",
    f"{PUBLISH} --to URL --to-table orders {OUTPUTS}",
    f"{PUBLISH} --to sqlite:///shop.sqlite --to-table URL {OUTPUTS}",
    f"{PUBLISH} --to valid.csv --quarantine-to URL {OUTPUTS}",
    f"{PUBLISH} --to sqlite:///shop.sqlite --to-table orders --quarantine-to URL {OUTPUTS}",
    "init URL",
    "init URL --table orders",
    "convert URL --to odcs",
    "diff URL orders.json",
]


@pytest.fixture(autouse=True)
def _write_inputs(write):
    write("orders.csv", "id\n1\n")
    write("orders.json", CONTRACT)
    Path("out").mkdir()


def collect_output(outcome):
    reports = [path.read_text() for path in Path("out").iterdir()]
    return "\n".join([outcome.out, outcome.err, *reports, *map(str, Path().rglob("*"))])


@pytest.mark.parametrize("command", COMMANDS)
def test_command_with_a_mistyped_url_fails_without_showing_the_password(rowgate, write, command):
    for url in MISTYPED_URLS:
        write("contracts/orders.rowgate.yaml", {**CONTRACT, "source": url})
        outcome = rowgate(*(word.replace("URL", url) for word in command.split()))
        assert outcome.code == 2, url
        assert PASSWORD not in collect_output(outcome), url


@pytest.mark.parametrize("url", MISTYPED_URLS)
def test_convert_of_a_contract_with_a_mistyped_source_hides_the_password(rowgate, write, url):
    contract = write("source.json", {**CONTRACT, "source": url})
    assert PASSWORD not in collect_output(rowgate("convert", contract, "--to", "odcs"))


@pytest.mark.parametrize("url", MISTYPED_URLS)
def test_surplus_argument_with_a_mistyped_url_hides_the_password(rowgate, capsys, url):
    with pytest.raises(SystemExit):
        rowgate("check", "orders.csv", url)
    assert PASSWORD not in capsys.readouterr().err


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda url: rg.check(Path(url), CONTRACT), id="data as a Path"),
        pytest.param(lambda url: rg.publish("orders.csv", CONTRACT, to=Path(url)), id="destination as a Path"),
        pytest.param(lambda url: rg.check("orders.csv", CONTRACT, refs={url: "orders.csv"}), id="name of a reference"),
        pytest.param(lambda url: rg.check("orders.csv", CONTRACT, table=url), id="table"),
        pytest.param(rg.load, id="contract"),
    ],
)
def test_function_with_a_misplaced_url_raises_without_the_password(call):
    with pytest.raises(rg.ContractError, match="may contain a password") as raised:
        call(f"postgresql://{LOGIN}")
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize("name", ["orders@2x.csv", "10:30.csv", "at=10:30/by=ann@example.com/orders.csv"])
def test_check_of_an_existing_path_that_resembles_a_login_passes(write, name):
    assert rg.check(write(name, "id\n1\n"), {"columns": {"id": "integer"}}).status == "passed"


def test_publish_to_an_explicit_path_that_resembles_a_login_writes_the_file():
    rg.publish("orders.csv", {"columns": {"id": "integer"}}, to="./10:30@home.csv")
    assert Path("10:30@home.csv").read_text() == "id\n1\n"


@pytest.mark.parametrize(
    "arguments", [[], ["report"], ["check", "--samples"], ["publish", "--mode"], ["check", "a.csv"]]
)
@pytest.mark.parametrize(
    "url", ["postgresql://etl:hunter2@127.0.0.1:1/shop", "postgresql:/etl:hunter2@127.0.0.1:1/shop"]
)
def test_url_as_invalid_argument_is_not_shown(rowgate, capsys, arguments, url):
    try:
        outcome = rowgate(*arguments, url)
        exit_code, error_output = outcome.code, outcome.err
    except SystemExit as system_exit:
        exit_code, error_output = system_exit.code, capsys.readouterr().err

    assert exit_code == 2
    assert "hunter2" not in error_output
