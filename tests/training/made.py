"""Transcribed pages and small heads, made for the tests."""

import numpy as np

from pagemill.engine import recogniser_file
from pagemill.engine.graphs import derive
from pagemill.profiles import HEAD_BASE
from tests.ocr.sheets import RUSSIAN, SERIF, Sheet, wrap


def shuffled_lines(text, seed, count=9):
    words = np.random.default_rng(seed).permutation(text.split() * 4)
    return wrap(" ".join(words), 34, count)


def sheet_of(lines, face=SERIF):
    return Sheet(760, 60 + 44 * len(lines)).write(30, 30, lines, face=face, leading=1.55)


def write_pages(folder, count, text=RUSSIAN, face=SERIF):
    """Returns each page's lines."""
    folder.mkdir(parents=True, exist_ok=True)
    pages = [shuffled_lines(text, seed) for seed in range(count)]
    for number, lines in enumerate(pages):
        sheet_of(lines, face).image.save(folder / f"{number}.png")
        (folder / f"{number}.gt.txt").write_text("\n".join(lines), "utf-8")
    return pages


def head_that_writes(model_dir, alphabet, change):
    """The file of a head that reads ASCII as published, and writes `change` of each character."""
    source = (model_dir / HEAD_BASE.name / HEAD_BASE.graph.name).read_bytes()
    published = derive.published_head(source, alphabet)
    kept = [index for index, character in enumerate(alphabet) if character.isascii()]
    letters = tuple(change(alphabet[index]) for index in kept)
    return recogniser_file.dump(
        recogniser_file.Head(letters, published.weights[:, kept], published.bias[kept])
    )
