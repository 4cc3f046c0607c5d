"""What every format's writer is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pagemill.db.documents import Document
from pagemill.db.missing_pages import MissingPages
from pagemill.results import Page


@dataclass(frozen=True)
class ExportContext:
    """What a format is made from.

    `pages` streams the stored pages anew on each call. `source` gives the original as a local file, checked
    against its hash. `warn` puts a sentence into the manifest. A writer that cannot make its format raises
    DocumentError, and the other formats are still written. `progress` renews the exporter's deadline.
    `texts`, if given, streams the text of each page's lines faster than `pages` does.
    `missing` is for the output to state, if its format has a place for that.
    """

    document: Document
    pages: Callable[[], Iterator[Page]]
    source: Callable[[], Path]
    warn: Callable[[str], None]
    rotate_pages: bool = False
    password: str | None = field(default=None, repr=False)
    progress: Callable[[], None] = lambda: None
    texts: Callable[[], Iterator[list[str]]] | None = None
    missing: MissingPages = field(default_factory=MissingPages)
