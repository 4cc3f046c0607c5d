"""The real Table Transformer, on a page that its built-in check has not seen."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine import structure_check
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.inference import Objects
from pagemill.engine.models import Models
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import runtime
from pagemill.engine.selection import open_engine
from pagemill.engine.shapes import TABLE_SHAPES
from pagemill.engine.structure_inputs import table_input
from pagemill.ocr.structure.tables.proposals import detect_tables, recognise_tables
from pagemill.profiles import PROFILES, TABLE_RECOGNISER
from tests.support.system import ROOT

CACHE = ROOT / ".cache" / "derived"
ROWS = [
    ("Town", "1890", "1900"),
    ("Alby", "1,204", "1,377"),
    ("Brent", "860", "912"),
    ("Corfe", "3,115", "2,980"),
    ("Dale", "442", "507"),
    ("Eyam", "1,038", "1,166"),
]


def table():
    image = Image.new("L", (700, 290), 255)
    draw = ImageDraw.Draw(image)
    for y in (20, 62, 272):
        draw.line((20, y, 680, y), 0, 2)
    for row, texts in enumerate(ROWS):
        for column, text in enumerate(texts):
            draw.text((30 + 290 * column, 30 + 42 * row), text, 0, ImageFont.load_default(20))
    return np.asarray(image)


@pytest.fixture(scope="module")
def engine(table_model_dir):
    options = EngineOptions("cpu", model_dir=table_model_dir, cache_dir=CACHE, threads=1)
    with closing(open_engine(PROFILES["fast"], options)) as opened:
        yield opened


def test_a_table_is_found_among_prose_in_the_pages_own_pixels(engine):
    prose = structure_check.page()[160:500]
    page = np.vstack([prose, np.pad(table(), ((30, 30), (100, 100)), constant_values=255), prose, prose])
    (found,) = detect_tables(page.repeat(2, 0).repeat(2, 1), engine)
    assert found.box == pytest.approx((260, 790, 1530, 1280), abs=50)
    assert found.score > 0.9 and not found.is_rotated


def test_each_crop_gets_its_own_rows_columns_and_header(engine):
    grid, other = recognise_tables([table(), structure_check.table()], engine)
    assert (len(other.rows), len(other.columns)) == (5, 4)
    assert (grid.rows[:, 1] + grid.rows[:, 3]) / 2 == pytest.approx(42 + 42 * np.arange(6), abs=8)
    assert [
        left < x < right for (left, _, right, _), x in zip(grid.columns, (50, 340, 630), strict=True)
    ] == [True] * 3
    assert grid.header == pytest.approx(grid.rows[0], abs=5) and grid.spans.shape == (0, 4)


def test_neither_padding_nor_batch_mates_change_the_outputs(table_model_dir):
    graph = Models(PROFILES["fast"], table_model_dir, DerivedCache(CACHE)).graph(TABLE_RECOGNISER)
    session = runtime.create(graph, runtime.session_options(), "CPUExecutionProvider", {})
    image = table()[:135, :333].clip(1)
    batch = np.stack([np.pad(image, ((0, 57), (0, 51))), np.full((192, 384), 90, np.uint8)])
    tight = session.run(None, {"pixels": np.pad(image, ((0, 25), (0, 19)))[None, None]})
    for alone, together in zip(tight, session.run(None, {"pixels": batch[:, None]}), strict=True):
        np.testing.assert_allclose(together[0], alone[0], atol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1), (3508, 2480), (799, 800)])
def test_any_size_of_black_image_fills_one_side_of_a_known_shape(size):
    tensor = table_input(np.zeros(size, np.uint8))
    assert tensor.shape in TABLE_SHAPES and (tensor[0].all() or tensor[:, 0].all())


def test_of_overlapping_rows_the_likeliest_stays_and_unlikely_ones_go():
    class Proposer:
        def run(self, model, inputs):
            edges = [(0.5, 0.75), (0, 0.25), (0.5, 0.8), (0.25, 0.5)]
            boxes = np.array([(0, top, 1, bottom) for top, bottom in edges], np.float32)
            labels = np.full(4, model.labels.index("table row"))
            return [Objects(labels, np.array([0.9, 0.6, 0.8, 0.4], np.float32), boxes, np.zeros(4))]

    (grid,) = recognise_tables([np.zeros((100, 200), np.uint8)], Proposer())
    assert grid.rows.tolist() == [[0, 0, 200, 25], [0, 50, 200, 75]]
    assert grid.header is None and grid.table is None
