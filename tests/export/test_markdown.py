"""Markdown and HTML, as GitHub's parser and an HTML parser read them."""

import base64
import io
import itertools
from dataclasses import replace

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html
from PIL import Image, ImageOps

from pagemill.db import codec
from pagemill.db.missing_pages import MissingPages
from pagemill.page_structure import with_structure
from pagemill.reflow.blocks import blocks
from pagemill.reflow.escaping import single_line
from pagemill.reflow.joining import Vocabulary
from pagemill.reflow.markdown import markdown
from pagemill.results import Page
from tests.export.made import box_line, export, result
from tests.support.regions import figure, page, picture, table, text

OPEN = ("The board met in the spring and", "found that the lamps of the com-")


def parsed(source):
    rendered = cmarkgfm.markdown_to_html_with_extensions(
        source,
        Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES,
        ["table", "autolink", "strikethrough", "tasklist"],
    )
    return html.fromstring(f"<main>{rendered}</main>")


@pytest.fixture
def written(tmp_path):
    picture().save(tmp_path / "scan.png")
    return lambda kind, *pages, **options: export(kind, tmp_path / "scan.png", pages, **options)[
        0
    ].read_text()


@pytest.mark.parametrize(
    ("lines", "elsewhere", "joined"),
    [
        (["the com-", "mis¬", "sion met"], "", "the commission met"),
        (["a well-", "known pier"], "Well-known too", "a well-known pier"),
        (["to-", "day"], "to-day, today and today", "today"),
        (["self-", "made"], "self-taught, and made well", "self-made"),
        (["Anglo-", "Saxon"], "", "Anglo-Saxon"),
        (["pre-", "and post-war"], "", "pre- and post-war"),
        (["a thous-", "and ships"], "", "a thousand ships"),
        (["1874-", "1880 -", "so—", "it"], "", "1874-1880 - so—it"),
        (["吾輩は猫で", "ある。", "GPU", "です"], "", "吾輩は猫である。GPUです"),
        (["대한", "민국 헌법", "전문"], "대한민국", "대한민국 헌법 전문"),
    ],
)
def test_lines_are_joined(lines, elsewhere, joined):
    assert Vocabulary([lines, [elsewhere]]).join(lines) == joined


def test_a_paragraph_goes_on_past_floats_columns_and_pages(written):
    first = page(
        text("REPORT", kind="page_header", top=20),
        text("Lamps", kind="heading", level=2, top=150),
        text(*OPEN),
        text("1 Of oil.", kind="footnote", top=700),
        text("mission were in want of repair by", "a smith, who was sent for from", left=320),
        text("7", kind="page_number", top=770),
    )
    second = page(
        text("Table 1", kind="caption", top=170),
        table(["Pier", "Tons"], ["North", "157 000"]),
        text("Leith in May.", top=300),
        text("x = a * b", kind="formula", top=340),
        text("• oil", kind="list_item", top=380),
        text("(b) wicks", kind="list_item", top=410),
        number=2,
    )
    assert written("md", first, second).split("\n\n") == [
        "<!-- page 1 -->",
        "## Lamps",
        "The board met in the spring and found that the lamps of the commission were in want of repair by "
        "a smith, who was sent for from Leith in May.",
        "<!-- footnote -->\n> 1 Of oil.",
        "<!-- page 2 -->",
        "*Table 1*",
        "| Pier | Tons |\n| --- | --- |\n| North | 157 000 |",
        "```formula\nx = a * b\n```",
        "- oil\n- (b) wicks\n",
    ]


@pytest.mark.parametrize(
    "pages",
    [
        [page(text(OPEN[0], "found the lamps to be in repair.")), page(text("Next came the"), number=2)],
        [page(text(OPEN[0], "Yours truly")), page(text("Next came the"), number=2)],
        [page(text(*OPEN)), page(text("mission"), number=3)],
        [page(text(*OPEN)), Page(2, "failed"), page(text("mission"), number=3)],
        [page(text(OPEN[0], OPEN[0]), text("one below the other", top=300))],
    ],
)
def test_other_paragraphs_stay_apart(written, pages):
    assert len(parsed(written("md", *pages)).findall("p")) == 2


def test_pages_are_not_held_while_a_paragraph_never_ends():
    numbers = itertools.count(1)
    endless = (page(text(*(line.lower() for line in OPEN)), number=number) for number in numbers)
    assert len(list(itertools.islice(blocks(endless, Vocabulary([])), 30))) == 30
    assert next(numbers) < 40


def test_list_items_keep_their_numbers(written):
    items = page(*(text(f"{n}. item", kind="list_item") for n in (3, 4, 9, 1)))
    assert [(ol.get("start"), len(ol)) for ol in parsed(items.to_markdown())[::2]] == [
        ("3", 2),
        ("9", 1),
        (None, 1),
    ]
    assert html.fromstring(written("html", items)).xpath("//ol/li/@value") == ["3", "4", "9", "1"]


def test_a_table_without_a_header_keeps_its_first_row_as_data():
    tree = parsed(page(table(["a", "1"], ["b", ""], headers=0)).to_markdown())
    assert [[cell.text for cell in row] for row in tree.iterfind(".//tbody/tr")] == [["a", "1"], ["b", None]]


