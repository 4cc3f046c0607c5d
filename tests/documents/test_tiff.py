import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, TiffImagePlugin

from pagemill.documents import limits
from pagemill.documents.reader import count_pages
from tests.documents.build import card, distance, load, refusal, scan


def write(path, *pages, **options):
    """Each page is an image and its extra tags."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for image, tags in pages:
            image.save(file, "TIFF", tiffinfo=tags, **options)
            file.newFrame()
    return path


def by_hand(path, *pages, order="<", big=False):
    """Deflated grey pages with each directory ahead of its data. A page is its overriding tags."""
    count, word = ("Q", "Q") if big else ("H", "I")
    data = zlib.compress(card().tobytes()).ljust(400, b"\0")
    out = b"II" if order == "<" else b"MM"
    out += struct.pack(order + "HHHQ", 43, 8, 0, 16) if big else struct.pack(order + "HI", 42, 8)
    for index, overrides in enumerate(pages, 1):
        tags = {256: 120, 257: 80, 258: 8, 259: 8, 262: 1, 273: 0, 278: 80, 279: len(data)} | overrides
        tags[273] = len(out) + struct.calcsize(order + count + f"HH{word}{word}" * len(tags) + word)
        out += struct.pack(order + count, len(tags))
        for tag, value in sorted(tags.items()):
            out += struct.pack(order + f"HH{word}{word}", tag, 16 if big else 4, 1, value)
        out += struct.pack(order + word, tags[273] + len(data) if index < len(pages) else 0) + data
    path.write_bytes(out)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scan.tif"


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_pages_differ_in_size_and_mode(path, compression):
    pages = [card(), scan(dpi=72).convert("RGB"), card().convert("1"), card().convert("P")]
    write(path, *[(page, {}) for page in pages], compression=compression)
    assert count_pages(path) == 4
    for number in (3, 1, 4, 2):
        assert distance(load(path, number).pixels, pages[number - 1].convert("L")) == 0


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_bigtiff_and_both_byte_orders(path, order, big):
    by_hand(path, {}, {262: 0}, order=order, big=big)
    assert count_pages(path) == 2
    assert distance(load(path, 2).pixels, ImageOps.invert(card())) == 0


@pytest.mark.parametrize(("orientation", "size"), [(1, (120, 160)), (6, (160, 120))])
def test_fax_pixels_become_square(path, orientation, size):
    write(path, (card().convert("1"), {274: orientation}), compression="group3", dpi=(204, 102))
    page = load(path)
    assert (page.width, page.height, page.dpi) == (*size, 204)


def test_deep_grey_where_zero_is_white(path):
    deep = Image.fromarray(np.asarray(card()).astype(np.uint16) * 257)
    write(path, (deep, {}))
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    path.write_bytes(path.read_bytes().replace(black_is_zero, struct.pack("<HHIH", 262, 3, 1, 0)))
    assert distance(load(path).pixels, ImageOps.invert(card())) == 0


def test_thumbnails_and_masks_are_not_pages(path):
    small = card().reduce(4)
    write(path, (small, {254: 1}), (card(), {254: 2}), (card().convert("1"), {254: 4}), (card(), {}))
    assert [load(path, number + 1).width for number in range(count_pages(path))] == [120, 120]
    assert count_pages(write(path, (small, {254: 1}))) == 1


def test_no_cut_loses_a_page_in_silence(path):
    whole = by_hand(path, {}, {}, {}).read_bytes()
    for length in range(520, len(whole), 37):
        path.write_bytes(whole[:length])
        assert distance(load(path, 1).pixels, card()) == 0
        error = refusal(load, path, count_pages(path))
        assert error.code == "damaged"
        assert "cut short" in error.message


def test_a_chain_that_loops_ends(path):
    data = by_hand(path, {}).read_bytes()
    path.write_bytes(data[:-404] + struct.pack("<I", 8) + data[-400:])
    assert count_pages(path) == 1


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    ("tags", "code"),
    [({256: 60_000, 257: 60_000}, "too_large"), ({259: 5}, "damaged"), ({258: 7}, "unsupported_format")],
)
def test_one_bad_page_fails_alone(path, position, tags, code):
    by_hand(path, *[tags if index == position else {} for index in range(3)])
    assert count_pages(path) == 3
    assert refusal(load, path, position + 1).code == code
    assert distance(load(path, 3).pixels, card()) == 0


def test_a_rejected_directory_is_told_from_a_black_page(path):
    assert refusal(load, by_hand(path, {}, {278: 0}), 2).code == "damaged"
    write(path, (card(), {}), (Image.new("L", (50, 50)), {}), compression="tiff_lzw")
    assert not load(path, 2).pixels.any()


def test_too_many_pages(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGES", 2)
    assert refusal(count_pages, by_hand(path, {}, {}, {})).code == "too_large"
