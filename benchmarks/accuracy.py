"""Measure accuracy on a corpus of pages with ground truth, upright and turned.

    python benchmarks/accuracy.py CORPUS [--profile standard] [--turns 0,90,180,270] [--out DIR]

CORPUS holds SET/NAME.gt.txt beside each image SET/NAME.*. The character error rate (CER) depends on
reading order; word F1 does not. Both are those of `pagemill evaluate`.
"""

import argparse
import hashlib
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pagemill.documents.reader import PageLoader
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.evaluation.metrics import ErrorCounts
from pagemill.evaluation.normalisation import Normalisation
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import DEFAULT_PROFILE, PROFILES


class Remembering:
    """An engine that reads no line twice. A page that is turned back shows it the same lines as before."""

    def __init__(self, engine):
        self.engine, self.config, self.known = engine, engine.config, {}
        self.cost = Counter()

    def detect_tiles(self, tiles):
        started = time.process_time()
        text_maps = self.engine.detect_tiles(tiles)
        self.cost.update(detections=len(tiles), engine_seconds=time.process_time() - started)
        return text_maps

    def recognise(self, lines):
        started = time.process_time()
        keys = [hashlib.sha256(line.tobytes()).digest() for line in lines]
        new = {key: line for key, line in zip(keys, lines, strict=True) if key not in self.known}
        if new:
            self.known.update(zip(new, self.engine.recognise(list(new.values())), strict=True))
        width = sum(line.shape[1] for line in lines)
        self.cost.update(calls=1, width=width, engine_seconds=time.process_time() - started)
        return [self.known[key] for key in keys]


def compare(read, truth, caseless):
    normalise = Normalisation(ignore_case=caseless)
    return ErrorCounts.of(normalise(read), normalise(truth))


def measure(arguments, engine, turn):
    loader, errors, pages = PageLoader(), defaultdict(ErrorCounts), defaultdict(Counter)
    engine.cost.clear()
    for truth in sorted(arguments.corpus.glob("*/*.gt.txt")):
        group, name = truth.parent.name, truth.name.removesuffix(".gt.txt")
        image = next(path for path in truth.parent.iterdir() if path.stem == name and path.suffix != ".txt")
        given = loader.load(image, 1)
        pixels = np.ascontiguousarray(np.rot90(given.pixels, turn // 90))
        given = replace(given, pixels=pixels, width=pixels.shape[1], height=pixels.shape[0])
        started = time.process_time()
        page = read_page(given, engine, PROFILES[arguments.profile])
        engine.cost.update(pages=1, seconds=time.process_time() - started)
        counts = compare(page.text, truth.read_text("utf-8"), group in arguments.caseless.split(","))
        for row in [group] if group in arguments.apart.split(",") else [group, "all"]:
            errors[row] += counts
            pages[row].update(pages=1, upright=int(page.rotation == turn), flagged=int(bool(page.flags)))
        if arguments.out:
            target = arguments.out / str(turn) / group / f"{name}.txt"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(page.text, "utf-8")
    return {name: (errors[name].scores(), pages[name]) for name in pages}


def report(turn, sets, cost):
    print(f"\nturned {turn}°          CER  word F1  orientation  flagged")
    for name in sorted(sets, key=lambda name: (name == "all", name)):
        scores, row = sets[name]
        cer, f1 = scores.cer, scores.word_f1
        print(
            f"{name:14} {cer:5.2f} %  {f1:5.2f} %  {row['upright']:5} of {row['pages']:<3} {row['flagged']:7}"
        )
    mean = Counter({name: total / cost["pages"] for name, total in cost.items()})
    print(
        f"a page: {mean['detections']:.2f} detections, {mean['calls']:.2f} recogniser calls, "
        f"{mean['width']:.0f} px of lines, "
        f"{mean['seconds'] - mean['engine_seconds']:.3f} CPU-s outside the models",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--profile", choices=PROFILES, default=DEFAULT_PROFILE)
    parser.add_argument("--provider", default="cpu")
    parser.add_argument("--models", type=Path, default=Path("models/weights"))
    parser.add_argument("--turns", default="0,90,180,270", help="anticlockwise turns to give each page")
    parser.add_argument("--apart", default="fraktur", help="sets to leave out of the row 'all'")
    parser.add_argument("--caseless", default="receipts", help="sets whose ground truth ignores case")
    parser.add_argument("--out", type=Path, help="write the texts to OUT/TURN/SET/NAME.txt")
    arguments = parser.parse_args()
    if not any(arguments.corpus.glob("*/*.gt.txt")):
        parser.error(f"{arguments.corpus} holds no SET/NAME.gt.txt: name the folder above the sets")
    cv2.setNumThreads(1)
    profile = PROFILES[arguments.profile]
    engine = Remembering(
        open_engine(
            profile, EngineOptions(provider=arguments.provider, model_dir=arguments.models, threads=1)
        )
    )
    for turn in map(int, arguments.turns.split(",")):
        report(turn, measure(arguments, engine, turn), engine.cost)


if __name__ == "__main__":
    main()
