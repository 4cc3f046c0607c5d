import io
from contextlib import closing

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Name
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import STRIPBYTECOUNTS, STRIPOFFSETS

from pagemill.documents.pdf_keys import KeyReader
from pagemill.documents.reader import count_pages
from pagemill.documents.source import Source
from tests.documents.build import (
    add_page,
    card,
    distance,
    encoded,
    image_object,
    load,
    load_colour,
    one_page,
    place,
    refusal,
    save,
    scan,
    text,
    texts,
)


def as_a_viewer_shows(path, page):
    with pypdfium2.PdfDocument(path) as pdf:
        shown = pdf[0].render(scale=page.width / pdf[0].get_width() * 0.99999).to_pil()
    return shown.convert("L").resize((page.width, page.height))


@pytest.mark.parametrize("dpi", [96, 200, 400])
def test_a_scan_keeps_its_own_pixels(tmp_path, dpi):
    page = load(one_page(tmp_path, place(), scan(dpi=dpi)))
    assert page.dpi == pytest.approx(dpi, abs=0.3)
    assert distance(page.pixels, scan(dpi=dpi)) == 0


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "matrix",
    [(120, 0, 0, 80, 50, 60), (-120, 0, 0, 80, 170, 60), (0, 120, -80, 0, 130, 60), (0, 120, 80, 0, 50, 60)],
)
def test_turned_mirrored_and_cropped_scans_match_a_viewer(tmp_path, matrix, rotate):
    path = one_page(tmp_path, place(matrix), card(), Rotate=rotate, CropBox=[54, 50, 180, 170])
    page = load(path)
    assert (page.width, page.height) == ((120, 126) if rotate % 180 else (126, 120))
    assert distance(page.pixels, as_a_viewer_shows(path, page)) < 1
    assert distance(np.asarray(load_colour(path).convert("L")), page.pixels) == 0


@pytest.mark.parametrize("jpeg", [False, True])
@pytest.mark.parametrize("twist", ["none", "decode", "mask", "clip", "faded", "tilt"])
def test_whatever_changes_an_images_look_is_heeded(tmp_path, twist, jpeg):
    pdf = pikepdf.new()
    picture = card().resize((300, 400), Image.Resampling.NEAREST)
    keys = {"decode": {"Decode": [1, 0]}, "mask": {"SMask": image_object(pdf, picture)}}.get(twist, {})
    before = {"clip": "0 0 60 400 re W n ", "faded": "/G gs ", "tilt": "1 .05 -.05 1 0 0 cm "}.get(twist, "")
    added = add_page(pdf, before + place(), image_object(pdf, picture, jpeg=jpeg, **keys))
    added.Resources.ExtGState = {"/G": {"/ca": 0.4}}
    path = save(pdf, tmp_path)
    page = load(path)
    assert distance(page.pixels, as_a_viewer_shows(path, page)) < 1


def test_the_visible_page_is_the_cropbox_within_the_mediabox(tmp_path):
    page = load(one_page(tmp_path, place(), scan(), CropBox=[100, -50, 900, 300]))
    assert distance(page.pixels, scan().crop((200, 200, 600, 800))) == 0


def test_user_unit_counts_in_the_dpi(tmp_path):
    page = load(one_page(tmp_path, place(), scan(), UserUnit=4))
    assert (page.width, page.dpi) == (600, 36)
    page = load(one_page(tmp_path, text(), UserUnit=2))
    assert (page.width, page.dpi) == (2500, 300)


def test_a_scan_in_strips_or_in_a_form_keeps_its_resolution(tmp_path):
    strips = [scan().crop((0, top, 600, top + 40)) for top in range(0, 800, 40)]
    content = "".join(place((300, 0, 0, 20, 0, 380 - 20 * row), f"I{row}") for row in range(20))
    assert distance(load(one_page(tmp_path, content, *strips)).pixels, scan()) < 1

    pdf = pikepdf.new()
    inner = add_page(pdf, place(), scan()).as_form_xobject()
    add_page(pdf, place((0.5, 0, 0, 0.5, 0, 0)), inner, MediaBox=[0, 0, 150, 200])
    assert distance(load(save(pdf, tmp_path), 2).pixels, scan()) < 1


