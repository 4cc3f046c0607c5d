"""The output formats by name, and the plain ones."""

import heapq
import json
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from pagemill.results import Page
from pagemill.store.documents import Document
from pagemill.store.missing_pages import MissingPages


@dataclass(frozen=True)
class Subject:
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


# Opens the output with this suffix, such as ".txt". The caller closes it and moves it into place.
Create = Callable[[str], BinaryIO]
Writer = Callable[[Subject, Create], None]

SUFFIXES = {
    "txt": ".txt",
    "json": ".json",
    "jsonl": ".jsonl",
    "pdf": ".pdf",
    "pdfa": ".pdfa.pdf",
    "hocr": ".hocr",
    "alto": ".alto.xml",
    "page": ".page.xml",
    "overlay": ".overlay.png",
}
PER_PAGE = ("page", "overlay")


def page_suffix(kind: str, number: int) -> str:
    return f".{number:04d}{SUFFIXES[kind]}"


def json_bytes(value: Any) -> bytes:
    """UTF-8 JSON, in which a name's undecodable bytes stand as the escapes \\\\udc80 to \\\\udcff."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")


def write_txt(subject: Subject, create: Create) -> None:
    file = create(".txt")
    for index, lines in enumerate(_texts(subject)):
        file.write(b"\f" * bool(index) + "".join(f"{line}\n" for line in lines).encode())


def _texts(subject: Subject) -> Iterator[list[str]]:
    """A page that was not read is empty, so that the later ones keep their places."""
    if subject.texts and not subject.missing.unread:
        return subject.texts()
    read = ((page.number, [line.text for line in page.lines]) for page in subject.pages())
    return (lines for _, lines in heapq.merge(read, ((number, []) for number in subject.missing.unread)))


def write_json(subject: Subject, create: Create) -> None:
    file = create(".json")
    file.write(json_bytes(_head(subject)).removesuffix(b"}") + b', "pages": [')
    for index, page in enumerate(subject.pages()):
        file.write((b",\n" if index else b"\n") + json_bytes(page.to_json()))
    file.write(b"\n]}\n")


def write_jsonl(subject: Subject, create: Create) -> None:
    file = create(".jsonl")
    head = _head(subject)
    for page in subject.pages():
        line = json_bytes(head | page.to_json())
        # On the first line only, as the list may be as long as the document.
        head.pop("missing_pages", None)
        # JSON allows these raw, but many readers of lines break at them.
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
        file.write(line + b"\n")


def _head(subject: Subject) -> dict[str, Any]:
    missing = {"missing_pages": subject.missing.to_json()} if subject.missing else {}
    return {"schema": 1, "source": _source(subject.document)} | missing


def _source(document: Document) -> dict[str, str | None]:
    return {"path": document.path, "sha256": document.fingerprint.sha256 if document.fingerprint else None}


def _lazy(name: str) -> Writer:
    """Imported on first use, as most runs need neither the decoders nor the PDF and XML libraries."""

    def write(subject: Subject, create: Create) -> None:
        pkgutil.resolve_name(f"pagemill.export.{name}")(subject, create)

    return write


WRITERS: dict[str, Writer] = {
    "txt": write_txt,
    "json": write_json,
    "jsonl": write_jsonl,
    "pdf": _lazy("pdf.assemble:write_pdf"),
    "pdfa": _lazy("pdf.assemble:write_pdfa"),
    "hocr": _lazy("hocr:write_hocr"),
    "alto": _lazy("alto:write_alto"),
    "page": _lazy("page_xml:write_page_xml"),
    "overlay": _lazy("overlay:write_overlays"),
}
