"""Settings of storage and scheduled ingestion; docs/pipelines.md explains them."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator

from pagemill.settings.fields import Folder, Texts
from pagemill.settings.ingest import IngestEntry, Place, absolute


class StorageSettings(BaseModel):
    storage_url: Place | None = None
    allowed_roots: Annotated[Texts, AfterValidator(lambda roots: tuple(map(absolute, roots)))] = ()

    s3_endpoint_url: str | None = Field(default=None, pattern=r"^https?://[^@]+$")
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    source_cache_dir: Folder | None = None
    source_cache_mb: int = Field(default=10_240, ge=1)

    ingest: tuple[IngestEntry, ...] = ()

    @field_validator("ingest")
    @classmethod
    def _check_distinct(cls, entries: tuple[IngestEntry, ...]) -> tuple[IngestEntry, ...]:
        if len({entry.id for entry in entries}) < len(entries):
            raise ValueError("entries with the same source and output each need a `name` of their own")
        return entries


def anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Take the relative paths in a configuration file from that file's folder."""

    def anchored(value: object) -> object:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        if not isinstance(value, str) or not value or "://" in value:
            return value
        return str(folder / os.path.expanduser(value))

    if isinstance(roots := values.get("allowed_roots"), str):
        values["allowed_roots"] = [root.strip() for root in roots.split(",") if root.strip()]
    entries = values["ingest"] if isinstance(values.get("ingest"), list) else []
    tables = [(entry, ("source", "output", "move_to")) for entry in entries if isinstance(entry, dict)]
    for table, names in [(values, ("storage_url", "allowed_roots", "source_cache_dir")), *tables]:
        table.update({name: anchored(table[name]) for name in names if name in table})
