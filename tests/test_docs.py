"""The examples in the README and the docs run, and the references leave nothing out."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import buckets
import pytest
import servers

import rowgate as rg
from rowgate.contract.reading import Read
from rowgate.expressions.aggregates import AGGREGATE_FUNCTIONS
from rowgate.expressions.functions import FUNCTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
    ]


def bash(script, **environment):
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=environment)


@pytest.fixture(autouse=True)
def _beside_the_examples(write):
    shutil.copytree(ROOT / "examples", "examples")


@pytest.mark.parametrize(
    "block", [block for block in blocks("python") if not block.id.startswith(("airflow", "dagster", "spark"))]
)
def test_python_runs(block):
    exec(block, {"__name__": "__main__"})


@pytest.mark.parametrize("block", blocks("yaml"))
def test_contracts_load(block, write):
    assert rg.load(write("contract.yaml", block)).columns


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for bash")
@pytest.mark.parametrize("block", blocks("console"))
def test_commands_print_what_is_shown(block):
    lines = block.splitlines()
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    done = bash(script)
    assert (done.stdout + done.stderr).splitlines() == [line for line in lines if not line.startswith("$ ")]


def shell_example(page):
    (block,) = (block.values[0] for block in blocks("sh") if block.id.startswith(f"{page}-"))
    return block


ORDERS = "name: orders\ncolumns: {id: {type: integer, minimum: 0}}\n"


def test_every_kind_of_example_has_a_test():
    """The README's commands are CI's own, and the benchmarks take too long."""
    opening = [line for page in PAGES for line in re.findall("^ *```.*", page.read_text("utf-8"), re.M)[::2]]
    assert set(opening) <= {"```python", "```yaml", "```console", "```sh"}
    pages = {block.id.rpartition("-")[0] for block in blocks("sh")}
    assert pages <= {"README", "benchmarks", "databases", "diff", "object-stores"}


def test_the_database_command_runs(postgresql, write, rowgate):
    write("orders.rowgate.yaml", ORDERS)
    postgresql.sql("CREATE SCHEMA IF NOT EXISTS docs", "CREATE TABLE docs.orders AS SELECT 1 AS id")
    command = shell_example("databases").replace("postgresql://etl@db.example.com/shop", postgresql.url)
    assert rowgate(*shlex.split(command.replace("mart.", "docs."))[1:]).code == 0


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for bash")
def test_the_git_command_runs(write):
    write("orders.rowgate.yaml", ORDERS)
    history = "git init -q; git add *.yaml; git -c user.name=a -c user.email=a@example.com commit -qm first"
    bash(f"{history}; git update-ref refs/remotes/origin/main HEAD")
    write("orders.rowgate.yaml", ORDERS.replace("0", "1"))
    assert bash(shell_example("diff"), GITHUB_STEP_SUMMARY="summary.md").returncode == 1
    assert "minimum" in Path("summary.md").read_text("utf-8")


@pytest.mark.slow
def test_the_object_store_commands_run(write, rowgate, monkeypatch):
    write("orders.rowgate.yaml", ORDERS)
    with servers.moto() as amazon, servers.gcs_emulator() as google, servers.azurite() as microsoft:
        s3, gs, az = buckets.S3(amazon), buckets.Gcs(google), buckets.Azure(microsoft)
        s3.write("incoming/2026-03-01/orders.csv.gz", gzip.compress(b"id\n1\n"))
        gs.write("orders.csv", "id\n1\n-2\n")
        commands = shell_example("object-stores")
        for bucket in (s3, gs, az):
            commands = re.sub(rf"{bucket.scheme}://\w+/", bucket.url(), commands)
            for name, value in bucket.environment.items():
                monkeypatch.setenv(name, value)
        assert [rowgate(*shlex.split(line)[1:]).code for line in commands.splitlines()] == [0, 0]
        assert {"orders.parquet", "orders_quarantine.parquet"} <= set(az.names())


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*pytest$", PAGES[0].read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text().splitlines()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            text = "" if path.is_dir() or (path.suffix == ".png" and path.exists()) else path.read_text("utf-8")
            headings = [
                re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
                for line in re.findall("^#+ .*", text, re.M)
            ]
            assert not anchor or anchor in headings, (page.name, target, anchor)


def test_every_key_function_and_option_is_documented(capsys, rowgate):
    for command in ("check", "publish", "init", "convert", "diff"):
        with pytest.raises(SystemExit):
            rowgate(command, "--help")
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help", "--contract", "--output"}
    names = {*rg.Contract.model_fields, *rg.Column.model_fields, *Read.model_fields, *FUNCTIONS, *AGGREGATE_FUNCTIONS}
    docs = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in sorted(names | options) if not re.search(rf"`{name}\b", docs)] == []
