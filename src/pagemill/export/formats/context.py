"""What every format's writer is given."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pagemill.db.documents import Document
from pagemill.db.missing_pages import MissingPages
from pagemill.errors import DocumentError
from pagemill.export.formats import DEFAULT_IIIF_BASE_URL, AltoUnit, MetsImages
from pagemill.results import Page


@dataclass(frozen=True)
class ExportContext:
    """What a format is made from.

    `pages` streams the stored pages anew on each call. `source` gives the original as a local file, checked
    against its hash. `warn` puts a sentence into the manifest. A writer that cannot make its format raises
    DocumentError, and the other formats are still written. `progress` renews the exporter's deadline.
    `texts`, if given, streams the text of each page's lines faster than `pages` does.
    `missing` is for the output to state, if its format has a place for that.
    `attach`, if given, writes a file beside the output, given its ending and content, and returns its name.
    `lacks_figures` is told why a figure could not be cut from the original, and the text is written anyway.
    `reading`, if given, has the machine's reading of a page by its number, without its corrections.
    `is_compact` asks for small access images in PDFs, and `labels` are the job's.
    """

    document: Document
    pages: Callable[[], Iterator[Page]]
    source: Callable[[], Path]
    warn: Callable[[str], None] = lambda warning: None
    rotate_pages: bool = False
    password: str | None = field(default=None, repr=False)
    progress: Callable[[], None] = lambda: None
    texts: Callable[[], Iterator[list[str]]] | None = None
    missing: MissingPages = field(default_factory=MissingPages)
    attach: Callable[[str, bytes], str] | None = None
    lacks_figures: Callable[[DocumentError], None] = lambda error: None
    reading: Callable[[int], Page] | None = None
    is_compact: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    alto_version: int = 4
    alto_unit: AltoUnit = "pixel"
    mets_images: MetsImages = "link"
    iiif_base_url: str = DEFAULT_IIIF_BASE_URL

    def line_texts(self) -> Iterator[list[str]]:
        return self.texts() if self.texts else ([line.text for line in page.lines] for page in self.pages())
