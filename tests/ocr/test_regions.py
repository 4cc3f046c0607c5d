"""The kinds of regions, on a page that a browser prints and on a picture of it."""

import numpy as np
import pytest

from pagemill.documents.page import LoadedPage
from tests.ocr.printed import PROSE, outline
from tests.ocr.sheets import ENGLISH, Sheet, wrap

SHORT = f"<p>{ENGLISH[:205]}</p>"
CHART = """<svg width=300 height=130 style='display: block; margin: auto' font-size=11>
<path d='M30 5V110H290M30 100L90 40L150 80L220 20L285 60' fill=none stroke=black stroke-width=2 />
<text x=5 y=20>40</text><text x=5 y=105>10</text><text x=140 y=126>Year</text></svg>"""
REPORT = f"""
<div style='display: flex; justify-content: space-between; font-size: 11px; margin-bottom: 3em'>
<span>Minutes of the harbour board</span><span>27</span></div>
<h1>The New Pier</h1>{SHORT}
<h3 style='font-size: 13px'>2.1 What was decided</h3>{SHORT}
<ul><li>Stone is to come from the local quarry.<li>Timber is already in store.</ul>
{CHART}<p style='text-align: center'>Fig. 3. Ships turned away</p>{SHORT}
<div style='display: flex; margin: 1.2em 0'>
<span style='flex: 1; text-align: center'>c = 4x + 2y</span>(1)</div>
{SHORT}<hr style='width: 25%; margin: 2em 0 0.4em'>
<div style='font-size: 10px'>* The letter is kept with the papers of the clerk.</div>
"""
KINDS = [
    ("page_header", "Minutes of"),
    ("page_number", "27"),
    ("heading", "The New"),
    ("paragraph", "The harbour"),
    ("heading", "2.1 What"),
    ("paragraph", "The harbour"),
    ("list_item", "Stone is"),
    ("list_item", "Timber is"),
    ("figure", "40 10"),
    ("caption", "Fig. 3."),
    ("paragraph", "The harbour"),
    ("formula", "c ="),
    ("paragraph", "The harbour"),
    ("footnote", "* The"),
]


def test_each_kind_on_a_born_digital_page(printer, read):
    page = read(printer.native(REPORT))
    assert outline(page, 2) == KINDS
    assert [region.level for region in page.regions if region.kind == "heading"] == [1, 3]
    assert [name for region in page.regions for name in region.lines] == [line.id for line in page.lines]


def test_the_same_on_a_scan_that_lies_on_its_side(printer, read):
    page = read(printer.scan(REPORT, anticlockwise=90))
    assert [region.kind for region in page.regions] == [kind for kind, _ in KINDS]
    left, top, right, bottom = page.regions[8].box
    assert 220 < right - left < 320 and 520 < bottom - top < 640


def test_short_paragraphs_stay_apart_from_each_other_and_from_a_caption(printer, read):
    text = (
        f"<p>Fig. 1. The two docks</p><p>{ENGLISH[:330]}.</p><p>Seen by the clerk</p><p>Sent to the board</p>"
    )
    page = read(printer.native(text, "body { line-height: 1.15; }"))
    assert [first for _, first in outline(page, 2)] == ["Fig. 1.", "The harbour", "Seen by", "Sent to"]


def test_a_hollow_bullet_that_is_drawn_begins_an_item(printer, read):
    items = "<ul><li>Cranes<ul><li>North quay<li>South quay</ul><li>Sheds</ul>"
    page = read(printer.native(f"{PROSE}{items}{PROSE}"))
    found = [first for kind, first in outline(page, 2) if kind == "list_item"]
    assert found == ["Cranes", "North quay", "South quay", "Sheds"]


def test_a_sentence_that_names_a_table_is_no_caption(printer, read):
    page = read(printer.native(f"{PROSE}<p>Table 4 shows what the engineer spent on stone.</p>{PROSE}"))
    assert {region.kind for region in page.regions} == {"paragraph"}


@pytest.mark.parametrize("first", ["Leith, 3 March 1874", "1874", "Dear Sir,"])
def test_the_first_line_of_a_letter_is_no_running_head(printer, read, first):
    page = read(printer.native(f"<p style='text-align: right; margin-bottom: 3em'>{first}</p>{PROSE * 3}"))
    assert outline(page, 9)[0] == ("paragraph", first)


def test_a_note_in_the_margin(printer, read):
    style = "float: right; width: 80px; margin-right: -110px; font-size: 11px"
    note = f"<div style='{style}'>The cost of the pier is argued</div>"
    page = read(printer.native(PROSE + note + PROSE, "body { margin-right: 150px; }"))
    assert [pair for pair in outline(page) if pair[0] != "paragraph"] == [("marginal", "The cost of")]


def test_a_frame_around_text_is_no_figure(printer, read):
    page = read(
        printer.native(f"<div style='border: 3px double; padding: 4em'><p>Closed on Sundays</p></div>{PROSE}")
    )
    assert "figure" not in {region.kind for region in page.regions}


def test_the_outline_of_a_sheet_is_no_figure(read):
    sheet = Sheet(700, 1000).write(60, 120, wrap(ENGLISH, 16, 16), leading=1.7)
    sheet.draw.rectangle((4, 4, 695, 995), outline=0, width=4)
    for y in range(150, 900, 150):
        sheet.draw.line((400, y, 640, y), 0, 2)
    assert "figure" not in {region.kind for region in read(sheet.page()).regions}


def test_a_plate_without_text_is_a_figure(read):
    y, x = np.indices((900, 700))
    pixels = np.where(
        (abs(y - 450) < 200) & (abs(x - 350) < 200),
        128 + 120 * np.sign(np.sin((x + y + 30 * np.sin(y / 40)) / 9)),
        255,
    )
    (region,) = read(LoadedPage(1, 700, 900, None, pixels.astype(np.uint8))).regions
    assert region.kind == "figure"
    assert np.abs(np.subtract(region.box, (150, 250, 550, 650))).max() < 20


def test_a_caption_that_text_flows_around_stays_out_of_its_sentences(printer, read):
    style = "float: right; width: 300px; margin: 0 0 9px 20px"
    inset = f"<div style='{style}'>{CHART}Fig. 8. Ships turned away</div>"
    page = read(
        printer.native(f"<div style='text-align: justify'>{ENGLISH}{inset} {ENGLISH} {ENGLISH}</div>")
    )
    assert ("caption", "Fig. 8. Ships turned away") in outline(page, 9)
    assert " ".join(text for kind, text in outline(page, 999) if kind == "paragraph") == " ".join(
        [ENGLISH] * 3
    )
