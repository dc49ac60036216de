"""Runs `rowgate publish` once for each number on standard input, and kills it after so many lines of the gate's code.

For 0, it lets the run finish and prints the function that each line was in. Its arguments are the command's.
"""

import importlib
import os
import pkgutil
import signal
import sys

import rowgate.gate
from rowgate.cli import main

# Imported once, and first used after the fork. Otherwise, each run would spend most of its time on imports.
for name in ("numpy", "polars", "psycopg", "sqlglot", "rowgate.databases.systems.postgresql"):
    importlib.import_module(name)
for package in ("api", "gate", "engines", "sources", "outputs"):
    directory = os.path.join(os.path.dirname(rowgate.__file__), package)
    for module in pkgutil.walk_packages([directory], f"rowgate.{package}."):
        if "spark" not in module.name and "pandas" not in module.name:
            importlib.import_module(module.name)

GATE = os.path.dirname(rowgate.gate.__file__)


def run(fatal_line):
    functions = []

    def trace(frame, event, _):
        if event == "line":
            functions.append(frame.f_code.co_qualname)
            if len(functions) == fatal_line:
                os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename.startswith(GATE) and frame.f_code.co_flags & 1 else None

    sys.stdout = sys.stderr
    sys.settrace(trace)
    code = main(["publish", *sys.argv[1:]])
    sys.settrace(None)
    os.write(1, " ".join(functions).encode() * (not fatal_line))
    os._exit(code)


for line in sys.stdin:
    child = os.fork() or run(int(line))
    print("", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
