"""Reading order, on lines that are placed by hand as a born-digital page gives them."""

import math
import random
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.documents.page import LoadedPage
from pagemill.ocr.geometry import rotate
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PROFILES
from pagemill.results import Line, Word
from tests.ocr.sheets import ENGLISH, wrap

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
SIDE, PITCH = 4000, 28
PRICES = [("Coal for the stove", "12.50"), ("Lamp oil", "3.20"), ("Rope and tar for the boats", "141.00")]


def prose(count, width=36, skip=0):
    return wrap(ENGLISH * 12, width)[skip : skip + count]


def put(x, y, texts, size=20):
    return [(text, x, y + row * 1.4 * size, size) for row, text in enumerate(texts)]


def table(x, y, rows, step):
    return [
        cell
        for index, cells in enumerate(zip(*rows, strict=True))
        for cell in put(x + index * step, y, cells)
    ]


def texts(*groups):
    return [text for group in groups for text, *_ in group]


def line_at(text, x, y, size, degrees):
    def corners(start, end):
        left, right = x + start * size / 2, x + end * size / 2
        points = np.array([[left, y], [right, y], [right, y + size], [left, y + size]])
        return np.rint(rotate(points, math.radians(degrees)) + SIDE / 2).astype(int)

    def word(match):
        points = corners(*match.span())
        return Word(match[0], 1.0, (*points.min(axis=0).tolist(), *points.max(axis=0).tolist()))

    quad = tuple(map(tuple, corners(0, len(text)).tolist()))
    return Line(text, 1.0, quad, tuple(map(word, re.finditer(r"\S+", text))))


def arranged(*groups, degrees=0):
    lines = [line_at(*placed, degrees) for group in groups for placed in group]
    random.Random(1).shuffle(lines)
    # No engine is given: a page with its own text must not need one.
    return read_page(LoadedPage(1, SIDE, SIDE, 72, None, tuple(lines)), None, PROFILES["standard"])


def order(*groups, degrees=0):
    return [line.text for line in arranged(*groups, degrees=degrees).lines]


@pytest.mark.parametrize("degrees", [0, -10, 7, 90, 183, 270])
def test_columns_under_spanning_headlines(degrees):
    groups = [put(0, 0, ["Harbour board settles the pier question"], 56)]
    groups += [put(400 * i, 100, prose(9, skip=9 * i)) for i in range(3)]
    groups += [put(100, 400, ["Fishermen keep their moorings until autumn"], 44)]
    groups += [put(400 * i, 480, prose(6, skip=30 + 6 * i)) for i in range(3)]
    page = arranged(*groups, degrees=degrees)
    assert [line.text for line in page.lines] == texts(*groups)
    assert (page.status, page.rotation) == ("native", -round(degrees / 90) * 90 % 360)


def test_a_headline_over_two_of_three_columns_follows_the_first():
    groups = [put(0, 0, prose(14)), put(400, 0, ["A second plan for the harbour"], 48)]
    groups += [put(400, 90, prose(10, skip=14)), put(800, 90, prose(10, skip=24))]
    assert order(*groups) == texts(*groups)


def test_a_gutter_does_not_slip_between_the_words_of_a_headline():
    title = put(30, 0, ["Board settles"], 52) + put(395, 0, ["pier question"], 52)
    columns = put(0, 70, prose(8)) + put(400, 70, prose(8, skip=8))
    assert order(title, columns) == ["Board settles pier question", *texts(columns)]


@pytest.mark.parametrize("skip", range(6))
def test_the_spaces_of_full_width_text_do_not_prolong_a_gutter(skip):
    groups = [put(0, 0, prose(2, 76, skip)), put(0, 85, prose(8)), put(400, 85, prose(8, skip=8))]
    groups += [put(0, 340, prose(2, 76, skip + 8))]
    assert order(*groups) == texts(*groups)


def test_a_spread_is_read_page_by_page_with_each_head_footnote_and_number():
    groups = []
    for x, number in ((0, 12), (800, 13)):
        groups += [put(x + 150, 0, [f"HARBOUR MINUTES {number}"]), put(x, 70, prose(12, 60, number * 2))]
        groups += [put(x, 450, [f"* See the ledger, folio {number}."], 14), put(x + 280, 520, [str(number)])]
    assert order(*groups) == texts(*groups)


