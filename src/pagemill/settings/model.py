"""Every setting. docs/settings.md explains them."""

import base64
from typing import Annotated, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pagemill.export.formats import DEFAULT_IIIF_BASE_URL
from pagemill.profiles import DEFAULT_PROFILE, PrecisionChoice, ProfileName
from pagemill.settings.fields import BaseUrl, Folder, Seconds, Texts
from pagemill.settings.ingest import IngestEntry, Place, absolute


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


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAGEMILL_", env_ignore_empty=True, frozen=True)

    home: Folder = Field(default_factory=lambda: platformdirs.user_state_path("pagemill", appauthor=False))
    model_dir: Folder | None = None
    cache_dir: Folder | None = None
    tessdata_dir: Folder | None = None
    offline: bool = False
    broker_url: SecretStr | None = None
    database_url: SecretStr | None = None
    database_pooler: bool = False

    provider: str = "auto"
    device: int | None = Field(default=None, ge=0)
    profile: ProfileName = DEFAULT_PROFILE
    precision: PrecisionChoice = "auto"
    lanes: int | None = Field(default=None, ge=1, le=256)
    clerks: int | None = Field(default=None, ge=1, le=64)
    vram_mb: int | None = Field(default=None, ge=256)

    lease_seconds: Seconds = 15
    drain_seconds: Seconds = 20
    page_timeout_seconds: Seconds = 120
    device_timeout_seconds: Seconds = 60
    lane_memory_mb: int = Field(default=8192, ge=128)
    source_patience_seconds: Seconds = 60
    storage_patience_seconds: Seconds = 900
    quarantine_seconds: Seconds = 30
    search_index: bool = True
    low_impact: bool = False
    retention_days: Seconds | None = None

    storage_url: Place | None = None
    allowed_roots: Annotated[Texts, AfterValidator(lambda roots: tuple(map(absolute, roots)))] = ()

    s3_endpoint_url: str | None = Field(default=None, pattern=r"^https?://[^@]+$")
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    source_cache_dir: Folder | None = None
    source_cache_mb: int = Field(default=10_240, ge=1)

    iiif_base_url: BaseUrl = DEFAULT_IIIF_BASE_URL

    ingest: tuple[IngestEntry, ...] = ()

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

    log_format: Literal["text", "json"] = "text"
    dashboard_host: str = Field(default="127.0.0.1", min_length=1)
    # HTTP's basic authentication ends the name at the first colon.
    dashboard_user: str = Field(default="pagemill", pattern="^[^:]+$")
    dashboard_password: SecretStr | None = None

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

    @field_validator("ingest")
    @classmethod
    def _check_distinct(cls, entries: tuple[IngestEntry, ...]) -> tuple[IngestEntry, ...]:
        if len({entry.id for entry in entries}) < len(entries):
            raise ValueError("entries with the same source and output each need a `name` of their own")
        return entries
