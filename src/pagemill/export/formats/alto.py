"""ALTO, written a page at a time. Elements are built as version 4.4 in pixels, and then converted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from lxml import etree
from lxml.etree import Element, SubElement, _Element

from pagemill.export.formats import Create, elements
from pagemill.export.formats.alto_versions import (
    VERSIONS,
    convert_unit,
    downgrade_description,
    downgrade_page,
)
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.hyphenation import Hyphenation, hyphenations
from pagemill.export.formats.language import is_right_to_left, line_language, page_languages
from pagemill.export.formats.printed_numbers import printed_numbers
from pagemill.export.formats.text_blocks import NestedRegion, TextBlock, areas, nested_regions
from pagemill.export.formats.typography import ASSUMED_DPI, baseline, font_size
from pagemill.page_structure import bounds, union
from pagemill.results import Box, Cell, Line, Page, Region
from pagemill.volumes.files import PageFile

# A label and a description.
_Tag = tuple[str, str | None]


@dataclass
class _Head:
    """What stands before the pages, and so takes a pass of its own. `regions` are counts by page."""

    steps: dict[elements.Attribution | None, str] = field(default_factory=dict)
    regions: dict[int, int] = field(default_factory=dict)
    tags: dict[str, _Tag] = field(default_factory=dict)
    font_sizes: set[int] = field(default_factory=set)
    lacks_dpi: bool = False

    def note(self, page: Page) -> None:
        self.steps.setdefault(elements.attribution_of(page), f"step{len(self.steps) + 1}")
        self.lacks_dpi |= bool(page.width and not page.dpi)
        for nested in nested_regions(page):
            self.regions[page.number] = nested.number
            self.tags |= _region_tags(nested.region)
            self.font_sizes |= {font_size(block.lines, page) for block in nested.blocks if block.lines}
            for cell in nested.region.cells:
                self.tags |= _cell_tags(cell)


def write_alto(context: ExportContext, create: Create) -> None:
    head, images = _Head(), {}

    def noted(page: Page) -> Page:
        head.note(page)
        if context.volume:
            images[page.number] = context.page_file(page.number)
        return page

    numbers = printed_numbers(map(noted, context.pages()))
    description = _description(context, head.steps, images)
    if context.missing:
        step = SubElement(description, "Processing", ID="missing_pages")
        SubElement(step, "processingStepDescription").text = context.missing.describe()
    _write(context, create(""), description, head, context.pages(), numbers)


def write_page_alto(
    context: ExportContext, file: BinaryIO, page: Page, numbers: Mapping[int, str], image: PageFile
) -> None:
    """A file for one page. `numbers` are the printed ones."""
    head = _Head()
    head.note(page)
    _write(context, file, _description(context, head.steps, {page.number: image}), head, [page], numbers)


def _write(
    context: ExportContext,
    file: BinaryIO,
    description: _Element,
    head: _Head,
    pages: Iterable[Page],
    numbers: Mapping[int, str],
) -> None:
    version = VERSIONS[context.alto_version]
    if version.major < 4:
        downgrade_description(description)
    if head.lacks_dpi and context.alto_unit != "pixel":
        context.warn(f"A page states no resolution, so ALTO's {context.alto_unit} assume {ASSUMED_DPI} dpi.")
    with etree.xmlfile(file, encoding="UTF-8") as xml:
        xml.write_declaration()
        # The elements below are built without a namespace, and fall under this default one.
        with xml.element(f"{{{version.namespace}}}alto", version.root_attributes, nsmap=version.namespaces):
            xml.write("\n", description, pretty_print=True)
            if head.font_sizes:
                xml.write(_styles(head.font_sizes), pretty_print=True)
            if head.tags and version.major > 2:
                xml.write(_tags(head.tags), pretty_print=True)
            if head.regions and version.major > 3:
                with xml.element("ReadingOrder"):
                    for number, count in head.regions.items():
                        xml.write(_order(number, count), pretty_print=True)
            with xml.element("Layout"):
                for page in pages:
                    element = _page(page, head.steps[elements.attribution_of(page)], numbers.get(page.number))
                    convert_unit(element, context.alto_unit, page.dpi or ASSUMED_DPI)
                    if version.major < 4:
                        downgrade_page(element, version.major)
                    xml.write(element, pretty_print=True)


def _description(
    context: ExportContext, steps: dict[elements.Attribution | None, str], images: dict[int, PageFile]
) -> _Element:
    description = Element("Description")
    SubElement(description, "MeasurementUnit").text = context.alto_unit
    description.append(_source_images(context, images))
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
    return description


def _styles(font_sizes: set[int]) -> _Element:
    element = Element("Styles")
    for size in sorted(font_sizes):
        SubElement(element, "TextStyle", ID=f"size{size}", FONTSIZE=str(size))
    return element


def _source_images(context: ExportContext, images: dict[int, PageFile]) -> _Element:
    """ALTO has one fileName, so the images of several pages are identifiers, each under its page's ID."""
    path, known = context.document.path, context.document.fingerprint
    identifiers = {"SHA-256": known.sha256 if known else None}
    if len(images) == 1:
        (image,) = images.values()
        path, identifiers = image.path, {"SHA-256": image.sha256}
    else:
        identifiers |= {f"p{number}": image.path for number, image in images.items()}
    source = Element("sourceImageInformation")
    SubElement(source, "fileName").text = writable(path)
    for location, value in identifiers.items():
        if value:
            SubElement(source, "fileIdentifier", fileIdentifierLocation=location).text = writable(value)
    return source


