import os

import buckets
import pytest
import servers
import warehouses
from google.auth.credentials import AnonymousCredentials
from google.cloud.bigquery import Client
from stored_formats import cases
from stored_formats.copies import FileCopy, S3Copy, TableCopy

# A parameter is "<system>+<case>". Unless the system is "file", it names the pytest fixture that provides it.
FILE_PARAMETERS = [f"file+{case.name}" for case in cases.FILE_CASES]
S3_PARAMETERS = [f"moto+{case.name}" for case in cases.PARQUET_CASES]
TABLE_PARAMETERS = [
    f"{system}+{case.name}" for system in ("sqlite", "duckdb", "postgresql", "mariadb") for case in cases.TABLE_CASES
]
# The emulator takes about a second for each statement. The partitioned case has the most bookkeeping columns.
TABLE_PARAMETERS += [
    pytest.param(f"bigquery_emulator+{case.name}", marks=() if case.name == "partitioned" else pytest.mark.thorough)
    for case in cases.TABLE_CASES
]
CASES_BY_NAME = {case.name: case for case in cases.FILE_CASES + cases.TABLE_CASES}


@pytest.fixture(scope="session")
def moto():
    with servers.moto() as address:
        yield address


@pytest.fixture
def s3_bucket(moto, monkeypatch, tmp_path):
    """The developer's own AWS settings are hidden, so that only the emulator is reached."""
    for name in os.environ:
        if name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    return buckets.S3(moto)


def copy_fixture(request, temporary_directory):
    system, _, case_name = request.param.partition("+")
    case = CASES_BY_NAME[case_name]
    if system == "file":
        return FileCopy(case, temporary_directory)
    if system == "moto":
        return S3Copy(case, temporary_directory, bucket=request.getfixturevalue("s3_bucket"))
    if system == "bigquery_emulator":
        client_options = {"api_endpoint": request.getfixturevalue(system)}
        database = warehouses.BigQuery(Client("shop", AnonymousCredentials(), client_options=client_options))
    else:
        database = request.getfixturevalue(system)
    return TableCopy(case, temporary_directory, database=database)


@pytest.fixture(params=FILE_PARAMETERS + TABLE_PARAMETERS)
def quarantine_copy(request, tmp_path):
    return copy_fixture(request, tmp_path)


@pytest.fixture(params=FILE_PARAMETERS + S3_PARAMETERS + TABLE_PARAMETERS)
def run_log_copy(request, tmp_path):
    return copy_fixture(request, tmp_path)
