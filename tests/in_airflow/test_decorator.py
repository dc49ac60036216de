"""`@task.rowgate` in DAGs."""

import pytest

MODELS = """
        class Line(BaseModel):
            model_config = ConfigDict(strict=True)
            day: date
            count: PositiveInt
            email: str = Field(default="a@b", pattern="@", json_schema_extra={"sensitive": True})
"""


@pytest.mark.parametrize("head", ["", "from __future__ import annotations"])
def test_models_defined_inside_the_dag_travel_as_json(dags, head):
    body = """
    def pipeline():
        class Line(BaseModel):
            model_config = ConfigDict(strict=True)
            day: date

        @task.rowgate
        def make(day: date, ti: "NotImported" = None) -> list[Line]:
            return [Line(day=day), Line(day=day + timedelta(1))]

        @task.rowgate(task_id="each")
        def later(line: Line, *, by: timedelta) -> Line:
            return Line(day=line.day + by)

        @task.rowgate
        def ends(lines: list[Line], *others: Line, **context) -> dict[str, Line]:
            return {"first": min(lines, key=lambda line: line.day), context["ds"]: others[0]}

        @task.rowgate
        def unhinted(line: Line):
            return {"line": line}

        lines = later.partial(by=timedelta(10)).expand(line=make("{{ ds }}"))
        unhinted(ends(lines, Line(day=date(2000, 1, 1)))["first"])

    pipeline()
    """
    run = dags.run(dags.write(body, head))
    assert set(run.states.values()) == {"success"}
    assert run.xcom["each[1]"] == {"day": "2026-03-19"}
    assert run.xcom["ends"] == {"first": {"day": "2026-03-18"}, "2026-03-08": {"day": "2000-01-01"}}
    assert run.xcom["unhinted"] == {"line": {"day": "2026-03-18"}}


def test_bad_arguments_and_results_fail_the_task(dags, capfd, caplog):
    run = dags.run(f"""{MODELS}
        @task
        def plain():
            return [{{"day": "2026-03-08", "count": 1}}, {{"day": "2026-03", "count": 1}}]

        @task.rowgate(retries=1, retry_on_failure=False)
        def takes(lines: list[Line]) -> int:
            return 1

        @task.rowgate(retries=1)
        def spoils() -> Line:
            line = Line(day=date.today(), count=1)
            line.count, line.email = 0, "top" + "-secret"
            return line

        @task.rowgate(retries=1, retry_on_failure=False)
        def builds() -> Line:
            return Line(day=date.today(), count=1, email="top" + "-secret")

        class Settings(BaseModel):
            size: PositiveInt

        @task.rowgate
        def configured(params: Settings = None) -> int:
            return params.size

        builds()
        configured.override(task_id="good", params={{"size": "2"}})()
        configured.override(params={{"size": 0}})()
        takes(plain())
        task(lambda line: 1, task_id="next")(spoils())
    """)
    failed = dict.fromkeys(("takes", "spoils", "builds", "configured"), "failed")
    assert run.states == {"plain": "success", "good": "success", "next": "upstream_failed", **failed}
    assert [run.tries[id] for id in ("takes", "builds", "spoils")] == [1, 1, 2]
    assert (run.xcom.keys(), run.xcom["good"]) == ({"plain", "good"}, 2)
    log = "".join(capfd.readouterr()) + caplog.text
    assert "lines[1].day" in log
    assert "Line.email" in log
    assert "result.count" in log
    assert "top-secret" not in log


@pytest.mark.parametrize("head", ["", "from __future__ import annotations"])
def test_hints_may_name_what_is_defined_later_or_only_for_type_checkers(dags, head, capfd, caplog):
    body = """
    from collections.abc import Iterator
    from typing import TYPE_CHECKING, TypedDict

    if TYPE_CHECKING:
        from decimal import Decimal
        from airflow.sdk.types import RuntimeTaskInstanceProtocol as Instance

    type Many[T] = Iterator[T]
    type BySku = dict[str, int]
    type Optional[T] = T | None

    def pipeline():
        @task.rowgate
        def make(ti: Instance, params: Optional[Settings] = None) -> Many[Line]:
            return (Line(count=count) for count in range(1, params.size + 1))

        @task.rowgate
        async def double(line: Line, ti: Instance = None) -> Line | None:
            return Line(count=line.count * 2)

        @task.rowgate
        def total(lines: list[Line]) -> Totals:
            return {"all": sum(line.count for line in lines)}

        @task.rowgate
        def by_sku(count: PositiveInt) -> BySku:
            return {"A-1": count}

        @task.rowgate
        def unreadable() -> Decimal:
            print("it" + " ran")

        totals = total(double.expand(line=make.override(params={"size": "2"})()))
        task(lambda count: count, task_id="last")(by_sku(totals["all"])["A-1"])
        unreadable()

        class Line(BaseModel):
            count: PositiveInt

        class Settings(BaseModel):
            size: int

        class Totals(TypedDict):
            all: int

    pipeline()
    """
    run = dags.run(dags.write(body, head))
    assert {id: state for id, state in run.states.items() if state != "success"} == {"unreadable": "failed"}
    assert (run.xcom["double[1]"], run.xcom["last"]) == ({"count": 4}, 6)
    log = "".join(capfd.readouterr()) + caplog.text
    assert "The type hint of the result in unreadable cannot be read: name 'Decimal' is not defined." in log
    assert "it ran" not in log
