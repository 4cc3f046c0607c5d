"""The format csv: a file for each table."""

import csv
import io
import re

from pagemill.export.formats import Create, numbered_part
from pagemill.export.formats.cell_numbers import is_numeral
from pagemill.export.formats.context import ExportContext
from pagemill.reflow.escaping import single_line

# Excel also takes the full-width signs for the start of a formula.
_FORMULA_START = re.compile("[-=+@－＝＋＠]")


def write_csv(context: ExportContext, create: Create) -> None:
    tables = (region for page in context.pages() for region in page.regions if region.cells)
    number = 0
    for number, table in enumerate(tables, 1):
        text = io.StringIO()
        csv.writer(text).writerows([_field(cell) for cell in row] for row in table.rows)
        # Without the byte order mark, Excel reads the file in the system's code page.
        create(numbered_part("table", number)).write(text.getvalue().encode("utf-8-sig"))
    if not number:
        context.warn("No table was found, so there is no csv file.")


def _field(text: str) -> str:
    text = single_line(text)
    # A dash alone is how tables say "none".
    is_harmless = not _FORMULA_START.match(text) or text == "-" or is_numeral(text)
    return text if is_harmless else f"'{text}"
