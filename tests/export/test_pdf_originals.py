"""What happens to all that a PDF already holds."""

import base64
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name

from pagemill.errors import DocumentError
from pagemill.results import Page
from tests.documents import build
from tests.documents.build import add_page, place, save, text
from tests.export import made
from tests.export.made import PROSE, drawn, pdfium_texts, poppler_texts, to_pdf
from tests.support.needs import require

TEXT = " ".join(PROSE)
OLD = ["an older and worse reading"]


def scanned(folder, content=None, **options):
    image, page = drawn()
    pdf = pikepdf.new()
    add_page(pdf, content or place(), image)
    return save(pdf, folder, **options), page


def form(pdf, content, **resources):
    keys = {"Resources": Dictionary(Font=Dictionary(F=build.helvetica()), **resources)}
    return pdf.make_stream(content.encode(), Subtype=Name.Form, BBox=[0, 0, 300, 400], **keys)


def assert_looks_alike(first, second, index=0):
    assert np.array_equal(*(made.rendered(path, (300, 400), index) for path in (first, second)))


@pytest.mark.parametrize("wrapping", ["flate", "jpeg", "raw", "ascii85", "ascii85 jpeg"])
def test_image_streams_stay_byte_for_byte(tmp_path, wrapping):
    image, page = drawn()
    pdf = pikepdf.new()
    picture = build.image_object(pdf, image, jpeg="jpeg" in wrapping)
    if wrapping == "raw":
        picture.write(image.tobytes())
    elif "ascii85" in wrapping:
        data = base64.a85encode(picture.read_raw_bytes()) + b"~>"
        picture.write(data, filter=Array([Name.ASCII85Decode, picture.Filter]))
    add_page(pdf, place(), picture)
    source = save(pdf, tmp_path, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    path = to_pdf(source, [page])
    with pikepdf.open(path) as after:
        assert after.pages[0].Resources.XObject.I0.read_raw_bytes() == picture.read_raw_bytes()
    assert path.stat().st_size - source.stat().st_size < 4000


def test_bookmarks_links_forms_and_metadata_are_kept(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    first, second = add_page(pdf, place(), image), add_page(pdf, text(["born digital"]))
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[second.obj, Name.Fit])
    field = pdf.make_indirect(
        Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="who", V="Ada", Rect=[9, 9, 50, 20])
    )
    first.Annots, pdf.Root.AcroForm = [link, field], Dictionary(Fields=[field])
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    with pdf.open_metadata() as metadata:
        metadata["dc:title"] = "Ledger"
    source = save(pdf, tmp_path)
    with pikepdf.open(source) as before, pikepdf.open(to_pdf(source, [page, Page(2, "native")])) as after:
        assert after.Root.Outlines.First.Dest[0].objgen == after.pages[1].objgen
        assert after.pages[0].Annots[0].Dest[0].objgen == after.pages[1].objgen
        assert after.Root.AcroForm.Fields[0].V == "Ada"
        assert after.Root.Metadata.read_bytes() == before.Root.Metadata.read_bytes()
        assert dict(after.docinfo) == dict(before.docinfo)
        assert after.pages[1].Contents.read_bytes() == before.pages[1].Contents.read_bytes()


def test_a_pdf_without_a_read_page_is_copied(tmp_path):
    source = build.one_page(tmp_path, text())
    assert to_pdf(source, [Page(1, "native")]).read_bytes() == source.read_bytes()


def test_failed_and_unread_pages_stay_in_place_without_text(tmp_path):
    image, page = drawn(number=3)
    pdf = pikepdf.new()
    for _ in range(3):
        add_page(pdf, place(), image)
    source = save(pdf, tmp_path)
    path = to_pdf(source, [Page(2, "failed", error="crash: it crashed"), page])
    assert pdfium_texts(path) == poppler_texts(path) == ["", "", TEXT]
    assert_looks_alike(source, path, index=1)


@pytest.mark.parametrize(
    "layer", ["invisible", "transparent", "buried", "form", "nested", "inherited", "ours"]
)
def test_an_older_layer_is_replaced(tmp_path, layer):
    image, page = drawn()
    pdf = pikepdf.new()
    hidden = form(pdf, text(OLD, mode=3))
    content, extra = {
        "invisible": (place() + text(OLD, mode=3), hidden),
        "transparent": (place() + "/Clear gs " + text(OLD), hidden),
        "buried": (text(OLD) + place(), hidden),
        "form": (place() + "/I1 Do", hidden),
        "nested": (place() + "/I1 Do", form(pdf, "/Inner Do", XObject=Dictionary(Inner=hidden))),
        "inherited": (place() + "3 Tr /I1 Do", form(pdf, text(OLD).replace("0 Tr", ""))),
        "ours": (place(), hidden),
    }[layer]
    add_page(pdf, content, image, extra).Resources.ExtGState = Dictionary(Clear=Dictionary(ca=0))
    source = save(pdf, tmp_path)
    if layer == "ours":
        source = to_pdf(source, [drawn(OLD)[1]])
    assert pdfium_texts(source) == OLD
    path = to_pdf(source, [page])
    assert pdfium_texts(path) == poppler_texts(path) == [TEXT]
    assert_looks_alike(source, path)


