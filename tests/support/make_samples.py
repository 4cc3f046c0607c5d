"""Draw the documents in samples/: `python -m tests.support.make_samples`. Needs the DejaVu fonts."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SAMPLES = Path(__file__).parents[2] / "samples"

LETTER = (
    (
        "Harbour Office",
        "14 March 1952",
        "",
        "The winter storms have moved the sand bar some",
        "forty yards to the east. Vessels drawing more than",
        "nine feet should wait for the flood tide.",
        "",
        "A new chart will be issued after the spring survey.",
    ),
    (
        "Notice of Repairs",
        "",
        "The north pier will close from 2 to 19 April while",
        "its timbers are replaced. The ferry will land at",
        "the fish market steps until the work is done.",
    ),
)
RECEIPT = (
    "Ship Stores",
    "Receipt 2087",
    "",
    "Lamp oil         4.20",
    "Manila rope     11.75",
    "Canvas           6.05",
    "Total           22.00",
)
CARD = ("Lighthouse log books", "Volumes 1 to 12, 1887-1931", "Shelf 4, box 27")


def _scan(lines, font, *, size, dpi, points, skew, seed):
    """Type the lines under a bold heading, then add a scanner's tilt, blur, grain and dust."""
    random = np.random.default_rng(seed)
    sheet = Image.new("L", size, 255)
    draw = ImageDraw.Draw(sheet)
    em = points * dpi / 72
    for row, line in enumerate(lines):
        face = ImageFont.truetype(f"{font}.ttf" if row else f"{font}-Bold.ttf", em if row else em * 1.25)
        position = (size[0] * 0.1, size[1] * 0.2 + row * em * 1.7)
        draw.text(position, line, font=face, fill=int(random.integers(20, 55)), anchor="ls")
    for x, y in random.random((12, 2)) * size:
        draw.ellipse((x, y, x + 2, y + 2), fill=130)
    sheet = sheet.rotate(skew, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.7))
    light = np.linspace(0.9, 0.97, size[0]) * np.linspace(1, 0.97, size[1])[:, None]
    pixels = np.asarray(sheet) * light + random.normal(0, 2.5, size[::-1])
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def main():
    SAMPLES.mkdir(exist_ok=True)
    first, second = (
        _scan(lines, "DejaVuSerif", size=(1165, 1654), dpi=200, points=12, skew=skew, seed=seed)
        for seed, (lines, skew) in enumerate(zip(LETTER, (0.6, -0.4), strict=True))
    )
    # Saved to memory, since Pillow would put the file's name in the title.
    pdf = io.BytesIO()
    undated = {"creationDate": None, "modDate": None}
    first.save(pdf, "PDF", save_all=True, append_images=[second], resolution=200, quality=60, **undated)
    (SAMPLES / "letter.pdf").write_bytes(pdf.getvalue())

    receipt = _scan(RECEIPT, "DejaVuSansMono", size=(640, 560), dpi=200, points=11, skew=-1.2, seed=2)
    tinted = np.asarray(receipt)[..., None] * (1, 0.97, 0.88)
    Image.fromarray(tinted.astype(np.uint8)).save(SAMPLES / "receipt.jpg", quality=80, dpi=(200, 200))

    card = _scan(CARD, "DejaVuSansMono", size=(1500, 900), dpi=300, points=13, skew=0.8, seed=3)
    bilevel = card.point(lambda grey: 255 * (grey > 150), "1")
    bilevel.save(SAMPLES / "card.tif", compression="group4", dpi=(300, 300))


if __name__ == "__main__":
    main()
