"""A few real scans of kinds that drawn pages do not imitate. benchmarks/accuracy.py scores them all."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.accuracy import compare
from pagemill.documents.page import LoadedPage
from pagemill.documents.reader import PageLoader
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PROFILES


@pytest.mark.parametrize(
    ("name", "turn", "most_errors"),
    [
        pytest.param("multicolumn/unlv_8087_054.tif", 0, 0.03, id="columns around a picture"),
        pytest.param("multicolumn/argus_1910_07.jpg", 0, 0.04, id="a rule in a narrow gutter"),
        pytest.param("receipts/sroie_275.jpg", 90, 0.1, id="a faded receipt on its side"),
    ],
)
def test_real_scans(read, shared, name, turn, most_errors):
    path = shared / "corpus/pages" / name
    pixels = np.ascontiguousarray(np.rot90(np.asarray(Image.open(path).convert("L")), turn // 90))
    page = read(LoadedPage(1, pixels.shape[1], pixels.shape[0], None, pixels), "fast")
    counts = compare(page.text, path.with_suffix(".gt.txt").read_text("utf-8"), caseless=True)
    assert page.rotation == turn
    assert counts.character_errors <= most_errors * counts.characters


@pytest.mark.slow
def test_show_through_in_fraktur_is_dropped_though_it_never_reads_well(shared, model_dir, monkeypatch):
    monkeypatch.setattr("pagemill.engine.providers.cpu.has_vnni", lambda: True)
    engine = open_engine(PROFILES["standard"], EngineOptions("cpu", model_dir=model_dir, threads=1))
    path = shared / "corpus/archives/fraktur-1830s/zpkt_1832_01_00011.jpg"
    page = read_page(PageLoader().load(path, 1), engine, engine.profile)
    counts = compare(page.text, path.with_suffix(".gt.txt").read_text("utf-8"), caseless=False)
    assert counts.character_errors <= 0.06 * counts.characters
