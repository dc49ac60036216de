"""The functions in .ci/steps.sh propagate failures, and leave SIGINT enabled in background steps."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STEPS_PATH = Path(__file__).parents[1] / ".ci/steps.sh"

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the CI scripts need bash")


def run_script(script):
    """In `script`, $1 is the Python interpreter."""
    command = ["bash", "-c", f'set -euo pipefail; source "$0"\n{script}', STEPS_PATH, sys.executable]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_failed_background_step_fails_the_script_and_prints_its_log():
    result = run_script("""
        start_background_step first bash -c 'echo first error >&2; exit 3'
        start_background_step second echo second output
        wait_for_background_steps
    """)
    assert result.returncode == 1
    assert "first error\n" in result.stdout
    assert "second output\n" in result.stdout
    assert result.stderr == "== Failed steps: first\n"


def test_failed_foreground_step_interrupts_background_steps(write):
    write(
        "step.py",
        "import pathlib, time\n"
        "try:\n"
        "    pathlib.Path('started').touch()\n"
        "    time.sleep(50)\n"
        "except KeyboardInterrupt:\n"
        "    pathlib.Path('interrupted').touch()\n",
    )
    result = run_script("""
        start_background_step background "$1" step.py
        until [ -e started ]; do sleep 0.05; done
        run_step foreground bash -c 'exit 3'
        echo unreachable
    """)
    assert result.returncode == 3
    assert "unreachable" not in result.stdout
    assert Path("interrupted").exists()
