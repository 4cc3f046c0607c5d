"""A corpus is a folder of SET/NAME.gt.txt, each beside its image SET/NAME.*."""

import json
import sys

from benchmarks.accuracy import compare
from pagemill.evaluation.metrics import ErrorCounts


def images(corpus):
    found = [
        path
        for path in sorted(corpus.resolve().glob("*/*"))
        if path.suffix != ".txt" and path.with_suffix(".gt.txt").exists()
    ]
    return found or sys.exit(f"{corpus} holds no SET/NAME.gt.txt: name the folder above the sets")


def languages(corpus):
    manifest = corpus.resolve() / "manifest.json"
    entries = json.loads(manifest.read_bytes()) if manifest.exists() else []
    return {manifest.parent / entry["set"] / entry["file"]: entry["lang"] for entry in entries}


def accuracy(texts):
    """Percentages for texts by image, without Fraktur, as benchmarks/accuracy.py counts them."""
    total = ErrorCounts()
    for image, text in texts.items():
        if image.parent.name != "fraktur":
            truth = image.with_suffix(".gt.txt").read_text("utf-8")
            total += compare(text, truth, image.parent.name == "receipts")
    scores = total.scores()
    return {"cer": round(scores.cer, 2), "word_f1": round(scores.word_f1, 2)}
