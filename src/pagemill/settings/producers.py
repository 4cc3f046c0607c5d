"""Settings of the HTTP API, the Redis intake and webhooks."""

import base64
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from pagemill.settings.fields import Seconds, Texts


def _split_keys(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def signing_key(secret: SecretStr) -> bytes:
    """The bytes of a secret in the form that Standard Webhooks gives it."""
    try:
        key = base64.b64decode(secret.get_secret_value().strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ValueError("must be whsec_ and at least 24 bytes in base64, as from `openssl rand -base64 32`")
    return key


class ProducerSettings(BaseModel):
    api_host: str = "127.0.0.1"
    api_port: int = Field(default=8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    api_read_keys: Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_split_keys)] = ()

    max_upload_mb: int = Field(default=2048, ge=0)
    max_sources: int = Field(default=1000, ge=1)
    max_open_jobs: int = Field(default=10_000, ge=1)
    max_open_pages: int = Field(default=10_000_000, ge=1)
    max_events: int = Field(default=20_000, ge=100)

    webhook_hosts: Texts = ()
    webhook_secret: SecretStr | None = None
    webhook_retry_seconds: Seconds = 5

    @field_validator("api_key", "api_read_keys")
    @classmethod
    def _check_keys(cls, value: SecretStr | tuple[SecretStr, ...] | None) -> object:
        for key in value if isinstance(value, tuple) else () if value is None else (value,):
            if not key.get_secret_value().strip():
                raise ValueError("a key must not be blank")
        return value

    @field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            signing_key(secret)
        return secret
