"""Tables, on pages that a browser prints and on pictures of them."""

from dataclasses import replace

import pytest

from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PROFILES
from pagemill.request import ReadOptions
from tests.ocr.printed import PROSE, outline, table, tables_of
from tests.ocr.sheets import ENGLISH

TOWNS = [
    ["Town", "People", "Papers", "Price"],
    ["Karlsruhe", "157 000", "23 300", "0.50"],
    ["Kehl on the Rhine", "11 000", "", "0.15"],
    ["Kenzingen", "3 000", "1 500", "0.12"],
    ["Konstanz", "33 000", "22 150", ""],
    ["Ladenburg", "5 000", "4 055", "0.20"],
]
NOTES = [
    ["Ship", "Remarks", "Tons"],
    ["Albion", "Turned away in the winter, and came back with a load of timber for the new pier", "412"],
    ["Bell", "Laid up", "97"],
    ["Curlew of the Isles", "Kept her old mooring near the steps until the herring season had ended", "230"],
    ["Dove", "Sold", "58"],
]
NARROW = "td:nth-child(2) { width: 16em; text-align: left; } td:first-child { width: 5em; }"


def spans_of(page):
    cells = (cell for region in page.regions for cell in region.cells)
    return {
        cell.text: (cell.row_span, cell.column_span) for cell in cells if cell.row_span * cell.column_span > 1
    }


@pytest.mark.parametrize("style", ["grid", "book", "head", "rows", "upright", "shaded", "unruled"])
def test_a_table_has_its_cells_however_it_is_ruled(printer, read, style):
    page = read(printer.native(PROSE + table(TOWNS, style) + PROSE))
    assert tables_of(page) == [TOWNS]
    assert [kind for kind, _ in outline(page)] == ["paragraph", "table", "paragraph"]
    assert {cell.text for cell in page.regions[1].cells if cell.header} == set(TOWNS[0])
    assert "Karlsruhe 157 000 23 300 0.50" in page.text.splitlines()
    assert not page.flags


@pytest.mark.parametrize("align", ["top", "middle"])
@pytest.mark.parametrize("style", ["grid", "book", "unruled"])
def test_a_cell_of_several_lines_is_one(printer, read, style, align):
    page = read(printer.native(table(NOTES, style), f"{NARROW} td {{ vertical-align: {align}; }}"))
    assert tables_of(page) == [NOTES]


@pytest.mark.parametrize("style", ["grid", "book"])
def test_headings_span_their_columns_and_rows(printer, read, style):
    head = (
        "<tr><th rowspan=2>Port<th colspan=2>Ships that came in<th colspan=2>Ships that went out"
        "<tr><th>Number<th>Tons<th>Number<th>Tons"
    )
    body = "".join(f"<tr><td>{name}<td>12<td>3,400<td>9<td>2,150" for name in ("Leith", "Hull", "Wick"))
    page = read(printer.native(f"<table class={style}><thead>{head}</thead>{body}</table>"))
    assert spans_of(page) == {"Port": (2, 1), "Ships that came in": (1, 2), "Ships that went out": (1, 2)}
    assert {cell.row for cell in page.regions[0].cells if cell.header} == {0, 1}


def test_a_ruled_cell_spans_rows(printer, read):
    rows = [
        ["Port", "Way", "Ships"],
        [("Leith", "rowspan=2"), "In", "12"],
        ["Out", "9"],
        ["Hull", "In", "30"],
    ]
    assert spans_of(read(printer.native(table(rows, "grid")))) == {"Leith": (2, 1)}


def test_leaders_stay_in_the_line_but_not_in_the_cell(printer, read):
    rows = [[name, f"{n},832"] for n, name in enumerate(("Oak", "Teak", "Pine", "Larch", "Elm"), 41)]
    lines = "".join(f"<div>{name:.<40} {amount}</div>" for name, amount in rows)
    page = read(printer.native(lines, "body { font-family: 'DejaVu Sans Mono'; }"))
    assert tables_of(page) == [rows]
    assert page.lines[0].text.startswith("Oak....")


def test_a_bar_between_a_cells_words_stays(printer, read):
    rows = [["Ship", "Tons"], ["Alma | II", "120"], ["Berta", "450"], ["Clara", "980"]]
    body = "".join(f"<tr><td>{name}<td>{tons}" for name, tons in rows)
    assert tables_of(read(printer.native(f"<table class=grid>{body}</table>"))) == [rows]


