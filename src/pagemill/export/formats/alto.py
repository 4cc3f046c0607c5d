"""ALTO 4.4: one file for a document, written a page at a time."""

from lxml import etree
from lxml.etree import Element, SubElement, _Element

from pagemill.export.formats import Create, elements
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.hyphenation import Hyphenation, hyphenations
from pagemill.page_structure import bounds
from pagemill.results import Box, Line, Page

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_ROOT = {
    f"{{{_XSI}}}schemaLocation": f"{_NAMESPACE} http://www.loc.gov/standards/alto/v4/alto-4-4.xsd",
    "SCHEMAVERSION": "4.4",
}


def write_alto(context: ExportContext, create: Create) -> None:
    # The engines and the reading order stand before the pages, so they take a pass of their own.
    steps: dict[elements.Attribution | None, str] = {}
    paragraphs: dict[int, int] = {}
    for page in context.pages():
        steps.setdefault(elements.attribution_of(page), f"step{len(steps) + 1}")
        if page.lines:
            paragraphs[page.number] = sum(map(len, elements.blocks(page)))

    with etree.xmlfile(create(""), encoding="UTF-8") as xml:
        xml.write_declaration()
        # The elements below are built without a namespace, and fall under this default one.
        with xml.element(f"{{{_NAMESPACE}}}alto", _ROOT, nsmap={None: _NAMESPACE, "xsi": _XSI}):
            xml.write("\n", _description(context, steps), pretty_print=True)
            if paragraphs:
                with xml.element("ReadingOrder"):
                    for number, count in paragraphs.items():
                        xml.write(_order(number, count), pretty_print=True)
            with xml.element("Layout"):
                for page in context.pages():
                    xml.write(_page(page, steps[elements.attribution_of(page)]), pretty_print=True)


def _description(context: ExportContext, steps: dict[elements.Attribution | None, str]) -> _Element:
    document = context.document
    description = Element("Description")
    SubElement(description, "MeasurementUnit").text = "pixel"
    source = SubElement(description, "sourceImageInformation")
    SubElement(source, "fileName").text = writable(document.path)
    if document.fingerprint:
        SubElement(
            source, "fileIdentifier", fileIdentifierLocation="SHA-256"
        ).text = document.fingerprint.sha256
    for engine, name in steps.items():
        step = SubElement(description, "Processing", ID=name)
        SubElement(step, "processingCategory").text = "contentGeneration"
        SubElement(step, "processingStepDescription").text = "OCR" if engine else "No OCR"
        if engine:
            facts = "; ".join(f"{key}={value}" for key, value in elements.engine_facts(engine))
            SubElement(step, "processingStepSettings").text = facts
        software = SubElement(step, "processingSoftware")
        SubElement(software, "softwareName").text = "pagemill"
        SubElement(software, "softwareVersion").text = elements.software_version()
    if context.missing:
        step = SubElement(description, "Processing", ID="missing_pages")
        SubElement(step, "processingStepDescription").text = context.missing.describe()
    return description


def _order(number: int, paragraphs: int) -> _Element:
    group = Element("OrderedGroup", ID=f"p{number}_order")
    for index in range(1, paragraphs + 1):
        SubElement(group, "ElementRef", ID=f"p{number}_order{index}", REF=f"p{number}_t{index}")
    return group


def _page(page: Page, step: str) -> _Element:
    name = f"p{page.number}"
    element = Element(
        "Page",
        ID=name,
        PHYSICAL_IMG_NR=str(page.number),
        WIDTH=str(page.width),
        HEIGHT=str(page.height),
        ROTATION=str(page.rotation),
        PAGECLASS=page.status,
        PROCESSINGREFS=step,
    )
    if detail := page.error or " ".join(page.flags):
        element.set("QUALITY_DETAIL", writable(detail))
    space = SubElement(element, "PrintSpace", _place((0, 0, page.width, page.height)))
    paragraphs = lines = 0
    broken = hyphenations(page)
    for index, block in enumerate(elements.blocks(page), 1):
        box = bounds(line for paragraph in block for line in paragraph)
        composed = SubElement(space, "ComposedBlock", _place(box), ID=f"{name}_b{index}")
        for paragraph in block:
            paragraphs += 1
            text = SubElement(composed, "TextBlock", _place(bounds(paragraph)), ID=f"{name}_t{paragraphs}")
            # A block without a rotation of its own inherits the page's.
            if (turn := elements.quarter_turn(paragraph[0])) or page.rotation:
                text.set("ROTATION", str(turn))
            for line in paragraph:
                lines += 1
                text.append(_line(line, f"{name}_l{lines}", broken[lines - 1]))
    return element


def _line(line: Line, name: str, broken: Hyphenation) -> _Element:
    element = Element("TextLine", _place(bounds([line])), ID=name)
    SubElement(SubElement(element, "Shape"), "Polygon", POINTS=" ".join(f"{x},{y}" for x, y in line.quad))
    for index, (word, is_spaced) in enumerate(elements.spaced_words(line), 1):
        facts = {"ID": f"{name}_w{index}", "CONTENT": writable(word.text), "WC": f"{word.confidence:.3f}"}
        SubElement(element, "String", facts | _place(word.box))
        if is_spaced:
            SubElement(element, "SP")
    _mark_hyphenation(element, broken)
    return element


def _mark_hyphenation(line: _Element, broken: Hyphenation) -> None:
    words = line.findall("String")
    for word, part, whole in (
        (words[0], "HypPart2", broken.continues),
        (words[-1], "HypPart1", broken.begins),
    ):
        if whole:
            word.attrib.update({"SUBS_TYPE": part, "SUBS_CONTENT": writable(whole)})
    if broken.hyphen:
        words[-1].set("CONTENT", words[-1].get("CONTENT", "")[:-1])
        SubElement(line, "HYP", CONTENT=broken.hyphen)


def _place(box: Box) -> dict[str, str]:
    left, top, right, bottom = box
    return {"HPOS": str(left), "VPOS": str(top), "WIDTH": str(right - left), "HEIGHT": str(bottom - top)}
