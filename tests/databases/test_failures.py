"""When a database cannot be checked, the command exits 2 with one line that holds no secret."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import polars as pl
import pytest
from servers import PASSWORD, free_port

CONTRACT = {"columns": {"id": "integer"}}
DIGITS = "(SELECT 1 AS n" + " UNION ALL SELECT 2" * 99 + ")"
ENDLESS = "SELECT SUM(a.n * b.n + c.n * d.n + e.n * f.n) AS endless FROM " + ", ".join(
    f"{DIGITS} {n}" for n in "abcdef"
)
SLOW = {**CONTRACT, "rules": {"slow": {"query": ENDLESS, "equals": 1}}}


@pytest.fixture(autouse=True)
def no_ambient_passwords(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("PGPASSWORD", "PGPASSFILE", "MYSQL_PWD"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def check(rowgate, write):
    return lambda url, table, *options, contract=CONTRACT: rowgate(
        "check", url, "--table", table, "-c", write("contract.yaml", contract), *options
    )


def one_row(database):
    return str(database.load(pl.DataFrame({"id": [1]})))


def complaint(outcome):
    assert (outcome.code, outcome.out) == (2, "")
    (line,) = outcome.err.splitlines()
    assert PASSWORD not in line
    return line


@pytest.mark.parametrize("name", ["absent", "nowhere.absent"])
def test_a_missing_table(by_url, check, name):
    one_row(by_url)
    assert f'There is no table "{name}" in ' in complaint(check(by_url.url, name))


@pytest.mark.parametrize("system", ["duckdb", "sqlite"])
def test_a_missing_file_is_not_created(check, tmp_path, system):
    assert "There is no database file" in complaint(check(f"{system}:///absent.db", "orders"))
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize("system", ["duckdb", "sqlite"])
def test_a_file_that_is_no_database(check, write, system):
    assert "database" in complaint(check(f"{system}:///{write('shop.db', 'id' * 9000)}", "orders"))


def test_a_view_of_a_missing_table_is_not_called_missing(sqlite, check):
    sqlite.sql("CREATE VIEW recent AS SELECT * FROM gone")
    assert "gone" in complaint(check(sqlite.url, "recent"))


@pytest.mark.parametrize("password", ["wr0ng-one", "wr0ng%40%C3%A9", "wr0ng@one", "wr0ng#one"])
def test_a_wrong_password(server, check, password):
    line = complaint(check(server.url.replace(PASSWORD, password), "orders"))
    assert "password authentication failed" in line or "Access denied" in line
    assert "wr0ng" not in line


@pytest.mark.parametrize("system", ["postgresql", "mysql"])
@pytest.mark.parametrize("password", ["wr0ng/one", "wr0ng?one", "{}/wr0ng", "{}?wr0ng=one", "wr0ng@one/two"])
def test_a_password_that_breaks_the_url_is_not_shown(check, system, password):
    port = free_port()
    line = complaint(check(f"{system}://127.0.0.1:{password.format(port)}@127.0.0.1:{port}/shop", "orders"))
    assert "%2F" in line or "%3F" in line
    assert "wr0ng" not in line


@pytest.mark.parametrize("system", ["postgresql", "mysql"])
def test_no_server(check, system):
    assert "refused" in complaint(check(f"{system}://me:{PASSWORD}@127.0.0.1:{free_port()}/shop", "orders"))


def test_a_timeout(by_url, check):
    line = complaint(check(by_url.url, one_row(by_url), "--timeout", 0.3, contract=SLOW))
    assert line.endswith("was stopped at its timeout of 0.3 s.")


def test_a_timeout_while_waiting_for_a_lock(server, check):
    table = one_row(server)
    with server.connect() as other:
        other.cursor().execute(f"BEGIN; LOCK {table}" if server.name == "PostgreSQL" else f"LOCK TABLES {table} WRITE")
        assert "timeout of 0.3 s" in complaint(check(server.url, table, "--timeout", 0.3))


def running(server):
    """The ids of the backends that are busy with ENDLESS."""
    if server.name == "PostgreSQL":
        return server.sql("SELECT pid FROM pg_stat_activity WHERE query LIKE '%AS end' || 'less%'")
    return server.sql("SELECT id FROM information_schema.processlist WHERE info LIKE CONCAT('%AS end', 'less%')")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return met


def test_a_dropped_connection(server, check):
    kill = "SELECT pg_terminate_backend({})" if server.name == "PostgreSQL" else "KILL {}"
    table = one_row(server)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(check, server.url, table, "--timeout", 60, contract=SLOW)
        server.sql(kill.format(wait_until(lambda: running(server))[0][0]))
    assert "Cannot go on with" in complaint(outcome.result())


@pytest.mark.parametrize("system", ["postgresql", "mariadb", "sqlite"])
def test_ctrl_c_stops_the_query(request, check, system):
    database = request.getfixturevalue(system)
    table, main = one_row(database), threading.main_thread()

    def under_way():
        if system != "sqlite":
            return running(database)
        return "endless" in sys._current_frames()[main.ident].f_locals.get("sql", "")

    def press():
        wait_until(under_way)
        signal.pthread_kill(main.ident, signal.SIGINT)

    with ThreadPoolExecutor() as pool:
        pool.submit(press)
        assert check(database.url, table, "--timeout", 90, contract=SLOW).code == 130
    wait_until(lambda: system == "sqlite" or not running(database))


@pytest.mark.parametrize("place", ["variable", "file"])
def test_passwords_come_from_the_usual_places(server, check, write, monkeypatch, tmp_path, place):
    table, url = one_row(server), server.url.replace(f":{PASSWORD}", "")
    assert "password" in complaint(check(url, table))
    if place == "variable":
        monkeypatch.setenv("PGPASSWORD" if server.name == "PostgreSQL" else "MYSQL_PWD", PASSWORD)
    elif server.name == "PostgreSQL":
        (tmp_path / write("passwords", f"127.0.0.1:{urlsplit(url).port}:*:rowgate:{PASSWORD}\n")).chmod(0o600)
        monkeypatch.setenv("PGPASSFILE", "passwords")
    else:
        write(".my.cnf", f'[client]\npassword="{PASSWORD}"\n[mysql]\nno-auto-rehash\n')
    assert check(url, table).code == 0


def test_a_report_holds_no_password(server, check):
    outcome = check(server.url, one_row(server), "--format", "json")
    assert outcome.code == 0
    assert PASSWORD not in outcome.out
