"""Recognises Spark's frames and sessions without importing pyspark, and names a frame as a relation."""

from dataclasses import dataclass, field
from typing import Any

from rowgate.databases.relations import Relation, is_spark
from rowgate.errors import ContractError


@dataclass(frozen=True, eq=False)
class SparkFrame(Relation):
    frame: Any = field(default=None, repr=False)

    def __str__(self) -> str:
        return "pyspark.DataFrame"

    @property
    def title(self) -> str:
        return "table"


def as_relation(data: Any) -> Any:
    """A Spark DataFrame as a relation, and any other data as it is."""
    if is_spark(data, "DataFrame"):
        return SparkFrame(data.sparkSession, frame=data)
    if type(data).__module__.startswith("pyspark."):
        raise ContractError(
            f"Rowgate takes a DataFrame of pyspark.sql, not a {type(data).__module__}.{type(data).__name__}."
            " Convert it with to_spark() or toDF(), or name a table with rg.table(spark, name)."
        )
    return data


def in_spark(data: Any) -> bool:
    """Whether it is a Spark DataFrame, or a table or a query in a Spark session."""
    relation = as_relation(data)
    return isinstance(relation, Relation) and is_spark(relation.database, "SparkSession")


def require_outside_spark(*places: Any) -> None:
    if any(map(in_spark, places)):
        raise ContractError(
            "publish neither reads from Spark nor writes to it. Call rg.split(frame, contract), and if its report is"
            " ok, write the valid rows with Spark."
        )
