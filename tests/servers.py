"""Starts real database servers on free local ports. A test that needs one skips if its program is not installed."""

import base64
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

AS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
PASSWORD = "s3cret-Pa55"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"{name} is not installed")


@contextmanager
def folder_of(user):
    """Neither PostgreSQL nor MariaDB runs as root, and pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="rowgate-") as folder:
        if AS_ROOT:
            shutil.chown(folder, user)
        yield Path(folder)


@contextmanager
def serving(command, folder, answers, **options):
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, **options)
    try:
        deadline = time.monotonic() + 90
        while True:
            try:
                answers()
                break
            except Exception:
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail((folder / "server.log").read_text())
                time.sleep(0.05)
        yield
    finally:
        server.send_signal(3 if "postgres" in str(command[0]) else 9)  # PostgreSQL must stop its own children
        server.wait()


@contextmanager
def postgresql():
    """Its default collation is not by code point, and its zone is not UTC."""
    import psycopg

    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres = program("initdb", *versions), program("postgres", *versions)
    user, port = {"user": "postgres"} if AS_ROOT else {}, free_port()
    with folder_of("postgres") as folder:
        (folder / "password").write_text(PASSWORD)
        locale = ["-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        login = ["-U", "rowgate", "-A", "md5", "--pwfile=password"]
        subprocess.run([initdb, "-N", *locale, *login, "data"], cwd=folder, check=True, capture_output=True, **user)
        url = f"postgresql://rowgate:{PASSWORD}@127.0.0.1:{port}/postgres"
        settings = ["-F", "-p", str(port), "-h", "127.0.0.1", "-k", "", "-c", "timezone=America/New_York"]
        with serving([postgres, "-D", "data", *settings], folder, lambda: psycopg.connect(url).close(), **user):
            yield url


@contextmanager
def mysql(name):
    """`name` is mariadbd or mysqld. Its default collation ignores case, and its zone is not UTC."""
    import pymysql

    server, port = program(name, os.environ.get("ROWGATE_TEST_PROGRAMS", "")), free_port()
    if name == "mysqld" and "MariaDB" in subprocess.check_output([server, "--version"], text=True):
        pytest.skip("MySQL is not installed")
    with folder_of("nobody") as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=nobody"] * AS_ROOT]
        if name == "mysqld":
            prepare, extra = [server, *common, "--initialize-insecure"], ["--mysqlx=OFF", "--skip-log-bin"]
        else:
            prepare, extra = [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal"], []
        subprocess.run(prepare, check=True, capture_output=True)

        def set_up():
            with pymysql.connect(unix_socket=str(folder / "socket"), user="root") as root, root.cursor() as cursor:
                cursor.execute("CREATE DATABASE shop CHARACTER SET utf8mb4")
                cursor.execute(f"CREATE USER rowgate@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
                cursor.execute("GRANT ALL ON *.* TO rowgate@'127.0.0.1' WITH GRANT OPTION")

        settings = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--skip-name-resolve"]
        settings += ["--default-time-zone=-05:00", "--innodb-flush-log-at-trx-commit=0", *extra]
        with serving([server, *common, *settings], folder, set_up):
            yield f"mysql://rowgate:{PASSWORD}@127.0.0.1:{port}/shop"


@contextmanager
def bigquery_emulator():
    """Yields its address. It runs in an environment of its own, with the DuckDB extensions that it would download."""
    server, port = Path(program("local-bigquery", os.environ.get("ROWGATE_TEST_PROGRAMS", ""))).resolve(), free_port()
    with tempfile.TemporaryDirectory(prefix="rowgate-") as home:
        environment = {**os.environ, "HOME": home}
        extensions = server.parents[1].glob("lib/*/site-packages/duckdb_extension_*/extensions/*/*.duckdb_extension")
        install = "import duckdb, sys; [duckdb.install_extension(path) for path in sys.argv[1:]]"
        subprocess.run([server.with_name("python"), "-c", install, *extensions], env=environment, check=True)
        command = [server, "--host", "127.0.0.1", "--port", str(port), "--grpc-port", str(free_port())]
        command += ["--data-dir", f"{home}/data", "--project", "shop", "--dataset", "mart"]
        with serving(
            command, Path(home), lambda: socket.create_connection(("127.0.0.1", port)).close(), env=environment
        ):
            yield f"http://127.0.0.1:{port}"


@contextmanager
def azurite():
    """Yields a connection string for Azure Blob Storage."""
    server, port = program("azurite-blob", os.environ.get("ROWGATE_TEST_PROGRAMS", "")), free_port()
    key = base64.b64encode(PASSWORD.encode() * 4).decode()
    command = [server, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence"]
    command += ["--disableTelemetry", "--skipApiVersionCheck"]
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"shop:{key}"}
    with (
        tempfile.TemporaryDirectory(prefix="rowgate-") as folder,
        serving(command, Path(folder), lambda: socket.create_connection(("127.0.0.1", port)).close(), env=environment),
    ):
        yield f"DefaultEndpointsProtocol=http;AccountName=shop;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/shop;"


@contextmanager
def _emulator(*command):
    """Yields its address. The command gets the port last."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory(prefix="rowgate-") as folder,
        serving([*command, str(port)], Path(folder), lambda: socket.create_connection(("127.0.0.1", port)).close()),
    ):
        yield f"http://127.0.0.1:{port}"


def moto():
    return _emulator(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p")


def gcs_emulator():
    return _emulator(sys.executable, "-m", "gcp_storage_emulator", "start", "-M", "-H", "127.0.0.1", "--port")
