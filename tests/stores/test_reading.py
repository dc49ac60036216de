import glob
import gzip
import io
import json
import random
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from helpers import checked, failures
from servers import PASSWORD, free_port

import rowgate as rg
from rowgate.stores.urls import ObjectUrl

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}}, "primary_key": "id"}


def test_an_object_a_folder_and_a_glob(bucket):
    bucket.write("in/a b+c#1@x.csv", "id\n1\n-2\n")
    bucket.write("in/deep/b.csv.gz", gzip.compress(b"id\n1\n"))
    bucket.write("in/_SUCCESS", "")
    bucket.write("input.csv", "id\n-9\n")

    def found(key):
        table = checked(bucket.url(key), CONTRACT, storage_options=bucket.options)
        return table.rows, table.bad_rows, table.source == bucket.url(key)

    assert found("in/a b+c#1@x.csv") == found("in/*.csv") == found("in/a?b*") == (2, 1, True)
    assert found("in") == found("in/") == found("in/**/*.csv*") == (3, 3, True)
    sample = checked(bucket.url("in"), CONTRACT, storage_options=bucket.options).check("id.minimum").samples[0]
    assert (sample.file, sample.row) == (bucket.url("in/a b+c#1@x.csv"), 3)


def test_the_usual_credentials_and_the_commands_options(bucket, rowgate, write, monkeypatch):
    pl.DataFrame({"id": [1, 2]}).write_parquet(content := io.BytesIO())
    arguments = ["check", bucket.write("t.parquet", content.getvalue()), "-c", write("c.json", CONTRACT)]
    assert rowgate(*arguments, *(f"--storage-option={name}={v}" for name, v in bucket.options.items())).code == 0
    for name, value in bucket.environment.items():
        monkeypatch.setenv(name, value)
    assert rowgate(*arguments).code == 0


def test_an_aws_profile(s3, moto, write):
    write(".aws/config", f"[profile shop]\nregion = us-east-1\nendpoint_url = {moto}\n")
    write(".aws/credentials", f"[shop]\naws_access_key_id = shop\naws_secret_access_key = {PASSWORD}\n")
    assert rg.check(s3.write("t.csv", "id\n1\n"), CONTRACT, storage_options={"profile": "shop"}).ok


def test_azures_other_logins_and_urls(azure):
    from azure.storage.blob import generate_container_sas

    azure.write("t.csv", "id\n1\n")
    key, account = azure.settings["AccountKey"], {"account_name": "shop", "endpoint": azure.settings["BlobEndpoint"]}
    expiry = datetime.now(UTC) + timedelta(hours=1)
    token = generate_container_sas("shop", azure.name, key, permission="r", expiry=expiry)
    assert rg.check(azure.url("t.csv"), CONTRACT, storage_options={**account, "sas_token": token}).ok
    with_host = f"abfss://{azure.name}@shop.dfs.core.windows.net/t.csv"
    assert rg.check(with_host, CONTRACT, storage_options={**account, "AZURE_STORAGE_ACCOUNT_KEY": key}).ok
    with pytest.raises(rg.ContractError, match="names the account other"):
        rg.check(with_host.replace("@shop", "@other"), CONTRACT, storage_options=azure.options)
    with pytest.raises(rg.DestinationError, match="az login") as refused:
        rg.publish([{"id": 1}], CONTRACT, to=azure.url("t.csv"), storage_options={**account, "sas_token": token})
    assert "sig=" not in str(refused.value)
    with pytest.raises(rg.ContractError, match="AZURE_STORAGE_ACCOUNT_NAME"):
        rg.check(azure.url("t.csv"), CONTRACT)


@pytest.mark.parametrize(
    ("key", "message"),
    [("in/*.parquet", "No file matches"), ("in/ordres.csv", 'Did you mean "orders.csv"'), ("notes", "no data files")],
)
def test_finding_nothing_is_an_error(bucket, key, message):
    bucket.write("in/orders.csv", "id\n1\n")
    bucket.write("notes/read me.txt", "hello")
    with pytest.raises(rg.SourceError, match=message):
        rg.check(bucket.url(key), {**CONTRACT, "allow_empty": True}, storage_options=bucket.options)


def test_a_bucket_that_is_not_there(bucket):
    with pytest.raises(rg.SourceError, match=rf"Cannot read {bucket.scheme}://absent/t\.csv: \w"):
        rg.check(f"{bucket.scheme}://absent/t.csv", CONTRACT, storage_options=bucket.options)


