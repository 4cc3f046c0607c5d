"""What every format's writer is given."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from pagemill.db.documents import Document
from pagemill.db.missing_pages import MissingPages
from pagemill.documents.sniff import media_type_by_name
from pagemill.errors import DocumentError
from pagemill.export.formats import DEFAULT_IIIF_BASE_URL, AltoUnit, MetsImages
from pagemill.results import Page
from pagemill.volumes.files import PageFile, VolumeFiles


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
    A `volume` has no `source`, and may have a METS file. `page_file` and `open_page` serve any document.
    `output_name` gives the outputs' path within the output folder, without a suffix.
    `folder` is where they will lie, if links may lead from there to the originals.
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
    attach: Callable[[str, bytes | Path], str] | None = None
    lacks_figures: Callable[[DocumentError], None] = lambda error: None
    reading: Callable[[int], Page] | None = None
    is_compact: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    volume: VolumeFiles | None = None
    alto_version: int = 4
    alto_unit: AltoUnit = "pixel"
    mets_images: MetsImages = "link"
    iiif_base_url: str = DEFAULT_IIIF_BASE_URL
    folder: str | None = None
    output_name: Callable[[], str] = lambda: "document"

    @property
    def title(self) -> str:
        return self.labels.get("title") or posixpath.basename(self.document.output_name)

    def page_file(self, number: int) -> PageFile:
        """Opens nothing, so a single file's media type goes by its name."""
        if self.volume:
            return self.volume.page_file(number)
        path, known = self.document.path, self.document.fingerprint
        size, sha256 = (known.size, known.sha256) if known else (None, None)
        return PageFile(path, posixpath.basename(path), number, size, sha256, media_type_by_name(path))

    def open_page(self, number: int) -> AbstractContextManager[tuple[Path, int]]:
        """The page's file on this host, checked against its hash, and the page's number in it."""
        return self.volume.open_page(number) if self.volume else nullcontext((self.source(), number))

    def line_texts(self) -> Iterator[list[str]]:
        return self.texts() if self.texts else ([line.text for line in page.lines] for page in self.pages())
