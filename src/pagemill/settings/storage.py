"""Settings of storage and scheduled ingestion."""

from pydantic import BaseModel

from pagemill.settings.fields import Texts


class StorageSettings(BaseModel):
    storage_url: str | None = None
    allowed_roots: Texts = ()
