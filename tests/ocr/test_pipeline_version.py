"""Stored results are reused by pipeline version, so what a version reads must not change.

After raising PIPELINE_VERSION, record the new reading: `python -m tests.ocr.test_pipeline_version`.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from pagemill.documents.reader import PageLoader, count_pages
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PIPELINE_VERSION, PROFILES
from tests.support import weights

SAMPLES = Path(__file__).parents[2] / "samples"
RECORD = Path(__file__).with_name("samples.json")
# Processors round differently, which may move an edge by a pixel.
TOLERANCE = 1


def reading(read):
    """Each line's text and then the coordinates of its corners and its words, by page."""
    pages = {}
    with closing(PageLoader()) as loader:
        for path in sorted(SAMPLES.iterdir()):
            for number in range(1, count_pages(path) + 1):
                pages[f"{path.name} {number}"] = [
                    [line.text, *(n for part in (*line.quad, *(w.box for w in line.words)) for n in part)]
                    for line in read(loader.load(path, number)).lines
                ]
    return pages


def test_the_samples_read_as_this_pipeline_version_recorded(read):
    recorded, now = json.loads(RECORD.read_bytes()), reading(read)
    assert recorded["pipeline"] == PIPELINE_VERSION, "Record this version's reading, as the docstring says."
    advice = "The reading has changed. Raise PIPELINE_VERSION, or stored results will pass for new ones."
    assert now.keys() == recorded["pages"].keys()
    for name, lines in recorded["pages"].items():
        assert [line[0] for line in now[name]] == [line[0] for line in lines], advice
        moves = np.concatenate([np.subtract(a[1:], b[1:]) for a, b in zip(now[name], lines, strict=True)])
        assert abs(moves).max() <= TOLERANCE and (moves != 0).mean() < 0.1, advice


if __name__ == "__main__":
    if RECORD.exists() and json.loads(RECORD.read_bytes())["pipeline"] == PIPELINE_VERSION:
        sys.exit("This version is recorded already. Raise PIPELINE_VERSION first.")
    engine = open_engine(
        PROFILES["standard"],
        EngineOptions(provider="cpu", model_dir=weights.supply(), threads=1, precision="fp32"),
    )
    pages = reading(lambda page: read_page(page, engine, PROFILES["standard"]))
    text = json.dumps({"pipeline": PIPELINE_VERSION, "pages": pages}, ensure_ascii=False)
    RECORD.write_text(text.replace('], ["', '],\n["') + "\n", encoding="utf-8")
