from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.db import codec
from pagemill.results import Line, Page, Word

number = st.integers(-5, 40_000)
score = st.floats(0, 1)
point = st.tuples(number, number)
words = st.lists(st.builds(Word, st.text(), score, st.tuples(number, number, number, number)), max_size=4)
lines = st.builds(
    Line, st.text(), score, st.tuples(point, point, point, point), words.map(tuple), number, number
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(lines, max_size=4))
def test_a_page_survives_the_store_and_the_json_format(lines):
    page = Page(3, "read", 10, 20, 299.5, 90, lines=tuple(lines), stage_seconds=(("decode", 0.25),))
    assert codec.unpack(codec.pack(page), number=3, status="read") == page
    assert Page.from_json(page.to_json()) == page