def test_a_running_head_leads_and_a_page_number_ends_two_columns():
    head = put(0, 0, ["Harbour minutes"]) + put(730, 0, ["27"])
    body = put(0, 70, prose(10)) + put(400, 70, prose(10, skip=10))
    assert order(head, body, put(0, 420, ["C 2"])) == ["Harbour minutes 27", *texts(body), "C 2"]


def test_a_caption_that_both_columns_flow_around_interrupts_neither():
    left = put(0, 0, prose(6, 50)) + put(0, 168, prose(6, 30, 12)) + put(0, 336, prose(6, 50, 12))
    right = put(540, 0, prose(6, 50, 20)) + put(740, 168, prose(6, 30, 45)) + put(540, 336, prose(6, 50, 30))
    caption = put(440, 250, ["The old pier at low", "water, from the steps"], 16)
    assert order(left, right, caption) == texts(left, right, caption)


def test_a_caption_stays_in_its_column_as_a_block_of_its_own():
    groups = [put(0, 0, prose(5)), put(40, 320, ["Fig. 1. The quarry"], 16), put(0, 390, prose(4, skip=5))]
    groups += [put(400, 0, prose(18, skip=9))]
    lines = arranged(*groups).lines
    assert [line.text for line in lines] == texts(*groups)
    assert [line.block for line in lines] == [block for block, group in enumerate(groups) for _ in group]


def test_a_marginal_note_is_not_mixed_into_the_text():
    body, note = put(0, 0, prose(10, 60)), put(650, 56, ["Cost of", "the new", "pier."], 16)
    assert order(body, note) == texts(body, note)


def test_a_last_column_of_two_lines_is_a_column():
    groups = put(0, 0, prose(12)), put(400, 0, prose(2, skip=12))
    assert order(*groups) == texts(*groups)


def test_the_short_entries_of_an_index_are_read_down_each_column():
    words = sorted({word for word in re.findall(r"\w+", ENGLISH.lower()) if len(word) > 3})[:36]
    entries = [f"{word}, {7 * number % 90}" for number, word in enumerate(words)]
    columns = [put(250 * i, 0, entries[12 * i : 12 * i + 12]) for i in range(3)]
    assert order(*columns) == entries


def test_page_numbers_in_a_table_of_contents_stay_with_their_titles():
    rows = [(f"{number + 1}.", title, str(9 * number + 3)) for number, title in enumerate(prose(12))]
    cells = [
        cell
        for x, column in zip((0, 60, 700), zip(*rows, strict=True), strict=True)
        for cell in put(x, 0, column)
    ]
    assert order(cells) == [" ".join(row) for row in rows]


def test_a_line_that_bridges_the_gutter_is_parted():
    left, right = put(0, 0, prose(9)), put(400, 0, prose(9, skip=9))
    bridge = put(0, 4 * PITCH, [left[4][0].ljust(40) + right[4][0]])
    assert order(left[:4], left[5:], right[:4], right[5:], bridge) == texts(left, right)


@pytest.mark.parametrize(
    "rows",
    [
        PRICES * 5,
        [("Smith", "Cooper", "1841"), ("Jones", "Sailmaker", "1852"), ("Brown", "Pilot", "1860")] * 4,
        [
            ("Name of the applicant", "Margaret Ellen Thornton"),
            ("Place of birth", "Whitby in Yorkshire"),
            ("Present occupation", "EngineSupervisor of the harbour light"),
            ("Name of the nearest relative", "William Henry Thornton"),
            ("Reason for the application", "Renewal of a licence"),
        ],
    ],
    ids=["amounts", "register", "form"],
)
@pytest.mark.parametrize("degrees", [0, 6])
def test_table_rows_stay_whole(rows, degrees):
    assert order(table(0, 0, rows, 450), degrees=degrees) == [" ".join(row) for row in rows]


@pytest.mark.parametrize("y", [-130, 270], ids=["above", "below"])
def test_a_table_whose_gap_lines_up_with_the_gutter_keeps_its_rows(y):
    columns = put(0, 0, prose(8)) + put(400, 0, prose(8, skip=8))
    rows = [" ".join(row) for row in PRICES]
    expected = rows + texts(columns) if y < 0 else texts(columns) + rows
    assert order(columns, table(0, y, PRICES, 650)) == expected


