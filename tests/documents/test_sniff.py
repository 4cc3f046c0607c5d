import pytest

from pagemill.documents.sniff import HEAD_BYTES, skip_reason, sniff
from tests.documents.build import card, encoded


@pytest.mark.parametrize("kind", ["tiff", "jpeg", "png", "jpeg2000", "webp", "gif", "bmp", "avif", "pdf"])
def test_content_decides_whatever_the_name(kind):
    head = encoded(card(), kind)[:HEAD_BYTES]
    assert sniff(head) == kind
    assert [skip_reason(name, head) for name in ("0001", "scan.TXT", "scan.dat")] == [None] * 3


def test_a_pdf_may_start_with_junk():
    assert sniff(b"x" * 1000 + b"%PDF-1.4\n") == "pdf"


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("Thumbs.db", b"\xd0\xcf\x11\xe0"),
        ("._scan.pdf", b"\0\x05\x16\x07\0\x02"),
        ("._scan.tif", b""),
        (".DS_Store", b"\0\0\0\x01Bud1"),
        ("scan.tif.xml", b"<?xml version='1.0'?>"),
        ("report.txt", b"The header was\n%PDF-1.4\n"),
        ("notes", b"BMW parts, box 12, shelf 4"),
        ("batch.zip", b"PK\x03\x04 a.pdf%PDF-1.4\n"),
        ("lock", b""),
    ],
)
def test_litter_has_a_reason(name, head):
    assert skip_reason(name, head)


@pytest.mark.parametrize("name", ["a.PDF", "a.tiff", "a.Jpg", "a.jp2", "a.heic"])
@pytest.mark.parametrize("head", [b"", bytes(100), b"<html>404</html>"])
def test_a_damaged_scan_is_not_litter(name, head):
    assert sniff(head) is None
    assert skip_reason(name, head) is None
