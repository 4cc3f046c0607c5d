import numpy as np
import pytest
from PIL import Image, ImageChops, ImageFilter, ImageOps

from tests.ocr.sheets import ENGLISH, Sheet, wrap

LINES = wrap(ENGLISH, 30, 4)


def speckle(sheet, count, radius):
    random = np.random.default_rng(count)
    for x, y, r in random.integers((0, 0, 1), (*sheet.image.size, radius + 1), size=(count, 3)).tolist():
        sheet.draw.ellipse((x - r, y - r, x + r, y + r), 0)
    return sheet


def with_reverse(sheet, x, y, ink):
    reverse = Sheet(*sheet.image.size).write(x, y, wrap(ENGLISH, 24)[8:14], ink=ink).image
    sheet.image = ImageChops.multiply(
        sheet.image, ImageOps.mirror(reverse).filter(ImageFilter.GaussianBlur(1))
    )
    return sheet


@pytest.mark.parametrize(("count", "radius"), [(0, 1), (30, 3), (1500, 2), (40, 9)])
def test_a_page_with_specks_a_scanner_edge_and_punched_holes_is_blank(read, count, radius):
    sheet = speckle(Sheet(1700, 2200, 235), count, radius)
    sheet.draw.rectangle((0, 0, 40, 2200), 0)
    for y in (750, 1400):
        sheet.draw.ellipse((90, y, 140, y + 50), 0)
    page = read(sheet.page(dpi=200))
    assert (page.status, page.flags, page.lines) == ("blank", (), ())


def test_an_empty_sheet_lying_askew_on_a_dark_scanner_bed_is_blank(read):
    sheet = Sheet(1200, 1600, 30)
    sheet.draw.polygon([(110, 130), (1070, 100), (1110, 1450), (150, 1480)], 225)
    grain = np.random.default_rng(0).normal(0, 4, (1600, 1200))
    sheet.image = Image.fromarray((np.asarray(sheet.image) + grain).astype(np.uint8))
    assert read(sheet.page()).status == "blank"


def test_a_page_with_only_its_number_is_not_blank(read):
    page = read(Sheet(1700, 2200).write(830, 2050, "17").page(dpi=200))
    assert (page.status, page.text) == ("read", "17")


@pytest.mark.parametrize("ink", [150, 200])
def test_the_empty_back_of_a_printed_leaf_is_blank(read, ink):
    page = read(with_reverse(Sheet(600, 320), 40, 40, ink).page())
    assert (page.status, page.flags) == ("blank", ())


@pytest.mark.parametrize("ink", [150, 200])
def test_show_through_at_line_ends_and_below_is_not_text(read, ink):
    page = read(with_reverse(Sheet(940, 320).write(40, 40, LINES), 30, 40, ink).page())
    assert page.text == "\n".join(LINES)


def test_faint_real_text_is_kept(read):
    note = "Pencilled: see the ledger"
    page = read(Sheet(600, 320).write(40, 40, LINES).write(40, 250, note, ink=205).page())
    assert page.text.splitlines() == [*LINES, note]


def test_rules_and_specks_are_not_text(read):
    sheet = Sheet(700, 320)
    sheet.image.paste(speckle(Sheet(120, 320), 12, 3).image, (580, 0))
    sheet.write(40, 40, LINES)
    sheet.draw.line((40, 25, 540, 25), 0, 3)
    sheet.draw.line((20, 25, 20, 290), 0, 2)
    sheet.write(40, 210, ["." * 55, "_" * 35, "- " * 26], leading=1.1)
    page = read(sheet.page())
    assert (page.text, page.flags) == ("\n".join(LINES), ())
