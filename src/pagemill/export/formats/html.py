"""The format html: one file that needs no other, with its figures embedded."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice

from pagemill.export.formats import Create
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import software_version
from pagemill.export.formats.figures import FigureCropper
from pagemill.export.formats.language import is_right_to_left, language_tag, runs_leftwards
from pagemill.reflow.blocks import Block, PageStart, blocks
from pagemill.reflow.escaping import html_attribute, html_text
from pagemill.reflow.html_table import html_table
from pagemill.reflow.joining import Vocabulary

_HEAD = """<!DOCTYPE html>
<html lang="{language}">
<head>
<meta charset="utf-8">
<meta name="generator" content="pagemill {version}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ max-width: 50rem; margin: 2rem auto; padding: 0 1rem; font: 1.1rem/1.5 Georgia, serif; }}
table {{ margin: 1rem 0; border-collapse: collapse; font-size: 0.9em; }}
th, td {{ padding: 0.2em 0.5em; border: 1px solid #888; text-align: start; }}
caption, figcaption, .caption {{ padding: 0.3em 0; font-style: italic; text-align: start; }}
figure {{ margin: 1rem 0; }}
img {{ max-width: 100%; max-height: 90vh; }}
aside {{ margin: 1rem 0; padding: 0 1em; border-inline-start: 2px solid #888; font-size: 0.9em; }}
.labelled {{ list-style: none; }}
.formula {{ white-space: pre-wrap; text-align: center; }}
.page {{ margin: 1.5rem 0; border-top: 1px solid #888; font: 0.8rem sans-serif; text-align: end; }}
.page::after {{ content: attr(aria-label); }}
.missing {{ padding: 0.5em; border: 2px solid #b45309; }}
</style>
</head>
<body>
<main dir="auto">
"""


def write_html(context: ExportContext, create: Create) -> None:
    file, vocabulary = create(""), Vocabulary(context.line_texts())
    title = html_text(posixpath.basename(context.document.path))
    language = language_tag(vocabulary, next((page.languages for page in islice(context.pages(), 1)), ()))
    file.write(_HEAD.format(language=language, version=software_version(), title=title).encode())
    if context.missing:
        file.write(f"{_notice(context.missing.describe())}\n".encode())
    with closing(FigureCropper(context)) as cropper:
        for element in _elements(blocks(context.pages(), vocabulary), cropper):
            file.write(f"{element}\n".encode())
    file.write(b"</main>\n</body>\n</html>\n")


def _notice(text: str) -> str:
    # With a direction of its own, it does not decide the document's.
    return f'<p class="missing" role="note" lang="en" dir="ltr">{text}</p>'


def _elements(content: Iterable[PageStart | Block], cropper: FigureCropper) -> Iterator[str]:
    for list_tag, group in groupby(content, _list_tag):
        if list_tag:
            yield f"<{list_tag}>"
        for block in group:
            yield (
                _page_mark(block)
                if isinstance(block, PageStart)
                else _directed(_element(block, cropper), block)
            )
        if list_tag:
            yield f"</{list_tag[:2]}>"


def _directed(element: str, block: Block) -> str:
    """On a page with right-to-left text each element says which way it runs, as the first word may not."""
    if not any(line.direction == "rtl" for line in block.page.lines):
        return element
    is_leftwards = runs_leftwards(block.region) if block.region.cells else is_right_to_left(block.lines)
    return element.replace(">", f' dir="{"rtl" if is_leftwards else "ltr"}">', 1)


def _list_tag(block: PageStart | Block) -> str | None:
    if isinstance(block, PageStart) or block.region.kind != "list_item":
        return None
    number, has_bullet, _ = block.list_item
    return "ol" if number else "ul" if has_bullet else 'ul class="labelled"'


def _page_mark(start: PageStart) -> str:
    number = start.page.number
    mark = f'<div class="page" id="page-{number}" role="doc-pagebreak" aria-label="{number}"></div>'
    return mark + _notice(f"Page {number} could not be read.") * (start.page.status == "failed")


def _element(block: Block, cropper: FigureCropper) -> str:
    text = html_text(block.text)
    match block.region.kind:
        case "heading":
            level = min(block.region.level or 1, 6)
            return f"<h{level}>{text}</h{level}>"
        case "list_item":
            number, _, rest = block.list_item
            value = f' value="{number}"' if number else ""
            return f"<li{value}>{html_text(rest)}</li>"
        case "table" if block.region.cells:
            return html_table(block.region, block.caption)
        case "figure":
            return _figure(block, cropper)
        case "caption":
            return f'<p class="caption">{text}</p>'
        case "footnote":
            return f'<aside class="footnote" role="doc-footnote">{text}</aside>'
        case "marginal":
            return f'<aside class="marginal" role="note">{text}</aside>'
        case "formula":
            text = "\n".join(html_text(line.text) for line in block.lines)
            return f'<p class="formula">{text}</p>'
    return f"<p>{text}</p>"


def _figure(block: Block, cropper: FigureCropper) -> str:
    if figure := cropper.crop(block.page, block.region.box):
        content = f'<img alt="{html_attribute(block.description)}" src="{figure.data_url}">'
    else:
        content = _notice("The picture is not included.") + f"<p>{html_text(block.text)}</p>" * bool(
            block.text
        )
    caption = f"<figcaption>{html_text(block.caption)}</figcaption>" * bool(block.caption)
    return f"<figure>{caption + content if block.caption_is_first else content + caption}</figure>"
