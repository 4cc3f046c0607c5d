"""Compare the kinds of regions with labelled words or regions: regions.py OUT [LABELS]

OUT holds pagemill's json outputs, and LABELS a NAME.gt.json for each with "words" or "regions", each with a
"label" and a "box". Without LABELS, this counts the regions in each folder of OUT.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from pagemill.results import Page


def pages_of(path):
    return [Page.from_json(page) for page in json.loads(path.read_bytes())["pages"]]


def label_at(labelled, box):
    """That of the smallest labelled box around a word's middle."""
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    around = [
        ((right - left) * (bottom - top), each["label"])
        for each in labelled
        for left, top, right, bottom in [each["box"]]
        if left <= x <= right and top <= y <= bottom
    ]
    return min(around, default=(0, None))[1]


def kinds_by_label(out, labels):
    counts = defaultdict(Counter)
    for path in sorted(labels.glob("*.gt.json")):
        truth = json.loads(path.read_bytes())
        (page,) = pages_of(out / path.name.replace(".gt.json", ".json"))
        lines = {line.id: line for line in page.lines}
        for region in page.regions:
            for word in (word for name in region.lines for word in lines[name].words):
                if label := label_at(truth.get("words") or truth["regions"], word.box):
                    counts[label][region.kind] += 1
    return counts


def kinds_by_folder(out):
    counts = defaultdict(Counter)
    for path in sorted(out.rglob("*.json")):
        counts[path.parent.name].update(region.kind for page in pages_of(path) for region in page.regions)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    arguments = parser.parse_args()
    out, labels = arguments.out, arguments.labels
    for name, counts in (kinds_by_label(out, labels) if labels else kinds_by_folder(out)).items():
        print(f"{name} ({counts.total()}):", ", ".join(f"{kind} {n}" for kind, n in counts.most_common()))


if __name__ == "__main__":
    main()
