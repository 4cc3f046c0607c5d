"""Light print on transparency, in what is read and in what is shown."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.documents.build import distance, load, load_colour
from tests.export import made

SIZE = (300, 120)


def lettered(top, bottom, ground=(0, 0, 0, 0), **options):
    image = Image.new("RGBA", SIZE, ground)
    for y, colour in ((10, top), (70, bottom)):
        ImageDraw.Draw(image).text((10, y), "Harbour office", colour, ImageFont.load_default(36), **options)
    return image


def saved(image, folder, name="made.png"):
    image.save(folder / name)
    return folder / name


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("L")


@pytest.mark.parametrize("colours", [("white", "white"), ("#eee", "ivory"), ("white", "black")])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_light_print_is_read_as_dark_print(tmp_path, colours, mode):
    pixels = load(saved(lettered(*colours).convert(mode), tmp_path)).pixels
    assert distance(pixels, on_white(lettered("black", "black"))) < 4


@pytest.mark.parametrize("colours", [("white", "white"), ("white", "black")])
def test_pictures_and_the_pdf_show_all_print_in_its_own_colour(tmp_path, colours):
    source = saved(lettered(*colours), tmp_path)
    in_pdf = made.rendered(made.to_pdf(source, [made.result([], SIZE)]), SIZE)
    for picture in (load_colour(source), in_pdf):
        grey = np.asarray(picture.convert("L"))
        assert grey[:60].max() == 255
        assert min(np.ptp(grey[:60]), np.ptp(grey[60:])) > 120


def test_white_that_is_paper_or_an_outline_stays_on_white(tmp_path):
    sheet = lettered("black", "black", "white").rotate(5, expand=True)
    empty = lettered("white", "white", "white").rotate(5, expand=True)
    for image in (sheet, empty, lettered("black", "black", stroke_width=2, stroke_fill="white")):
        path = saved(image, tmp_path)
        assert distance(load(path).pixels, on_white(image)) < 0.5
        assert load_colour(path).getpixel((0, 0)) == (255, 255, 255)
