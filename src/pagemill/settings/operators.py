"""Settings of the dashboard and the logs."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr


class OperatorSettings(BaseModel):
    log_format: Literal["text", "json"] = "text"
    dashboard_host: str = Field(default="127.0.0.1", min_length=1)
    # HTTP's basic authentication ends the name at the first colon.
    dashboard_user: str = Field(default="pagemill", pattern="^[^:]+$")
    dashboard_password: SecretStr | None = None
