import numpy as np
import pytest

from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.cells import unstacked
from pagemill.ocr.recognition.decoding import read as read_boxes
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.structure.flow import StructureModels
from pagemill.ocr.structure.order import Sheet as Paper
from pagemill.ocr.structure.order import arrange
from pagemill.ocr.tesseract.choice import needs_other_script
from pagemill.results import Line, Word
from tests.ocr.sheets import ENGLISH, MONO, SANS, SERIF, Sheet, error_rate, font, wrap


def justified(line, width):
    """As a typist does it, with more spaces between some words."""
    words = line.split()
    for extra in range(width - len(line) if len(words) > 1 else 0):
        words[(extra + len(line)) % (len(words) - 1)] += " "
    return " ".join(words)


def words_of(text):
    return " ".join(text.split())


def test_typed_columns_with_a_narrow_gutter_are_read_down(read):
    lines = wrap(ENGLISH, 22, 24)
    sheet = Sheet(640, 380)
    for column in range(2):
        typed = [justified(line, 22) for line in lines[12 * column :][:12]]
        sheet.write(
            20 + round(23.5 * font(MONO, 20).getlength("m")) * column, 30, typed, 20, MONO, leading=1.25
        )
    page = read(sheet.page(), "fast")
    assert error_rate(words_of(page.text), " ".join(lines)) < 0.02


def two_articles(rule):
    """Two columns above a rule, and two more below it."""
    lines = wrap(ENGLISH, 27, 20)
    sheet = Sheet(700, 420)
    for part, (x, y) in enumerate([(25, 30), (370, 30), (25, 215), (370, 215)]):
        sheet.write(x, y, lines[5 * part :][:5], 20)
    sheet.draw.line((352, 25, 352, 370), 0, 1)
    rule(sheet.draw)
    return sheet, "\n".join(lines)


RULES = {
    "double": lambda draw: [draw.line((20, y, 680, y), 0, w) for y, w in ((188, 4), (196, 1))],
    "broken": lambda draw: [draw.line((x, 192, x + 118, 192), 0, 2) for x in range(20, 660, 132)],
    "by column": lambda draw: [draw.line((x, 192, x + 300, 192), 0, 3) for x in (20, 384)],
    "wavy": lambda draw: draw.line([(x, 192 + 3 * np.sin(x / 4)) for x in range(20, 680)], 0, 2),
}


@pytest.mark.parametrize(("rule", "turn"), [("double", 0), ("broken", 2), ("by column", 0), ("wavy", 180)])
def test_what_stands_below_a_rule_across_the_columns_follows_them_all(read, rule, turn):
    sheet, text = two_articles(RULES[rule])
    page = read(sheet.page(turn), "fast")
    assert error_rate(page.text, text) < 0.02
    assert "uncertain_order" not in page.flags


@pytest.mark.parametrize("turn", [0, 3, 180])
def test_columns_of_short_sentences_are_not_rows(read, turn):
    columns = [
        ["The ferry left.", "Rain fell all day.", "Nobody came."],
        ["Prices are up.", "Coal is scarce.", "Bread is dear."],
        ["The choir sang.", "A bell was cast.", "The hall is open."],
    ]
    sheet = Sheet(900, 260).write(450, 20, "News from the whole county", 44, anchor="ma")
    for number, column in enumerate(columns):
        sheet.write(30 + 300 * number, 110, column, 22)
    assert read(sheet.page(turn), "fast").text.splitlines() == [
        "News from the whole county",
        *(line for column in columns for line in column),
    ]


def test_a_masthead_is_read_whole_and_apart_from_the_notices_beside_it(read):
    left, right = ["Sold every Friday", "at the harbour office", "and the station"], wrap(ENGLISH, 20, 3)
    sheet = Sheet(1500, 420).write(750, 0, "The Pilot", 190, anchor="ma")
    sheet.write(20, 80, left, 16).write(1290, 80, right, 16).write(20, 280, wrap(ENGLISH, 160, 2), 16)
    assert read(sheet.page(), "fast").text.splitlines()[:7] == [*left, "The Pilot", *right]


