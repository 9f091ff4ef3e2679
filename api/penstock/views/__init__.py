"""What the agent tells, and the API passes on."""

from typing import Any

from pydantic import BaseModel, ConfigDict


def _require_all(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])


class View(BaseModel):
    # A reply has every field, also those with a default; a generated client should know.
    model_config = ConfigDict(json_schema_extra=_require_all)
