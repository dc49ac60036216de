"""Rowgate's operators and Airflow's own, as contestants. They need the test-airflow extra."""

import copy
import os
from collections.abc import Callable

from cases import Case, Faults
from contestants import faults_in

import rowgate as rg

HIGHEST = {"order_id": 10**9, "customer_id": 10**9, "quantity": 900, "unit_price": 900, "discount": 1}
COLUMN_MAPPING = {
    name: {"null_check": {"equal_to": 0}}
    | ({"min": {"geq_to": 0}, "max": {"leq_to": HIGHEST[name]}} if name in HIGHEST else {})
    for name in (*HIGHEST, "email", "sku", "status", "order_date", "note")
}
STATEMENTS = [
    *("COUNT(*) > 100", "MIN(unit_price) > 0", "SUM(quantity) > 100", "AVG(discount) < 0.1"),
    *("ship_date >= order_date", "quantity * unit_price < 1000000", "country <> ''", "order_id > 0"),
]
ARGUMENTS = {
    "SQLColumnCheckOperator": {"column_mapping": COLUMN_MAPPING},
    "SQLTableCheckOperator": {"checks": {f"check_{at}": {"check_statement": sql} for at, sql in enumerate(STATEMENTS)}},
}


def _configure(case: Case) -> None:
    os.environ.update(AIRFLOW_HOME=str(case.folder / "airflow"), AIRFLOW__LOGGING__LOGGING_LEVEL="CRITICAL")
    os.environ["AIRFLOW_CONN_SHOP"] = case.url.replace("postgresql", "postgres")


def check(case: Case) -> Callable[[], Faults]:
    _configure(case)
    from rowgate.airflow import RowgateCheckOperator

    place = {"conn_id": "shop", "table": "t"} if case.url else {"path": str(case.path)}

    def work() -> Faults:
        try:
            RowgateCheckOperator(task_id="check", contract=case.contract, **place).execute({})
        except rg.DataFailed as failure:
            return faults_in(failure.report)
        return {}

    return work


def drop_in(case: Case, name: str, tool: str) -> Callable[[], bool]:
    """The work says whether the checks that fail are those that Airflow's own operator found."""
    _configure(case)
    from airflow.providers.common.sql.operators import sql

    import rowgate.airflow

    kind, truth = getattr(rowgate.airflow if tool == "rowgate" else sql, name), _failed(getattr(sql, name), name)
    return lambda: _failed(kind, name) == truth


def _failed(kind: type, name: str) -> set[str]:
    operator = kind(task_id="check", conn_id="shop", table="t", **(given := copy.deepcopy(ARGUMENTS[name])))
    try:
        operator.execute({})
    except Exception as error:
        if isinstance(error, rg.DataFailed):
            return {check.id for check in error.report.tables[0].checks if check.status == "failed"}
        if not str(error).startswith("Test failed"):
            raise
    mapped = {f"{c}.{m}": check for c, checks in given.get("column_mapping", {}).items() for m, check in checks.items()}
    return {id for id, check in (mapped or given["checks"]).items() if not check["success"]}
