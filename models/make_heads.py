"""Make the heads that come with pagemill. models/README.md names the fonts, word lists and scans.

python -m models.make_heads historical --fonts /usr/share --scans FOLDER FOLDER
python -m models.make_heads vietnamese --fonts /usr/share
"""

import argparse
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from models.drawn_lines import drawn, random_text, with_long_s, word_list
from pagemill.documents.reader import PageLoader
from pagemill.engine import recogniser_file
from pagemill.engine.inference import ModelRunner, Pixels, WithRecogniser
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.decoding import read
from pagemill.recognisers import FILE_SUFFIX
from pagemill.settings import load_settings
from pagemill.training import matching
from pagemill.training.fit import Example, fit
from pagemill.training.lines import features_of, find_lines
from pagemill.training.trainer import open_models
from pagemill.training.truth import Truth

HEADS = Path(__file__).parent.parent / "src/pagemill/heads"

_BLACKLETTER = ("yfrak.otf", "yfrak.otf", "yfrak.otf", "yswab.otf", "yswab.otf", "Blankenburg_UNZ1A.ttf")
_OLD_ROMAN = (
    *("EBGaramond12-Regular.otf", "EBGaramond08-Regular.otf", "EBGaramond12-Italic.otf"),
    *("OldStandard-Regular.ttf", "OldStandard-Italic.ttf"),
    *("JunicodeTwoBeta-Regular.otf", "JunicodeTwoBeta-Italic.otf"),
)
_MODERN = (
    *(
        f"{family}-{style}.ttf"
        for family in ("NotoSerif", "NotoSans")
        for style in ("Regular", "Bold", "Italic")
    ),
    *("DejaVuSerif.ttf", "DejaVuSans.ttf", "DejaVuSansCondensed-Bold.ttf"),
    *("EBGaramond12-Regular.otf", "JunicodeTwoBeta-Regular.otf", "JunicodeTwoBeta-Italic.otf"),
)
_TODAYS_LETTERS = str.maketrans({"ꝛ": "r", "\u0364": "\u0308", "⸗": "-", "¬": "-"})
# Fraktur has no capital umlauts, and one letter for I and J.
_IN_FRAKTUR = str.maketrans({"Ä": "Ae", "Ö": "Oe", "Ü": "Ue", "«": "„", "»": "“", "”": "“", "&": "u."})


def historical(runner: ModelRunner, fonts: dict[str, Path], scans: Sequence[Path]) -> Iterator[Example]:
    random = np.random.default_rng(0)
    yield from _scanned(runner, random, scans)
    german = word_list("/usr/share/dict/ngerman")
    for _ in range(900):
        text = with_long_s(random_text(random, german).translate(_IN_FRAKTUR))
        yield _drawn(runner, random, text, fonts[random.choice(_BLACKLETTER)], 1)
    languages = [german, word_list("/usr/share/dict/french"), word_list("/usr/share/dict/american-english")]
    for _ in range(600):
        text = random_text(random, languages[random.integers(3)])
        text = text.upper() if random.random() < 0.15 else text
        yield _drawn(runner, random, with_long_s(text), fonts[random.choice(_OLD_ROMAN)], 1)
    # So that it tells a long s by its shape, and not by its place in the word.
    for _ in range(400):
        text = random_text(random, languages[random.integers(3)])
        yield _drawn(runner, random, text, fonts[random.choice(_OLD_ROMAN + _MODERN)], 1)


def vietnamese(runner: ModelRunner, fonts: dict[str, Path], scans: Sequence[Path]) -> Iterator[Example]:
    random = np.random.default_rng(0)
    syllables = word_list("/usr/share/hunspell/vi_VN.dic")
    english = word_list("/usr/share/dict/american-english")
    for _ in range(2400):
        text = random_text(random, syllables if random.random() < 0.88 else english, 0.15)
        text = text.upper() if random.random() < 0.15 else text
        yield _drawn(runner, random, text, fonts[random.choice(_MODERN)], random.uniform(0, 0.7))


def _drawn(runner: ModelRunner, random: Generator, text: str, font: Path, wear: float) -> Example:
    return _example(runner, random, *drawn(random, text, font, wear), text)


def _scanned(runner: ModelRunner, random: Generator, folders: Sequence[Path]) -> Iterator[Example]:
    """Each line as it is, and twice in black and white with a box that is a little off."""
    truth = Truth()
    truth.add_files(folders)
    with closing(PageLoader()) as loader:
        for page in truth.pages:
            with page.file() as path:
                found, pixels = find_lines(loader.load(path, page.number), page.transcription, runner)
            matches = matching.by_text([line.text for line in found.lines], found.truth)
            texts = {
                i: unicodedata.normalize("NFC", t.translate(_TODAYS_LETTERS)) for i, t in matches.items()
            }
            if "ſ" not in page.transcription.text:
                texts = {index: with_long_s(text) for index, text in texts.items()}
            yield from (Example(found.lines[index].features, text) for index, text in texts.items())
            level, _ = cv2.threshold(pixels, 0, 255, cv2.THRESH_OTSU)
            for shift in (-12, 15):
                bilevel = np.where(pixels > level + shift, 255, 0).astype(np.uint8)
                for index, text in texts.items():
                    box = found.lines[index].box
                    moved = replace(box, height=box.height * random.uniform(0.9, 1.15))
                    yield _example(runner, random, bilevel, moved, text)


def _example(runner: ModelRunner, random: Generator, pixels: Pixels, box: LineBox, text: str) -> Example:
    """Squeezed about as far as the pipeline would."""
    squeeze = np.clip(random.uniform(12, 16) * len(text) / box.aspect / 48, 0.55, 1)
    return Example(features_of(read(pixels, [box], float(squeeze), runner)[0]), text)


def head_file(examples: Sequence[Example], published: recogniser_file.Head) -> bytes:
    """The long s keeps a class of its own, by which pages are chosen, but is written as s."""
    with threadpool_limits(1, "blas"):
        head = fit(examples, published, seed=0)
    alphabet = tuple(character.replace("ſ", "s") for character in head.alphabet)
    return recogniser_file.dump(replace(head, alphabet=alphabet, facts={"lines": len(examples)}))


def main() -> None:
    recipes = {"historical": historical, "vietnamese": vietnamese}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=recipes)
    parser.add_argument("--fonts", type=Path, nargs="+", required=True, help="Folders to search for fonts.")
    parser.add_argument("--scans", type=Path, nargs="+", default=[], help="Folders of transcribed pages.")
    asked = parser.parse_args()
    fonts = {file.name: file for folder in asked.fonts for file in sorted(folder.rglob("*.[ot]tf"))}
    runner, published = open_models(load_settings())
    # Without the shipped heads, so that none depends on its predecessor.
    examples = list(recipes[asked.name](WithRecogniser(runner, None), fonts, asked.scans))
    (HEADS / (asked.name + FILE_SUFFIX)).write_bytes(head_file(examples, published))


if __name__ == "__main__":
    main()
