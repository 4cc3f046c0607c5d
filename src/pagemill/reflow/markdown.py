"""Blocks as GitHub Flavored Markdown."""

import re
from collections.abc import Callable, Iterable, Iterator

from pagemill.reflow.blocks import Block, PageStart, blocks
from pagemill.reflow.escaping import markdown_inline, markdown_paragraph, single_line
from pagemill.reflow.html_table import header_rows, html_table
from pagemill.reflow.joining import Vocabulary
from pagemill.results import Page, Region

# Gives the URL of a figure's picture, or None if there is no picture.
PictureUrl = Callable[[Block], str | None]

_NOTES = {"footnote": "footnote", "marginal": "marginal note"}


def page_markdown(page: Page) -> str:
    """One page by itself, without its mark and without pictures."""
    found = blocks([page], Vocabulary([[line.text for line in page.lines]]))
    return "".join(markdown((block for block in found if isinstance(block, Block)), lambda figure: None))


def markdown(content: Iterable[PageStart | Block], picture_url: PictureUrl) -> Iterator[str]:
    """The text, a block at a time."""
    previous: PageStart | Block | None = None
    for block in content:
        text = _page_mark(block.page) if isinstance(block, PageStart) else _block(block, picture_url)
        yield ("" if previous is None else _separator(previous, block)) + text + "\n"
        previous = block


def _page_mark(page: Page) -> str:
    return f"<!-- page {page.number}{': failed, no text' * (page.status == 'failed')} -->"


def _separator(previous: PageStart | Block, block: PageStart | Block) -> str:
    numbers = [
        each.list_item[0]
        for each in (previous, block)
        if isinstance(each, Block) and each.region.kind == "list_item"
    ]
    match numbers:
        case [None, None]:
            return ""
        case [int(before), int(number)]:
            # A renderer counts on from a list's first number, so any other must begin a new list.
            return "" if number == before + 1 else "\n<!-- -->\n\n"
    return "\n"


def _block(block: Block, picture_url: PictureUrl) -> str:
    match kind := block.region.kind:
        case "heading":
            return f"{'#' * min(block.region.level or 1, 6)} {markdown_inline(block.text)}"
        case "list_item":
            number, _, text = block.list_item
            return f"{'-' if number is None else f'{number}.'} {markdown_paragraph(text)}"
        case "table" if block.region.cells:
            return _captioned(_table(block.region), block)
        case "figure":
            return _captioned(_figure(block, picture_url(block)), block)
        case "caption":
            return _caption(block.text)
        case "footnote" | "marginal":
            # GFM's own footnotes vanish unless the text refers to them.
            return f"<!-- {_NOTES[kind]} -->\n> {markdown_paragraph(block.text)}"
        case "formula":
            text = "\n".join(single_line(line.text) for line in block.lines)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}formula\n{text}\n{fence}"
    return markdown_paragraph(block.text)


def _caption(text: str) -> str:
    return f"*{markdown_inline(text)}*"


def _captioned(text: str, block: Block) -> str:
    if not block.caption:
        return text
    caption = _caption(block.caption)
    return f"{caption}\n\n{text}" if block.caption_is_first else f"{text}\n\n{caption}"


def _figure(block: Block, url: str | None) -> str:
    if url:
        return f"![{markdown_inline(block.description)}]({url})"
    return "<!-- figure -->" + (f"\n{markdown_paragraph(block.text)}" if block.text else "")


def _table(table: Region) -> str:
    if any(cell.row_span > 1 or cell.column_span > 1 for cell in table.cells):
        return html_table(table)
    rows = [[markdown_inline(text) for text in row] for row in table.rows]
    width = len(rows[0])
    # A pipe table must have a header, and a row of data is not to pass for one.
    head = rows.pop(0) if header_rows(table) else [""] * width
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * width, *rows))
