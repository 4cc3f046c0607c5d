import math

import pytest
from PIL import Image, ImageOps

from tests.ocr.sheets import ENGLISH, MONO, SANS, SERIF, Sheet, font, wrap

BODY = wrap(ENGLISH, 40, 2)


@pytest.mark.parametrize(("word", "depth"), [("Tides", 3), ("Inside", 2), ("After", 3)])
def test_a_dropped_capital_joins_its_word(read, word, depth):
    lines = [f"{word} the storm the board met", *wrap(ENGLISH, 30)[1:4]]
    size = round(1.37 * (36 * (depth - 1) + 19))
    sheet = Sheet(700, 220).write(30, 54 + 36 * (depth - 1), word[0], size, anchor="ls")
    beside = 36 + font(SERIF, size).getlength(word[0])
    for number, line in enumerate([lines[0][1:], *lines[1:]]):
        sheet.write(beside if number < depth else 30, 54 + 36 * number, line, 26, anchor="ls")
    assert read(sheet.page()).text.splitlines() == lines


@pytest.mark.parametrize(
    "line",
    [
        "It was built in 1902⁴ and holds 10⁶ tons.¹²",
        "Shares at 84⅜ and planks of 2¾ inches.",
        'A rise of 7% on the "12" of 3/4 May.',
    ],
)
def test_raised_figures_and_fractions_are_as_printed(read, line):
    page = read(Sheet(900, 160).write(30, 20, [line, BODY[0]], 36).page())
    assert (page.lines[0].text, page.flags) == (line, ())


def test_a_fraction_with_a_level_bar_keeps_its_value(read):
    sheet = (
        Sheet(700, 110)
        .write(30, 70, "Boards of 14", 36, anchor="ls")
        .write(300, 70, "inches wide", 36, anchor="ls")
    )
    sheet.write(275, 53, "5", 22, anchor="ms").write(275, 79, "8", 22, anchor="ms")
    sheet.draw.line((265, 57, 285, 57), 0, 2)
    assert read(sheet.page()).text == "Boards of 14⅝ inches wide"


def test_letter_spaced_words_are_words_and_column_heads_are_not(read):
    sheet = Sheet(900, 260).write(30, 140, "A   B   C   D   E", 28).write(30, 200, "il y a de la place", 28)
    for y, text in ((20, "PUBLIC NOTICE"), (80, "Meyer of Lisbon")):
        x = 30
        for letter in text:
            sheet.write(x, y, letter, 28)
            x += font(SERIF, 28).getlength(letter) + 10
    lines = read(sheet.page()).text.splitlines()
    assert lines == ["PUBLIC NOTICE", "Meyer of Lisbon", "A B C D E", "il y a de la place"]


def test_dot_leaders_harm_no_title(read):
    entries = [
        ("The Flood of 1911", "12", "."),
        ("Trade in Salt, etc.", "140", ". "),
        ("Wait... and See", "207", "."),
    ]
    sheet = Sheet(1100, 200)
    for row, (title, number, dot) in enumerate(entries):
        room = 940 - font(SERIF, 26).getlength(title)
        dots = dot * int(room / font(SERIF, 26).getlength(dot))
        sheet.write(30, 30 + 48 * row, f"{title} {dots}", 26).write(
            1050, 30 + 48 * row, number, 26, anchor="ra"
        )
    assert read(sheet.page()).text.splitlines() == [f"{title} {number}" for title, number, _ in entries]


def test_boxed_fields_keep_their_doubled_letters(read):
    fields = [("Surname", "ANNA BELL"), ("Account", "1100227")]
    sheet = Sheet(900, 300).write(30, 220, BODY[0])
    for row, (label, value) in enumerate(fields):
        sheet.write(30, 38 + 90 * row, label)
        for cell in range(11):
            x, y = 220 + 44 * cell, 30 + 90 * row
            sheet.draw.rectangle((x, y, x + 44, y + 52), None, 0, 2)
            sheet.write(x + 22, y + 26, value[cell : cell + 1], 30, MONO, anchor="mm")
    assert read(sheet.page()).text.splitlines()[:2] == [" ".join(field) for field in fields]


def test_a_short_inverted_label_is_read_like_the_line_beside_it(read):
    sheet = Sheet(700, 420).write(30, 20, wrap(ENGLISH, 40, 5))
    sheet.write_turned(400, 290, "No. 6609", 180).write_turned(220, 335, "Answers on the last page", 180)
    assert {"No. 6609", "Answers on the last page"} < set(read(sheet.page()).text.splitlines())


@pytest.mark.parametrize(
    "line",
    [
        "The clerk was Trần Thị Lộc of the port.",
        "Seen by Văn Lộc",
        "It was sent by Жуков Дмитрий to the board.",
    ],
)
def test_letters_outside_the_alphabet_are_flagged(read, line):
    assert "unsupported_characters" in read(Sheet(900, 200).write(30, 20, [*BODY, line], 36).page()).flags


def test_a_mirrored_page_is_read_and_flagged_and_its_boxes_lie_on_the_ink(read):
    sheet = Sheet(900, 200, 200).write(30, 20, wrap(ENGLISH, 40, 3), ink=100)
    plain = read(sheet.page(), "fast")
    sheet.image = ImageOps.mirror(sheet.image)
    page = read(sheet.page(), "fast")
    assert (page.text, page.flags) == (plain.text, ("mirrored",))
    left, top, right, bottom = plain.lines[0].words[0].box
    assert page.lines[0].words[0].box == (900 - right, top, 900 - left, bottom)


def test_a_curled_line_is_straightened_and_its_words_lie_on_the_ink(read):
    lines = wrap(ENGLISH, 60, 3)
    sheet = Sheet(960, 240).write(30, 30, lines, leading=1.3).curl(lambda x, y: 80 * (x / 960) ** 3)
    page = read(sheet.page())
    assert page.text.splitlines() == lines
    first, *_, last = page.lines[0].words
    assert last.box[1] - first.box[1] > 35 and last.box[3] - last.box[1] < 55


def test_text_round_a_stamp_is_read(read):
    text, sheet = "HARBOUR OFFICE OF DOVER", Sheet(560, 620).write(20, 520, BODY, 22)
    for index, letter in enumerate(text):
        angle = (index - len(text) / 2) * 0.135
        glyph = Sheet(60, 60).write(30, 30, letter, 32, SANS, anchor="mm").image
        mask = ImageOps.invert(glyph).rotate(-math.degrees(angle), Image.Resampling.BICUBIC)
        sheet.image.paste(0, (round(250 + 180 * math.sin(angle)), round(230 - 180 * math.cos(angle))), mask)
    assert text in read(sheet.page()).text


def test_figures_latin_letters_and_brackets_survive_in_vertical_writing(read):
    columns = [
        "私は2017年に図書館の仕事を始めました。",
        "平成[29]年[11]月の資料を「AI」で読みます。",
        "新しい<OCR>の技術（文字認識）を使う。",
    ]
    sheet = Sheet(260, 760)
    for number, column in enumerate(columns):
        sheet.write_mixed_down(190 - 55 * number, 30, column)
    assert read(sheet.page()).text.splitlines() == [c.translate(dict.fromkeys(b"[]<>")) for c in columns]
