"""Random sequences of runs, compared after each step with an in-memory model of the destination and its quarantine."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest
from publish_targets import CONTRACT, CONTRACT_WITHOUT_KEY, TableTarget, build_frame, create_target

import rowgate as rg

DAYS = ("mon", "New York", "a/b")
STEP_COUNT = 30
MAX_AMOUNT = 100
RULES = {"rules": {"small_amounts": f"MAX(amount) <= {MAX_AMOUNT}"}, "max_quarantined": "100%"}


@dataclass(frozen=True)
class Run:
    run_id: str
    rows: tuple
    mode: str
    day: str | None  # the partition
    quarantine: bool


@dataclass
class Outcome:
    status: str  # written, repeated, failed (exit code 1) or refused (exit code 2)
    inserted_rows: int = 0
    deleted_rows: int = 0


class Model:
    """What the guarantees require of a destination, without any of Rowgate's code."""

    def __init__(self, has_key):
        self.has_key = has_key
        self.rows = []
        self.quarantine = []  # (run id, partition, row)
        self.appends = {}  # by run id and partition: the input and the inserted rows

    def apply_run(self, run):
        scope = [row for row in self.rows if run.day in (None, row[1])]
        if run.mode == "append" and (run.run_id, run.day) in self.appends and scope:
            return self._apply_retry(run, scope)
        retained = self.rows if run.mode == "append" else [row for row in self.rows if row not in scope]
        taken_ids = {row[0] for row in retained} if self.has_key else set()
        rejected = [row for row in run.rows if row[2] < 0 or row[0] in taken_ids]
        valid = [row for row in run.rows if row not in rejected]
        if any(run.day not in (None, row[1]) for row in run.rows) or (rejected and not run.quarantine):
            return Outcome("failed")
        entries = [(run.run_id, run.day, row) for row in rejected]
        if not valid or any(row[2] > MAX_AMOUNT for row in valid):
            self.quarantine += [entry for entry in entries if entry not in self.quarantine]
            return Outcome("failed")

        if run.quarantine:
            self.quarantine = [entry for entry in self.quarantine if not self._is_outdated(entry, run)] + entries
        if run.mode == "replace" or not scope:
            self.appends = {key: value for key, value in self.appends.items() if run.day not in (None, key[1])}
        if run.mode == "append":
            self.appends[run.run_id, run.day] = (run.rows, valid)
        deleted_count = len(self.rows) - len(retained)
        self.rows = retained + valid
        return Outcome("written", inserted_rows=len(valid), deleted_rows=deleted_count)

    @staticmethod
    def _is_outdated(entry, run):
        if run.day not in (None, entry[1]):
            return False
        return run.mode == "replace" or entry[0] == run.run_id

    def _apply_retry(self, run, scope):
        input_rows, inserted_rows = self.appends[run.run_id, run.day]
        is_same_input = Counter(input_rows) == Counter(run.rows)
        has_inserted_rows = Counter(inserted_rows) <= Counter(scope)
        # A row that was rejected as a duplicate must still be one.
        has_all_ids = {row[0] for row in run.rows if row[2] >= 0} <= {row[0] for row in self.rows}
        return Outcome("repeated" if is_same_input and has_inserted_rows and has_all_ids else "refused")


class RunGenerator:
    def __init__(self, seed, partition_choices):
        self.random = random.Random(seed)
        self._partition_choices = partition_choices
        self._amounts = itertools.cycle(range(1, MAX_AMOUNT))
        self._run_numbers = itertools.count()

    def generate_run(self, mode):
        generator = self.random
        day = generator.choice(self._partition_choices)
        ids = generator.sample(range(40), generator.randint(1, 4))
        rows = [[order_id, day or generator.choice(DAYS), next(self._amounts)] for order_id in ids]
        for row in rows:
            if generator.random() < 0.25:
                row[2] = -row[2]
        fault = generator.random()
        if fault < 0.12:
            rows[0][2] = MAX_AMOUNT + 1
        elif fault < 0.18:
            rows[0][1] = "another day"
        run_id = f"run {next(self._run_numbers)}"
        return Run(run_id, tuple(map(tuple, rows)), mode, day, quarantine=generator.random() < 0.85)


def execute_run(target, contract, run, from_table):
    data = build_frame(*run.rows)
    if from_table:
        data = target.database.load(data)
    partition = None if run.day is None else {"day": run.day}
    try:
        table = target.publish(
            data, contract, mode=run.mode, partition=partition, run_id=run.run_id, quarantine=run.quarantine
        )
    except rg.DataFailed:
        return Outcome("failed")
    except rg.DestinationError:
        return Outcome("refused")
    published = table.published
    assert published.updated_rows == 0
    if published.status == "written":
        assert published.inserted_rows + table.bad_rows == len(run.rows)
    return Outcome(published.status, inserted_rows=published.inserted_rows, deleted_rows=published.deleted_rows)


def choose_run(generator, model, history):
    action = generator.random.choices(["replace", "append", "retry", "changed retry"], weights=[2, 4, 3, 1])[0]
    appends = [run for run in history if run.mode == "append"]
    committed_runs = [run for run in appends if (run.run_id, run.day) in model.appends]
    if action == "retry" and appends:
        run = generator.random.choice(appends)
        if run not in committed_runs:
            return run
        return replace(run, rows=tuple(generator.random.sample(run.rows, len(run.rows))))
    if action == "changed retry" and committed_runs:
        run = generator.random.choice(committed_runs)
        (order_id, day, amount), *other_rows = run.rows
        return replace(run, rows=((order_id + 100, day, amount), *other_rows))
    return generator.generate_run("replace" if action == "replace" else "append")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["parquet", "csv", "directory", "delta", "sqlite", "duckdb", "postgresql", "mariadb"])
def test_publish_matches_the_model_after_each_random_run(request, kind, seed):
    target, model = create_target(request, kind), Model(has_key=seed % 2 == 0)
    contract = (CONTRACT if model.has_key else CONTRACT_WITHOUT_KEY) | RULES
    partition_choices = {"parquet": [None], "csv": [None], "directory": DAYS}.get(kind, [None, None, *DAYS])
    generator = RunGenerator(f"{kind}-{seed}", partition_choices)
    from_table = isinstance(target, TableTarget) and seed in (1, 2)
    history, statuses = [], set()
    for step in range(STEP_COUNT):
        if model.rows and generator.random.random() < 0.1:
            deleted_id = generator.random.choice(model.rows)[0]
            target.delete_row(deleted_id)
            model.rows = [row for row in model.rows if row[0] != deleted_id]
        run = choose_run(generator, model, history)
        history.append(run)

        expected = model.apply_run(run)
        actual = execute_run(target, contract, run, from_table)

        context = f"step {step}: {run}"
        assert actual == expected, context
        assert target.read_rows() == sorted(model.rows), context
        assert target.read_quarantine() == sorted(row for _, _, row in model.quarantine), context
        if actual.status == "written":
            assert rg.check(target.location, contract).ok, context
        statuses.add(actual.status)
    assert {"written", "failed"} <= statuses
