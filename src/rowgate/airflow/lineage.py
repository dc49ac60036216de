"""A report as OpenLineage's data-quality assertions. Only that provider's listener loads this."""

import os
from dataclasses import dataclass
from typing import Any

import attrs
from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import Dataset, InputDataset

from rowgate.access import is_url, without_secrets
from rowgate.databases.urls import is_database
from rowgate.report import CheckResult, Report
from rowgate.showing import got


@dataclass(frozen=True)
class Subject:
    hook: Any
    query: str | None = None
    path: str | None = None
    to_table: str | None = None
    to: str | None = None


def lineage(report: Report | None, subject: Subject) -> OperatorLineage[Any, Any]:
    tables = () if report is None else report.tables
    checks = [check for table in tables for check in table.checks if check.status in ("passed", "warned", "failed")]
    inputs = _tables(subject.hook, subject.query) + _files(subject.path)
    outputs = []
    if any(table.published and table.published.status == "written" for table in tables):
        outputs = _tables(subject.hook, subject.to_table and f"SELECT * FROM {subject.to_table}") + _files(subject.to)
    run_facets = {}
    if checks and inputs:
        assertions = facets.data_quality_assertions_dataset
        facet = assertions.DataQualityAssertionsDatasetFacet([_assertion(check) for check in checks])
        held: dict[str, Any] = {"dataQualityAssertions": facet}
        # The standard has them among the input facets, and Airflow's own operators among the dataset's.
        inputs = [InputDataset(one.namespace, one.name, facets=dict(held), inputFacets=dict(held)) for one in inputs]
    elif checks and (tests := getattr(facets, "test_run", None)):
        run_facets["test"] = tests.TestRunFacet([tests.TestExecution(**_test(check)) for check in checks])
    return OperatorLineage(inputs=inputs, outputs=outputs, run_facets=run_facets)


def _tables(hook: Any, sql: str | None) -> list[Dataset]:
    """Under the names that Airflow's own SQL operators give them."""
    if not sql:
        return []
    connection = hook.get_connection(hook.get_conn_id())
    info = hook.get_openlineage_database_info(connection)
    if info is None and connection.conn_type == "sqlite":
        info = DatabaseInfo(scheme="sqlite", authority=connection.host)
    if info is None:
        return []
    parser = SQLParser(hook.get_openlineage_database_dialect(connection), hook.get_openlineage_default_schema())
    found = parser.parse(parser.split_sql_string(sql))
    datasets = []
    for table in found.in_tables if found else ():
        name = ".".join(filter(None, (table.database or info.database, table.schema, table.name)))
        datasets.append(Dataset(parser.create_namespace(info), name.upper() if info.is_uppercase_names else name))
    return datasets


def _files(path: str | None) -> list[Dataset]:
    if not isinstance(path, str) or is_database(path):
        return []
    if not is_url(path):
        return [Dataset("file", os.path.abspath(path))]
    scheme, _, rest = without_secrets(path).partition("://")
    host, _, name = rest.partition("/")
    return [Dataset(f"{scheme}://{host}", name or "/")]


def _test(check: CheckResult) -> dict[str, Any]:
    return {
        "name": check.id,
        "type": check.kind,
        "status": "pass" if check.status == "passed" else "fail",
        "severity": {"failed": "error", "warned": "warn"}.get(check.status),
        "expected": check.expected,
        "actual": got(check.observed) if check.observed else f"{check.failed_rows} failing rows",
        "description": check.message,
    }


def _assertion(check: CheckResult) -> Any:
    kind = facets.data_quality_assertions_dataset.Assertion
    name = check.id if check.kind in ("rule", "query") else check.kind
    values = {**_test(check), "assertion": name, "success": check.status == "passed", "column": check.column}
    known = attrs.fields_dict(kind).keys() - {"status"}  # older clients have fewer
    return kind(**{key: value for key, value in values.items() if key in known})