def test_no_credentials_and_no_server(s3, moto, monkeypatch):
    with pytest.raises(rg.SourceError, match="AWS_PROFILE"):
        rg.check(s3.url("t.csv"), CONTRACT, storage_options={"endpoint_url": moto})
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    closed = {**s3.options, "aws_endpoint_url": f"http://127.0.0.1:{free_port()}"}
    with pytest.raises(rg.SourceError, match="Could not connect"):
        rg.check(s3.url("t.csv"), CONTRACT, storage_options=closed)


@pytest.mark.parametrize(
    "url", [f"s3://key:{PASSWORD}@b/t.csv", f"s3://k:a/{PASSWORD}@b/t", f"az://b/t?sig={PASSWORD}"]
)
def test_credentials_in_a_url_are_refused_and_not_shown(url, rowgate, write):
    contract, data = write("c.json", CONTRACT), write("t.csv", "id\n1\n")
    for arguments in (["check", url], ["publish", data, "--to", url]):
        outcome = rowgate(*arguments, "-c", contract, "--format", "json")
        assert (outcome.code, "storage options" in outcome.err) == (2, True)
        assert PASSWORD not in outcome.out + outcome.err


def test_an_unknown_option_and_a_missing_library(monkeypatch):
    with pytest.raises(rg.ContractError, match=r'no storage option "secret".*secret_access_key'):
        rg.check("s3://b/t.csv", CONTRACT, storage_options={"secret": PASSWORD})
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(rg.SourceError, match=r"rowgate\[s3\]"):
        rg.check("s3://b/t.csv", CONTRACT)


def test_a_discovered_contract_needs_trust(s3, write):
    write("t.rowgate.yaml", {**CONTRACT, "source": s3.write("t.csv", "id\n1\n")})
    with pytest.raises(rg.CheckError, match="--trust"):
        rg.check(storage_options=s3.options)
    assert rg.check(storage_options=s3.options, trust=True).ok


def test_a_data_package_and_a_reference_in_another_cloud(s3, azure):
    resource = {"name": "t", "path": "data/t.csv", "schema": {"fields": [{"name": "id", "type": "integer"}]}}
    data = s3.write("set/data/t.csv", "id\n1\n2\nx\n")
    package = s3.write("set/datapackage.json", json.dumps({"resources": [resource]}))
    assert failures(checked(package, storage_options=s3.options, trust=True)) == {"id.type": [4]}
    contract = {"columns": {"id": "string"}, "foreign_keys": [{"columns": ["id"], "references": {"table": "ids"}}]}
    refs, options = {"ids": azure.write("ids.csv", "id\n1\nx\n")}, s3.options | azure.options
    assert failures(checked(data, contract, refs=refs, storage_options=options)) == {"id.foreign_key": [3]}


def test_a_glob_matches_what_it_matches_on_a_disk(write):
    rng = random.Random(1)
    keys = {
        "/".join([*rng.choices(["a", "ab", ".h"], k=rng.randint(0, 3)), rng.choice(["a.c", "b.c", ".c"])])
        for _ in range(80)
    }
    for key in keys:
        write(key, "")
    for _ in range(300):
        pattern = "/".join(rng.choices(["*", "**", "a", "a?", "[ab]*", ".*", "*.c"], k=rng.randint(1, 4)))
        found = {key for key in keys if ObjectUrl("s3", "b", pattern).matches(key)}
        assert found == keys.intersection(glob.glob(pattern, recursive=True)), pattern


@pytest.mark.parametrize("name", ["aws_session_token", "aws_access_key_id"])
def test_a_credential_with_a_line_break_is_not_shown(s3, name, monkeypatch):
    for variable, value in {**s3.environment, name.upper(): "ToKeN\r", "AWS_MAX_ATTEMPTS": "1"}.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(rg.SourceError, match="line break") as failed:
        rg.check(s3.url("t.csv"), CONTRACT)
    assert "ToKeN" not in str(failed.value)


def test_a_draft_from_a_folder_of_objects(bucket):
    bucket.write("in/day=2026-03-01/a.csv", "id;cost\n1;2,5\n")
    bucket.write("in/day=2026-03-02/a.csv", "id;cost\n2;3\n")
    draft = rg.infer(bucket.url("in"), storage_options=bucket.options)
    assert [column.type.name for column in draft.columns.values()] == ["integer", "number", "date"]
    assert checked(bucket.url("in"), draft, storage_options=bucket.options).status == "passed"
