"""Access copies, and what helps a reader find a page: title, page labels and bookmarks."""

from dataclasses import replace

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from PIL import Image

from pagemill.page_structure import with_structure
from tests.export import made
from tests.export.made import box_line, result, to_pdf
from tests.ocr.sheets import ENGLISH, Sheet, wrap

SIZE = 1500, 1400
PHOTO = np.s_[900:1250, 200:700]
STAMP = np.s_[1000:1100, 1000:1300]


def scan(ink=30):
    """Print on grainy, yellowed paper, with a photograph and a red stamp."""
    sheet = Sheet(*SIZE).write(100, 100, wrap(ENGLISH, 60), 38, ink=ink, leading=1.8)
    pixels = np.asarray(sheet.image, float)[..., None] * (0.92, 0.88, 0.78)
    pixels[PHOTO] = np.linspace(20, 170, 500)[:, None]
    pixels[STAMP] = 200, 60, 60
    grain = np.random.default_rng(1).normal(0, 3, pixels.shape[:2])[..., None]
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


def images_of(path):
    with pikepdf.open(path) as pdf:
        return [
            str(item.Filter) for item in pdf.objects if isinstance(item, pikepdf.Stream) and "/Width" in item
        ]


@pytest.mark.parametrize(("name", "kind"), [("scan.jpg", "pdf"), ("scan.pdf", "pdf"), ("scan.jpg", "pdfa")])
def test_print_turns_black_and_white_and_pictures_keep_their_tone(tmp_path, name, kind):
    original = scan()
    original.save(source := tmp_path / name, quality=92)
    pages = [result([box_line("The harbour board")], SIZE)]
    texts = made.pdfium_texts(to_pdf(source, pages, kind))
    small = to_pdf(source, pages, kind, is_compact=True)
    assert small.stat().st_size < source.stat().st_size / 8
    assert made.pdfium_texts(small) == texts
    assert sorted(images_of(small)) == ["/CCITTFaxDecode", "/DCTDecode", "/DCTDecode"]
    shown = np.asarray(made.rendered(small, SIZE), float)
    shown = shown if shown.ndim == 3 else shown[..., None]
    before, after = np.asarray(original.convert("L"))[:850] < 130, shown[:850].mean(axis=2) < 128
    assert (before & after).sum() > 0.8 * (before | after).sum()
    assert len(np.unique(shown[PHOTO].mean(axis=(0, 2)).round(-1))) > 12


def test_faded_print_stays_in_tone(tmp_path):
    scan(ink=222).save(source := tmp_path / "faded.png")
    assert images_of(to_pdf(source, [result([], SIZE)], is_compact=True)) == ["/DCTDecode"]


def page_of(number, *regions):
    """Each region is a kind, a text and a level."""
    lines = [box_line(text, top=40 + 60 * n, paragraph=n) for n, (_, text, _) in enumerate(regions)]
    page = with_structure(result(lines, number=number))
    kinds = (
        replace(own, kind=kind, level=level)
        for own, (kind, _, level) in zip(page.regions, regions, strict=True)
    )
    return replace(page, regions=tuple(kinds))


BOOK = [
    page_of(1, ("heading", "The (new) pier", 1)),
    page_of(2, ("page_number", "iv", None)),
    page_of(3, ("page_number", "v", None), ("heading", "Stone", 2)),
    page_of(4, ("page_number", "- 1 -", None), ("heading", "Quarries", 3)),
    page_of(5, ("page_number", "77", None), ("heading", "Timber", 2)),
    page_of(6, ("page_number", "3", None)),
]


@pytest.mark.parametrize("kind", ["pdf", "pdfa"])
def test_title_page_labels_and_bookmarks(tmp_path, kind):
    blank = Image.new("L", (600, 800), 255)
    blank.save(source := tmp_path / "book.tif", save_all=True, append_images=[blank] * 5)
    labels = {"title": "Häfen & <Molen>", "author": "Harbour Board"}
    with pdfium.PdfDocument(to_pdf(source, BOOK, kind, labels=labels)) as pdf:
        assert [pdf.get_metadata_value(key) for key in ("Title", "Author")] == list(labels.values())
        assert [pdf.get_page_label(n) for n in range(6)] == ["[1]", "iv", "v", "1", "2", "3"]
        marks = [(mark.level, mark.get_title(), mark.get_dest().get_index()) for mark in pdf.get_toc()]
    assert marks == [(0, "The (new) pier", 0), (1, "Stone", 2), (2, "Quarries", 3), (1, "Timber", 4)]


def test_an_originals_own_bookmarks_stay(tmp_path):
    blank = Image.new("L", (600, 800), 255)
    blank.save(tmp_path / "plain.pdf", save_all=True, append_images=[blank] * 5)
    with pikepdf.open(tmp_path / "plain.pdf") as pdf:
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("Contents", 1))
        pdf.save(source := tmp_path / "book.pdf")
    with pdfium.PdfDocument(to_pdf(source, BOOK)) as pdf:
        assert [mark.get_title() for mark in pdf.get_toc()] == ["Contents"]
