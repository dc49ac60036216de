"""The JSON Schema of a contract file, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from rowgate.contract.model import Contract


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        plain = default is not None and isinstance(default, str | int | tuple)
        return self.generate_inner(schema["schema"]) | ({"default": self.encode_default(default)} if plain else {})

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        long_form = super().model_schema(schema)
        shorthand = getattr(schema["cls"], "shorthand", None)
        if shorthand is None:
            return long_form
        short_form = {key: value for key, value in long_form["properties"][shorthand].items() if key != "default"}
        return {"anyOf": [short_form, long_form]}


def editor_schema() -> dict[str, Any]:
    schema = Contract.model_json_schema(schema_generator=_Generator)
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Rowgate contract"}
