"""hOCR 1.2: one file for a document, which parses alike as XHTML and as HTML."""

import re
from urllib.parse import quote

from lxml import etree
from lxml.etree import Element, SubElement, _Element

from pagemill.db.documents import Document
from pagemill.export.formats import Create, elements
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.page_structure import bounds
from pagemill.results import Box, Line, Page

_XHTML = "http://www.w3.org/1999/xhtml"
_CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_poly ocrp_wconf"
# Readers split a title at semicolons and quotes, and know no way to escape them.
_SPECIAL = re.compile(r'[%;"\\\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')


def write_hocr(context: ExportContext, create: Create) -> None:
    with etree.xmlfile(create(""), encoding="UTF-8") as xml:
        xml.write_declaration()
        xml.write_doctype("<!DOCTYPE html>")
        with xml.element(f"{{{_XHTML}}}html", nsmap={None: _XHTML}):
            xml.write("\n", _head(context), pretty_print=True)
            with xml.element("body"):
                for page in context.pages():
                    xml.write("\n", _page(page, context.document))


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


def _page(page: Page, document: Document) -> _Element:
    properties = [
        f"image {_quoted(document.path)}",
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
    paragraphs = lines = 0
    for index, block in enumerate(elements.blocks(page), 1):
        box = bounds(line for paragraph in block for line in paragraph)
        element.append(area := _element("div", "ocr_carea", f"p{page.number}_b{index}", [_bbox(box)]))
        for paragraph in block:
            paragraphs += 1
            name = f"p{page.number}_t{paragraphs}"
            area.append(text := _element("p", "ocr_par", name, [_bbox(bounds(paragraph))]))
            for line in paragraph:
                lines += 1
                text.append(_line(line, f"p{page.number}_l{lines}"))
    return element


def _line(line: Line, name: str) -> _Element:
    properties = [_bbox(bounds([line])), "poly " + " ".join(f"{x} {y}" for x, y in line.quad)]
    if turn := elements.quarter_turn(line):
        properties.append(f"textangle {turn}")
    element = _element("span", "ocr_line", name, properties)
    element.text = None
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
