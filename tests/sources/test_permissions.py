"""What may not be read is an error. It is never taken for absent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CONTRACT = "columns: {id: integer, day: integer}\nprimary_key: id\n"
# Root may read anything until it gives up these capabilities.
ORDINARY = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def refusal(folder, mode, *arguments):
    Path(folder).chmod(mode)
    try:
        done = subprocess.run([*ORDINARY, sys.executable, "-m", "rowgate", *arguments], capture_output=True, text=True)
    finally:
        Path(folder).chmod(0o755)
    assert done.returncode == 2, done
    return done.stdout + done.stderr


@pytest.mark.parametrize("mode", [0o000, 0o444], ids=["closed", "only its names"])
@pytest.mark.parametrize("data", ["t", "t/*/*.csv", "t/*/1.csv", "t/**/*.csv", "t/b/1.csv"])
def test_a_folder_in_the_input(data, mode, write):
    write("t/a/1.csv", "id,day\n1,1\n"), write("t/b/1.csv", "id,day\nbad,1\n")
    assert "Permission denied" in refusal("t/b", mode, "check", data, "-c", write("c.yaml", CONTRACT))


def test_a_partition_that_holds_keys_already(write, rowgate):
    options = ["-c", write("c.yaml", CONTRACT), "--to", "out.csv", "--mode", "append"]
    assert rowgate("publish", write("1.csv", "id,day\n1,1\n"), *options, "--partition", "day=1").code == 0
    again = ["publish", write("2.csv", "id,day\n1,2\n"), *options, "--partition", "day=2"]
    assert "Permission denied" in refusal("out.csv/day=1", 0o000, *again)
