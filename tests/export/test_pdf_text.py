"""The text layer, as PDFium and Poppler extract it."""

from dataclasses import replace

import numpy as np
import pikepdf
import pytest
import yaml
from PIL import Image

from pagemill.results import Line, Word
from tests.documents import build
from tests.export import made
from tests.export.made import PROSE, box_line, drawn, pdfium_texts, poppler_texts, result, to_pdf

TEXT = " ".join(PROSE)


def blank(folder, size=(600, 800)):
    Image.new("1", size, 1).save(folder / "scan.png", dpi=(144, 144))
    return folder / "scan.png"


def assert_covers(found, box, slack=8):
    """The whole word is selected, its last letter too, and little else."""
    outward = np.subtract(found, box) * (-1, -1, 1, 1)
    assert outward.min() >= -3 and outward.max() <= slack, (found, box)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270, -90])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_words_lie_on_their_ink_under_any_page_geometry(tmp_path, rotate, degrees):
    image, page = drawn(degrees=degrees)
    stored = image.rotate(rotate, expand=True)
    width, height = stored.width / 2, stored.height / 2
    source = build.one_page(
        tmp_path,
        # The content leaves its matrix changed and a state open.
        f"q {width} 0 0 {height} -70 130 cm /I0 Do",
        stored,
        MediaBox=[-100, 100, 600, 700],
        CropBox=[width - 70, height + 130, -70, 130],
        Rotate=rotate,
        UserUnit=2,
    )
    pdf = to_pdf(source, [page])
    assert build.distance(np.asarray(made.rendered(pdf, image.size).convert("L")), image) < 0.5
    assert pdfium_texts(pdf) == poppler_texts(pdf, "-raw") == [TEXT]
    boxes = made.poppler_boxes(pdf, image.size, image.width / 2)
    for word in (word for line in page.lines for word in line.words if len(word.text) > 3):
        assert_covers(made.pdfium_box(pdf, word.text, image.size), word.box, slack=12)
        assert_covers(boxes[word.text], word.box, slack=12)


@pytest.mark.parametrize("degrees", [-8, -2, 1, 4, 93, 183, 266, 30])
def test_skewed_words_lie_on_their_ink(tmp_path, degrees):
    image, page = drawn(degrees=degrees)
    image.save(tmp_path / "scan.png", dpi=(144, 144))
    pdf = to_pdf(tmp_path / "scan.png", [page])
    assert pdfium_texts(pdf) == [TEXT]
    for word in (word for line in page.lines for word in line.words if len(word.text) > 3):
        found = made.pdfium_box(pdf, word.text, image.size)
        assert np.abs(np.subtract(found, word.box)).max() <= 13, word
    if degrees not in (183, 30):
        assert poppler_texts(pdf, "-raw") == [TEXT]
        assert sorted(poppler_texts(pdf)[0].split()) == sorted(TEXT.split())


def test_a_slightly_skewed_heading_stays_one_line_for_poppler(tmp_path):
    image, page = drawn(PROSE[:1], degrees=-3)
    assert poppler_texts(to_pdf(blank(tmp_path, image.size), [page])) == [PROSE[0]]


def test_a_level_word_in_a_steep_line_is_set_level(tmp_path):
    words = (Word("label", 0.9, (100, 330, 170, 400)), Word("legend", 0.9, (260, 190, 350, 210)))
    line = Line("label legend", 0.9, ((100, 386), (320, 166), (334, 180), (114, 400)), words)
    pdf = to_pdf(blank(tmp_path), [result([line])])
    assert_covers(made.poppler_boxes(pdf, (600, 800), 300)["legend"], words[1].box)


def test_columns_copy_out_one_after_the_other(tmp_path):
    lines = [
        box_line(f"{side} column row {row}", left, 40 + 30 * row, pitch=12, block=block)
        for block, (side, left) in enumerate((("left", 30), ("right", 330)))
        for row in range(8)
    ]
    pdf = to_pdf(blank(tmp_path), [result(lines)])
    assert pdfium_texts(pdf) == poppler_texts(pdf) == [" ".join(line.text for line in lines)]


@pytest.mark.parametrize("degrees", [0, 90])
def test_cjk_gets_no_spaces_and_keeps_its_order(tmp_path, degrees):
    texts = ("吾輩は猫である。", "名前はまだ無い𠮷", "どこで生れたか")
    lines = [box_line(text, top=40 + 40 * row, pitch=24) for row, text in enumerate(texts)]
    # A line may be parted into words with gaps between them, and still have no space.
    singles = [Word(text, 0.9, (40 + 24 * n, 40, 58 + 24 * n, 64)) for n, text in enumerate(texts[0])]
    lines[0] = replace(lines[0], words=tuple(singles))
    page = made.turn_result(result(lines, (600, 600)), degrees, (600, 600))
    pdf = to_pdf(blank(tmp_path, (600, 600)), [page])
    assert pdfium_texts(pdf) == poppler_texts(pdf) == [" ".join(texts)]


def test_every_character_of_the_dictionary_round_trips(tmp_path, model_dir):
    config = (model_dir / "PP-OCRv6_small_rec_onnx" / "inference.yml").read_text(encoding="utf-8")
    dictionary = yaml.load(config, yaml.CSafeLoader)["PostProcess"]["character_dict"]
    characters = [character for character in dictionary if not character.isspace()]
    assert len(characters) > 18_000
    rows = ["x" + "".join(characters[n : n + 130]) + "x" for n in range(0, len(characters), 130)]
    # At four widths they need more codes than one font has.
    pages = [
        result([box_line(row, 10, 30 * n, pitch) for n, row in enumerate(rows)], (3600, 4500), number)
        for number, pitch in enumerate((18, 20, 22, 24), 1)
    ]
    pdf = pikepdf.new()
    for _ in pages:
        pdf.add_blank_page(page_size=(1800, 2250))
    path = to_pdf(build.save(pdf, tmp_path), pages)
    for texts in (pdfium_texts(path), poppler_texts(path, "-raw")):
        assert [text.split() for text in texts] == [rows] * 4


def test_text_that_looks_like_pdf_syntax_stays_text(tmp_path):
    text = r"a) Tj (b\ <00> ET %c [d] /E"
    pdf = to_pdf(
        blank(tmp_path), [result([box_line(text), box_line("x\x00y\x1bz", top=90)])], name="(a\\\x07\udcff"
    )
    assert pdfium_texts(pdf) == poppler_texts(pdf) == [f"{text} x␀y␛z"]
    with pikepdf.open(pdf) as opened:
        assert opened.docinfo.Title == "(a\\␇\ufffd"


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_pages_sets_a_page_upright(tmp_path, degrees):
    image, page = drawn(degrees=degrees)
    image.save(tmp_path / "scan.png")
    pdf = to_pdf(tmp_path / "scan.png", [page], rotate_pages=True)
    upright, upright_page = drawn()
    assert build.distance(np.asarray(made.rendered(pdf, upright.size).convert("L")), upright) < 0.5
    assert pdfium_texts(pdf) == poppler_texts(pdf) == [TEXT]
    assert_covers(made.pdfium_box(pdf, "ledger", upright.size), upright_page.lines[0].words[1].box)
