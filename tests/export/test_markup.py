"""ALTO, PAGE, hOCR, jsonl and overlays, checked by the schemas and read back by others' tools."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from alto_tools import alto_tools
from hocr_spec import HocrValidator
from lxml import etree, html
from pagexml.parser import parse_pagexml_file
from PIL import Image

from pagemill.page_structure import with_structure
from pagemill.profiles import PROFILES
from pagemill.results import Page
from tests.export import made
from tests.export.made import box_line, export, result

NAME = 'a/<b>&"c"; d%\x01\udcff é.tif'
LINES = (
    box_line("First <script>alert(1)</script>"),
    box_line("&amp; ]]> \x00\x1b\uffff", top=70),
    box_line("吾輩は猫である", top=120, paragraph=1),
    box_line("Second block", top=300, block=1, paragraph=2),
)
TEXTS = [LINES[0].text, "&amp; ]]> ␀␛\ufffd", LINES[2].text, LINES[3].text]
PAGES = (
    result(LINES, flags=("low_confidence",)),
    Page(2, "failed", error="damaged: \x02<cut>"),
    Page(3, "blank", 600, 800, engine=made.ENGINE),
    made.turn_result(result(LINES, number=7), 93, (800, 600)),
)
MODEL_HASH = PROFILES["standard"].models[1].graph.sha256


@pytest.fixture
def written(tmp_path):
    return lambda kind, pages=PAGES: export(kind, tmp_path / "scan.tif", pages, name=NAME)


@pytest.mark.parametrize("pages", [PAGES, PAGES[1:3]])
@pytest.mark.parametrize(("kind", "xsd"), [("alto", "alto-4-4.xsd"), ("page", "page.xsd")])
def test_the_schemas_accept_it(written, shared, kind, xsd, pages):
    schema, paths = made.schema(shared, xsd), written(kind, pages)
    assert len(paths) == (len(pages) if kind == "page" else 1)
    for path in paths:
        schema.assertValid(etree.parse(path))


def test_alto_reads_back(written):
    (path,) = written("alto")
    _, read, namespace = alto_tools.alto_parse(path)
    with redirect_stdout(io.StringIO()) as printed:
        alto_tools.alto_text(read, namespace)
    assert [line.rstrip() for line in printed.getvalue().split("\n")[1:]] == TEXTS * 2
    assert alto_tools.alto_confidence(path, read, namespace) == 90

    tree = etree.parse(path)
    word = tree.find(".//{*}String")
    assert [word.get(key) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT")] == ["40", "40", "70", "24"]
    assert [len(block) for block in tree.iter("{*}ComposedBlock")] == [2, 1, 2, 1]
    blocks = [block.get("ID") for block in tree.iter("{*}TextBlock")]
    assert [reference.get("REF") for reference in tree.iter("{*}ElementRef")] == blocks
    assert [page.get("PAGECLASS") for page in tree.iter("{*}Page")] == ["read", "failed", "blank", "read"]
    assert tree.findtext(".//{*}fileName") == 'a/<b>&"c"; d%␁\ufffd é.tif'
    assert MODEL_HASH in tree.findtext(".//{*}processingStepSettings")


def stacked(*texts, **fields):
    return [box_line(text, top=40 + 30 * row, **fields) for row, text in enumerate(texts)]


def hyphenation(written, shared, page):
    (path,) = written("alto", [page])
    tree = etree.parse(path)
    made.schema(shared, "alto-4-4.xsd").assertValid(tree)
    parts = tree.xpath("//*[@SUBS_TYPE or local-name()='HYP']")
    return [tuple(filter(None, map(part.get, ("CONTENT", "SUBS_TYPE", "SUBS_CONTENT")))) for part in parts]


@pytest.mark.parametrize(
    ("first", "hyphen", "second", "whole"),
    [
        *(("com", hyphen, "mission", "commission") for hyphen in "-‐¬⸗\xad"),
        ("(ware", "-", "house),", "(warehouse),"),
        ("HAR", "-", "BOUR", "HARBOUR"),
        ("Anglo", "-", "Saxon", "Anglo-Saxon"),
    ],
)
def test_alto_marks_a_hyphenated_word(written, shared, first, hyphen, second, whole):
    page = result(stacked(f"the {first}{hyphen}", f"{second} met"))
    expected = [(first, "HypPart1", whole), (hyphen,), (second, "HypPart2", whole)]
    assert hyphenation(written, shared, page) == expected


@pytest.mark.parametrize(
    "texts", [("so -", "it"), ("so--", "it"), ("so—", "it"), ("1874-", "1880"), ("mid-", "1880"), ("last-",)]
)
def test_a_dash_or_a_range_is_no_hyphenation(written, shared, texts):
    assert hyphenation(written, shared, result(stacked(*texts))) == []


def test_hyphenation_goes_on_in_the_next_column(written, shared):
    def columns(*texts):
        return with_structure(result([box_line(text, block=n, paragraph=n) for n, text in enumerate(texts)]))

    assert hyphenation(written, shared, columns("com-", "mission"))[-1] == (
        "mission",
        "HypPart2",
        "commission",
    )
    assert hyphenation(written, shared, columns("com-", "Notices")) == []
    page = columns("com-", "see the note", "mission")
    regions = (page.regions[0], replace(page.regions[1], kind="footnote"), page.regions[2])
    assert hyphenation(written, shared, replace(page, regions=regions))[-1][0] == "mission"


def test_hyphenated_words_read_back_whole_and_as_printed(written):
    texts = ["the com-", "mis-", "sion met in the ware-", "house."]
    tree = etree.parse(written("alto", [result(stacked(*texts))])[0])
    words = (word for word in tree.iter("{*}String") if word.get("SUBS_TYPE") != "HypPart2")
    whole = " ".join(word.get("SUBS_CONTENT") or word.get("CONTENT") for word in words)
    assert whole == "the commission met in the warehouse."
    assert [
        "".join(part.get("CONTENT", " ") for part in line[1:]) for line in tree.iter("{*}TextLine")
    ] == texts


def test_page_reads_back(written):
    paths = written("page")
    assert [path.name for path in paths] == [f"scan-out.000{n}.page.xml" for n in (1, 2, 3, 7)]
    read = parse_pagexml_file(str(paths[0]))
    assert list(read.reading_order.values()) == ["r1", "r2", "r3"]
    assert [line.text for line in read.get_lines()] == TEXTS
    word = read.get_lines()[0].words[0]
    assert (word.text, word.coords.points[::2], float(word.conf)) == ("First", [(40, 40), (110, 64)], 0.9)
    assert MODEL_HASH in paths[0].read_text(encoding="utf-8")
    assert etree.parse(paths[3]).find("{*}Page").get("orientation") == "-90"


def test_hocr_meets_the_specification(written):
    (path,) = written("hocr")
    report = HocrValidator("standard").validate(str(path))
    assert report.is_valid(), report.format("text")


@pytest.mark.parametrize("parse", [etree.parse, html.parse])
def test_hocr_reads_alike_as_xml_and_as_html(written, parse):
    tree = parse(str(written("hocr")[0]))
    assert ["".join(line.itertext()) for line in tree.xpath("//*[@class='ocr_line']")] == TEXTS * 2
    assert not tree.xpath("//*[local-name()='script' or local-name()='b']")
    pages = tree.xpath("/*/*/*[@class='ocr_page']")
    assert [page.get("data-status") for page in pages] == ["read", "failed", "blank", "read"]
    image, box, number, _ = pages[0].get("title").split("; ")
    assert (box, number) == ("bbox 0 0 600 800", "ppageno 0")
    assert unquote(image.split('"')[1], errors="surrogateescape") == NAME
    assert tree.xpath("//*[@class='ocrx_word']/@title")[0] == "bbox 40 40 110 64; x_wconf 90"
    assert MODEL_HASH in pages[0].get("data-engine")


def test_jsonl_has_a_page_on_each_line(written):
    pages = (*PAGES, result([box_line("one\u2028line\x85")], number=9))
    records = [
        json.loads(line) for line in written("jsonl", pages)[0].read_text(encoding="utf-8").splitlines()
    ]
    assert tuple(map(Page.from_json, records)) == pages
    assert {record["source"]["path"] for record in records} == {NAME}


def test_an_overlay_marks_words_and_doubt(tmp_path):
    Image.new("L", (600, 800), 255).save(tmp_path / "scan.png")
    line = box_line("sure unsure", 100, 100)
    line = replace(line, words=(line.words[0], replace(line.words[1], confidence=0.3)))
    (path,) = export("overlay", tmp_path / "scan.png", [result([line]), Page(2, "failed", error="damaged")])
    assert path.name == "scan-out.0001.overlay.png"
    pixels = np.asarray(Image.open(path), int)
    assert (pixels[112, 120].argmax(), pixels[112, 200].argmax()) == (1, 0)
    assert pixels[200:].min() == 255


def test_an_overlay_numbers_regions_and_joins_them_in_order(tmp_path):
    Image.new("L", (600, 800), 255).save(tmp_path / "scan.png")
    column = [box_line("a line of print", 100, 100 + 30 * row) for row in range(8)]
    page = with_structure(result([*column, box_line("last", 100, 700, block=1, paragraph=1)]))
    marked = np.asarray(Image.open(export("overlay", tmp_path / "scan.png", [page])[0])).min(axis=2) < 200
    assert marked[85:115, 80:94].any(), "the region's number stands at its corner"
    assert not marked[130:330, :90].any(), "its lines have none"
    assert marked[350:680].any(axis=1).all(), "an arrow leads to the next region"
