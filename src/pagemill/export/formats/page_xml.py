"""PAGE 2019: one file for each page."""

import posixpath
from collections.abc import Sequence
from datetime import UTC, datetime

from lxml import etree
from lxml.etree import _Element

from pagemill.export.formats import Create, elements, outlines, page_part
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.language import is_right_to_left, line_language
from pagemill.export.formats.outlines import Outline
from pagemill.export.formats.text_blocks import NestedRegion, TextBlock, areas, nested_regions
from pagemill.results import Box, Line, Page
from pagemill.volumes.files import PageFile

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_TEXT_TYPES = {
    "heading": "heading",
    "paragraph": "paragraph",
    "list_item": "paragraph",
    "caption": "caption",
    "footnote": "footnote",
    "marginal": "marginalia",
    "page_header": "header",
    "page_footer": "footer",
    "page_number": "page-number",
}
# The schema names languages in words. A line's `custom` has the tag of any.
_NAMES = (
    "am:Amharic ar:Arabic as:Assamese be:Belarusian bg:Bulgarian bn:Bengali bo:Tibetan cs:Czech da:Danish "
    "de:German dv:Divehi dz:Dzongkha el:Greek en:English es:Spanish fa:Persian fi:Finnish fr:French "
    "grc:Greek gu:Gujarati he:Hebrew hi:Hindi hu:Hungarian hy:Armenian it:Italian iu:Inuktitut "
    "ja:Japanese ka:Georgian kk:Kazakh km:Khmer kn:Kannada ko:Korean ky:Kyrgyz la:Latin lo:Lao "
    "mk:Macedonian ml:Malayalam mn:Mongolian mr:Marathi my:Burmese ne:Nepali nl:Dutch no:Norwegian "
    "or:Oriya pa:Punjabi pl:Polish ps:Pashto pt:Portuguese ro:Romanian ru:Russian sa:Sanskrit sd:Sindhi "
    "si:Sinhala sr:Serbian sv:Swedish ta:Tamil te:Telugu tg:Tajik th:Thai ti:Tigrinya tr:Turkish tt:Tatar "
    "ug:Uighur uk:Ukrainian ur:Urdu vi:Vietnamese yi:Yiddish yo:Yoruba zh:Chinese"
)
_LANGUAGE_NAMES = dict(entry.split(":") for entry in _NAMES.split())


def write_page_xml(context: ExportContext, create: Create) -> None:
    for page in context.pages():
        root = etree.Element(f"{{{_NAMESPACE}}}PcGts", nsmap={None: _NAMESPACE, "xsi": _XSI})
        root.set(f"{{{_XSI}}}schemaLocation", f"{_NAMESPACE} {_NAMESPACE}/pagecontent.xsd")
        file = context.page_file(page.number)
        _add_metadata(root, file, page)
        _add_page(root, file, page)
        xml = etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
        create(page_part(page.number)).write(xml)


def _add(parent: _Element, tag: str, **attributes: object) -> _Element:
    values = {key: str(value) for key, value in attributes.items()}
    return etree.SubElement(parent, f"{{{_NAMESPACE}}}{tag}", values)


def _add_metadata(root: _Element, file: PageFile, page: Page) -> None:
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
        "source": file.path,
        "sha256": file.sha256,
        "page": page.number,
        "status": page.status,
        "flags": " ".join(page.flags),
        "error": page.error,
    }
    for name, fact in facts.items():
        if fact:
            _add(metadata, "MetadataItem", type="other", name=name, value=writable(str(fact)))


def _add_page(root: _Element, file: PageFile, page: Page) -> None:
    element = _add(
        root,
        "Page",
        imageFilename=writable(posixpath.basename(file.path)),
        imageWidth=page.width,
        imageHeight=page.height,
        orientation=_signed(page.rotation),
    )
    if page.dpi:
        element.attrib.update(dict.fromkeys(("imageXResolution", "imageYResolution"), str(page.dpi)))
        element.set("imageResolutionUnit", "PPI")
    if not (regions := nested_regions(page)):
        return
    order = _add(_add(element, "ReadingOrder"), "OrderedGroup", id="order")
    sheet = outlines.of_box((0, 0, page.width, page.height))
    for index, area in enumerate(areas(regions)):
        for nested in area:
            name, region = f"r{nested.number}", nested.region
            _add(order, "RegionRefIndexed", index=nested.number - 1, regionRef=name)
            structure = f"type:{region.kind};" + f" level:{region.level};" * bool(region.level)
            custom = f"block {{index:{index};}} structure {{{structure}}}"
            _add_region(element, nested, name, sheet, page).set("custom", custom)


def _add_region(parent: _Element, nested: NestedRegion, name: str, sheet: Outline, page: Page) -> _Element:
    kind, rows = nested.region.kind, nested.region.rows
    if kind in _TEXT_TYPES:
        region = _add_text_region(parent, nested.blocks[0], name, sheet, page)
        region.set("type", _TEXT_TYPES[kind])
        return region
    tag = {"table": "TableRegion", "figure": "ImageRegion", "formula": "MathsRegion"}[kind]
    region = _add(parent, tag, id=name, **({"rows": len(rows), "columns": len(rows[0])} if rows else {}))
    shapes = (_outline(block.box, block.lines, sheet) for block in nested.blocks)
    points = [point for shape in (_outline(nested.box, (), sheet), *shapes) for point in shape]
    _add_coords(region, outlines.of_box(outlines.bounding_box(points)))
    for block in nested.blocks:
        part = f"r{block.cell.row}_c{block.cell.column}" if block.cell else "text"
        _add_text_region(region, block, f"{name}_{part}", sheet, page)
    return region


def _outline(box: Box, lines: Sequence[Line], sheet: Outline) -> Outline:
    """The rectangle around a box and lines, as far as they lie on the sheet."""
    shapes = (outlines.clip(shape, sheet) for shape in (outlines.of_box(box), *(line.quad for line in lines)))
    return outlines.of_box(outlines.bounding_box([point for shape in shapes for point in shape]))


def _add_text_region(parent: _Element, block: TextBlock, name: str, sheet: Outline, page: Page) -> _Element:
    lines = block.lines
    region = _add(parent, "TextRegion", id=name)
    _add_coords(region, _outline(block.box, lines, sheet))
    if cell := block.cell:
        place = {"rowIndex": cell.row, "columnIndex": cell.column}
        spans = {"rowSpan": cell.row_span, "colSpan": cell.column_span}
        _add(_add(region, "Roles"), "TableCellRole", **place, **spans, header=str(cell.header).lower())
    if not lines:
        return region
    region.set("orientation", str(_signed(elements.quarter_turn(lines[0]))))
    if is_right_to_left(lines):
        region.set("readingDirection", "right-to-left")
    shapes = [outlines.clip(line.quad, sheet) for line in lines]
    for row, (line, shape) in enumerate(zip(lines, shapes, strict=True)):
        element = _add(region, "TextLine", id=f"{name}_l{row + 1}", index=row)
        if line.direction == "rtl":
            element.set("readingDirection", "right-to-left")
        if language := line_language(line, page):
            element.set("custom", f"language {{tag:{language};}}")
            if language in _LANGUAGE_NAMES:
                element.set("primaryLanguage", _LANGUAGE_NAMES[language])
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
