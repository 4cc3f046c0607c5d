"""A table as HTML, for the `html` format and for Markdown where cells span."""

from pagemill.reflow.escaping import html_text
from pagemill.results import Cell, Region


def header_rows(table: Region) -> int:
    """How many rows at the top hold only headers and empty cells. No cell spans out of them."""
    count = 0
    for end in range(1, len(table.rows) + 1):
        above = [cell for cell in table.cells if cell.row < end]
        last = [cell for cell in above if cell.row + cell.row_span >= end]
        if any(cell.text and not cell.header for cell in last) or not any(cell.header for cell in last):
            break
        if all(cell.row + cell.row_span <= end for cell in last):
            count = end
    return count


def html_table(table: Region, caption: str = "") -> str:
    """It has no empty line, which would end it in Markdown."""
    head = header_rows(table)
    rows = ["" for _ in table.rows]
    for cell in table.cells:
        rows[cell.row] += _cell(cell, is_in_head=cell.row < head)
    lines = ["<table>"]
    if caption:
        lines.append(f"<caption>{html_text(caption)}</caption>")
    for tag, group in (("thead", rows[:head]), ("tbody", rows[head:])):
        if group:
            lines += [f"<{tag}>", *(f"<tr>{row}</tr>" for row in group), f"</{tag}>"]
    return "\n".join([*lines, "</table>"])


def _cell(cell: Cell, is_in_head: bool) -> str:
    spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
    attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
    # An empty header would be announced as one, and say nothing.
    if not (cell.header and cell.text):
        return f"<td{attributes}>{html_text(cell.text)}</td>"
    scope = "col" if is_in_head or cell.column else "row"
    return f'<th scope="{scope}"{attributes}>{html_text(cell.text)}</th>'
