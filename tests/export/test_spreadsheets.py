import csv

import openpyxl
import pytest

from pagemill.db.missing_pages import MissingPages
from tests.export.made import export
from tests.support.regions import page, table, text

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-2+3", "＝1"]


def workbook(tmp_path, *pages, **options):
    return openpyxl.load_workbook(export("xlsx", tmp_path / "scan.tif", pages, **options)[0])


@pytest.mark.parametrize(
    "column",
    [
        {"157 000": 157000, "-5": -5, "−7": -7, "0": 0, "12.5%": 0.125, ".5": 0.5},
        {"1,234": "1,234", "1.234": "1.234", "12": 12},
        {"1,234": 1234, "2.5": 2.5, "1.234": 1.234},
        {"1,234": 1.234, "2,5": 2.5, "1.234": 1234},
        {"1,234": 1234, "1,234,567": 1234567},
        {"0,123": 0.123, "4,567": 4.567},
        {"1,5": "1,5", "1.5": "1.5", "1,234": "1,234", "3": 3},
        {
            same: same
            for same in ("007", "01.5", "1234567890123456", "12 34", "1.", "1e5", "1.2.1874", "٣", "-")
        },
        {same: same for same in (*FORMULAS, "#N/A", "+4930123", "192.168.100.200")},
    ],
)
def test_only_plain_numbers_become_numbers(tmp_path, column):
    sheet = workbook(tmp_path, page(table(["1990"], *([cell] for cell in column)))).active
    assert [cell.value for cell in sheet["A"]] == ["1990", *column.values()]
    assert {cell.data_type for cell in sheet["A"]} <= {"s", "n"}


def test_each_table_has_a_sheet_with_its_merged_cells(tmp_path):
    rows = [("Pier", 2, 1), ("Tons", 1, 2), None], [None, "in", "out"], ["North\x01", "", "1.50"]
    pages = page(table(*rows, headers=2), table(["a"])), page(table(["b"]), number=3)
    book = workbook(tmp_path, *pages, missing=MissingPages(3, (2,)))
    assert book.sheetnames == ["Table 1 (page 1)", "Table 2 (page 1)", "Table 3 (page 3)", "Missing pages"]
    sheet = book.active
    assert set(map(str, sheet.merged_cells.ranges)) == {"A1:A2", "B1:C1"}
    assert list(sheet.values) == [("Pier", "Tons", None), (None, "in", "out"), ("North␁", None, 1.5)]
    assert sheet["B2"].font.bold and sheet["C3"].number_format == "0.00"
    assert "Failed: 2" in book["Missing pages"]["A1"].value


def test_a_workbook_without_tables_says_so(tmp_path):
    assert workbook(tmp_path, page(text("Prose"))).sheetnames == ["No tables"]


def test_csv_has_the_printed_text_and_no_formula(tmp_path):
    plain = ["-5", "-1,234.5", "007", 'é "a", b', "-", ""]
    paths = export("csv", tmp_path / "scan.tif", [page(table(plain, FORMULAS), table([("a", 1, 2), None]))])
    assert [path.name for path in paths] == ["scan-out.table-001.csv", "scan-out.table-002.csv"]
    with paths[0].open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [plain, [f"'{formula}" for formula in FORMULAS]]
    assert paths[1].read_bytes() == b"\xef\xbb\xbfa,\r\n"
