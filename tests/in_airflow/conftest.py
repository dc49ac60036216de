"""A real Airflow, in a home of its own. Its settings must be in place before it is imported."""

import atexit
import ipaddress
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import servers

HOME = Path(tempfile.mkdtemp(prefix="rowgate-airflow-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
os.environ.update(
    AIRFLOW_HOME=str(HOME),
    AIRFLOW__CORE__LOAD_EXAMPLES="false",
    AIRFLOW__API_AUTH__JWT_SECRET="only-for-these-tests-" * 4,
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL=f"http://127.0.0.1:{servers.free_port()}/execution/",
    # The default timeouts are too short while other CI steps use the same cores.
    AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT="120",
    AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT="120",
    AIRFLOW__OPENLINEAGE__DISABLED="true",
    NO_GCE_CHECK="true",
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
)


def _stay_on_this_machine(event, arguments):
    """Cloud clients look for credentials on the network if they are set up wrongly."""
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "localhost", os.uname().nodename):
        try:
            local = ipaddress.ip_address(host).is_loopback
        except ValueError:
            local = False
        if not local:
            raise OSError(f"The tests may not reach {host}.")


sys.addaudithook(_stay_on_this_machine)


@pytest.fixture(scope="session")
def dags_folder():
    subprocess.run(["airflow", "db", "migrate"], check=True, capture_output=True)
    (HOME / "dags").mkdir()
    return HOME / "dags"


@pytest.fixture
def dags(dags_folder):
    from airflow_runs import Dags

    yield Dags(dags_folder)
    shutil.rmtree(dags_folder)
    dags_folder.mkdir()


@pytest.fixture
def connect(monkeypatch):
    """Makes an Airflow connection to a test database, and returns its id."""

    def connect(database, id="shop", **extra):
        system, _, rest = database.url.partition("://")
        if system == "sqlite":
            settings = json.dumps({"conn_type": "sqlite", "host": rest[1:]})
        else:
            settings = database.url.replace("postgresql", "postgres")
            settings += "?" + "&".join(f"{name}={value}" for name, value in extra.items())
        monkeypatch.setenv(f"AIRFLOW_CONN_{id.upper()}", settings)
        return id

    return connect


@pytest.fixture(params=["postgresql", "mariadb", "sqlite"])
def shop(request, connect):
    """A database that the connection `shop` leads to."""
    database = request.getfixturevalue(request.param)
    connect(database)
    return database


@pytest.fixture
def google(bigquery_emulator, monkeypatch):
    """Runs SQL in the emulator, which the connection `google_cloud_default` leads to."""
    from airflow.providers.google.common.hooks.base_google import GoogleBaseHook
    from google.api_core.client_options import ClientOptions
    from google.auth.credentials import AnonymousCredentials
    from google.cloud.bigquery import Client

    connection = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": "shop"}}
    monkeypatch.setenv("AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT", json.dumps(connection))
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", bigquery_emulator)
    # Airflow's own operators also use a discovery client, which does not read that variable.
    monkeypatch.setattr(
        GoogleBaseHook,
        "get_client_options",
        lambda *_, **__: ClientOptions(
            api_endpoint=bigquery_emulator + "/bigquery/v2/" * (sys._getframe(1).f_code.co_name == "get_conn")
        ),
    )
    client = Client("shop", AnonymousCredentials())
    return lambda sql: [tuple(row.values()) for row in client.query(sql).result()]
