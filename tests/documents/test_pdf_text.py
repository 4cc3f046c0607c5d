import string

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image, ImageFilter

from tests.documents.build import (
    PROSE,
    add_page,
    helvetica,
    image_object,
    load,
    load_colour,
    mapped_font,
    one_page,
    place,
    save,
    scan,
    text,
    texts,
)

STAMP = text(["BOX 12 - 000417"], x=200, y=15)


def curves(image):
    """Paths that paint the image's dark pixels."""
    rows, columns = np.nonzero(np.asarray(image) < 140)
    return "".join(f"{x / 2} {400 - y / 2} .5 .5 re " for y, x in zip(rows, columns, strict=True)) + "f "


@pytest.mark.parametrize("existing_text", ["keep", "redo"])
def test_a_born_digital_page_is_native(tmp_path, existing_text):
    page = load(one_page(tmp_path, text()), existing_text=existing_text)
    assert page.pixels is None
    assert texts(page) == PROSE
    for line in page.native_lines:
        assert [word.text for word in line.words] == line.text.split(" ")
        assert {line.confidence, *(word.confidence for word in line.words)} == {1.0}
        assert {type(n) for n in (*sum(line.quad, ()), *line.words[0].box)} == {int}


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_boxes_hold_the_ink_and_quads_start_where_the_text_does(tmp_path, rotate):
    path = one_page(
        tmp_path, text(["two words"]) + text(["cropped"], y=20), Rotate=rotate, CropBox=[20, 300, 120, 380]
    )
    page = load(path)
    ink = np.array(load_colour(path).convert("L")) < 128
    assert ink.shape == (page.height, page.width)
    (line,) = page.native_lines
    for left, top, right, bottom in (word.box for word in line.words):
        assert ink[top:bottom, left:right].mean() > 0.05
        ink[top - 1 : bottom + 1, left - 1 : right + 1] = False
    assert not ink.any()
    heading = tuple(np.sign(np.subtract(line.quad[1], line.quad[0])))
    assert heading == {0: (1, 0), 90: (0, 1), 180: (-1, 0), 270: (0, -1)}[rotate]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("[(left side) -2500 (right side)] TJ", ["left side", "right side"]),
        ("[(no) -300 (space) -900 (ch) 30 (aracters)] TJ", ["no space characters"]),
        ("(a bro-) Tj 0 -12 Td (ken word) Tj", ["a bro-", "ken word"]),
        (r"(1\240000 caf\351s) Tj", ["1 000 cafés"]),
        ("(5 km) Tj /F 7 Tf 4 Ts (2) Tj /F 10 Tf 0 Ts (, flat) Tj", ["5 km², flat"]),
        ("(level) Tj 0 1 -1 0 20 100 Tm (up the side) Tj", ["level", "up the side"]),
        (".8 .6 -.6 .8 50 50 Tm (on a slope) Tj", ["on a slope"]),
    ],
)
def test_lines_are_as_printed(tmp_path, shown, expected):
    assert texts(load(one_page(tmp_path, f"BT /F 10 Tf 30 300 Td {shown} ET"))) == expected


@pytest.mark.parametrize(
    ("mapping", "content", "expected"),
    [
        ({"X": "ﬁ", "Y": "ffl"}, text(["Xne waYe"]), "fine waffle"),
        ({"X": "𠮷", "Y": "田"}, text(["XY"]), "𠮷田"),
        ({"X": "縦", "Y": "書"}, "BT /F 10 Tf 10 TL 50 300 Td (X) Tj (Y) ' (X) ' ET", "縦書縦"),
        ({"X": "\uf0b7"}, text(["X item"]), "• item"),
    ],
)
def test_character_maps_are_followed(tmp_path, mapping, content, expected):
    pdf = pikepdf.new()
    add_page(pdf, content, font=mapped_font(pdf, mapping))
    assert texts(load(save(pdf, tmp_path))) == [expected]


@pytest.mark.parametrize(
    "meaning",
    [
        lambda code: 0xE000 + code,
        lambda code: code % 8 + 14,
        lambda code: 0xFFFD,
        lambda code: code - 29,
        lambda code: code + 128,
        lambda code: code % 11 + 33,
    ],
    ids=["private use", "control codes", "replacement", "glyph numbers", "wrong code page", "punctuation"],
)
def test_a_broken_character_map_is_not_trusted(tmp_path, meaning):
    pdf = pikepdf.new()
    font = mapped_font(pdf, {letter: chr(meaning(ord(letter))) for letter in string.ascii_letters})
    add_page(pdf, text([*PROSE, "when these ships were sent home with their mast down"]), font=font)
    assert load(save(pdf, tmp_path)).pixels.min() < 50