def _region_tags(region: Region) -> dict[str, _Tag]:
    if region.kind == "heading" and region.level:
        return {f"heading_{region.level}": ("heading", f"level {region.level}")}
    return {region.kind: (region.kind, None)}


def _cell_tags(cell: Cell) -> dict[str, _Tag]:
    """ALTO has no attributes for cells."""
    label = "header_cell" if cell.header else "cell"
    tags: dict[str, _Tag] = {label: (label, None)}
    for name, span in (("row_span", cell.row_span), ("column_span", cell.column_span)):
        if span > 1:
            tags[f"{name}_{span}"] = name, str(span)
    return tags


def _tags(tags: dict[str, _Tag]) -> _Element:
    element = Element("Tags")
    for name, (label, description) in tags.items():
        tag = SubElement(element, "LayoutTag", ID=name, LABEL=label)
        if description:
            tag.set("DESCRIPTION", description)
    return element


def _order(number: int, regions: int) -> _Element:
    group = Element("OrderedGroup", ID=f"p{number}_order")
    for index in range(1, regions + 1):
        SubElement(group, "ElementRef", ID=f"p{number}_order{index}", REF=f"p{number}_t{index}")
    return group


def _page(page: Page, step: str, printed_number: str | None) -> _Element:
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
    if printed_number:
        element.set("PRINTED_IMG_NR", printed_number)
    page = replace(page, languages=page_languages(page))
    if languages := _languages(page.lines, page):
        element.set("LANG", languages[0])
    if languages[1:]:
        element.set("OTHERLANGS", " ".join(languages[1:]))
    regions = nested_regions(page)
    space = _print_space(element, page, regions)
    blocks = (block for nested in regions for block in nested.blocks)
    # Each block counts as a paragraph, so that no word goes on in the next cell.
    lines = tuple(replace(line, paragraph=n) for n, block in enumerate(blocks) for line in block.lines)
    broken = zip(lines, hyphenations(replace(page, lines=lines)), strict=True)
    written = (_line(line, f"{name}_l{n}", parts, page) for n, (line, parts) in enumerate(broken, 1))
    for index, area in enumerate(areas(regions), 1):
        parent = space
        if area[0].is_text:
            box = union(nested.box for nested in area)
            parent = SubElement(space, "ComposedBlock", _place(box), ID=f"{name}_b{index}")
        for nested in area:
            parent.append(child := _region(nested, f"{name}_t{nested.number}", page, written))
            child.set("TAGREFS", " ".join(_region_tags(nested.region)))
    return element


def _print_space(parent: _Element, page: Page, regions: list[NestedRegion]) -> _Element:
    """It holds running heads too, as many viewers read nothing outside it."""
    width, height = page.width, page.height
    if not regions:
        return SubElement(parent, "PrintSpace", _place((0, 0, width, height)))
    box = union(nested.box for nested in regions)
    left, top, right, bottom = (
        max(0, min(n, most)) for n, most in zip(box, (width, height) * 2, strict=True)
    )
    SubElement(parent, "TopMargin", _place((0, 0, width, top)))
    SubElement(parent, "LeftMargin", _place((0, top, left, bottom)))
    SubElement(parent, "RightMargin", _place((right, top, width, bottom)))
    SubElement(parent, "BottomMargin", _place((0, bottom, width, height)))
    return SubElement(parent, "PrintSpace", _place((left, top, right, bottom)))


def _languages(lines: Iterable[Line], page: Page) -> list[str]:
    """That of most lines first."""
    counts = Counter(filter(None, (line_language(line, page) for line in lines)))
    return [language for language, _ in counts.most_common()]


def _region(nested: NestedRegion, name: str, page: Page, lines: Iterator[_Element]) -> _Element:
    """Takes its own lines from `lines`."""
    if nested.is_text:
        return _text_block(nested.blocks[0], name, page, lines)
    is_figure = nested.region.kind == "figure"
    if is_figure and not nested.blocks:
        return Element("Illustration", _place(nested.box), ID=name)
    element = Element(
        "ComposedBlock", _place(nested.box), ID=name, TYPE="illustration" if is_figure else "table"
    )
    if is_figure:
        SubElement(element, "Illustration", _place(nested.region.box), ID=f"{name}_picture")
    for block in nested.blocks:
        part = f"r{block.cell.row}_c{block.cell.column}" if block.cell else "text"
        element.append(_text_block(block, f"{name}_{part}", page, lines))
    return element


def _text_block(block: TextBlock, name: str, page: Page, lines: Iterator[_Element]) -> _Element:
    element = Element("TextBlock", _place(block.box), ID=name)
    # A block without a rotation of its own inherits the page's.
    if block.lines and ((turn := elements.quarter_turn(block.lines[0])) or page.rotation):
        element.set("ROTATION", str(turn))
    if block.lines:
        element.set("STYLEREFS", f"size{font_size(block.lines, page)}")
    if languages := _languages(block.lines, page):
        element.set("LANG", languages[0])
    if is_right_to_left(block.lines):
        element.set("BASEDIRECTION", "rtl")
    if block.cell:
        element.set("TAGREFS", " ".join(_cell_tags(block.cell)))
    element.extend([next(lines) for _ in block.lines])
    return element


def _line(line: Line, name: str, broken: Hyphenation, page: Page) -> _Element:
    element = Element("TextLine", _place(bounds([line])), ID=name)
    if line.direction != "ttb":
        element.set("BASELINE", " ".join(f"{x},{y}" for x, y in baseline(line, page)))
    if language := line_language(line, page):
        element.set("LANG", language)
    if line.direction == "rtl":
        element.set("BASEDIRECTION", "rtl")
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
