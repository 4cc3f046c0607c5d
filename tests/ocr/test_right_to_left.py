"""Right-to-left pages, born digital and scanned: their order, and what the formats make of it."""

from dataclasses import replace

import openpyxl
import pytest
from lxml import etree
from PIL import Image

from pagemill.db.search.terms import terms
from pagemill.editing.words import reworded
from pagemill.language_data import LanguageData
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.profiles import PROFILES
from pagemill.request import ReadOptions
from tests.export.made import export, pdfium_texts, poppler_texts, schema, to_pdf
from tests.ocr.printed import table, tables_of
from tests.support.scripts import TEXTS, require

STYLE = "body { direction: rtl; font-family: 'DejaVu Sans'; } td + td { text-align: start; }"
HEBREW = TEXTS["he"]
ROWS = [
    ["עיר", "ספרים", "שנה"],
    ["תל אביב", "250", "1911"],
    ["ירושלים", "7", "1924"],
    ["באר שבע", "1,340", "1950"],
]
COLUMNS = "<div style='display: flex; gap: 50px'><p>{}</p><p>{}</p></div>".format(
    "<br>".join(HEBREW), "<br>".join(HEBREW[::-1])
)


@pytest.fixture(scope="module")
def ledger(read, printer):
    return read(printer.native(f"<p>{HEBREW[2]}</p>{table(ROWS, 'grid')}", STYLE))


@pytest.fixture
def source(ledger, tmp_path):
    Image.new("1", (ledger.width, ledger.height), 1).save(tmp_path / "scan.png", dpi=(200, 200))
    return tmp_path / "scan.png"


def test_columns_and_cells_come_from_the_right(read, printer, ledger):
    assert read(printer.native(COLUMNS, STYLE)).text.split("\n") == [*HEBREW, *HEBREW[::-1]]
    assert tables_of(ledger) == [ROWS]


@pytest.mark.slow
def test_so_they_do_on_a_skewed_scan(engine_for, printer):
    require("he")
    scan = printer.scan(COLUMNS + table(ROWS, "grid"), STYLE, anticlockwise=1.5)
    options, tesseract = ReadOptions(languages=("he",)), Tesseract(LanguageData.find())
    page = read_page(scan, engine_for("standard"), PROFILES["standard"], options, tesseract)
    assert [line.words[0].text for line in page.lines[:12]] == [t.split()[0] for t in HEBREW + HEBREW[::-1]]
    assert tables_of(page) == [ROWS]


@pytest.mark.parametrize(
    ("direction", "text"),
    [
        ("rtl", "הספר נדפס בעיר New York בשנת 1911, ונמכר (בזול) מאוד."),
        ("rtl", "בְּרֵאשִׁית בָּרָא אֱלֹהִים"),
        ("rtl", "وصلت السفينة إلى الميناء في عام 1911 ولا تزال هناك."),
        ("ltr", "The sign over the door said ברוכים הבאים to all who came."),
    ],
)
def test_a_line_is_in_the_order_in_which_it_was_written(read, printer, tmp_path, direction, text):
    page = read(printer.native(f"<p style='direction: {direction}'>{text}</p>", STYLE))
    assert terms(page.text) == terms(text)
    assert [c for c in page.text if c in "(),."] == [c for c in text if c in "(),."]

    Image.new("1", (page.width, page.height), 1).save(tmp_path / "scan.png", dpi=(200, 200))
    pdf = to_pdf(tmp_path / "scan.png", [replace(page, status="read")])
    # Within a left-to-right line, PDFium turns each word round by itself.
    phrase = "ברוכים" if direction == "ltr" else " ".join(text.split()[:3])
    for found in (pdfium_texts(pdf)[0], poppler_texts(pdf)[0]):
        assert " ".join(terms(phrase)) in " ".join(terms(found))


def test_the_formats_give_direction_and_language(ledger, source, shared):
    (alto,), (page,), (hocr,), (html,) = (
        export(k, source, [ledger]) for k in ("alto", "page", "hocr", "html")
    )
    schema(shared, "alto-4-4.xsd").assertValid(tree := etree.parse(alto))
    line = next(tree.iter("{*}TextLine"))
    assert (line.get("BASEDIRECTION"), line.get("LANG")) == ("rtl", "und-Hebr")
    assert [word.get("CONTENT") for word in line.iter("{*}String")] == HEBREW[2].split()
    schema(shared, "page.xsd").assertValid(tree := etree.parse(page))
    assert next(tree.iter("{*}TextLine")).get("readingDirection") == "right-to-left"
    line = etree.parse(hocr).find(".//*[@class='ocr_line']")
    assert (line.get("dir"), line.get("lang")) == ("rtl", "und-Hebr")
    assert '<table dir="rtl">' in html.read_text() and f'<p dir="rtl">{HEBREW[2]}' in html.read_text()


def test_a_sheet_runs_from_the_right(ledger, source):
    sheet = openpyxl.load_workbook(*export("xlsx", source, [ledger])).active
    assert sheet.sheet_view.rightToLeft and [cell.value for cell in sheet[2]] == ["תל אביב", 250, 1911]


def test_words_typed_into_a_line_get_boxes_from_the_right(ledger):
    text = "אז " + HEBREW[2].replace("ארגזים", "ארג זים") + " מהר"
    line, _ = reworded(ledger.lines[0], text, ledger)
    rights = [word.box[2] for word in line.words]
    assert line.text == text and rights == sorted(set(rights), reverse=True)
