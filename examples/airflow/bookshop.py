"""A bookshop's daily sales go to finance only once they are whole. It needs a PostgreSQL connection, `bookshop`."""

from datetime import UTC, datetime

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

from rowgate.airflow import RowgateCheckOperator, SQLColumnCheckOperator, SQLTableCheckOperator

DAILY = {"start_date": datetime(2026, 3, 1, tzinfo=UTC), "schedule": "@daily", "catchup": False}
DEFAULTS = {"conn_id": "bookshop"}

with DAG("bookshop_drop_ins", default_args=DEFAULTS, **DAILY):
    day_is_whole = SQLTableCheckOperator(
        task_id="day_is_whole",
        table="mart.daily_genre_sales",
        partition_clause="sale_date = '{{ ds }}'",
        checks={
            "six genres": {"check_statement": "COUNT(*) = 6"},
            "each sold something": {"check_statement": "MIN(gross) > 0"},
        },
    )
    sales_are_sound = SQLColumnCheckOperator(
        task_id="sales_are_sound",
        table="analytics.fct_sales",
        column_mapping={
            "order_id": {"null_check": {"equal_to": 0}},
            "gross_amount": {"null_check": {"equal_to": 0}, "min": {"geq_to": 0}},
        },
    )
    [day_is_whole, sales_are_sound] >> SQLExecuteQueryOperator(task_id="extract", sql="sql/finance_extract.sql")

with DAG("bookshop_contract", default_args=DEFAULTS, **DAILY):
    check = RowgateCheckOperator(
        task_id="check",
        contract="contracts/daily_genre_sales.yaml",
        table="mart.daily_genre_sales",
        where="sale_date = '{{ ds }}'",
    )
    check >> SQLExecuteQueryOperator(task_id="extract", sql="sql/finance_extract.sql")