@pytest.mark.parametrize("kind", ["md", "html"])
def test_spans_and_headers_are_kept(written, kind):
    rows = [("Pier", 2, 1), ("Tons", 1, 2), None], [None, "in", "out"], ["<b>North", "", "*7*"]
    source = written(kind, page(table(*rows, headers=2)))
    (found,) = (parsed if kind == "md" else html.fromstring)(source).iter("table")
    assert [(th.text, dict(th.attrib)) for th in found.iterfind("thead/tr/th")][:3] == [
        ("Pier", {"scope": "col", "rowspan": "2"}),
        ("Tons", {"scope": "col", "colspan": "2"}),
        ("in", {"scope": "col"}),
    ]
    assert [td.text for td in found.iterfind("tbody/tr/td")] == ["<b>North", None, "*7*"]


MARKUP = [
    *"#<>*_|[]()!&;`~\\-+=.:$^@\"' \t\n\x00\xa0a1é猫",
    "&amp;",
    "&#35;",
    "1. ",
    "2) ",
    "---",
    "```",
    "<b>",
]
MARKUP += ["<!--", "-->", "www.a.org/", "http://a.org/", "[x]: ", "[ ] ", "[^1]", "    ", "a@b.org"]


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=7).map("".join).filter(str.strip))
@example("1.")
@example("- - -")
@example("www.a.org/_a_ $x$")
def test_recognised_text_is_never_markup(words):
    content = page(
        text(words, kind="heading", level=1),
        text(words),
        text(f"• {words}", kind="list_item"),
        text(words, kind="caption"),
        text(words, kind="footnote"),
        table([words, "a"], ["b", words]),
        table([(words, 1, 2), None]),
        text(words, kind="formula"),
        figure(words),
    )
    tree = parsed("".join(markdown(blocks([content], Vocabulary([])), lambda block: "a.png")))
    elements = [element for element in tree if isinstance(element.tag, str)]
    assert [e.tag for e in elements] == ["h1", "p", "ul", "p", "blockquote", "table", "table", "pre", "p"]
    places = (
        "h1",
        "p[1]",
        "ul/li",
        "p[2]/em",
        "blockquote/p",
        "table[1]//th[1]",
        "table[1]//td[2]",
        "table[2]//th",
    )
    for path in (*places, "pre"):
        (element,) = tree.xpath(path)
        assert element.text_content().strip() == single_line(words.strip()), path
        assert {child.tag for child in element} <= {"a", "code" * (path == "pre")}
    assert tree.xpath("//img/@alt") == [f"Figure on page 1: {single_line(words.strip())}"]


def test_html_is_accessible_and_needs_no_other_file(written):
    hostile = '"><script>&amp;'
    content = page(
        text(hostile, kind="heading", level=1),
        text("The dues of the port and the tolls."),
        text("Dues", kind="caption", top=230),
        table(["Pier"], [hostile], top=260),
        figure(hostile),
        text("The pier", kind="caption", top=505),
        text("A note", kind="footnote", top=700),
    )
    tree = html.fromstring(written("html", content, name="a/<x>\udcff.png"))
    assert (tree.get("lang"), tree.findtext("head/title")) == ("en", "<x>\ufffd.png")
    assert [tree.findtext(f".//{tag}") for tag in ("h1", "td", "caption", "figcaption", "aside")] == [
        *(hostile, hostile),
        *("Dues", "The pier", "A note"),
    ]
    assert tree.xpath("//img/@alt") == [f"Figure on page 1: {hostile}"] and not tree.xpath("//script")
    assert [url[:15] for url in tree.xpath("//@src | //@href")] == ["data:image/png;"]


@pytest.mark.parametrize(("words", "tag"), [("吾輩は猫である", "ja"), ("Гавань", "und-Cyrl"), ("12", "und")])
def test_html_names_no_language_that_it_does_not_know(written, words, tag):
    assert html.fromstring(written("html", page(text(words)))).get("lang") == tag


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_figure_is_cut_out_upright(tmp_path, rotation, is_mirrored):
    scan = (ImageOps.mirror(picture()) if is_mirrored else picture()).rotate(rotation, expand=True)
    scan.save(tmp_path / "scan.bmp")
    content = page(
        figure(box=ImageOps.invert(scan).getbbox()), rotation=rotation, flags=("mirrored",) * is_mirrored
    )
    (path,) = export("html", tmp_path / "scan.bmp", [replace(content, width=scan.width, height=scan.height)])
    (url,) = html.parse(path).xpath("//img/@src")
    cut = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert cut.tobytes() == picture().crop((100, 400, 300, 500)).tobytes() and cut.size == (200, 100)


@pytest.mark.parametrize("kind", ["md", "html"])
def test_missing_pages_are_stated(written, kind):
    source = written(kind, page(text("One")), Page(2, "failed"), missing=MissingPages(3, (2,), (3,)))
    assert "No text for 2 of 3 pages. Failed: 2. Not read: 3." in source


def test_a_result_with_paragraphs_alone_gives_plain_paragraphs():
    old = result([box_line("1. Har-"), box_line("bour", top=70), box_line("Oil 320", top=140, paragraph=1)])
    stored = codec.StoredPage(codec.pack(with_structure(old))).page(number=1, status="read")
    assert stored.to_markdown() == old.to_markdown() == "1\\. Harbour\n\nOil 320\n"
