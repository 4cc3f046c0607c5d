"""PAGE 2019: one file for each page, with a region for each paragraph."""

import posixpath
from datetime import UTC, datetime

from lxml import etree
from lxml.etree import _Element

from pagemill.db.documents import Document
from pagemill.export.formats import Create, elements, outlines, page_part
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import Paragraph, writable
from pagemill.export.formats.outlines import Outline
from pagemill.results import Page

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"


def write_page_xml(context: ExportContext, create: Create) -> None:
    for page in context.pages():
        root = etree.Element(f"{{{_NAMESPACE}}}PcGts", nsmap={None: _NAMESPACE, "xsi": _XSI})
        root.set(f"{{{_XSI}}}schemaLocation", f"{_NAMESPACE} {_NAMESPACE}/pagecontent.xsd")
        _add_metadata(root, context.document, page)
        _add_page(root, context.document, page)
        xml = etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
        create(page_part(page.number)).write(xml)


def _add(parent: _Element, tag: str, **attributes: object) -> _Element:
    values = {key: str(value) for key, value in attributes.items()}
    return etree.SubElement(parent, f"{{{_NAMESPACE}}}{tag}", values)


def _add_metadata(root: _Element, document: Document, page: Page) -> None:
    metadata = _add(root, "Metadata")
    _add(metadata, "Creator").text = f"pagemill {elements.software_version()}"
    for tag in ("Created", "LastChange"):
        _add(metadata, tag).text = datetime.now(UTC).isoformat(timespec="seconds")
    if engine := elements.attribution_of(page):
        step = _add(metadata, "MetadataItem", type="processingStep", name="recognition", value="pagemill")
        labels = _add(step, "Labels")
        for name, value in elements.engine_facts(engine):
            _add(labels, "Label", type=name, value=value)
    facts = {
        "source": document.path,
        "sha256": document.fingerprint and document.fingerprint.sha256,
        "page": page.number,
        "status": page.status,
        "flags": " ".join(page.flags),
        "error": page.error,
    }
    for name, fact in facts.items():
        if fact:
            _add(metadata, "MetadataItem", type="other", name=name, value=writable(str(fact)))


def _add_page(root: _Element, document: Document, page: Page) -> None:
    element = _add(
        root,
        "Page",
        imageFilename=writable(posixpath.basename(document.path)),
        imageWidth=page.width,
        imageHeight=page.height,
        orientation=_signed(page.rotation),
    )
    if page.dpi:
        element.attrib.update(dict.fromkeys(("imageXResolution", "imageYResolution"), str(page.dpi)))
        element.set("imageResolutionUnit", "PPI")
    if not page.lines:
        return
    order = _add(_add(element, "ReadingOrder"), "OrderedGroup", id="order")
    sheet = outlines.of_box((0, 0, page.width, page.height))
    count = 0
    for number, block in enumerate(elements.blocks(page), 1):
        for paragraph in block:
            _add(order, "RegionRefIndexed", index=count, regionRef=f"r{count + 1}")
            count += 1
            _add_region(element, paragraph, f"r{count}", sheet).set(
                "custom", f"block {{index:{number - 1};}}"
            )


def _add_region(parent: _Element, lines: Paragraph, name: str, sheet: Outline) -> _Element:
    shapes = [outlines.clip(line.quad, sheet) for line in lines]
    region = _add(parent, "TextRegion", id=name, type="paragraph")
    region.set("orientation", str(_signed(elements.quarter_turn(lines[0]))))
    _add_coords(
        region, outlines.of_box(outlines.bounding_box([point for shape in shapes for point in shape]))
    )
    for row, (line, shape) in enumerate(zip(lines, shapes, strict=True)):
        element = _add(region, "TextLine", id=f"{name}_l{row + 1}", index=row)
        _add_coords(element, shape)
        for index, (word, _) in enumerate(elements.spaced_words(line), 1):
            child = _add(element, "Word", id=f"{name}_l{row + 1}_w{index}")
            _add_coords(child, outlines.clip(outlines.of_box(word.box), shape))
            _add_text(child, word.text, word.confidence)
        _add_text(element, line.text, line.confidence)
    confidence = sum(line.confidence for line in lines) / len(lines)
    _add_text(region, "\n".join(line.text for line in lines), confidence)
    return region


def _add_text(parent: _Element, text: str, confidence: float) -> None:
    _add(_add(parent, "TextEquiv", conf=f"{confidence:.3f}"), "Unicode").text = writable(text)


def _add_coords(parent: _Element, outline: Outline) -> None:
    _add(parent, "Coords", points=" ".join(f"{x},{y}" for x, y in outline))


def _signed(degrees: int) -> int:
    return degrees - 360 if degrees > 180 else degrees