def test_a_table_typed_with_bars_keeps_them_in_its_lines_only(printer, read):
    rows = [
        [name, f"{n},832", f"{n}.5"] for n, name in enumerate(("Oak", "Teak", "Pine", "Larch", "Elm"), 41)
    ]
    lines = "\n".join(f"| {name:<8} | {amount:>8} | {share:>6} |" for name, amount, share in rows)
    page = read(printer.native(f"<pre>{lines}</pre>"))
    assert tables_of(page) == [rows]
    assert page.text.count("|") == lines.count("|")


def test_several_tables_keep_their_captions_and_their_column(printer, read):
    small = [row[:2] for row in TOWNS]
    body = "".join(f"{PROSE}<p>Table {n}. People in the towns</p>{table(small, 'book')}" for n in (1, 2))
    page = read(printer.native(body, "body { columns: 2; column-gap: 2em; } table { break-inside: avoid; }"))
    assert tables_of(page) == [small, small]
    assert [kind for kind, _ in outline(page)] == ["paragraph", "caption", "table"] * 2


def test_a_sideways_table_on_an_upright_page(printer, read):
    turned = f"<div style='transform: rotate(-90deg); margin-top: 200px'>{table(TOWNS, 'grid')}</div>"
    page = read(printer.native(PROSE + turned))
    assert (page.rotation, tables_of(page)) == (0, [TOWNS])


@pytest.mark.parametrize(
    "body",
    [
        f"<div style='columns: 3; column-rule: 1px solid; border: 1px solid; padding: 9px'>{PROSE * 5}</div>",
        f"<div style='display: flex; justify-content: space-between'><i>Harbour Board</i> 12</div><hr>"
        f"<div style='columns: 2'>{PROSE * 4}</div><hr>",
        "<ol>" + "".join(f"<li style='padding-left: 2em'>{line}" for line in ENGLISH.split(". ")) + "</ol>",
        f"<p style=\"font-family: 'DejaVu Sans Mono'; width: 15em; text-align: justify\">{ENGLISH}</p>",
    ],
    ids=["ruled columns", "columns between rules", "a list", "justified typewriting"],
)
def test_prose_is_no_table(printer, read, body):
    assert not tables_of(read(printer.native(body)))


def test_cells_name_their_words(printer, read):
    page = read(printer.native(table(NOTES, "grid"), NARROW))
    words = {line.id: [word.text for word in line.words] for line in page.lines}
    (region,) = page.regions
    for cell in region.cells:
        assert " ".join(" ".join(words[line][a:b]) for line, a, b in cell.words) == cell.text
    assert sum(b - a for cell in region.cells for _, a, b in cell.words) == sum(map(len, words.values()))


def test_words_across_a_rule_are_flagged(printer, read):
    rule = "<div style='position: absolute; top: 0; bottom: 0; left: 45px; border-left: 1px solid'></div>"
    body = f"<div style='position: relative; width: fit-content'>{table(TOWNS, 'grid')}{rule}</div>"
    assert "uncertain_table" in read(printer.native(body)).flags


@pytest.mark.parametrize(("style", "degrees"), [("grid", 2.5), ("unruled", -3), ("book", 91)])
def test_a_scan_that_is_skewed_or_sideways(printer, read, style, degrees):
    page = read(printer.scan(table(TOWNS, style), anticlockwise=degrees))
    assert tables_of(page) == [TOWNS]
    for cell in page.regions[0].cells:
        for name, start, end in cell.words:
            (line,) = (line for line in page.lines if line.id == name)
            for left, top, right, bottom in (word.box for word in line.words[start:end]):
                assert cell.box[0] < (left + right) / 2 < cell.box[2]
                assert cell.box[1] < (top + bottom) / 2 < cell.box[3]


def test_lone_dashes_and_digits_are_read(printer, read):
    rows = [["Port", "Arrived", "Departed"], ["Leith", "-", "1"], ["Hull", "1", "-"], ["Wick", "-", "-"]]
    assert tables_of(read(printer.scan(table(rows, "grid"), "td + td { text-align: center; }"))) == [rows]


@pytest.mark.slow
def test_the_table_model_finds_a_table_that_gaps_alone_do_not_prove(printer, engine_for, table_model_dir):
    terms = ("Pier", "Quay", "Mole", "Slip", "Dock", "Berth", "Basin", "Wharf")
    rows = [["Term", "Meaning"], *([word, f"Of the {word.lower()} kind"] for word in terms)]
    loaded = printer.native(PROSE + table(rows) + PROSE, "td + td, th { text-align: left; }")
    engine, options = engine_for("standard"), ReadOptions()
    assert tables_of(read_page(loaded, engine, PROFILES["standard"], options)) == []
    page = read_page(loaded, engine, PROFILES["standard"], replace(options, structure="tables"))
    assert tables_of(page) == [rows]
