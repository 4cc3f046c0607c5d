"""What a PDF holds outside its pages is named in a warning."""

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from pagemill.documents.reader import inspect_file
from tests.documents.build import add_page, save, text


def cover(*attachments):
    pdf = pikepdf.new()
    add_page(pdf, text(["Cover"]))
    for name in attachments:
        pdf.attachments[name] = pikepdf.AttachedFileSpec(pdf, b"data", filename=name)
    return pdf


def warnings(pdf, folder, password=None, **options):
    count, found = inspect_file(save(pdf, folder, **options), password)
    assert count == 1
    return found


def test_a_portfolio_names_all_its_files(tmp_path):
    pdf = cover("a.pdf", "Köln.xml")
    pdf.Root.Collection = Dictionary()
    (warning,) = warnings(pdf, tmp_path, "key", encryption=pikepdf.Encryption(user="key", owner="key"))
    assert all(part in warning for part in ("portfolio", "a.pdf", "Köln.xml", "pdfdetach"))


def test_attached_documents_are_named_and_data_for_machines_is_not(tmp_path):
    assert warnings(cover("factur-x.xml", "Press.joboptions"), tmp_path) == ()
    pdf = cover("factur-x.xml", "scan.tif")
    pinned = pikepdf.AttachedFileSpec(pdf, b"data", filename="letter\x1b.pdf").obj
    pdf.pages[0].Annots = [Dictionary(Subtype=Name.FileAttachment, Rect=[0, 0, 9, 9], FS=pinned), None]
    (warning,) = warnings(pdf, tmp_path)
    assert "scan.tif, letter\ufffd.pdf" in warning
    assert "factur" not in warning


def test_a_long_list_of_files_is_cut_short(tmp_path):
    (warning,) = warnings(cover(*(f"{number:03}.pdf" for number in range(200))), tmp_path)
    assert "200 files" in warning
    assert len(warning) < 600


@pytest.mark.parametrize(
    ("needs_rendering", "has_fields", "is_dynamic"),
    [(True, False, True), (True, True, True), (False, False, True), (False, True, False)],
)
def test_a_dynamic_xfa_form_is_warned_of(tmp_path, caplog, needs_rendering, has_fields, is_dynamic):
    pdf = cover()
    fields = [pdf.make_indirect(Dictionary(FT=Name.Tx, T="name"))] * has_fields
    pdf.Root.AcroForm = Dictionary(Fields=fields, XFA=pdf.make_stream(b"<xdp/>"))
    pdf.Root.NeedsRendering = needs_rendering
    assert ["XFA" in warning for warning in warnings(pdf, tmp_path)] == [True] * is_dynamic
    assert "pip install" not in caplog.text
