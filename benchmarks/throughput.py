"""Read a corpus end to end with `pagemill bench`, and score what it wrote.

    python -m benchmarks.throughput CORPUS --provider cpu --out cpu
    python -m benchmarks.throughput CORPUS --provider cuda --pages 2000 --out cuda --against cpu

With --pages, the corpus is repeated to at least so many, half as images and half as scanned PDFs. Every copy
has bytes of its own, and `bench` reuses no result. --against names the --out of a run to compare texts with.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from PIL import Image
from rapidfuzz.distance import Levenshtein

from benchmarks import corpus


def scanned_pdf(images, target):
    """As a scanner writes it: one image a page, CCITT G4 if bilevel and JPEG otherwise."""
    for number, path in enumerate(images):
        with Image.open(path) as image:
            lossy = {} if image.mode == "1" else {"quality": 90}
            image.save(target, "PDF", resolution=300, append=number > 0, **lossy)
    return target


def build(images, pages, folder, scratch):
    """Fill `folder` with COPY/SET/NAME.* and COPY/SET.pdf."""
    files = {Path(image.parent.name, image.name): image for image in images}
    if pages:
        sets = {
            f"{name}.pdf": list(group) for name, group in groupby(images, lambda image: image.parent.name)
        }
        with ThreadPoolExecutor() as pool:
            made = pool.map(lambda name: scanned_pdf(sets[name], scratch / name), sets)
            files |= {Path(path.name): path for path in made}
    for copy in range(math.ceil(pages / (2 * len(images))) or 1):
        for name, source in files.items():
            target = folder / str(copy) / name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes() + f"\n%{copy}\n".encode())


def texts(out, images, copy="0"):
    paths = {image: out / copy / image.parent.name / f"{image.stem}.txt" for image in images}
    return {image: path.read_text("utf-8") for image, path in paths.items()}


def difference(out, reference, images):
    """The raw character error rate of every copy of every image against the reference, in percent."""
    wanted = texts(reference, images)
    copies = [texts(out, images, copy.name) for copy in out.iterdir() if copy.name.isdigit()]
    edits = sum(Levenshtein.distance(copy[image], wanted[image]) for copy in copies for image in images)
    return {
        "cer_against_reference": round(100 * edits / len(copies) / sum(map(len, wanted.values())), 4),
        "copies_read_alike": all(copy == copies[0] for copy in copies),
    }


def pdf_texts(out, images):
    found = {}
    for name, group in groupby(images, lambda image: image.parent.name):
        found.update(zip(group, (out / "0" / f"{name}.txt").read_text("utf-8").split("\f"), strict=False))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--pages", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True, help="an empty folder for the outputs")
    parser.add_argument("--against", type=Path)
    arguments, for_bench = parser.parse_known_args()
    images = corpus.images(arguments.corpus)
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "archive")
        build(images, arguments.pages, archive, Path(scratch))
        command = [sys.executable, "-m", "pagemill", "bench", archive, "-o", arguments.out, "--json"]
        board = json.loads(subprocess.run([*command, *for_bench], stdout=subprocess.PIPE, check=True).stdout)
    board |= corpus.accuracy(texts(arguments.out, images))
    if arguments.pages:
        board["as_pdf"] = corpus.accuracy(pdf_texts(arguments.out, images))
    if arguments.against:
        board |= difference(arguments.out, arguments.against, images)
    print(json.dumps(board))


if __name__ == "__main__":
    main()
