import gc
import importlib.util
import json
import os
from dataclasses import dataclass

import pytest
import servers
import warehouses

from rowgate.cli import main

# These run in environments of their own.
_LIBRARIES = {"in_airflow": "airflow", "in_dagster": "dagster", "in_spark": "pyspark"}
collect_ignore = [folder for folder, library in _LIBRARIES.items() if not importlib.util.find_spec(library)]

# With this variable set, every worker and subprocess would recompile an editable install's source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_SLOW_FIXTURES = {
    *("mysql", "mariadb", "bigquery", "bigquery_emulator"),
    *("s3", "azure", "gcs", "moto", "azurite", "gcs_emulator"),
    "browser",
}
_FIRST_SLOW_SEED = 1
_DATABASE_FIXTURES = {"postgresql", "duckdb", "sqlite", "mysql", "mariadb", "bigquery"}
_FIRST_THOROUGH_DATABASE_SEED = 2
_GARBAGE_COLLECTION_THRESHOLD = 50_000


def pytest_configure(config):
    """Deselects slow tests in a bare run only, so that an explicit selection never omits a case silently."""
    has_selection = any(config.getoption(name, None) for name in ("file_or_dir", "keyword", "markexpr", "lf"))
    if not has_selection:
        config.option.markexpr = "not slow"


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("ROWGATE_THOROUGH"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_collection_finish():
    """The imported libraries and the collected tests stay alive, so the garbage collector need not traverse them."""
    gc.freeze()
    gc.set_threshold(_GARBAGE_COLLECTION_THRESHOLD)


def pytest_sessionfinish():
    """Native objects that are still alive at interpreter shutdown can abort the process."""
    gc.unfreeze()
    gc.collect()


def pytest_report_header(config):
    if config.option.markexpr == "not slow":
        return "slow tests are deselected: `pytest -m slow` runs them"
    return None


def pytest_itemcollected(item):
    """Marks a case as slow or thorough, by the fixtures that it uses and by its `seed` parameter."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    fixture_names = set(item.fixturenames)
    if "request" in fixture_names:
        # A parameter such as "mysql" or "mysql+pymysql" may name the argument of `request.getfixturevalue`.
        fixture_names |= {value.partition("+")[0] for value in parameters.values() if isinstance(value, str)}
    seed = parameters.get("seed")
    if fixture_names & _SLOW_FIXTURES or (isinstance(seed, int) and seed >= _FIRST_SLOW_SEED):
        item.add_marker(pytest.mark.slow)
    if isinstance(seed, int) and seed >= _FIRST_THOROUGH_DATABASE_SEED and fixture_names & _DATABASE_FIXTURES:
        item.add_marker(pytest.mark.thorough)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A test skips when something it needs is absent. CI installs everything, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("ROWGATE_ALLOW_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may skip here. {report.longrepr}"
    return report


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty working directory, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        if isinstance(content, dict | list):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


@pytest.fixture
def rowgate(capsys, monkeypatch):
    """Runs the command. An unexpected exception fails the test, rather than becoming exit code 2."""
    monkeypatch.setenv("ROWGATE_DEBUG", "1")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as url:
        yield warehouses.PostgreSQL(url)


@pytest.fixture(scope="session")
def mariadb():
    with servers.mysql("mariadbd") as url:
        yield warehouses.MariaDB(url)


@pytest.fixture(scope="session")
def mysql():
    with servers.mysql("mysqld") as url:
        yield warehouses.MySQL(url)


@pytest.fixture
def duckdb(tmp_path):
    return warehouses.DuckDB(f"duckdb:///{tmp_path}/shop.duckdb")


@pytest.fixture
def sqlite(tmp_path):
    return warehouses.SQLite(f"sqlite:///{tmp_path}/shop.sqlite")


@pytest.fixture(scope="session")
def bigquery():
    """BigQuery's SQL, run by ZetaSQL."""
    from zeta import ZetaClient

    return warehouses.BigQuery(ZetaClient())


@pytest.fixture(params=["postgresql", "duckdb", "mariadb", "mysql", "sqlite", "bigquery"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgresql", "duckdb", "mariadb", "mysql", "sqlite"])
def by_url(request):
    """A database that the command can reach."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgresql", "mariadb", "mysql"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def bigquery_emulator():
    with servers.bigquery_emulator() as address:
        yield address
