"""hOCR 1.2: one file for a document, which parses alike as XHTML and as HTML."""

import itertools
import re
from collections.abc import Callable
from urllib.parse import quote

from lxml import etree
from lxml.etree import Element, SubElement, _Element

from pagemill.export.formats import Create, elements
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.language import is_right_to_left, line_language
from pagemill.export.formats.text_blocks import NestedRegion, TextBlock, areas, nested_regions
from pagemill.page_structure import bounds, union
from pagemill.results import Box, Line, Page

_XHTML = "http://www.w3.org/1999/xhtml"
# The class of the element around a region's text, for the kinds that hOCR has one for.
_CLASSES = {
    "table": "ocr_table",
    "figure": "ocr_image",
    "caption": "ocr_caption",
    "formula": "ocr_display",
    "marginal": "ocr_textfloat",
    "page_header": "ocr_header",
    "page_footer": "ocr_footer",
    "page_number": "ocr_pageno",
}
_CAPABILITIES = " ".join(
    [
        "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_poly ocrp_wconf ocrp_lang ocrp_dir",
        *_CLASSES.values(),
    ]
)
# Readers split a title at semicolons and quotes, and know no way to escape them.
_SPECIAL = re.compile(r'[%;"\\\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')
_LineWriter = Callable[[Line], _Element]


def write_hocr(context: ExportContext, create: Create) -> None:
    with etree.xmlfile(create(""), encoding="UTF-8") as xml:
        xml.write_declaration()
        xml.write_doctype("<!DOCTYPE html>")
        with xml.element(f"{{{_XHTML}}}html", nsmap={None: _XHTML}):
            xml.write("\n", _head(context), pretty_print=True)
            with xml.element("body"):
                for page in context.pages():
                    xml.write("\n", _page(page, context.page_file(page.number).path))


def _head(context: ExportContext) -> _Element:
    document = context.document
    head = Element("head")
    SubElement(head, "meta", {"http-equiv": "Content-Type", "content": "text/html; charset=utf-8"})
    SubElement(head, "title").text = writable(document.path)
    facts = {"ocr-system": f"pagemill {elements.software_version()}", "ocr-capabilities": _CAPABILITIES}
    if document.fingerprint:
        facts["DC.identifier"] = f"sha256:{document.fingerprint.sha256}"
    if context.missing:
        facts["pagemill-missing-pages"] = context.missing.describe()
    for name, content in facts.items():
        SubElement(head, "meta", name=name, content=content)
    return head


def _page(page: Page, image: str) -> _Element:
    properties = [
        f"image {_quoted(image)}",
        _bbox((0, 0, page.width, page.height)),
        f"ppageno {page.number - 1}",
    ]
    if page.dpi:
        properties.append(f"scan_res {round(page.dpi)} {round(page.dpi)}")
    element = _element("div", "ocr_page", f"p{page.number}", properties)
    facts = {"status": page.status, "rotation": str(page.rotation), "flags": " ".join(page.flags)}
    facts["error"] = writable(page.error or "")
    if engine := elements.attribution_of(page):
        facts["engine"] = "; ".join(f"{key}={value}" for key, value in elements.engine_facts(engine))
    element.attrib.update({f"data-{name}": fact for name, fact in facts.items() if fact})
    numbers = itertools.count(1)

    def write_line(line: Line) -> _Element:
        return _line(line, f"p{page.number}_l{next(numbers)}", line_language(line, page))

    for index, area in enumerate(areas(nested_regions(page)), 1):
        parent = element
        if area[0].is_text:
            box = union(nested.box for nested in area)
            element.append(parent := _element("div", "ocr_carea", f"p{page.number}_b{index}", [_bbox(box)]))
        for nested in area:
            parent.append(child := _region(nested, f"p{page.number}_t{nested.number}", write_line))
            child.set("data-kind", nested.region.kind)
            if nested.region.level:
                child.set("data-level", str(nested.region.level))
    return element


def _region(nested: NestedRegion, name: str, write_line: _LineWriter) -> _Element:
    if nested.region.kind not in _CLASSES:
        return _paragraph(nested.blocks[0], name, write_line)
    element = _element("div", _CLASSES[nested.region.kind], name, [_bbox(nested.box)])
    rows = []
    if nested.region.cells:
        body = SubElement(SubElement(element, "table"), "tbody")
        rows = [SubElement(body, "tr") for _ in nested.region.rows]
    for row in rows:
        row.text = "\n"
    for block in nested.blocks:
        if (cell := block.cell) is None:
            element.append(_paragraph(block, f"{name}_text", write_line))
            continue
        spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
        attributes = {key: str(span) for key, span in spans.items() if span > 1}
        child = SubElement(rows[cell.row], "th" if cell.header else "td", attributes, title=_bbox(block.box))
        child.text = "\n"
        if block.lines:
            child.append(_paragraph(block, f"{name}_r{cell.row}_c{cell.column}", write_line))
    return element


def _paragraph(block: TextBlock, name: str, write_line: _LineWriter) -> _Element:
    element = _element("p", "ocr_par", name, [_bbox(bounds(block.lines))])
    if is_right_to_left(block.lines):
        element.set("dir", "rtl")
    element.extend([write_line(line) for line in block.lines])
    return element


def _line(line: Line, name: str, language: str | None) -> _Element:
    properties = [_bbox(bounds([line])), "poly " + " ".join(f"{x} {y}" for x, y in line.quad)]
    if turn := elements.quarter_turn(line):
        properties.append(f"textangle {turn}")
    element = _element("span", "ocr_line", name, properties)
    element.text = None
    if language:
        element.set("lang", language)
    if line.direction == "rtl":
        element.set("dir", "rtl")
    for index, (word, is_spaced) in enumerate(elements.spaced_words(line), 1):
        properties = [_bbox(word.box), f"x_wconf {round(word.confidence * 100)}"]
        element.append(child := _element("span", "ocrx_word", f"{name}_w{index}", properties))
        child.text, child.tail = writable(word.text), " " * is_spaced
    return element


def _element(tag: str, kind: str, name: str, properties: list[str]) -> _Element:
    element = Element(tag, {"class": kind, "id": name, "title": "; ".join(properties)})
    # Never empty: HTML takes <div/> for an opening tag.
    element.text = element.tail = "\n"
    return element


def _bbox(box: Box) -> str:
    return "bbox {} {} {} {}".format(*box)


def _quoted(name: str) -> str:
    def escape(match: re.Match[str]) -> str:
        is_raw_byte = "\udc80" <= match[0] <= "\udcff"
        return quote(match[0], errors="surrogateescape" if is_raw_byte else "surrogatepass")

    return f'"{_SPECIAL.sub(escape, name)}"'
