import json
import zlib
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.db import codec
from pagemill.errors import DocumentError
from pagemill.results import Line, Page, Region, Word

number = st.integers(-5, 40_000)
score = st.floats(0, 1)
point = st.tuples(number, number)
words = st.lists(st.builds(Word, st.text(), score, st.tuples(number, number, number, number)), max_size=4)
lines = st.builds(
    Line,
    st.text(),
    score,
    st.tuples(point, point, point, point),
    words.map(tuple),
    number,
    number,
    st.text(),
    st.text(),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(lines, max_size=4))
def test_a_page_survives_the_store_and_the_json_format(lines):
    page = Page(3, "read", 10, 20, 299.5, 90, lines=tuple(lines), stage_seconds=(("decode", 0.25),))
    page = replace(page, regions=(Region("heading", (1, 2, 3, 4), tuple(line.id for line in lines)),))
    assert codec.StoredPage(codec.pack(page)).page(number=3, status="read") == page
    assert Page.from_json(page.to_json()) == page


def test_version_1_gets_line_ids_and_paragraph_regions():
    places = [[0, paragraph, 0, y, 9, y, 9, y + 4, 0, y + 4] for paragraph, y in ((0, 0), (0, 5), (1, 10))]
    sections = [
        [10, 20, None, 0, []],
        ["One", "два", "3"],
        [None] * 3,
        [[1, 1]] * 3,
        places,
        [[0, 0, 9, 4]] * 3,
    ]
    body = b"\x01" + zlib.compress(json.dumps(sections, separators=(",", ":")).encode())
    page = codec.StoredPage(body).page(number=1, status="read")
    assert [(line.id, line.script) for line in page.lines] == [("l1", "Latn"), ("l2", "Cyrl"), ("l3", "Zyyy")]
    assert page.regions == (
        Region("paragraph", (0, 0, 9, 9), ("l1", "l2")),
        Region("paragraph", (0, 10, 9, 14), ("l3",)),
    )


def test_a_section_of_a_later_release_is_passed_over_but_its_version_is_an_error():
    page = Page(1, "blank", 10, 20)
    text = zlib.decompress(codec.pack(page)[1:])
    assert (
        codec.StoredPage(b"\x02" + zlib.compress(b"later [1]\n" + text)).page(number=1, status="blank")
        == page
    )
    with pytest.raises(DocumentError, match=r"format 3.*Upgrade pagemill") as caught:
        codec.StoredPage(b"\x03" + zlib.compress(text))
    assert caught.value.code == "unknown_result_format"
