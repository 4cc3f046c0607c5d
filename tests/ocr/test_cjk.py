import pytest

from tests.ocr.sheets import CHINESE, CJK_SANS, CJK_SERIF, JAPANESE, Sheet, error_rate, wrap

both = pytest.mark.parametrize("text", [CHINESE, JAPANESE], ids=["Chinese", "Japanese"])


@both
@pytest.mark.parametrize("face", [CJK_SANS, CJK_SERIF])
def test_pages_are_read_as_well_in_standard_as_in_accurate(read, text, face):
    page = Sheet(960, 320).write(20, 20, wrap(text, 30), 30, face).page()
    standard, accurate = (read(page, profile) for profile in ("standard", "accurate"))
    errors = [error_rate(result.text.replace("\n", ""), text) for result in (standard, accurate)]
    assert max(errors) <= 0.01 and errors[0] <= errors[1] + 0.003
    assert " " not in standard.text + accurate.text
    assert (standard.rotation, standard.flags) == (0, ())


@both
def test_vertical_writing_is_read_from_the_right_under_its_title(read, text):
    sheet = Sheet(460, 900).write(150, 15, "新年特集", 36, CJK_SANS).write_down(410, 100, wrap(text, 24), 30)
    page = read(sheet.page())
    assert (page.rotation, page.lines[0].text) == (0, "新年特集")
    assert error_rate("".join(line.text for line in page.lines[1:]), text) <= 0.01


@pytest.mark.parametrize("turn", [90, 270])
@pytest.mark.parametrize("vertical", [False, True], ids=["horizontal", "vertical"])
def test_a_page_on_its_side_is_not_taken_for_the_other_way_of_writing(read, vertical, turn):
    lines, sheet = wrap(JAPANESE, 14, 2), Sheet(500, 500)
    sheet = sheet.write_down(400, 20, lines, 30) if vertical else sheet.write(20, 20, lines, 30, CJK_SERIF)
    page = read(sheet.page(turn))
    assert (page.rotation, page.text) == (turn, "\n".join(lines))


def test_tiers_of_vertical_writing_are_read_one_after_the_other(read):
    lines = wrap(CHINESE, 13, 8)
    page = read(Sheet(300, 900).write_down(240, 20, lines[:4], 30).write_down(240, 470, lines[4:], 30).page())
    assert error_rate(page.text, "\n".join(lines)) <= 0.02


def test_latin_words_keep_their_spaces_among_chinese(read):
    page = read(
        Sheet(700, 80).write(20, 15, "这份报纸来自 New York Public Library 的档案", 30, CJK_SANS).page()
    )
    assert "New York Public Library" in page.text and "这份报纸来自" in page.text
