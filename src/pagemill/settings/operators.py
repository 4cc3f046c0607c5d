"""Settings of the dashboard and the logs."""

from typing import Literal

from pydantic import BaseModel


class OperatorSettings(BaseModel):
    log_format: Literal["text", "json"] = "text"