def test_cells_that_stand_close_above_each_other_do_not_fuse(read):
    rows = [("Oats", "226", "6"), ("Rye", "87", "3"), ("Hay", "3970", "6"), ("Malt", "1500", "8")]
    sheet = Sheet(700, 400).write(20, 20, wrap(ENGLISH, 50, 2), 20)
    for number, row in enumerate(rows):
        for x, cell in zip((120, 260, 330), row, strict=True):
            sheet.write(x, 120 + 19 * number, cell, 20, SERIF, anchor="ra")
    for x in (150, 280, 360):
        sheet.draw.line((x, 100, x, 260), 0, 2)
    assert read(sheet.page()).text.splitlines()[2:] == [" ".join(row) for row in rows]


def test_rows_of_a_curled_table_keep_their_order(read):
    rows = [f"{word} harbour {100 + 7 * n} shillings" for n, word in enumerate(ENGLISH.split()[1:60:7])]
    sheet = Sheet(1000, 640)
    for number, row in enumerate(rows):
        first, *others = row.split()
        for x, cell in zip((30, 280, 560, 760), (first, *others), strict=True):
            sheet.write(x, 110 + 48 * number, cell, 24, SANS)
    sheet.write(30, 60, ENGLISH[:72], 24, SANS).write(30, 550, ENGLISH[:72], 24, SANS)
    sheet.curl(lambda x, y: 70 * (x / 1000) ** 2 * (y - 320) / 260)
    assert read(sheet.page(), "fast").text.splitlines()[1:-1] == rows


def line_at(text, x, y):
    box = (x, y, x + 10 * len(text), y + 20)
    return Line(text, 1, ((x, y), (box[2], y), box[2:], (x, y + 20)), (Word(text, 1, box),))


def test_prose_that_is_read_across_a_gap_makes_the_order_uncertain():
    lines, doubtful = wrap(ENGLISH.lower(), 30), []
    for row in range(3):
        doubtful.append(line_at(ENGLISH[:70], 0, 60 * row))
        doubtful += [line_at(lines[2 * row + side], 400 * side, 60 * row + 30) for side in range(2)]
    assert not arrange(doubtful, Paper(800, 300), StructureModels()).is_certain
    plain = [line_at(line, 0, 30 * n) for n, line in enumerate(lines)]
    assert arrange(plain, Paper(800, 900), StructureModels()).is_certain


@pytest.mark.parametrize("has_own_box", [False, True])
def test_close_set_lines_in_one_box_are_each_read_once(engine_for, has_own_box):
    lines, engine = wrap(ENGLISH, 50, 2), engine_for("standard")
    pixels = Sheet(760, 140).write(30, 40, lines, 26, leading=1.0).page().pixels
    rows = np.flatnonzero(pixels.min(axis=1) < 128)
    both = LineBox(380, rows.mean(), 720, np.ptp(rows) + 6, 0)
    boxes = [both, both.rows(both.height / 2, both.height)] if has_own_box else [both]
    readings = unstacked(pixels, read_boxes(pixels, boxes, 1, engine), 10, 1, engine)
    assert error_rate("\n".join(reading.text.strip() for reading in readings), "\n".join(lines)) < 0.03


@pytest.mark.parametrize(("y", "is_tried"), [(85, False), (200, True)])
def test_an_unread_box_over_a_line_that_was_read_is_not_tried_with_tesseract(y, is_tried):
    def line(box, unread):
        return LineWords(box, ("word",), np.ones(1), np.zeros((1, 4)), np.ones(1), 200, unread)

    read = [line(LineBox(400, 100 + 300 * row, 750, 30, 0), 0) for row in range(4)]
    assert needs_other_script([*read, line(LineBox(400, y, 780, 60, 0), 0.8)]) == is_tried