def test_figures_leaders_and_accents_are_not_taken_for_garbage(tmp_path):
    for lines in (
        ["12.50 $ 1,200.00 -3.5 % 2024-01-02"] * 5,
        ["Index " + ". " * 30 + "7"],
        ["Été à Besançon"] * 5,
    ):
        assert texts(load(one_page(tmp_path, text(lines)))) == lines


@pytest.mark.parametrize("lines", [PROSE, PROSE[:1]])
def test_a_stamped_scan_is_read_from_pixels_stamp_included(tmp_path, lines):
    page = load(one_page(tmp_path, place() + STAMP, scan(lines)))
    assert not page.native_lines
    assert page.pixels[round(page.height * 0.93) :].min() < 50


def test_a_scan_pasted_under_a_typed_note_is_read_from_pixels(tmp_path):
    content = text(PROSE[:6]) + place((180, 0, 0, 240, 30, 0))
    assert load(one_page(tmp_path, content, scan())).pixels is not None


def test_curves_beside_digital_text_are_read_from_pixels(tmp_path):
    assert load(one_page(tmp_path, curves(scan(PROSE[:3])) + STAMP)).pixels is not None


@pytest.mark.parametrize("extra", ["photo", "backdrop", "watermark", "table", "logo"])
def test_decoration_leaves_a_page_native(tmp_path, extra):
    pdf = pikepdf.new()
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8))
    wash = Image.linear_gradient("L")
    grid = "".join(f"{x} {y} 40 20 re " for x in range(20, 260, 40) for y in range(20, 380, 20)) + "S "
    content, image = {
        "photo": (text(PROSE[:8]) + place((240, 0, 0, 170, 30, 10)), grain.filter(ImageFilter.BoxBlur(1))),
        "backdrop": (place() + text(PROSE[:8]), wash),
        "watermark": (text(PROSE[:8]) + place(), image_object(pdf, wash, SMask=image_object(pdf, wash))),
        "table": (grid + text(PROSE[:8]), wash),
        "logo": (text(PROSE[:8]) + place((60, 0, 0, 30, 220, 365)), scan()),
    }[extra]
    add_page(pdf, content, image)
    assert texts(load(save(pdf, tmp_path), existing_text="redo")) == PROSE[:8]


@pytest.mark.parametrize("content", [place() + text(mode=3), text() + place()], ids=["unpainted", "beneath"])
def test_an_older_layer_is_kept_or_redone(tmp_path, content):
    path = one_page(tmp_path, content, scan())
    kept, redone = load(path), load(path, existing_text="redo")
    assert texts(kept) == PROSE
    assert not redone.native_lines
    assert (kept.width, kept.height) == redone.pixels.shape[::-1] == load_colour(path).size


def test_a_layer_that_covers_part_of_the_page_is_not_kept(tmp_path):
    assert load(one_page(tmp_path, place() + text(PROSE[:7], mode=3), scan())).pixels is not None


def test_a_stamp_that_the_layer_also_holds_is_given_once(tmp_path):
    content = place() + STAMP + text(mode=3) + text(["B0X 12 - 000417"], x=201, y=14, mode=3)
    assert sorted(texts(load(one_page(tmp_path, content, scan())))) == sorted([*PROSE, "BOX 12 - 000417"])


def form(pdf, page, **keys):
    field = Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="name", V="Filled in", Rect=[100, 20, 250, 40], F=4)
    field.DA = "/F 10 Tf 0 g"
    for key, value in keys.items():
        field[f"/{key}"] = value
    page.Annots = [pdf.make_indirect(field)]
    pdf.Root.AcroForm = Dictionary(
        Fields=page.Annots, NeedAppearances=True, DR={"/Font": {"/F": helvetica()}}
    )


@pytest.mark.parametrize(("flags", "expected"), [(4, ["Name", "Filled in"]), (2, ["Name"])])
def test_field_values_are_given_if_a_viewer_shows_them(tmp_path, flags, expected):
    pdf = pikepdf.new()
    page = add_page(pdf, text(["Name"], y=26))
    form(pdf, page, F=flags)
    for key in ("/Resources", "/MediaBox"):
        pdf.Root.Pages[key] = page.obj[key]
        del page.obj[key]
    loaded = load(save(pdf, tmp_path))
    assert texts(loaded) == expected
    assert all(360 < line.quad[0][1] * 72 / loaded.dpi < 380 for line in loaded.native_lines)


def test_field_values_on_a_scan_are_in_its_pixels(tmp_path):
    pdf = pikepdf.new()
    form(pdf, add_page(pdf, place(), scan()))
    page = load(save(pdf, tmp_path))
    assert page.pixels[round(page.height * 0.9) :].min() < 50
