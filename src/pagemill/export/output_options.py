"""The options that shape outputs. The manifest records them, so that a rewrite keeps those of an `export`."""

from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from pagemill.export.formats import DESCRIBING_LABELS, FORMATS, AltoUnit, MetsImages
from pagemill.export.formats.context import ExportContext
from pagemill.request import AltoVersion, JobRequest, Labels, PdfImages
from pagemill.settings import Settings
from pagemill.settings.fields import BaseUrl


class OutputOptions(BaseModel):
    rotate_pages: bool
    pdf_images: PdfImages
    alto_version: AltoVersion
    alto_unit: AltoUnit
    mets_images: MetsImages
    iiif_base_url: BaseUrl
    labels: Labels

    @classmethod
    def of(cls, request: JobRequest, settings: Settings) -> Self:
        labels = {name: request.labels[name] for name in DESCRIBING_LABELS if name in request.labels}
        fields = request.model_dump(include=set(cls.model_fields))
        return cls.model_validate(fields | {"labels": labels, "iiif_base_url": settings.iiif_base_url})

    def record(self, format: str) -> dict[str, Any]:
        """Those that the format uses."""
        return self.model_dump(include=set(FORMATS[format].options))

    def as_recorded(self, record: object) -> Self:
        """A manifest may have been edited, so a record that makes no sense is passed over."""
        try:
            return self.model_validate(self.model_dump() | record) if isinstance(record, dict) else self
        except ValidationError:
            return self

    def applied(self, context: ExportContext) -> ExportContext:
        fields = self.model_dump(exclude={"pdf_images"})
        return replace(context, is_compact=self.pdf_images == "compact", **fields)
