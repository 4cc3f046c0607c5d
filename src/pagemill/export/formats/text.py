"""The formats txt, json and jsonl."""

import heapq
import json
from collections.abc import Iterator
from dataclasses import replace
from json.encoder import encode_basestring
from typing import Any

from pagemill.db.documents import Document
from pagemill.export.formats import Create
from pagemill.export.formats.context import ExportContext
from pagemill.results import Line, Page


def json_bytes(value: Any) -> bytes:
    """UTF-8 JSON, in which a name's undecodable bytes stand as the escapes \\\\udc80 to \\\\udcff."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")


def write_txt(context: ExportContext, create: Create) -> None:
    file = create("")
    for index, lines in enumerate(_texts(context)):
        file.write(b"\f" * bool(index) + "".join(f"{line}\n" for line in lines).encode())


def _texts(context: ExportContext) -> Iterator[list[str]]:
    """A page that was not read is empty, so that the later ones keep their places."""
    if context.texts and not context.missing.unread:
        return context.texts()
    read = ((page.number, [line.text for line in page.lines]) for page in context.pages())
    return (lines for _, lines in heapq.merge(read, ((number, []) for number in context.missing.unread)))


def write_json(context: ExportContext, create: Create) -> None:
    file = create("")
    file.write(json_bytes(_head(context)).removesuffix(b"}") + b', "pages": [')
    for index, page in enumerate(context.pages()):
        file.write((b",\n" if index else b"\n") + _page_bytes(context, page, {}))
    file.write(b"\n]}\n")


def write_jsonl(context: ExportContext, create: Create) -> None:
    file = create("")
    head = _head(context)
    for page in context.pages():
        line = _page_bytes(context, page, head)
        # On the first line only, as a list may be as long as the document.
        head.pop("missing_pages", None)
        head.pop("warnings", None)
        # JSON allows these raw, but many readers of lines break at them.
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
        file.write(line + b"\n")


def _page_bytes(context: ExportContext, page: Page, head: dict[str, Any]) -> bytes:
    """`Page.to_json` after `head`. Its lines are spelt out here, which needs no dictionary for each word."""
    fields = head | replace(page, lines=()).to_json() | {"confidence": page.confidence, "text": page.text}
    if context.volume:
        file = context.page_file(page.number)
        fields["file"] = {"path": file.path, "sha256": file.sha256, "page": file.page}
    # No string can hold this, as its quotation marks would be escaped. The regions' lines come later.
    before, key, after = json_bytes(fields).partition(b', "lines": [')
    return before + key + ", ".join(map(_line_json, page.lines)).encode("utf-8", "backslashreplace") + after


def _line_json(line: Line) -> str:
    quoted = encode_basestring
    words = [
        f'{{"text": {quoted(word.text)}, "confidence": {word.confidence}, '
        f'"box": [{left}, {top}, {right}, {bottom}]}}'
        for word in line.words
        for left, top, right, bottom in [word.box]
    ]
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = line.quad
    return (
        f'{{"id": {quoted(line.id)}, "text": {quoted(line.text)}, "confidence": {line.confidence}, '
        f'"quad": [[{x0}, {y0}], [{x1}, {y1}], [{x2}, {y2}], [{x3}, {y3}]], '
        f'"block": {line.block}, "paragraph": {line.paragraph}, "script": {quoted(line.script)}, '
        f'"direction": {quoted(line.direction)}, "words": [{", ".join(words)}]}}'
    )


def _head(context: ExportContext) -> dict[str, Any]:
    missing = {"missing_pages": context.missing.to_json()} if context.missing else {}
    warnings = {"warnings": found} if (found := context.document.input_warnings) else {}
    return {"schema": 1, "source": _source(context.document)} | missing | warnings


def _source(document: Document) -> dict[str, str | None]:
    return {"path": document.path, "sha256": document.fingerprint.sha256 if document.fingerprint else None}
