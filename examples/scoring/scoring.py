"""A request to a model that scores credit applications."""

from pydantic import BaseModel, field_validator

FEATURES = 23


class InputData(BaseModel):
    columns: list[int]
    index: list[int]
    data: list[list[int]]

    @field_validator("columns")
    @classmethod
    def are_the_features(cls, columns: list[int]) -> list[int]:
        if len(columns) != FEATURES:
            raise ValueError(f"There must be {FEATURES} columns, not {len(columns)}.")
        if not all(0 <= column < FEATURES for column in columns):
            raise ValueError(f"Columns are numbered from 0 to {FEATURES - 1}.")
        return columns


class Request(BaseModel):
    input_data: InputData
