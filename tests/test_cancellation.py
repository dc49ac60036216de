"""Another thread can stop a check or a publish."""

import threading
from pathlib import Path

import pytest

import rowgate as rg

CONTRACT = {"columns": {"n": {"type": "integer", "minimum": 0}}}


def test_a_running_query_is_stopped(postgresql):
    cancellation = rg.Cancellation()

    def cancel_when_it_runs():
        while not postgresql.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
            pass
        cancellation.cancel()

    threading.Thread(target=cancel_when_it_runs, daemon=True).start()
    with pytest.raises(rg.SourceError, match="cancelled"):
        rg.check(rg.query(postgresql.url, "SELECT 1 AS n FROM pg_sleep(100)"), CONTRACT, cancellation=cancellation)


def test_nothing_is_published_after_it(write):
    cancellation, path = rg.Cancellation(), write("in.csv", "n\n1\n")
    with pytest.raises(rg.SourceError, match="cancelled"):
        rg.publish(path, CONTRACT, to="out.csv", cancellation=cancellation, progress=lambda *_: cancellation.cancel())
    assert [found.name for found in Path().iterdir()] == ["in.csv"]
