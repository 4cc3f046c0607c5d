"""Transcriptions as people and their editors save them: plain text, ALTO and PAGE."""

import webencodings
from lxml import etree

from pagemill.transcriptions.alto import alto_pages
from pagemill.transcriptions.model import TranscribedLine, TranscribedPage, TranscriptionError, tidy
from pagemill.transcriptions.page_xml import page_xml_pages

__all__ = ["TranscribedLine", "TranscribedPage", "TranscriptionError", "parse_transcription"]


def parse_transcription(data: bytes, name: str) -> list[TranscribedPage]:
    """The pages of a file. A `name` that ends in .xml means ALTO or PAGE, and any other plain text.

    Raises TranscriptionError, whose message does not name the file.
    """
    return _xml_pages(data) if name.lower().endswith(".xml") else _text_pages(data)


def _text_pages(data: bytes) -> list[TranscribedPage]:
    """A form feed parts pages."""
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TranscriptionError(f"Line {line} is not valid Unicode text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise TranscriptionError("It holds NUL characters, so it is not plain text. Save the file as UTF-8.")
    return [
        TranscribedPage(tuple(TranscribedLine(line) for line in map(tidy, page.splitlines()) if line))
        for page in text.split("\f")
    ]


def _xml_pages(data: bytes) -> list[TranscribedPage]:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise TranscriptionError(f"It is not well-formed XML: {error.msg}.") from None
    kind = str(root.tag).rpartition("}")[2]
    if kind not in ("alto", "PcGts"):
        raise TranscriptionError(f"It is neither ALTO nor PAGE: its root element is <{kind}>.")
    return alto_pages(root) if kind == "alto" else page_xml_pages(root)
