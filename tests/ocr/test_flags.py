import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.ocr.sheets import ARABIC, ENGLISH, RUSSIAN, SANS, Sheet, wrap

LINES = wrap(ENGLISH, 36, 4)


@pytest.mark.parametrize("profile", ["fast", "standard"])
@pytest.mark.parametrize("text", [RUSSIAN, RUSSIAN.upper(), ARABIC], ids=["Cyrillic", "capitals", "Arabic"])
def test_a_script_that_the_model_lacks_is_flagged(read, text, profile):
    page = read(Sheet(760, 220).write(30, 30, wrap(text, 32, 4), face=SANS).page(), profile)
    assert (page.status, page.rotation) == ("read", 0)
    assert "unsupported_script" in page.flags


@pytest.mark.parametrize("profile", ["fast", "standard"])
@pytest.mark.parametrize("text", [RUSSIAN, RUSSIAN.upper()], ids=["Cyrillic", "capitals"])
def test_a_faded_foreign_page_is_not_taken_for_show_through(read, text, profile):
    page = read(Sheet(760, 220).write(30, 30, wrap(text, 32, 4), face=SANS, ink=180).page(), profile)
    assert page.status == "read" and "unsupported_script" in page.flags


def test_one_foreign_line_among_english_ones_does_not_pass_in_silence(read):
    page = read(Sheet(760, 320).write(30, 30, [*wrap(ENGLISH, 36, 6), wrap(RUSSIAN, 36)[0]]).page())
    assert "ink_without_text" in page.flags


def test_text_that_is_hard_to_read_is_kept_and_flagged(read):
    sheet = Sheet(700, 220).write(30, 30, LINES)
    sheet.write(36, 150, wrap(ENGLISH, 36)[8])
    page = read(sheet.page())
    assert "low_confidence" in page.flags
    assert page.text.splitlines()[:3] == LINES[:3] and page.lines[3].confidence < 0.9


def test_a_line_too_blurred_to_be_found_is_flagged(read):
    sheet = Sheet(700, 220).write(30, 30, LINES)
    sheet.image.paste(sheet.image.crop((0, 148, 700, 220)).filter(ImageFilter.GaussianBlur(3.6)), (0, 148))
    page = read(sheet.page())
    assert (page.text.splitlines(), page.flags) == (LINES[:3], ("ink_without_text",))


def test_a_page_with_only_a_drawing_is_not_blank(read):
    sheet = Sheet(700, 900)
    sheet.draw.line(np.random.default_rng(3).integers(150, 550, size=24).tolist(), 0, 3)
    page = read(sheet.page())
    assert (page.status, page.text, page.flags) == ("read", "", ("ink_without_text",))


def test_a_page_with_only_a_photograph_is_not_blank(read):
    sheet, shades = Sheet(700, 900), np.random.default_rng(0).integers(160, size=(6, 8), dtype=np.uint8)
    sheet.image.paste(Image.fromarray(shades).resize((400, 300), Image.Resampling.BICUBIC), (150, 200))
    page = read(sheet.page())
    assert (page.status, page.text, page.flags) == ("read", "", ("ink_without_text",))


def test_as_much_text_upside_down_as_upright_leaves_the_rotation_in_doubt(read):
    sheet = Sheet(700, 260).write(30, 20, LINES[:2], face=SANS)
    page = read(sheet.write_turned(30, 140, LINES[0], 180).write_turned(30, 190, LINES[1], 180).page())
    assert "uncertain_rotation" in page.flags
