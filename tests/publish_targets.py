"""Each kind of destination behind one interface, read and changed with its own library rather than with Rowgate."""

from pathlib import Path

import polars as pl

import rowgate as rg

COLUMN_NAMES = ("id", "day", "amount")
CONTRACT = {
    "columns": {"id": "integer", "day": "string", "amount": {"type": "integer", "minimum": 0}},
    "primary_key": "id",
}
CONTRACT_WITHOUT_KEY = {"columns": CONTRACT["columns"]}
SINGLE_FILE_KINDS = ("parquet", "csv", "jsonl")
DATABASE_KINDS = ("sqlite", "duckdb", "postgresql", "mariadb", "mysql")
_WRITER_KINDS = ("sqlite", "duckdb", "postgresql", "mariadb")  # MySQL has MariaDB's writer
PARTITIONED_KINDS = ("directory", "delta", *_WRITER_KINDS)
UNPARTITIONED_KINDS = (*SINGLE_FILE_KINDS, "delta", *_WRITER_KINDS)


def build_frame(*rows):
    return pl.DataFrame(rows, schema={"id": pl.Int64, "day": pl.String, "amount": pl.Int64}, orient="row")


def build_orders(*ids, day="mon"):
    """Return a row for each id. A negative id gives an invalid row, whose id is the absolute value."""
    return build_frame(*((abs(order_id), day, order_id) for order_id in ids))


def create_target(request, kind):
    request.getfixturevalue("write")  # changes to an empty directory
    if kind in DATABASE_KINDS:
        return TableTarget(request.getfixturevalue(kind))
    return {"directory": DirectoryTarget, "delta": DeltaTarget}.get(kind, FileTarget)(kind)


class Target:
    def publish(self, data, contract=CONTRACT, **options):
        return rg.publish(data, contract, to=self.location, **options).tables[0]

    def read_rows(self):
        return _sort_rows(self.read_frame(suffix=""))

    def read_quarantine(self):
        return _sort_rows(self.read_frame(suffix="_quarantine"))

    def read_ids(self):
        return [row[0] for row in self.read_rows()]

    def read_quarantined_ids(self):
        return [row[0] for row in self.read_quarantine()]


class FileTarget(Target):
    def __init__(self, file_format):
        self.file_format = file_format
        self.location = f"orders.{file_format}"

    def _get_format_name(self):
        return self.file_format.replace("jsonl", "ndjson")

    def read_frame(self, suffix):
        path = Path(f"orders{suffix}.{self.file_format}")
        if not path.exists() or not path.stat().st_size:
            return None
        return getattr(pl, f"read_{self._get_format_name()}")(path.read_bytes())

    def delete_row(self, order_id):
        remaining_rows = self.read_frame(suffix="").filter(pl.col("id") != order_id)
        getattr(remaining_rows, f"write_{self._get_format_name()}")(self.location)


class DirectoryTarget(Target):
    def __init__(self, kind):
        self.location = "orders"

    def read_frame(self, suffix):
        frames = [pl.read_parquet(path.read_bytes()) for path in Path(f"orders{suffix}").rglob("*.parquet")]
        return pl.concat(frames, how="diagonal_relaxed") if frames else None

    def delete_row(self, order_id):
        for path in Path(self.location).rglob("*.parquet"):
            pl.read_parquet(path.read_bytes()).filter(pl.col("id") != order_id).write_parquet(path)


class DeltaTarget(Target):
    def __init__(self, kind):
        self.location = "orders.delta"

    def read_frame(self, suffix):
        import deltalake

        path = f"orders{suffix}.delta"
        return pl.DataFrame(deltalake.DeltaTable(path).scan()) if Path(path).exists() else None

    def delete_row(self, order_id):
        import deltalake

        deltalake.DeltaTable(self.location).delete(f"id = {order_id}")


class TableTarget(Target):
    def __init__(self, database):
        self.database, self.name = database, database.new_name()
        self.location = rg.table(database.url, self.name)

    def create(self, columns):
        self.database.sql(f"CREATE TABLE {self.name} ({columns})")

    def select(self, items, suffix=""):
        return self.database.sql(f"SELECT {items} FROM {self.name}{suffix} ORDER BY 1")

    def read_frame(self, suffix):
        catalog = "sqlite_master" if self.database.name == "SQLite" else "information_schema.tables"
        name_column = "name" if self.database.name == "SQLite" else "table_name"
        if not self.database.sql(f"SELECT 1 FROM {catalog} WHERE {name_column} = '{self.name}{suffix}'"):
            return None
        connection = self.database.connect()
        try:
            cursor = connection.cursor()
            cursor.execute(f"SELECT * FROM {self.name}{suffix}")
            names = [column[0] for column in cursor.description]
            return pl.DataFrame(list(cursor.fetchall()), schema=names, orient="row", infer_schema_length=None)
        finally:
            connection.close()

    def delete_row(self, order_id):
        self.database.sql(f"DELETE FROM {self.name} WHERE id = {order_id}")


def _sort_rows(frame):
    if frame is None:
        return []
    rows = frame.select(COLUMN_NAMES).cast({"id": pl.Int64, "day": pl.String, "amount": pl.Int64})
    return rows.sort(COLUMN_NAMES).rows()