@pytest.mark.parametrize("x", [0, 400], ids=["left", "right"])
def test_a_table_inside_a_column_keeps_its_rows_and_its_place(x):
    before, after, other = (
        put(x, 0, prose(4)),
        put(x, 250, prose(4, skip=4)),
        put(400 - x, 0, prose(13, skip=8)),
    )
    column = texts(before) + [" ".join(row) for row in PRICES] + texts(after)
    expected = texts(other) + column if x else column + texts(other)
    assert order(before, table(x, 140, PRICES, 300), after, other) == expected


def test_hanging_labels_stay_with_their_lines():
    body = prose(12, 60)
    labels = [*put(0, 0, ["CLERK."]), *put(0, 4 * PITCH, ["PILOT."]), *put(0, 9 * PITCH, ["CLERK."])]
    read = order(labels, put(120, 0, body))
    assert (read[0], read[4], len(read)) == (f"CLERK. {body[0]}", f"PILOT. {body[4]}", 12)


def test_a_dropped_capital_joins_its_word():
    body = put(50, 0, ["he harbour board met on a wet", *prose(2, skip=1)]) + put(0, 84, prose(3, skip=3))
    assert order(put(0, 0, ["T"], 76), body) == ["The harbour board met on a wet", *texts(body[1:])]


def test_paragraphs_open_at_an_indent_and_after_a_blank():
    first = put(0, 0, ["The board met on a wet morning in", "March to settle the cost of the pier."])
    second = put(30, 56, ["Several members thought it far too"]) + put(0, 84, prose(3, skip=3))
    third = put(0, 200, prose(2, skip=7))
    assert [line.paragraph for line in arranged(first, second, third).lines] == [0, 0, 1, 1, 1, 1, 2, 2]


@seeded
@given(st.lists(st.integers(4, 14), min_size=1, max_size=4), st.integers(15, 120), st.floats(-10, 10))
def test_any_columns_are_read_in_turn(heights, gutter, degrees):
    columns = [put(i * (360 + gutter), 0, prose(count, skip=14 * i)) for i, count in enumerate(heights)]
    assert order(*columns, degrees=degrees) == texts(*columns)


scattered = st.tuples(
    st.sampled_from([*prose(6), "12.50", "7", "Total", "a    b"]),
    st.integers(0, 900),
    st.integers(0, 400),
    st.sampled_from([0, 12, 20, 20, 20, 50]),
    st.sampled_from([0, 0, 0, 0, 2, 45, 90, 180, 270]),
)


@seeded
@given(st.lists(scattered, min_size=1, max_size=60))
def test_no_word_is_lost_or_doubled_wherever_lines_lie(placed):
    lines = tuple(line_at(*line) for line in placed)
    read = read_page(LoadedPage(1, SIDE, SIDE, 72, None, lines), None, PROFILES["standard"]).lines
    assert Counter(word for line in read for word in line.words) == Counter(
        w for one in lines for w in one.words
    )
    assert all(line.text.split() == [word.text for word in line.words] for line in read)
    for numbers in ([line.block for line in read], [line.paragraph for line in read]):
        assert numbers[0] == 0 and set(np.diff(numbers)) <= {0, 1}


def test_the_last_line_of_a_widely_spaced_column_stays_in_it():
    left = [(text, 0, 38 * row, 20) for row, text in enumerate(prose(10))]
    right = [(text, 440, 38 * row, 20) for row, text in enumerate(prose(9, skip=10))]
    assert order(left, right) == texts(left, right)


def test_the_labels_of_a_form_are_no_note_beside_its_letterhead():
    head = put(
        150,
        0,
        [
            "The Harbour Supply Company",
            "14 Quay Street, Northhaven",
            "open on all working days and",
            "at other times by agreement",
        ],
    )
    form = table(0, 4 * PITCH, [("Bill No", "POS/27408"), ("Date", "27/06/18")], 150)
    assert order(head, form) == [*texts(head), "Bill No POS/27408", "Date 27/06/18"]
