"""The format xlsx: a sheet for each table, each written out before the next is begun."""

from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from pagemill.export.formats import Create
from pagemill.export.formats.cell_numbers import cell_numbers
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import software_version
from pagemill.export.formats.language import runs_leftwards
from pagemill.reflow.escaping import single_line
from pagemill.results import Region

_NARROWEST, _WIDEST = 8, 60
_HEADER = Font(name="Calibri", size=11, bold=True)
_WRAPPED = Alignment(wrap_text=True, vertical="top")


def write_xlsx(context: ExportContext, create: Create) -> None:
    book = Workbook(write_only=True)
    book.properties.creator = f"pagemill {software_version()}"
    tables = ((page.number, region) for page in context.pages() for region in page.regions if region.cells)
    number = 0
    for number, (page, table) in enumerate(tables, 1):
        _fill(book.create_sheet(f"Table {number} (page {page})"), table)
        context.progress()
    if not number:
        book.create_sheet("No tables").append(["No table was found in this document."])
    if context.missing:
        book.create_sheet("Missing pages").append([context.missing.describe()])
    book.save(create(""))


def _fill(sheet: Any, table: Region) -> None:
    rows: list[list[object]] = [[None] * len(row) for row in table.rows]
    widths = [_NARROWEST] * len(rows[0])
    numbers = cell_numbers(table)
    if runs_leftwards(table):
        sheet.sheet_view.rightToLeft = True
    for cell in table.cells:
        if cell.row_span > 1 or cell.column_span > 1:
            right, bottom = cell.column + cell.column_span, cell.row + cell.row_span
            sheet.merged_cells.ranges.add(CellRange(None, cell.column + 1, cell.row + 1, right, bottom))
        if not (text := single_line(cell.text)):
            continue
        if number := numbers.get(cell):
            written = WriteOnlyCell(sheet, float(number.value))
            written.number_format = number.format
        else:
            written = WriteOnlyCell(sheet, text)
            # openpyxl takes "=1" for a formula and "#N/A" for an error. The format keeps it text if edited.
            written.data_type, written.number_format, written.alignment = "s", "@", _WRAPPED
        if cell.header:
            written.font = _HEADER
        if cell.column_span == 1:
            widths[cell.column] = max(widths[cell.column], min(len(text) * 5 // 4 + 2, _WIDEST))
        rows[cell.row][cell.column] = written
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    for row in rows:
        sheet.append(row)
    sheet.close()
