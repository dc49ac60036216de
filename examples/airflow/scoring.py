"""Prepares requests to a scoring model, and uploads each to Azure Blob Storage, by the connection `wasb_default`."""

from pathlib import Path

from airflow.sdk import dag, task
from pydantic import BaseModel, Field

FEATURES = 4


class InputData(BaseModel):
    columns: list[int] = Field(min_length=FEATURES, max_length=FEATURES)
    index: list[int]
    data: list[list[int]]


class Request(BaseModel):
    input_data: InputData


@dag(schedule=None, params={"requests": str(Path(__file__).with_name("requests.jsonl"))})
def scoring_requests():
    @task.rowgate
    def load(path: Path) -> list[Request]:
        return [Request.model_validate_json(line) for line in path.read_text().splitlines()]

    @task.rowgate
    def raise_negatives_to_zero(requests: list[Request]) -> list[Request]:
        for request in requests:
            request.input_data.data = [[max(value, 0) for value in row] for row in request.input_data.data]
        return requests

    @task.rowgate
    def upload(requests: list[Request], run_id: str) -> list[str]:
        from airflow.providers.microsoft.azure.hooks.wasb import WasbHook

        storage = WasbHook()
        names = [f"{run_id}/request-{number}.json" for number in range(len(requests))]
        for name, request in zip(names, requests, strict=True):
            storage.load_string(request.model_dump_json(), "scoring", name, overwrite=True)
        return names

    upload(raise_negatives_to_zero(load("{{ params.requests }}")))


scoring_requests()
