"""What library viewers ask of ALTO, in each version and unit."""

from dataclasses import replace

import pytest
from lxml import etree

from pagemill.results import Page
from tests.export import made
from tests.export.library import alto_schema
from tests.export.made import box_line, export, result
from tests.support.regions import figure, page, table, text

PROSE = text("The ledger of the harbour and the mill, com-", "piled from that which remains")
PAGES = (
    page(text("Ledger", kind="heading", top=100, height=40, level=1), PROSE, figure("axis"), figure()),
    page(table(["a", "b"], [("c", 1, 2), None]), number=2),
    Page(3, "failed", error="damaged"),
    made.turn_result(
        result([box_line("שלום עולם", script="Hebr", direction="rtl")], number=4), 90, (800, 600)
    ),
)


@pytest.fixture
def alto(tmp_path):
    def alto(pages=PAGES, **options):
        return etree.parse(export("alto", tmp_path / "scan.tif", pages, **options)[0]).getroot()

    return alto


def place(element):
    return [int(element.get(name)) for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")]


@pytest.mark.parametrize(("version", "unit"), [(2, "inch1200"), (3, "mm10"), (4, "mm10")])
def test_each_version_is_valid_and_has_all_words(alto, shared, version, unit):
    root = alto(alto_version=version, alto_unit=unit)
    assert (root.nsmap[None][-3:], root.findtext(".//{*}MeasurementUnit")) == (f"v{version}#", unit)
    assert root.xpath("//@CONTENT") == alto().xpath("//@CONTENT")
    if version == 3:
        root = etree.fromstring(etree.tostring(root).replace(b"ns-v3#", b"ns-v4#"))
    alto_schema(shared, version).assertValid(root)


def test_margins_surround_the_print(alto):
    spaces = {etree.QName(space).localname: place(space) for space in alto().find(".//{*}Page")}
    assert spaces == {
        "TopMargin": [0, 0, 600, 100],
        "LeftMargin": [0, 100, 40, 400],
        "RightMargin": [348, 100, 252, 400],
        "BottomMargin": [0, 500, 600, 300],
        "PrintSpace": [40, 100, 308, 400],
    }


def test_units_follow_the_resolution(alto):
    root = alto(alto_version=2, alto_unit="inch1200")
    assert root.find(".//{*}Page").get("WIDTH") == "5000"
    assert place(root.find(".//{*}String")) == [333, 833, 350, 334]
    assert root.find(".//{*}TextLine").get("BASELINE") == "1092"
    warnings = []
    root = alto([replace(PAGES[0], dpi=None)], alto_unit="mm10", warnings=warnings)
    assert root.find(".//{*}Page").get("WIDTH") == "508" and "300 dpi" in warnings[0]


@pytest.mark.parametrize("words", ["Happy young pupils", "Nine old men walked"])
def test_baseline_and_type_size_are_those_of_the_drawn_text(alto, words):
    image, drawn = made.drawn([words])
    (line,) = drawn.lines
    root = alto([replace(drawn, dpi=72, lines=(replace(line, script="Latn"),))])
    first_letter = image.crop((70, 0, 84, 800)).point(lambda grey: 255 * (grey < 128)).getbbox()
    for point in root.find(".//{*}TextLine").get("BASELINE").split():
        assert int(point.split(",")[1]) == pytest.approx(first_letter[3], abs=2)
    style = root.find(".//{*}TextStyle")
    assert root.find(".//{*}TextBlock").get("STYLEREFS") == style.get("ID")
    assert int(style.get("FONTSIZE")) == pytest.approx(26, rel=0.2)


def test_languages_are_named_or_estimated(alto):
    latin = replace(PAGES[0], lines=tuple(replace(line, script="Latn") for line in PAGES[0].lines))
    assert set(alto([latin]).xpath("//@LANG")) == {"en"}
    assert set(alto([replace(latin, languages=("la",))], alto_version=2).xpath("//@language")) == {"la"}
