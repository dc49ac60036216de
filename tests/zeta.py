"""A BigQuery client whose queries are analysed and run by ZetaSQL, the reference implementation of BigQuery's SQL."""

import re
from datetime import date, timedelta
from decimal import Context, Decimal
from types import SimpleNamespace

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from zetasql import types as zeta
from zetasql.core import ZetaSqlLocalService, wasm_client
from zetasql.core.exceptions import ServerError
from zetasql.core.local_service import local_service_pb2 as messages

BYTES_PROCESSED, BYTES_BILLED = 7, 10  # by every query
_NAMES = {"DOUBLE": "FLOAT64"}
_SCALES = {"numeric_value": 9, "bignumeric_value": 38}


class _CachedConfig(wasm_client.Config):
    """Compiling ZetaSQL takes twenty seconds, and loading it from wasmtime's cache one."""

    def __init__(self):
        super().__init__()
        self.cache = True


class ZetaClient(bigquery.Client):
    def __init__(self):
        super().__init__("shop", AnonymousCredentials(), client_options={"api_endpoint": "http://127.0.0.1:9"})
        self.default_query_job_config = bigquery.QueryJobConfig(default_dataset="shop.mart")
        wasm_client.Config = _CachedConfig
        self._service = ZetaSqlLocalService.get_instance().wasm_client
        language = zeta.LanguageOptions.maximum_features()
        language.product_mode = zeta.ProductMode.PRODUCT_EXTERNAL
        language.reserved_keywords = ["QUALIFY"]
        self._language = language.to_proto()
        self._tables = {}

    def create(self, name, sql):
        self._tables[name] = self._evaluate(sql)

    def get_table(self, table, **options):
        name = table.removeprefix("shop.mart.")
        if name not in self._tables:
            raise exceptions.NotFound(f"Not found: Table {table}")
        return SimpleNamespace(
            schema=_schema(self._tables[name]), table_type="TABLE", table_id=name, time_partitioning=None
        )

    def query(self, sql, config=None, **options):
        if config and config.maximum_bytes_billed is not None and config.maximum_bytes_billed < BYTES_BILLED:
            message = f"Query exceeded limit for bytes billed: {config.maximum_bytes_billed}."
            raise exceptions.InternalServerError(
                message, errors=[{"reason": "bytesBilledLimitExceeded", "message": message}]
            )
        # ZetaSQL's evaluator keeps no history. The clause must still stand where the grammar wants it.
        self.parse(sql)
        answer = self._evaluate(re.sub(r" FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS\(\d+\)", "", sql))
        schema = _schema(answer)
        rows = _Rows(
            SimpleNamespace(values=lambda row=row: tuple(map(_python, row.cell)))
            for row in answer.content.table_data.row
        )
        rows.schema = schema
        return SimpleNamespace(
            result=lambda timeout=None: rows,
            schema=schema,
            total_bytes_processed=BYTES_PROCESSED,
            total_bytes_billed=BYTES_BILLED,
        )

    def parse(self, sql):
        self._call("Parse", messages.ParseRequest(sql_statement=sql, options=self._language), messages.ParseResponse)

    def _evaluate(self, sql):
        request = messages.EvaluateQueryRequest(sql=sql)
        request.options.language_options.CopyFrom(self._language)
        request.options.default_timezone = "UTC"
        request.simple_catalog.name = "catalog"
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name, stored in self._tables.items():
            for spelling in (f"shop.mart.{name}", name):
                if spelling.replace("`", "\\`") in sql:
                    table = request.simple_catalog.table.add(name=spelling)
                    for column in stored.prepared.columns:
                        table.column.add(name=column.name, type=column.type)
                    request.table_content[spelling].table_data.CopyFrom(stored.content.table_data)
        return self._call("EvaluateQuery", request, messages.EvaluateQueryResponse)

    def _call(self, method, request, response):
        try:
            return self._service.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
        except ServerError as error:
            message = re.sub(r"\[at (\d+:\d+)\]", r"at [\1]", error.message)
            raise exceptions.BadRequest(message, errors=[{"reason": "invalidQuery", "message": message}]) from None


class _Rows(list):
    schema = ()


def _schema(answer):
    def field(name, type):
        if type.HasField("array_type"):
            return bigquery.SchemaField(name, field(name, type.array_type.element_type).field_type, "REPEATED")
        kind = zeta.TypeKind(type.type_kind).name.removeprefix("TYPE_")
        return bigquery.SchemaField(name, _NAMES.get(kind, kind))

    return [field(column.name, column.type) for column in answer.prepared.columns]


def _python(cell):
    held = cell.WhichOneof("value")
    value = held and getattr(cell, held)
    if held in _SCALES:
        return (
            Decimal(int.from_bytes(value, "little", signed=True))
            .scaleb(-_SCALES[held], Context(99))
            .normalize(Context(99))
        )
    return date(1970, 1, 1) + timedelta(value) if held == "date_value" else value