def test_print_in_a_fine_mask_is_not_rendered_coarsely(tmp_path):
    pdf = pikepdf.new()
    mask = image_object(pdf, ImageOps.invert(scan(dpi=300)))
    add_page(pdf, place(), image_object(pdf, Image.new("L", (75, 100)), SMask=mask))
    assert load(save(pdf, tmp_path)).dpi == 300


def test_resolution_has_bounds(tmp_path):
    assert load(one_page(tmp_path, place(), Image.new("L", (3, 4)))).dpi == 72
    assert load(one_page(tmp_path, place(), Image.new("L", (20_000, 4)))).height == 5000
    poster = load(one_page(tmp_path, text(), MediaBox=[0, 0, 14_400, 14_400]))
    assert poster.width * poster.height < 141e6


@pytest.mark.parametrize("fault", ["cut", "garbage", "huge", "content"])
@pytest.mark.parametrize("stamp", ["", text(["417"], y=10)], ids=["plain", "stamped"])
def test_one_bad_page_fails_alone(tmp_path, fault, stamp):
    pdf = pikepdf.new()
    image = image_object(pdf, scan(), jpeg=True)
    data = image.read_raw_bytes()
    image.write({"cut": data[:9000], "garbage": b"?" * 99}.get(fault, data), filter=Name.DCTDecode)
    if fault == "huge":
        image.Width = image.Height = 60_000
    bad = add_page(pdf, place() + stamp, image)
    if fault == "content":
        bad.Contents.write(b"\xff" * 50, filter=Name.FlateDecode)
    add_page(pdf, place(), scan())
    path = save(pdf, tmp_path, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    assert count_pages(path) == 2
    assert refusal(load, path, 1).code == ("too_large" if fault == "huge" else "damaged")
    assert distance(load(path, 2).pixels, scan()) == 0


def test_pages_lost_from_a_linearized_pdf_do_not_pass_as_blank(tmp_path):
    pdf = pikepdf.new()
    for _ in range(3):
        add_page(pdf, place(), scan())
    path = save(pdf, tmp_path, linearize=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert refusal(load, path, 3).code == "damaged"


@pytest.mark.parametrize("revision", [4, 6])
def test_passwords(tmp_path, revision):
    pdf = pikepdf.new()
    add_page(pdf, text(["Secret"]), UserUnit=2)
    path = save(pdf, tmp_path, encryption=pikepdf.Encryption(user="sésame", owner="boss", R=revision))
    assert refusal(count_pages, path).code == "password_required"
    for guess in ("barley", "\udcff"):
        error = refusal(count_pages, path, guess)
        assert error.code == "password_wrong"
        assert guess not in error.message
    for password in ("sésame", "boss"):
        page = load(path, password=password)
        assert (texts(page), page.width) == (["Secret"], 2500)


@pytest.mark.parametrize("password", [None, "meant for another file"])
def test_an_owner_password_does_not_stand_in_the_way(tmp_path, password):
    pdf = pikepdf.new()
    add_page(pdf, text(["Open"]))
    locks = pikepdf.Encryption(user="", owner="boss", allow=pikepdf.Permissions(extract=False))
    assert texts(load(save(pdf, tmp_path, encryption=locks), password=password)) == ["Open"]


def stamped(folder, content, picture, rect, *, flags=4, subtype=Name.Stamp):
    pdf = pikepdf.new()
    page = add_page(pdf, content)
    resources = {"/XObject": {"/I0": image_object(pdf, picture)}}
    look = pdf.make_stream(
        place((9, 0, 0, 9, 0, 0)).encode(), Subtype=Name.Form, BBox=[0, 0, 9, 9], Resources=resources
    )
    note = pikepdf.Dictionary(Subtype=subtype, Rect=rect, F=flags, AP={"/N": look})
    page.Annots = [pdf.make_indirect(note)]
    if subtype == Name.Widget:
        # A form's image field is a push button.
        page.Annots[0].FT, page.Annots[0].Ff, page.Annots[0].T = Name.Btn, 1 << 16, "picture"
        pdf.Root.AcroForm = pikepdf.Dictionary(Fields=page.Annots)
    return save(pdf, folder)


@pytest.mark.parametrize("subtype", [Name.Stamp, Name.Widget, Name.Square])
def test_a_scan_in_an_annotation_is_read(tmp_path, subtype):
    page = load(stamped(tmp_path, text(["Exhibit 4"]), scan(), [30, 0, 210, 240], subtype=subtype))
    assert page.pixels[page.height // 2 :].min() < 50


def test_a_scan_in_an_annotation_sets_the_resolution(tmp_path):
    assert load(stamped(tmp_path, "", scan(dpi=400), [0, 0, 300, 400])).dpi == pytest.approx(400, abs=1)


def test_a_hidden_scan_or_a_picture_without_print_leaves_a_page_native(tmp_path):
    for picture, flags in ((scan(), 2), (scan(), 32), (Image.linear_gradient("L"), 4)):
        path = stamped(tmp_path, text(["Exhibit 4"]), picture, [30, 0, 210, 240], flags=flags)
        assert texts(load(path)) == ["Exhibit 4"]


def patched(folder, dpi, side, *, stencil=True, **keys):
    """A ground at 72 dpi with a square bilevel patch, whose side is in points."""
    pdf = pikepdf.new()
    patch = image_object(pdf, Image.new("1", (side * dpi // 72,) * 2))
    if stencil:
        del patch.ColorSpace
        patch.ImageMask = True
    _, _, width, height = keys.get("MediaBox", (0, 0, 300, 400))
    content = place((width, 0, 0, height, 0, 0)) + place((side, 0, 0, side, 30, 30), "I1")
    add_page(pdf, content, Image.new("L", (width, height), 230), patch, **keys)
    return load(save(pdf, folder))


@pytest.mark.parametrize("stencil", [True, False])
@pytest.mark.parametrize("dpi", [300, 600])
def test_bilevel_patches_on_a_coarse_ground_set_the_resolution(tmp_path, dpi, stencil):
    assert patched(tmp_path, dpi, 36, stencil=stencil).dpi == dpi


def test_a_small_fine_patch_costs_little_memory(tmp_path):
    assert patched(tmp_path, 600, 12).dpi == 300
    assert patched(tmp_path, 2400, 12).dpi == 72
    assert patched(tmp_path, 600, 12, MediaBox=[0, 0, 2384, 3370]).pixels.size < 41e6


def test_a_fine_mask_inside_a_form_is_not_rendered_coarsely(tmp_path):
    pdf = pikepdf.new()
    mask = image_object(pdf, ImageOps.invert(scan(dpi=300)))
    inner = add_page(pdf, place(), image_object(pdf, Image.new("L", (75, 100)), SMask=mask)).as_form_xobject()
    add_page(pdf, "/I0 Do", inner)
    assert load(save(pdf, tmp_path), 2).dpi == 300


@pytest.mark.parametrize("black_is_1", [False, True])
@pytest.mark.parametrize("twist", ["none", "decode", "cut short", "padded rows"])
def test_a_group_4_scan_matches_a_viewer(tmp_path, black_is_1, twist):
    picture = scan().point(lambda grey: 255 * (grey > 128), "1")
    tiff = encoded(picture, "TIFF", compression="group4", strip_size=2**20)
    with Image.open(io.BytesIO(tiff)) as stored:
        (start,), (length,) = stored.tag_v2[STRIPOFFSETS], stored.tag_v2[STRIPBYTECOUNTS]
    pdf = pikepdf.new()
    image = image_object(pdf, picture, **({"Decode": [1, 0]} if twist == "decode" else {}))
    image.write(
        tiff[start : start + (length // 2 if twist == "cut short" else length)],
        filter=Name.CCITTFaxDecode,
        decode_parms=pikepdf.Dictionary(
            K=-1, Columns=picture.width, BlackIs1=black_is_1, EncodedByteAlign=twist == "padded rows"
        ),
    )
    add_page(pdf, place(), image)
    path = save(pdf, tmp_path)
    page = load(path)
    assert distance(page.pixels, as_a_viewer_shows(path, page)) < 1


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_jpeg_whose_colour_transform_is_set_outside_it_is_left_to_pdfium(tmp_path, is_listed):
    picture, pdf = scan().convert("RGB"), pikepdf.new()
    image, parameters = image_object(pdf, picture), pikepdf.Dictionary(ColorTransform=0)
    image.write(encoded(picture, "JPEG"), filter=Name.DCTDecode, decode_parms=parameters)
    if is_listed:
        image.Filter, image.DecodeParms = [Name.DCTDecode], [parameters]
    add_page(pdf, place(), image)
    path = save(pdf, tmp_path)
    with closing(Source(path)) as source, closing(KeyReader(source, None)) as keys:
        assert not keys.page(1).plain_images
