"""Runs DAGs and single operators in Airflow."""

import itertools
import shutil
import textwrap
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from airflow.dag_processing.dagbag import DagBag
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.sdk import DAG
from airflow.sdk.execution_time import macros
from airflow.utils.session import create_session

EXAMPLES = Path(__file__).parents[1] / "examples/airflow"
DAY = datetime(2026, 3, 8, tzinfo=UTC)
_NUMBERS = itertools.count()
_PRELUDE = """\
from datetime import UTC, date, datetime, timedelta
from airflow.sdk import DAG, task
from pydantic import *
from rowgate.airflow import *
"""


@dataclass
class Run:
    id: str
    states: dict
    tries: dict
    xcom: dict  # as Airflow's database holds it


def label(task_id, map_index):
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


class Dags:
    def __init__(self, folder):
        self.folder = folder

    def example(self, file, dag_id):
        others = [path.name for path in EXAMPLES.glob("*.py") if path.name != file]
        shutil.copytree(EXAMPLES, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*others))
        return self.load(self.folder / file)[dag_id]

    def write(self, body, head=""):
        """`body` stands inside `with DAG(...)`."""
        name = f"dag{next(_NUMBERS)}"
        opening = f"with DAG({name!r}, schedule=None, default_args={{'retry_delay': timedelta(0)}}):\n"
        source = textwrap.dedent(head) + "\n" + _PRELUDE + opening + textwrap.indent(textwrap.dedent(body), "    ")
        (self.folder / f"{name}.py").write_text(source)
        return self.load(self.folder / f"{name}.py")[name]

    def load(self, path):
        bag = DagBag(path)
        assert not bag.import_errors, bag.import_errors
        return bag.dags

    def run(self, dag, day=DAY, **options):
        dag = self.write(dag) if isinstance(dag, str) else dag
        return self.outcome(dag.dag_id, dag.test(logical_date=day, **options).run_id)

    def outcome(self, dag_id, run_id):
        with create_session() as session:
            instances = session.query(TaskInstance).filter_by(dag_id=dag_id, run_id=run_id).all()
            rows = session.query(XComModel.task_id, XComModel.map_index, XComModel.value)
            rows = rows.filter_by(dag_id=dag_id, run_id=run_id, key="return_value").all()
            return Run(
                run_id,
                {label(one.task_id, one.map_index): one.state for one in instances},
                {label(one.task_id, one.map_index): one.try_number for one in instances},
                {label(id, at): value for id, at, value in rows},
            )


def execute(kind, **arguments):
    """Renders and executes one operator, without a scheduler. Returns what it returns."""
    operator = kind(task_id="check", dag=DAG("direct"), **arguments)
    instance = SimpleNamespace(map_index=-1, xcom_push=lambda **_: None)
    context = {"ds": f"{DAY:%Y-%m-%d}", "macros": macros, "ti": instance, "run_id": "manual"}
    operator.render_template_fields(context)
    return operator.execute(context)


def checks(report):
    return {check["id"]: check for check in report["tables"][0]["checks"]}
