"""What the schemas of PAGE and ALTO demand in words, and no validator checks."""

from dataclasses import replace

import pytest
from lxml import etree
from shapely import Polygon, box

from pagemill.results import Word
from tests.export import made
from tests.export.made import box_line, export, result

LINES = [box_line("A long line of several words", top=top) for top in (300, 330)]
AWKWARD = [
    replace(box_line("tall"), words=(Word("tall", 0.9, (30, 20, 110, 90)),)),
    box_line("over the edge", left=-30, top=790, paragraph=1),
    box_line("flat", top=200, height=0, paragraph=2),
    replace(box_line("crossed"), quad=((40, 400), (140, 424), (140, 400), (40, 424)), words=(), paragraph=3),
]
PAGES = [
    *(made.turn_result(result(LINES), degrees, (900, 900)) for degrees in (0, 0.4, 3, -12, 44, 93, 181)),
    made.turn_result(result(LINES), 30, (300, 300)),
    result(AWKWARD),
]


def outline(element):
    if element.tag.endswith("}Page"):
        return box(0, 0, int(element.get("imageWidth")), int(element.get("imageHeight")))
    points = element.find("{*}Coords").get("points").split()
    return Polygon([tuple(map(int, point.split(","))) for point in points])


def page_xml(tmp_path, page):
    return etree.parse(export("page", tmp_path / "scan.tif", [page])[0])


@pytest.mark.parametrize("page", PAGES)
def test_each_outline_in_page_lies_inside_its_parents(tmp_path, page):
    tree = page_xml(tmp_path, page)
    assert len(tree.findall(".//{*}Word")) == sum(len(line.words) or 1 for line in page.lines)
    for element in tree.iter("{*}Word", "{*}TextLine", "{*}TextRegion"):
        shape = outline(element)
        assert shape.is_valid and shape.area > 0, element.get("id")
        assert outline(element.getparent()).covers(shape), element.get("id")


def test_the_schema_accepts_the_outlines(tmp_path, shared):
    schema = made.schema(shared, "page.xsd")
    for page in PAGES:
        schema.assertValid(page_xml(tmp_path, page))


@pytest.mark.parametrize("degrees", [3, -12, 93])
def test_a_skewed_line_keeps_its_corners_and_its_words_their_ink(tmp_path, degrees):
    page = made.turn_result(result(LINES), degrees, (900, 900))
    line = page_xml(tmp_path, page).find(".//{*}TextLine")
    assert tuple(outline(line).exterior.coords)[:-1] == page.lines[0].quad
    for element, word in zip(line.iter("{*}Word"), LINES[0].words, strict=True):
        corners = box(*word.box).exterior.coords
        ink = Polygon([made.turned(x, y, degrees, (600, 800), (900, 900)) for x, y in corners])
        assert outline(element).buffer(2).covers(ink)


def test_alto_says_that_level_text_on_a_turned_page_is_level(tmp_path, shared):
    turned = made.turn_result(result(LINES), 90, (800, 600))
    turned = replace(turned, lines=(*turned.lines, box_line("Stamp", paragraph=1)))
    tree = etree.parse(export("alto", tmp_path / "scan.tif", [turned, result(LINES, number=2)])[0])
    made.schema(shared, "alto-4-4.xsd").assertValid(tree)
    found = [element.get("ROTATION") for element in tree.iter("{*}Page", "{*}TextBlock")]
    assert found == ["270", "270", "0", "0", None]
