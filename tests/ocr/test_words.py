import json

import pytest

from pagemill.results import Page
from tests.ocr.sheets import ENGLISH, MONO, SERIF, Sheet, font, wrap


@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (20, 235)], ids=["black on white", "white on black"])
def test_word_boxes_are_tight_on_the_ink(read, paper, ink):
    lines = ["Keeping over a quay wall", "we saw nine big ships"]
    sheet, expected = Sheet(700, 200, paper), []
    for row, line in enumerate(lines):
        x, y = 30, 30 + 50 * row
        for word in line.split():
            sheet.write(x, y, word, 40, ink=ink)
            expected.append((word, Sheet(700, 200, 0).write(x, y, word, 40, ink=255).image.getbbox()))
            x += round(font(SERIF, 40).getlength(word + " "))
    words = [word for line in read(sheet.page()).lines for word in line.words]
    assert [word.text for word in words] == " ".join(lines).split()
    for word, (_, box) in zip(words, expected, strict=True):
        assert word.box == pytest.approx(box, abs=3), word.text


def test_a_smudged_word_has_a_lower_confidence_than_its_neighbours(read):
    sheet = Sheet(700, 90).write(20, 20, "the engineer prepared another plan", 32)
    for x in range(240, 370, 11):
        sheet.draw.line((x, 26, x + 14, 54), 0, 3)
    words = read(sheet.page()).lines[0].words
    worst = min(words, key=lambda word: word.confidence)
    assert 220 < worst.box[0] < 380 and worst.confidence < 0.9 and words[0].confidence > 0.98


@pytest.mark.parametrize("face", [SERIF, MONO])
def test_spaces_in_grouped_digits_survive_and_none_are_added(read, face):
    lines = ["DE44 5001 0517 5407 3249 31", "1 250 000 francs", "No. 1111711 of 11.11.1911"]
    assert read(Sheet(640, 180).write(20, 20, lines, face=face).page()).text == "\n".join(lines)


def test_columns_and_a_table_with_single_digits_on_one_skewed_scan(read):
    lines, rows = (
        wrap(ENGLISH, 28, 10),
        [("Coal", "1", "12.50"), ("Lamp oil", "2", "3.20"), ("Rope", "7", "41.00")],
    )
    sheet = Sheet(1000, 520).write(120, 20, "Minutes of the harbour board", 48)
    sheet.write(30, 110, lines[:5]).write(520, 110, lines[5:])
    for x, cells in zip((30, 600, 850), zip(*rows, strict=True), strict=True):
        sheet.write(x, 360, cells, leading=1.2)
    expected = ["Minutes of the harbour board", *lines, *map(" ".join, rows)]
    assert read(sheet.page(3)).text.splitlines() == expected


def test_justified_columns_whose_gutter_is_no_wider_than_their_spaces(read):
    lines, sheet, face = wrap(ENGLISH * 2, 30, 24), Sheet(960, 450), font(SERIF, 26)
    for number, line in enumerate(lines):
        words, x = line.split(), 20 + number // 12 * 466
        space = (450 - sum(map(face.getlength, words))) / (len(words) - 1)
        for word in words:
            sheet.write(x, 20 + number % 12 * 34, word, 26)
            x += face.getlength(word) + space
    assert read(sheet.page()).text.splitlines() == lines


def test_the_result_is_plain_data_and_the_same_every_time(read):
    given = Sheet(640, 120).write(20, 20, wrap(ENGLISH, 36, 2)).page(2, dpi=200)
    page = read(given, "fast")
    assert page.lines and page.dpi == 200
    assert Page.from_json(json.loads(json.dumps(page.to_json()))) == page == read(given, "fast")
