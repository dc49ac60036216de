"""From an Airflow connection to its hook, and from a hook to rows or to a connection that Rowgate can use."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any, cast

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowException

from rowgate.cancellation import Cancellation
from rowgate.errors import ContractError
from rowgate.sql_checks.results import Rows
from rowgate.wording import quote

_GOOGLE = ("gcpbigquery", "google_cloud_platform")
_DIALECTS = {"gcpbigquery": "bigquery", "mssql": "tsql", "hiveserver2": "hive", "spark_sql": "spark"}


def open_hook(conn_id: str | None, database: str | None, params: Mapping[str, Any]) -> DbApiHook:
    if not conn_id:
        raise ContractError("Name the database's connection, with conn_id.")
    connection: Any = BaseHook.get_connection(conn_id)
    if connection.conn_type in _GOOGLE:
        from rowgate.airflow.bigquery_jobs import bigquery_hook

        legacy = {"use_legacy_sql": connection.extra_dejson.get("use_legacy_sql", True)}  # as Airflow has it
        return cast(DbApiHook, bigquery_hook(gcp_conn_id=conn_id, **{**legacy, **params}))
    try:
        hook = connection.get_hook(hook_params={**connection.extra_dejson, **params})
    except AirflowException as error:
        if "Unknown hook type" not in str(error):
            raise
        advice = "Install the provider of that database, such as apache-airflow-providers-postgres."
        raise ContractError(f"The connection {quote(conn_id)} cannot be opened: {error}. {advice}") from None
    if not isinstance(hook, DbApiHook):
        raise ContractError(f"The connection {quote(conn_id)} is of type {connection.conn_type}, not a SQL database.")
    if database:
        setattr(hook, "database" if connection.conn_type == "postgres" else "schema", database)
    return hook


def is_bigquery(hook: Any) -> bool:
    return getattr(hook, "conn_type", None) in _GOOGLE


def dialect_of(hook: Any) -> str:
    """sqlglot's name for it, if it has one."""
    kind = str(getattr(hook, "conn_type", ""))
    return _DIALECTS.get(kind, kind)


@contextmanager
def connected(hook: Any, cancellation: Cancellation) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The database and the options for `rg.table`."""
    if is_bigquery(hook):
        with closing(hook.get_client(project_id=hook.project_id, location=hook.location)) as client:
            yield client, {"location": hook.location, "labels": hook.labels or {}}
        return
    with closing(hook.get_conn()) as connection, cancellation.calling(_interrupter(connection, hook.get_conn)):
        yield connection, {}


def read_rows(hook: Any, sql: str, parameters: Any, cancellation: Cancellation) -> Rows:
    """Through `get_records`, which every hook has, while watching the connection that it opens."""
    connect = hook.get_conn
    with ExitStack() as watches:

        def connect_and_watch(*arguments: Any, **options: Any) -> Any:
            connection = connect(*arguments, **options)
            watches.enter_context(cancellation.calling(_interrupter(connection, connect)))
            return connection

        hook.get_conn = connect_and_watch
        watches.callback(setattr, hook, "get_conn", connect)
        records = (hook.get_records(sql) if parameters is None else hook.get_records(sql, parameters=parameters)) or []
    cancellation.raise_if_requested()  # some functions give a made-up value when they are stopped
    names = [str(column[0]) for column in getattr(hook, "last_description", None) or ()]
    return Rows(names, (tuple(row.values() if isinstance(row, Mapping) else row) for row in records))


def _interrupter(connection: Any, connect: Callable[[], Any]) -> Callable[[], object]:
    if not type(connection).__module__.startswith(("MySQLdb", "pymysql", "mysql.")):
        stop: Callable[[], object] = getattr(connection, "cancel", None) or getattr(connection, "interrupt", list)
        return stop
    thread = connection.thread_id() if hasattr(connection, "thread_id") else connection.connection_id

    def kill_query() -> None:
        with closing(connect()) as other:
            other.cursor().execute(f"KILL QUERY {int(thread)}")

    return kill_query
