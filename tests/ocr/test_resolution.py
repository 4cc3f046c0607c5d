import re

import numpy as np
import pytest

from tests.ocr.sheets import ENGLISH, SANS, Sheet, error_rate, wrap


def test_six_point_print_on_a_page_at_300_dpi(read):
    lines = wrap(ENGLISH, 70, 6)
    page = read(Sheet(2480, 3508).write(200, 200, lines, size=25, leading=1.15).page(dpi=300))
    assert page.text == "\n".join(lines)


@pytest.mark.parametrize("size", [25, 19], ids=["6 pt", "4.5 pt"])
def test_a_small_footnote_under_large_print(read, size):
    body, note = wrap(ENGLISH, 50, 9), wrap(ENGLISH, 90, 2)
    sheet = (
        Sheet(2480, 3508)
        .write(200, 200, body, 64)
        .write(200, 3200, note, size, "NotoSerif-Regular.ttf", leading=1.1)
    )
    lines = read(sheet.page(dpi=300)).text.splitlines()
    assert lines[:9] == body and error_rate(" ".join(lines[9:]), " ".join(note)) < 0.02


def test_small_labels_on_a_large_drawing_are_each_read_once(read):
    sheet = Sheet(7000, 5000).write(4800, 300, "GENERAL PLAN", 160, SANS)
    sheet.draw.rectangle((40, 40, 6960, 4960), outline=0, width=4)
    # Each label begins before the last one ends, so wherever a seam runs, it runs through a label.
    places = [(80 + 95 * step, 100 + 68 * step) for step in range(70)]
    places += [(6000, 2200 + 20 * step) for step in range(0, 30, 2)]
    for number, (x, y) in enumerate(places, 100):
        sheet.write(x, y, f"VALVE {number}", 20, SANS)
    page = read(sheet.page(), "fast")
    assert sorted(map(int, re.findall(r"VALVE (\d+)", page.text))) == list(range(100, 100 + len(places)))
    assert len(page.text.split()) == 2 * len(places) + 2 and "GENERAL PLAN" in page.text


def test_an_overlong_line_is_split_and_comes_back_whole(read):
    text = ENGLISH[:300].strip()
    page = read(Sheet(4800, 80).write(20, 20, text).page())
    assert page.text == text
    lefts = [word.box[0] for word in page.lines[0].words]
    assert lefts == sorted(lefts) and lefts[-1] > 4000


def test_hairlines_survive_the_shrinking_of_a_bilevel_scan(read):
    lines = wrap(ENGLISH, 24, 3)
    sheet = Sheet(3000, 1000).write(60, 60, lines, 200, "DejaVuSans-ExtraLight.ttf")
    sheet.image = sheet.image.point(lambda grey: 255 * (grey > 40))
    assert error_rate(read(sheet.page(dpi=600)).text, "\n".join(lines)) == 0


def test_pages_of_absurd_shape_do_not_fail(read):
    for width, height in (1, 1), (900, 2), (3, 900):
        sheet = Sheet(width, height)
        sheet.draw.point(np.random.default_rng(0).integers(900, size=40).tolist(), 0)
        assert read(sheet.page(), "fast").lines == ()
