"""A corpus is a folder of SET/NAME.gt.txt, each beside its image SET/NAME.*."""

import json
import sys
from collections import Counter

from benchmarks.accuracy import compare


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
    total = Counter()
    for image, text in texts.items():
        if image.parent.name != "fraktur":
            truth = image.with_suffix(".gt.txt").read_text("utf-8")
            total.update(compare(text, truth, image.parent.name == "receipts"))
    return {
        "cer": round(100 * total["edits"] / total["characters"], 2),
        "word_f1": round(200 * total["hits"] / total["words"], 2),
    }
