"""The output formats by name, and the two plain ones."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from pagemill.results import Page
from pagemill.store.documents import Document


@dataclass(frozen=True)
class Subject:
    """What a format is made from.

    `pages` streams the stored pages anew on each call. `source` gives the original as a local file, checked
    against its hash. `warn` puts a sentence into the manifest. A writer that cannot make its format raises
    DocumentError, and the other formats are still written.
    """

    document: Document
    pages: Callable[[], Iterator[Page]]
    source: Callable[[], Path]
    warn: Callable[[str], None]
    rotate_pages: bool = False
    password: str | None = field(default=None, repr=False)


# Opens the output with this suffix, such as ".txt". The caller closes it and moves it into place.
Create = Callable[[str], BinaryIO]


def json_bytes(value: Any) -> bytes:
    """UTF-8 JSON, in which a name's undecodable bytes stand as the escapes \\\\udc80 to \\\\udcff."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")


def write_txt(subject: Subject, create: Create) -> None:
    file = create(".txt")
    for index, page in enumerate(subject.pages()):
        file.write(b"\f" * bool(index) + "".join(f"{line.text}\n" for line in page.lines).encode())


def write_json(subject: Subject, create: Create) -> None:
    document = subject.document
    source = {"path": document.path, "sha256": document.fingerprint and document.fingerprint.sha256}
    file = create(".json")
    file.write(b'{"schema": 1, "source": ' + json_bytes(source) + b', "pages": [')
    for index, page in enumerate(subject.pages()):
        file.write((b",\n" if index else b"\n") + json_bytes(page.to_json()))
    file.write(b"\n]}\n")


WRITERS: dict[str, Callable[[Subject, Create], None]] = {"txt": write_txt, "json": write_json}
