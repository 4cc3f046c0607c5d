import json
from dataclasses import replace
from io import BytesIO

from pagemill.db import codec
from pagemill.db.documents import Document
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.text import write_jsonl
from pagemill.page_structure import with_structure
from pagemill.results import Line, Page, Word

TEXT = 'é\\\x01 , "lines": ['
WORDS = (Word(TEXT, 1e-07, (-1, 2, 3, 4)), Word("漢", 1, (5, 6, 7, 8)))
LINE = Line(TEXT, 0.5, ((0, 1), (9, 2), (8, 4), (3, 5)), WORDS, 1, 2, script="Latn", direction="rtl")
PAGE = with_structure(Page(1, "read", 10, 10, error=TEXT, lines=(LINE, replace(LINE, words=()))))


def test_a_page_is_written_as_the_json_module_would():
    pages, file = [PAGE, Page(2, "failed")], BytesIO()
    document = Document(1, "job", "read", "/in/a", "a", "a", None, 2, None, None)
    write_jsonl(ExportContext(document, lambda: iter(pages), None), lambda part: file)
    head = {"schema": 1, "source": {"path": "a", "sha256": None}}
    expected = [json.dumps(head | page.to_json(), ensure_ascii=False) for page in pages]
    assert file.getvalue().decode().splitlines() == expected


def test_a_layout_is_its_page_without_the_words():
    stored = codec.StoredPage(codec.pack(PAGE))
    page = stored.page(number=1, status="read")
    bare = tuple(replace(line, words=()) for line in page.lines)
    assert stored.layout(number=1, status="read") == replace(page, lines=bare)
