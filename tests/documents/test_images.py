import base64
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from pagemill.documents.limits import MAX_PIXELS
from pagemill.documents.reader import count_pages
from tests.documents.build import card, distance, encoded, load, load_colour, one_page, place, refusal, scan

# card() with orientation 6, encoded once with pillow-heif, since pi-heif only decodes.
TURNED_CARD_HEIC = """
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9j
AAAAAERAAAIAAQAAAAABxQABAAAAAAAAAIsAAgAAAAACUAABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAA
ABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNg
AAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoDyBRZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAH
RAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAAB4AAAAUAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAA
AAAAAAABAAEFgQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAALdtZGF0AAAAhygBrwngFd81IPGQMoP93F9X//o/8t4ZqblCwHcm
5o5ii+9Q6cZB3yKNWea4AAADAAADAIeJRKTa6ws6Oa7ZZao6Oe0pMqH//+0bezkqoQyqBJyrpYKvLufXX0LvSDYAgoEpAA8ywUskOMz97NMY
VVmB8gA2eMHHHTvNStxugxWogG+HeAAHTAAAAAZFeGlmAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA==
"""


@pytest.fixture
def saved(tmp_path):
    def save(image, kind, cut=None, **options):
        path = tmp_path / "scan.dat"
        path.write_bytes(encoded(image, kind, **options)[:cut])
        return path

    return save


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[("TIFF", mode) for mode in ("L", "LA", "P", "RGB", "CMYK", "F", "I")],
        *[(kind, "RGB") for kind in ("JPEG2000", "WEBP", "GIF", "BMP", "PPM", "AVIF")],
    ],
)
def test_formats_and_modes_give_the_same_picture(saved, kind, mode):
    path = saved(card().convert(mode), kind)
    assert count_pages(path) == 1
    assert distance(load(path).pixels, card()) < 2
    assert distance(np.asarray(load_colour(path)), card().convert("RGB")) < 2


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG2000"])
def test_deep_grey_is_scaled(saved, kind, bits):
    deep = Image.fromarray(np.asarray(card()).astype(np.uint16) << (bits - 8))
    assert distance(load(saved(deep, kind)).pixels, card()) == 0


def test_transparency_lies_on_white(saved):
    ink = Image.new("RGBA", card().size)
    ink.putalpha(ImageOps.invert(card()))
    assert distance(load(saved(ink, "PNG")).pixels, card()) < 1
    assert load(saved(card().convert("P"), "GIF", transparency=0)).pixels.min() == 128


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(saved, kind, orientation):
    expected = card()
    expected.getexif()[274] = orientation
    path = saved(card(), kind, exif=expected.getexif().tobytes())
    assert distance(load(path).pixels, ImageOps.exif_transpose(expected)) < 2
    assert ImageOps.exif_transpose(load_colour(path)).size == ImageOps.exif_transpose(expected).size


def test_broken_exif_is_ignored(saved):
    assert distance(load(saved(card(), "JPEG", exif=b"Exif\0\0nonsense")).pixels, card()) < 2


def test_dpi_is_given_only_when_the_file_states_it(saved):
    assert load(saved(card(), "PNG", dpi=(300, 300))).dpi == 300
    assert [load(saved(card(), kind)).dpi for kind in ("PNG", "JPEG", "TIFF")] == [None] * 3


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "MPO"])
def test_further_frames_are_not_pages(saved, kind):
    first = card().convert("RGB")
    path = saved(first, kind, save_all=True, append_images=[ImageOps.invert(first)])
    assert count_pages(path) == 1
    assert distance(load(path).pixels, card()) < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "JPEG2000", "WEBP", "GIF", "BMP", "TIFF"])
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_file_cut_short_fails(saved, kind, share):
    image = scan(dpi=72)
    path = saved(image, kind, cut=int(len(encoded(image, kind)) * share))
    assert refusal(load, path).code == "damaged"


def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(saved):
    assert distance(load(saved(card(), "JPEG", cut=-2)).pixels, card()) < 2


def test_too_many_pixels_are_refused_from_the_header(saved):
    path = saved(card(), "PNG")
    data = path.read_bytes()

    def claim(width, height):
        chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
        return path

    assert count_pages(claim(19_866, 28_087)) == 1
    assert refusal(count_pages, claim(MAX_PIXELS // 1000 + 1, 1000)).code == "too_large"


@pytest.mark.parametrize("route", ["PNG", "JPEG", "rendered"])
@pytest.mark.parametrize(
    ("ink", "ground"),
    [((255, 0, 0), (0, 130, 0)), ((255, 255, 0), (255, 255, 255)), ((60, 120, 255), (200, 95, 20))],
)
def test_colour_as_bright_as_its_ground_survives(saved, tmp_path, route, ink, ground):
    page = scan().convert("RGB")
    page.paste(ground, (0, 650, 600, 800))
    letters = Image.new("L", page.size)
    ImageDraw.Draw(letters).text((40, 700), "Closing sale today", 255, font_size=48)
    page.paste(ink, mask=letters)
    path = one_page(tmp_path, place() + "0 0 1 1 re f", page) if route == "rendered" else saved(page, route)
    pixels = np.asarray(Image.fromarray(load(path).pixels).resize(page.size), int)
    assert abs(np.median(pixels[np.asarray(letters) == 255]) - pixels[670, 300]) > 60
    assert np.ptp(pixels[:600]) > 180


def test_black_print_under_a_yellow_marker_stays(saved):
    page = np.array(scan().convert("RGB"))
    page[80:400, 50:400, 2] = 0
    pixels = load(saved(Image.fromarray(page), "PNG")).pixels
    assert np.ptp(pixels[82:398, 52:398]) > 100


@pytest.fixture
def heic(tmp_path):
    path = tmp_path / "photo.heic"
    path.write_bytes(base64.b64decode(TURNED_CARD_HEIC))
    return path


def test_heic_is_read_upright(heic):
    assert distance(load(heic).pixels, card().rotate(-90, expand=True)) < 3


def test_heic_without_its_decoder_names_the_extra(heic, monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    error = refusal(count_pages, heic)
    assert error.code == "unsupported_format"
    assert "pagemill[heic]" in error.message
