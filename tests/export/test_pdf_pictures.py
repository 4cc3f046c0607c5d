"""Image files become PDFs with their own data, or else without loss, at their own size."""

import numpy as np
import pikepdf
import pytest
from PIL import Image, ImageCms

from pagemill.results import Page
from tests.documents import build
from tests.export import made
from tests.export.made import box_line, result, to_pdf

CARD = build.card()
COLOUR = Image.merge("RGB", (CARD, CARD.point(lambda v: 255 - v // 2), CARD.point(lambda v: v // 2)))
BILEVEL = CARD.convert("1", dither=Image.Dither.NONE)
DEEP = Image.fromarray(np.asarray(CARD, np.uint16) * 255 + 7)
VEILED = Image.merge("RGBA", (*COLOUR.split(), CARD.rotate(180)))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
G4 = {"compression": "group4"}
KEPT = {
    "grey.jpg": (CARD, {}),
    "progressive.jpg": (COLOUR, {"progressive": True, "icc_profile": SRGB}),
    "cmyk.jpg": (COLOUR.convert("CMYK"), {}),
    "colour.jp2": (COLOUR, {}),
    "bare.j2k": (CARD, {}),
    "fax.tif": (BILEVEL, G4),
    "white-zero.tif": (BILEVEL, G4 | {"tiffinfo": {262: 0}}),
    "strips.tif": (BILEVEL, G4 | {"tiffinfo": {278: 24}}),
    "jpeg.tif": (COLOUR, {"compression": "jpeg", "tiffinfo": {278: 32}}),
    "ycbcr.tif": (COLOUR.convert("YCbCr"), {"compression": "jpeg"}),
}
LOSSLESS = {
    "reversed.tif": (BILEVEL, G4 | {"tiffinfo": {266: 2}}),
    "bilevel.tif": (BILEVEL, {"compression": "tiff_lzw"}),
    "bilevel.png": (BILEVEL, {}),
    "colour.png": (COLOUR, {}),
    "palette.png": (COLOUR.quantize(4), {}),
    "palette.gif": (COLOUR.quantize(4), {}),
    "deep.png": (DEEP, {}),
    "deep.tif": (DEEP, {}),
    "veiled.png": (VEILED, {}),
    "colour.bmp": (COLOUR, {}),
    "colour.webp": (COLOUR, {"lossless": True}),
    "cmyk.tif": (COLOUR.convert("CMYK"), {}),
}


def saved(folder, name):
    image, options = (KEPT | LOSSLESS)[name]
    path = folder / name.replace(".", "_") / name
    path.parent.mkdir()
    image.save(path, **options)
    return path


def read(size=CARD.size):
    return [result([box_line("card", 8, 8)], size)]


def images(pdf):
    return list(pdf.pages[0].Resources.XObject.values())


def assert_shows(pdf, source):
    # Rendering resamples a little, and viewers turn CMYK into RGB more subtly than Pillow does.
    slack = 25 if "cmyk" in source.name else 2
    expected = build.load_colour(source)
    assert build.distance(np.asarray(made.rendered(pdf, expected.size)), expected) <= slack


@pytest.mark.parametrize("name", KEPT)
def test_compressed_data_is_embedded_as_it_is(tmp_path, name):
    source = saved(tmp_path, name)
    path, original = to_pdf(source, read()), source.read_bytes()
    if name.endswith(".tif"):
        with Image.open(source) as tiff:
            places = zip(tiff.tag_v2[273], tiff.tag_v2[279], strict=True)
        parts = [
            original[offset + 2 * ("jpeg" in tiff.info["compression"]) : offset + n] for offset, n in places
        ]
    else:
        parts = [original]
    with pikepdf.open(path) as pdf:
        assert len(images(pdf)) == len(parts)
        assert all(
            image.read_raw_bytes().endswith(part) for image, part in zip(images(pdf), parts, strict=True)
        )
    assert_shows(path, source)


@pytest.mark.parametrize("name", LOSSLESS)
def test_other_pictures_lose_nothing(tmp_path, name):
    source, warnings = saved(tmp_path, name), []
    path = to_pdf(source, read(), warnings=warnings)
    assert not warnings
    with pikepdf.open(path) as pdf:
        (image,) = images(pdf)
        if "deep" in name:
            assert image.read_bytes() == np.asarray(DEEP).astype(">u2").tobytes()
        elif "cmyk" in name:
            assert image.read_bytes() == COLOUR.convert("CMYK").tobytes()
        elif "veiled" in name:
            assert (image.read_bytes(), image.SMask.read_bytes()) == (
                COLOUR.tobytes(),
                VEILED.tobytes("raw", "A"),
            )
        else:
            embedded = pikepdf.PdfImage(image).as_pil_image().convert("RGB")
            assert np.array_equal(embedded, LOSSLESS[name][0].convert("RGB"))
    assert_shows(path, source)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.tif", G4), ("b.tif", {}), ("a.webp", {})])
def test_orientation_is_applied_by_placing_the_picture(tmp_path, orientation, name, options):
    exif = Image.Exif()
    exif[274] = orientation
    (BILEVEL if options else CARD).save(tmp_path / name, exif=exif, **options)
    assert_shows(to_pdf(tmp_path / name, [Page(1, "blank")]), tmp_path / name)


@pytest.mark.parametrize(
    ("dpi", "inches"), [((40, 40), (3, 2)), ((200, 100), (0.6, 0.8)), (None, (0.4, 80 / 300))]
)
def test_a_page_has_the_size_of_the_paper(tmp_path, dpi, inches):
    BILEVEL.save(tmp_path / "scan.tif", **({"dpi": dpi} if dpi else {}), **G4)
    with pikepdf.open(to_pdf(tmp_path / "scan.tif", read())) as pdf:
        assert [float(side) / 72 for side in list(pdf.pages[0].MediaBox)[2:]] == pytest.approx(inches)


def test_a_sheet_beyond_200_inches_gets_a_larger_unit(tmp_path):
    Image.new("1", (9000, 30), 1).save(tmp_path / "roll.tif", dpi=(30, 30), **G4)
    with pikepdf.open(to_pdf(tmp_path / "roll.tif", read((9000, 30)), "pdfa")) as pdf:
        assert (pdf.pages[0].UserUnit, pdf.pages[0].MediaBox[2]) == (2, 10_800)


def test_failed_and_unread_pages_stay_in_place(tmp_path):
    source, warnings = tmp_path / "scan.tif", []
    CARD.save(source, save_all=True, append_images=[CARD] * 3)
    pages = [
        Page(1, "failed", error="set aside after 3 attempts: engine_crash: it crashed"),
        Page(2, "failed", error="damaged: The TIFF is cut short"),
        result([box_line("card", 8, 8)], CARD.size, number=4),
    ]
    path = to_pdf(source, pages, warnings=warnings)
    assert made.pdfium_texts(path) == ["", "", "", "card"]
    with pikepdf.open(path) as pdf:
        assert [len(page.Resources.XObject) for page in pdf.pages] == [1, 0, 1, 1]
    assert warnings == ["An empty page stands for each picture that could not be read: 2."]


@pytest.mark.slow
def test_verapdf_accepts_every_kind_as_pdfa(tmp_path):
    warnings = []
    paths = [to_pdf(saved(tmp_path, name), read(), "pdfa", warnings=warnings) for name in KEPT | LOSSLESS]
    assert len(warnings) == 2 and all("CMYK" in warning for warning in warnings)
    image, page = made.drawn(degrees=3)
    pdf = pikepdf.new()
    build.add_page(pdf, build.place() + build.text(mode=3), image)
    pdf.Root.OpenAction = [pdf.pages[0].obj, pikepdf.Name.Fit]
    paths.append(to_pdf(build.save(pdf, tmp_path), [page], "pdfa"))
    assert made.verapdf_failures(paths) == []
