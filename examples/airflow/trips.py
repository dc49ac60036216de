"""Keeps the trips of over 100 minutes in a BigQuery table. It uses the connection `google_cloud_default`."""

from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
from airflow.sdk import DAG

from rowgate.airflow import BigQueryCheckOperator, BigQueryValueCheckOperator, RowgatePublishOperator

# Here a bad table is in place by the time that the checks fail.
with DAG("trips_drop_ins", schedule=None, default_args={"use_legacy_sql": False}):
    overwrite = BigQueryInsertJobOperator(
        task_id="overwrite",
        configuration={
            "query": {
                "query": "CREATE OR REPLACE TABLE mart.long_trips AS {% include 'sql/long_trips.sql' %}",
                "useLegacySql": False,
            }
        },
    )
    none_shorter = BigQueryValueCheckOperator(task_id="none_shorter", sql="sql/count_short_trips.sql", pass_value=0)
    some_over_1000 = BigQueryCheckOperator(
        task_id="some_over_1000", sql="SELECT COUNT(*) FROM mart.long_trips WHERE minutes > 1000"
    )
    overwrite >> [none_shorter, some_over_1000]

# Here the table changes only if the new rows pass.
with DAG("trips_gate", schedule=None):
    RowgatePublishOperator(
        task_id="publish",
        conn_id="google_cloud_default",
        query="sql/long_trips.sql",
        contract="contracts/long_trips.yaml",
        to_table="mart.long_trips",
    )