def test_a_form_that_a_native_page_shares_keeps_its_text_there(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    first = add_page(pdf, place() + "/I1 Do", image, form(pdf, text(OLD, mode=3)))
    first.Resources = pdf.make_indirect(first.Resources)
    add_page(pdf, "", Resources=first.Resources, Contents=first.Contents)
    path = to_pdf(save(pdf, tmp_path), [page, Page(2, "native")])
    assert pdfium_texts(path) == poppler_texts(path) == [TEXT, *OLD]


@pytest.mark.parametrize("shares_a_line", [False, True])
def test_a_stamp_is_not_doubled(tmp_path, shares_a_line):
    source, page = scanned(tmp_path, place() + text(OLD, mode=3) + text(["BATES 000123"], x=200, y=20))
    stamp = made.box_line("BATES 00O123", 400, 744, pitch=11, height=16, block=1)
    if shares_a_line:
        stamp = made.box_line("Folio BATES 000123", 334, 744, pitch=11, height=16, block=1)
    path = to_pdf(source, [replace(page, lines=(*page.lines, stamp))])
    assert pdfium_texts(path) == poppler_texts(path) == [f"{TEXT}{' Folio' * shares_a_line} BATES 000123"]
    assert_looks_alike(source, path)


def test_text_with_a_broken_character_map_gets_its_reading(tmp_path):
    pdf = pikepdf.new()
    add_page(pdf, text(["cargo"]), font=build.mapped_font(pdf, dict(zip("cargo", "#$&@!", strict=True))))
    path = to_pdf(save(pdf, tmp_path), [made.result([made.box_line("cargo", 60, 86, 10, 18)])])
    assert "cargo" in pdfium_texts(path)[0]


def test_damaged_content_is_left_as_it_is(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    broken = pdf.make_stream(zlib.compress(text(OLD, mode=3).encode() + b" (open"), Filter=Name.FlateDecode)
    first = add_page(pdf, place(), image)
    first.Contents = Array([first.Contents, broken])
    warnings = []
    (path,) = made.export("pdf", save(pdf, tmp_path), [page], warnings=warnings)
    assert TEXT in pdfium_texts(path)[0]
    assert "page 1 is damaged" in warnings[0]


@pytest.mark.parametrize(("user", "revision"), [("", 4), ("sésame", 4), ("sésame", 6)])
def test_encryption_is_kept(tmp_path, user, revision):
    allow = pikepdf.Permissions(modify_other=False)
    source, page = scanned(
        tmp_path, encryption=pikepdf.Encryption(user=user, owner="own", R=revision, allow=allow)
    )
    (path,) = made.export("pdf", source, [page], password="sésame")
    assert pdfium_texts(path, user) == poppler_texts(path, "-opw", "own") == [TEXT]
    with pikepdf.open(path, password="own") as after:
        assert (after.encryption.R, after.allow.modify_other) == (revision, False)
    with pytest.raises(DocumentError, match="encrypted, which PDF/A forbids"):
        made.export("pdfa", source, [page], password="sésame")
    if user:
        with pytest.raises(DocumentError, match="--password"):
            made.export("pdf", source, [page])


def test_a_signature_is_broken_only_with_a_warning(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    add_page(pdf, place(), image)
    signature = Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents=b"0")
    pdf.Root.AcroForm = Dictionary(Fields=[pdf.make_indirect(Dictionary(FT=Name.Sig, T="s", V=signature))])
    source, warnings = save(pdf, tmp_path), []
    to_pdf(source, [Page(1, "native")], warnings=warnings)
    assert not warnings
    to_pdf(source, [page], warnings=warnings)
    assert "signature is not valid" in warnings[0]


def test_pdfa_says_why_not(tmp_path):
    source = build.one_page(tmp_path, text())
    with pytest.raises(DocumentError, match=r"(?i)PDF/A.*font"):
        made.export("pdfa", source, [Page(1, "native")])


@pytest.mark.slow
def test_pdfa_asks_verapdf_about_what_it_cannot_check_itself(tmp_path, monkeypatch):
    image, page = drawn()
    pdf = pikepdf.new()
    ramp = Dictionary(FunctionType=2, Domain=[0, 1], N=1)
    shading = Dictionary(ShadingType=2, ColorSpace=Name.DeviceGray, Coords=[0, 0, 9, 0], Function=ramp)
    add_page(pdf, place() + "/S sh", image).Resources.Shading = Dictionary(S=shading)
    del pdf.pages[0].Resources["/Font"]
    source = save(pdf, tmp_path)
    with monkeypatch.context() as patch, pytest.raises(DocumentError, match="Put veraPDF on PATH"):
        patch.setenv("PATH", str(tmp_path))
        made.export("pdfa", source, [page])
    require(shutil.which("verapdf"), "veraPDF")
    assert pdfium_texts(to_pdf(source, [page], "pdfa")) == [TEXT]
