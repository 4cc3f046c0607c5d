"""Kinds of region, tables and figures in ALTO, PAGE, hOCR and overlays."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hocr_spec import HocrValidator
from lxml import etree, html
from PIL import Image

from pagemill.results import RegionKind
from tests.export import made
from tests.export.test_outlines import outline
from tests.support.regions import figure, page, table, text

KINDS = [kind for kind in get_args(RegionKind) if kind not in ("table", "figure")]
ROWS = [("Pier", 2, 1), ("Tons", 1, 2), None], [None, "in-", "out"], ["North", "", "157 000"]
GRID, PRINTED = table(*ROWS, headers=2, top=520)
# Its last word is in no cell.
GRID = replace(GRID, cells=(*GRID.cells[:-1], replace(GRID.cells[-1], words=((2, 1, 2),))))
PAGE = page(
    (GRID, PRINTED),
    figure("axis"),
    figure(box=(500, 700, 640, 790)),
    *(
        text(kind, kind=kind, top=30 * n, level=2 if kind == "heading" else None)
        for n, kind in enumerate(KINDS)
    ),
)
PAGES = [PAGE, page(figure(), number=2)]
WORDS = [word.text for line in PAGE.lines for word in line.words]


@pytest.fixture
def written(tmp_path):
    return lambda kind: made.export(kind, tmp_path / "scan.png", PAGES)


@pytest.mark.parametrize(("kind", "xsd"), [("alto", "alto-4-4.xsd"), ("page", "page.xsd")])
def test_the_schemas_accept_it(written, shared, kind, xsd):
    schema = made.schema(shared, xsd)
    for path in written(kind):
        schema.assertValid(etree.parse(path))


def test_alto(written):
    tree = etree.parse(written("alto")[0])
    named = {element.get("ID"): element for element in tree.xpath("//*[@ID]")}
    order = [named[reference.get("REF")] for reference in tree.iter("{*}ElementRef")]
    assert [named[element.get("TAGREFS")].get("LABEL") for element in order] == [
        region.kind for each in PAGES for region in each.regions
    ]
    assert [word.get("CONTENT") for word in tree.iter("{*}String")] == WORDS
    assert (order[0].get("TYPE"), len(order[0])) == ("table", 8)
    assert named["p1_t1_r0_c1"].get("TAGREFS") == "header_cell column_span_2"
    assert (named["p1_t1_r1_c2"][0].get("HPOS"), named["p1_t1_r1_c2"][0].get("WIDTH")) == ("304", "21")
    assert len(tree.findall(".//{*}Illustration")) == 3


def test_page(written):
    tree, picture_only = map(etree.parse, written("page"))
    assert [word.findtext(".//{*}Unicode") for word in tree.iter("{*}Word")] == WORDS
    grid = tree.find(".//{*}TableRegion")
    assert (grid.get("rows"), grid.get("columns"), len(grid.findall(".//{*}TableCellRole"))) == ("3", "3", 7)
    role = {"rowIndex": "0", "columnIndex": "0", "rowSpan": "2", "colSpan": "1", "header": "true"}
    assert grid.find(".//{*}TableCellRole").attrib == role
    assert {"heading", "page-number", "marginalia"} < set(tree.xpath("/*/*/*/@type"))
    assert tree.find(".//{*}MathsRegion") is not None and picture_only.find(".//{*}ImageRegion") is not None
    for element in tree.iter("{*}Word", "{*}TextLine", "{*}TextRegion", "{*}ImageRegion", "{*}TableRegion"):
        assert outline(element.getparent()).covers(outline(element)), element.get("id")


@pytest.mark.parametrize("parse", [etree.parse, html.parse])
def test_hocr(written, parse):
    (path,) = written("hocr")
    report = HocrValidator("standard").validate(str(path))
    assert report.is_valid(), report.format("text")
    tree = parse(str(path))
    assert tree.xpath("//*[@class='ocrx_word']/text()") == WORDS
    assert tree.xpath("//@data-kind") == [region.kind for each in PAGES for region in each.regions]
    rows = tree.xpath("//*[@class='ocr_table']//*[local-name()='tr']")
    assert [["".join(cell.itertext()).strip() for cell in row] for row in rows][::2] == [
        ["Pier", "Tons"],
        ["North", "", "157"],
    ]


def test_an_overlay_draws_cells(tmp_path):
    Image.new("L", (600, 800), 255).save(tmp_path / "scan.png")
    (path,) = made.export("overlay", tmp_path / "scan.png", [page(table(["a", "b"], ["", ""]))])
    marked = np.asarray(Image.open(path)).min(axis=2) < 200
    assert marked[235:255, 170].all() and not marked[235:255, 175:290].any()
