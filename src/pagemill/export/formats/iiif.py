"""The format iiif: a Presentation 3 manifest, written a canvas at a time, and an image for each page."""

import heapq
import html
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from pagemill.export.formats import DESCRIBING_LABELS, FORMATS, Create
from pagemill.export.formats.contents import Section, contents
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import writable
from pagemill.export.formats.language import is_right_to_left, line_language, page_languages
from pagemill.export.formats.web_images import WebImages
from pagemill.page_structure import bounds
from pagemill.results import Page

_Resource = dict[str, Any]
# A canvas must have a size. This is for a first page that has none.
_A4 = 2480, 3508


def write_iiif(context: ExportContext, create: Create) -> None:
    stem = context.iiif_base_url + quote(context.output_name(), errors="surrogateescape")
    url, found = stem + FORMATS["iiif"].suffix, contents(context.pages())
    file = create("")
    file.write(_encoded(_description(context, url)).removesuffix(b"}") + b', "items": [')
    numbers: list[int] = []
    leftwards = 0
    with closing(WebImages(context)) as images:
        for page in _in_place(context):
            canvas = _canvas(page, url, found.printed_numbers.get(page.number))
            if page.status != "failed":
                image = images.add(page)
                body = {"id": stem + image.ending, "type": "Image", "format": image.media_type}
                _paint(canvas, body | {"width": image.size[0], "height": image.size[1]})
            file.write((b",\n" if numbers else b"\n") + _encoded(canvas))
            numbers.append(page.number)
            if page.lines:
                leftwards += 1 if is_right_to_left(page.lines) else -1
    rest: _Resource = {"viewingDirection": "right-to-left" if leftwards > 0 else "left-to-right"}
    if sections := found.sections(numbers[-1]):
        rest["structures"] = [_range(section, url, numbers) for section in sections]
    file.write(b"\n], " + _encoded(rest).removeprefix(b"{") + b"\n")


def _description(context: ExportContext, url: str) -> _Resource:
    manifest: _Resource = {
        "@context": "http://iiif.io/api/presentation/3/context.json",
        "id": url,
        "type": "Manifest",
        "label": _text(context.title),
    }
    facts = {name.title(): context.labels.get(name) for name in DESCRIBING_LABELS}
    if metadata := [{"label": {"en": [name]}, "value": _text(_inert(v))} for name, v in facts.items() if v]:
        manifest["metadata"] = metadata
    if context.missing:
        manifest["summary"] = {"en": [context.missing.describe()]}
    return manifest


def _in_place(context: ExportContext) -> Iterator[Page]:
    """With the pages that were not read. Those and the failed ones take the size of the page before."""
    unread = (Page(number, "failed") for number in context.missing.unread)
    size = _A4
    for page in heapq.merge(context.pages(), unread, key=lambda page: page.number):
        size = (page.width, page.height) if page.width and page.height else size
        yield replace(page, width=size[0], height=size[1], languages=page_languages(page))


def _canvas(page: Page, url: str, printed_number: str | None) -> _Resource:
    name = f"{url}/canvas/{page.number}"
    canvas: _Resource = {
        "id": name,
        "type": "Canvas",
        "label": _text(printed_number or f"[{page.number}]"),
        "width": page.width,
        "height": page.height,
        "items": [],
    }
    if page.status == "failed":
        canvas["summary"] = {"en": ["This page was not read."]}
    if lines := list(_lines(page, name)):
        canvas["annotations"] = [{"id": f"{name}/text", "type": "AnnotationPage", "items": lines}]
    return canvas


def _lines(page: Page, canvas: str) -> Iterator[_Resource]:
    for index, line in enumerate(page.lines, 1):
        left, top, right, bottom = bounds([line])
        left, top = max(0, min(left, page.width - 1)), max(0, min(top, page.height - 1))
        width, height = max(1, min(right, page.width) - left), max(1, min(bottom, page.height) - top)
        body = {"type": "TextualBody", "value": writable(line.text), "format": "text/plain"}
        if language := line_language(line, page):
            body["language"] = language
        yield _annotation(
            f"{canvas}/text/{index}", "supplementing", body, f"{canvas}#xywh={left},{top},{width},{height}"
        )


def _paint(canvas: _Resource, image: _Resource) -> None:
    name = canvas["id"]
    painting = _annotation(f"{name}/image/1", "painting", image, name)
    canvas["items"].append({"id": f"{name}/image", "type": "AnnotationPage", "items": [painting]})


def _annotation(name: str, motivation: str, body: _Resource, target: str) -> _Resource:
    return {"id": name, "type": "Annotation", "motivation": motivation, "body": body, "target": target}


def _range(section: Section, url: str, numbers: list[int]) -> _Resource:
    """Its pages up to where its first part begins, and then its parts."""
    own = replace(section, last_page=section.parts[0].heading.page) if section.parts else section
    canvases = [{"id": f"{url}/canvas/{number}", "type": "Canvas"} for number in own.pages(numbers)]
    return {
        "id": f"{url}/range/{section.index}",
        "type": "Range",
        "label": _text(section.heading.title),
        "items": [*canvases, *(_range(part, url, numbers) for part in section.parts)],
    }


def _text(value: str) -> dict[str, list[str]]:
    return {"none": [writable(value)]}


def _inert(value: str) -> str:
    """Viewers take tags in a metadata value for HTML."""
    return f"<span>{html.escape(value)}</span>" if "<" in value else value


def _encoded(resource: _Resource) -> bytes:
    return json.dumps(resource, ensure_ascii=False).encode()
