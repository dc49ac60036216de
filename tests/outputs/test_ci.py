"""A data repository in git: the Action's own script, the real pre-commit, and --changed-since."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import servers
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
GOOD = "day,species,count\n2026-05-01,wren,4\n2026-05-01,rook,31\n"
BAD = GOOD + "2026-05,wren,2\n"


def git(*arguments, folder=".", check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", folder, *identity, *arguments], check=check, capture_output=True, text=True)


def commit(folder=".", check=True):
    git("add", "-A", folder=folder)
    return git("commit", "-m", "Change", folder=folder, check=check)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Rowgate's own repository, as a runner would fetch it."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("src", "action"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "action.yml", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    git("init", folder=folder)
    commit(folder)
    return folder


@pytest.fixture
def birds(write):
    shutil.copytree(ROOT / "examples/bird-counts", "data, 2026")
    git("init")
    write("data, 2026/counts.csv", GOOD)
    commit()
    return lambda text: write("data, 2026/counts.csv", text)


@pytest.mark.slow
def test_the_installed_action_marks_the_bad_line(project, birds, tmp_path_factory):
    action, runner = YAML().load(project / "action.yml"), tmp_path_factory.mktemp("runner")
    step = action["runs"]["steps"][-1]

    def run(**inputs):
        values = {f"inputs.{name}": inputs.get(name, given["default"]) for name, given in action["inputs"].items()}
        values["steps.python.outputs.python-path"] = sys.executable
        environment = {name: values[text.strip("${} ")] for name, text in step["env"].items()}
        files = {name: runner / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        environment |= {**files, "GITHUB_ACTION_PATH": project, "RUNNER_TEMP": runner, "GITHUB_WORKSPACE": Path.cwd()}
        done = subprocess.run(
            ["bash", "-e", "-c", step["run"]], env=os.environ | environment, capture_output=True, text=True
        )
        return done, *(file.read_text("utf-8") for file in files.values())

    birds(BAD)
    commit()
    done, outputs, summary = run(
        **{"changed-since": "HEAD~", "html": str(runner / "a b.html"), "arguments": "--samples=1\n"}
    )
    assert done.returncode == 1, done.stderr
    (mark,) = re.findall("^::.*", done.stdout, re.M)
    assert mark.startswith("::error file=data%2C 2026/counts.csv,line=4,title=")
    assert ("status=failed\n" in outputs, "2026-05" in summary, (runner / "a b.html").exists()) == (True, True, True)

    birds(GOOD)
    commit()
    done, outputs, _ = run(**{"changed-since": "0" * 40, "data": "data, 2026"})
    assert (done.returncode, "::" in done.stdout, "status=passed\n" in outputs) == (0, False, True)
    done, outputs, _ = run(data="$(touch ran)")
    assert (done.returncode, "status=error\n" in outputs, Path("ran").exists()) == (2, True, False)


@pytest.mark.slow
def test_the_installed_hook_stops_a_bad_commit(project, birds, write, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    monkeypatch.setenv("VIRTUALENV_NO_PERIODIC_UPDATE", "1")
    revision = git("rev-parse", "HEAD", folder=project).stdout.strip()
    write(".pre-commit-config.yaml", {"repos": [{"repo": str(project), "rev": revision, "hooks": [{"id": "rowgate"}]}]})
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True, capture_output=True)
    birds(BAD)
    refused = commit(check=False)
    assert refused.returncode == 1
    assert re.search(r'exit code: 1\n.*data, 2026/counts.csv.*\n +4 +day +"2026-05"', refused.stderr, re.S), (
        refused.stderr
    )
    birds(GOOD + "2026-05-02,wren,2\n")
    assert "Passed" in commit().stderr


def test_the_workflows_pass_actionlint():
    lint = servers.program("actionlint", os.environ.get("ROWGATE_TEST_PROGRAMS", ""))
    done = subprocess.run(
        [lint, *ROOT.glob(".github/workflows/*"), ROOT / "examples/ci/github.yml"], cwd=ROOT, capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"")
    used = YAML().load(ROOT / "examples/ci/github.yml")["jobs"]["check"]["steps"][1]["with"]
    assert used.keys() <= YAML().load(ROOT / "action.yml")["inputs"].keys()


def test_the_gitlab_job_leaves_its_reports(birds, rowgate):
    job = YAML().load(ROOT / "examples/ci/gitlab.yml")["check-data"]
    birds(BAD)
    assert rowgate(*job["script"][-1].split()[1:]).code == 1
    assert "<failure" in Path(job["artifacts"]["reports"]["junit"]).read_text()


def contract(source, parent=None, **others):
    keys = [{"columns": "id", "references": {"table": parent}}] if parent else []
    return {"source": source, "columns": {"id": "integer"}, "foreign_keys": keys, **others}


FILES = {
    "shops.rowgate.yaml": contract("shops.csv"),
    "sales.rowgate.yaml": contract("sales", "shops"),
    "logs.rowgate.yaml": contract("logs/*.csv", rules={"few": {"query": "few.sql", "equals": 0}}),
    "linked.rowgate.yaml": contract("link.csv"),
    "few.sql": "SELECT 0",
    "pack/datapackage.json": {
        "resources": [{"name": name, "path": f"{name}.csv", "schema": f"{name}.json"} for name in "ab"]
    },
    **{f"pack/{name}.json": {"fields": [{"name": "id"}]} for name in "ab"},
    **dict.fromkeys(("shops.csv", "sales/1.csv", "sales/2.csv", "logs/1.csv", "logs/2.csv", "target.csv"), "id\n1\n"),
    **dict.fromkeys(("pack/a.csv", "pack/b.csv"), "id\n1\n"),
    ".gitignore": "ignored.csv",
}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize(
    ("file", "checked"),
    [
        ("README", ""),
        ("shops.csv", "sales shops"),
        ("shops.rowgate.yaml", "sales shops"),
        ("-shops.rowgate.yaml", "sales"),
        ("sales/1.csv", "sales"),
        ("-sales/2.csv", "sales"),
        ("sales/ignored.csv", "sales"),
        ("logs/é 3.csv", "logs"),
        ("-logs/2.csv", "logs"),
        ("few.sql", "logs"),
        ("target.csv", "linked"),
        ("pack/a.csv", "a"),
        ("-pack/a.csv", "a"),
        ("pack/b.json", "a b"),
    ],
)
def test_only_what_changed_is_checked(write, rowgate, file, checked, committed):
    for name, content in FILES.items():
        write(name, content)
    Path("link.csv").symlink_to("target.csv")
    git("init", "-b", "main")
    commit()
    git("checkout", "-b", "change")
    if file.startswith("-"):
        os.remove(file[1:])
    else:
        write(file, (Path(file).read_text() if os.path.exists(file) else "id\n1\n") + "\n")
    if committed:
        commit(check=False)
    report = rowgate("check", "--changed-since", "main", "--format", "json").report
    assert sorted(table["name"] for table in report["tables"]) == checked.split()
    assert len(report["tables"]) + len(report["unchanged"]) == 6 - (file == "-shops.rowgate.yaml")


def test_a_commit_that_git_lacks_is_an_error(birds, rowgate, monkeypatch):
    for reference in ("origin/main", "--output=file"):
        outcome = rowgate("check", f"--changed-since={reference}")
        assert (outcome.code, "fetch-depth" in outcome.err) == (2, True)
    monkeypatch.chdir("data, 2026")
    assert rowgate("check", "--changed-since=HEAD").out == "PASSED  1 table: 1 unchanged and not checked\n"
    assert json.loads(rowgate("check", "--format=json").out)["tables"][0]["contract"] == "datapackage.json"
