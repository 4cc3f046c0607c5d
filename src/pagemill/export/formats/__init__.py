"""The table of output formats. Requests are checked against it, so it needs only the standard library."""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Literal

# Opens an output file, given what its name has before the format's suffix. The caller closes it.
Create = Callable[[str], BinaryIO]

Format = Literal[
    "txt",
    "json",
    "pdf",
    "pdfa",
    "hocr",
    "alto",
    "page",
    "jsonl",
    "overlay",
    "md",
    "html",
    "csv",
    "xlsx",
    "mets",
    "iiif",
]
AltoUnit = Literal["pixel", "mm10", "inch1200"]
MetsImages = Literal["link", "copy"]
DESCRIBING_LABELS = ("title", "author", "identifier")
DEFAULT_IIIF_BASE_URL = "http://localhost:8080/"


@dataclass(frozen=True)
class OutputFormat:
    """`writer` names a function of this package that takes an `ExportContext` and a `Create`."""

    title: str
    suffix: str
    media_type: str
    writer: str
    per_page: bool = False
    per_table: bool = False
    # Whether it refers to files beside it by their names.
    has_links: bool = False
    # Whether a file's first bytes show that pagemill wrote it.
    names_its_maker: bool = False
    # The suffix of the text file that it has for each page, besides its own file.
    page_suffix: str = ""
    # What it takes from the original, and is written without if that is away.
    pictures: str = "figures"
    # The fields of `OutputOptions` that shape it.
    options: tuple[str, ...] = ()

    def write(self, context: object, create: Create) -> None:
        """Imports the writer now, as most runs need neither the decoders nor the PDF and XML libraries."""
        pkgutil.resolve_name(f"{__name__}.{self.writer}")(context, create)

    def ending(self, page: int | None = None) -> str:
        """What follows an output's name: for the whole document, or for one page."""
        return ("" if page is None else page_part(page)) + self.suffix

    def page_of(self, file: str) -> int | None:
        """The number of the one page that a file of this format holds; 0 if its name lacks that."""
        suffix = self.suffix if self.per_page else self.page_suffix
        if not (suffix and file.endswith(suffix)):
            return None
        digits = file.removesuffix(suffix).rpartition(".")[2]
        return int(digits) if digits.isdecimal() else 0

    def is_page_image(self, file: str) -> bool:
        """Such a file shows no text, so corrections leave it as it is."""
        return (
            self.pictures == "page images" and not file.endswith(self.suffix) and self.page_of(file) is None
        )


def page_part(number: int) -> str:
    return f".{number:04d}"


def numbered_part(noun: Literal["table", "figure"], number: int) -> str:
    """For the files of which a document has as many as it has tables or figures."""
    return f".{noun}-{number:03d}"


# What follows the outputs' name in such a file's.
NUMBERED_ENDING = re.compile(r"\.(table|figure)-[0-9]{3,}\.[a-z]+")

_PDF_OPTIONS = ("rotate_pages", "pdf_images", "labels")
_ALTO_OPTIONS = ("alto_version", "alto_unit")

# In the order in which the console offers them.
FORMATS: dict[str, OutputFormat] = {
    "pdf": OutputFormat(
        "Searchable PDF", ".pdf", "application/pdf", "pdf.assemble:write_pdf", options=_PDF_OPTIONS
    ),
    "pdfa": OutputFormat(
        "PDF/A", ".pdfa.pdf", "application/pdf", "pdf.assemble:write_pdfa", options=_PDF_OPTIONS
    ),
    "txt": OutputFormat("Plain text", ".txt", "text/plain; charset=utf-8", "text:write_txt"),
    "md": OutputFormat(
        "Markdown", ".md", "text/markdown; charset=utf-8", "markdown:write_markdown", has_links=True
    ),
    "html": OutputFormat(
        "HTML", ".html", "text/html; charset=utf-8", "html:write_html", names_its_maker=True
    ),
    "xlsx": OutputFormat(
        "Tables for Excel",
        ".xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "xlsx:write_xlsx",
    ),
    "csv": OutputFormat("Tables as CSV", ".csv", "text/csv; charset=utf-8", "csv:write_csv", per_table=True),
    "json": OutputFormat("JSON", ".json", "application/json", "text:write_json", names_its_maker=True),
    "jsonl": OutputFormat(
        "JSON Lines", ".jsonl", "application/x-ndjson", "text:write_jsonl", names_its_maker=True
    ),
    "alto": OutputFormat(
        "ALTO XML",
        ".alto.xml",
        "application/xml",
        "alto:write_alto",
        names_its_maker=True,
        options=_ALTO_OPTIONS,
    ),
    "mets": OutputFormat(
        "METS with ALTO",
        ".mets.xml",
        "application/xml",
        "mets.package:write_mets",
        has_links=True,
        names_its_maker=True,
        page_suffix=".alto.xml",
        pictures="page images",
        options=(*_ALTO_OPTIONS, "mets_images", "labels"),
    ),
    "iiif": OutputFormat(
        "IIIF manifest",
        ".iiif.json",
        "application/ld+json",
        "iiif:write_iiif",
        has_links=True,
        pictures="page images",
        options=("iiif_base_url", "labels"),
    ),
    "page": OutputFormat(
        "PAGE XML",
        ".page.xml",
        "application/xml",
        "page_xml:write_page_xml",
        per_page=True,
        names_its_maker=True,
    ),
    "hocr": OutputFormat("hOCR", ".hocr", "application/xhtml+xml", "hocr:write_hocr", names_its_maker=True),
    "overlay": OutputFormat(
        "Picture with boxes", ".overlay.png", "image/png", "overlay:write_overlays", per_page=True
    ),
}
