"""The layout tier, with small graphs that keep PP-DocLayoutV3's contract in place of the real one."""

import hashlib
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from pagemill.documents.page import LoadedPage
from pagemill.engine.graphs import doc_layout
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import runtime
from pagemill.engine.selection import open_engine
from pagemill.engine.types import UnsupportedModelError
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.structure import layout_model
from pagemill.ocr.structure.layout_model import apply_layout
from pagemill.ocr.structure.tables import model_grid
from pagemill.page_structure import bounds
from pagemill.profiles import LAYOUT_MODEL, PROFILES, PinnedFile
from pagemill.request import ReadOptions
from pagemill.results import Cell, Line, Page, Region, Word
from tests.ocr.test_reading_order import line_at

SIDE = 1600
# Black, by which the graph tells it from the built-in page, and smaller than the page.
PIXELS = np.zeros((300, 200), np.uint8)
BUILT_IN = [("text", 0.9, (150, top, 1500, top + 180)) for top in (215, 430, 1015, 1230)]


def rows(regions):
    """Regions in reading order, with boxes on a page of `SIDE` pixels, as 300 rows in another order."""
    table = np.zeros((300, 7), np.float32)
    for rank, (label, score, box) in enumerate(regions):
        table[-1 - rank] = LAYOUT_MODEL.labels.index(label), score, *np.divide(box, SIDE), rank
    return table


def graph(on_light, on_dark):
    """Gives one set of rows or the other, with boxes scaled by `im_shape` and `scale_factor`."""
    constants = {
        "light": on_light,
        "dark": on_dark,
        "half": np.float32(0.5),
        "pair": np.ones((1, 2), np.float32),
        "rest": np.ones((1, on_light.shape[1] - 6), np.float32),
        "count": np.array([300], np.int32),
        "mask_shape": np.array([300, 200, 200]),
    }
    node, declare = helper.make_node, helper.make_tensor_value_info
    zero = numpy_helper.from_array(np.zeros(1, np.int32))
    nodes = [
        node("ReduceMean", ["image"], ["mean"], keepdims=0),
        node("Greater", ["mean", "half"], ["is_light"]),
        node("Where", ["is_light", "light", "dark"], ["chosen"]),
        node("Div", ["im_shape", "scale_factor"], ["size"]),
        node("Concat", ["pair", "size", "size", "rest"], ["scale"], axis=1),
        node("Mul", ["chosen", "scale"], ["fetch_name_0"]),
        node("Identity", ["count"], ["fetch_name_1"]),
        node("ConstantOfShape", ["mask_shape"], ["fetch_name_2"], value=zero),
    ]
    inputs = {"im_shape": ["B", 2], "image": ["B", 3, 800, 800], "scale_factor": ["B", 2]}
    outputs = [
        declare("fetch_name_0", TensorProto.FLOAT, ["N", on_light.shape[1]]),
        declare("fetch_name_1", TensorProto.INT32, ["B"]),
        declare("fetch_name_2", TensorProto.INT32, ["N", 200, 200]),
    ]
    whole = helper.make_graph(
        nodes,
        "layout",
        [declare(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        outputs,
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


@pytest.fixture(scope="module")
def engine_and_folder(model_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    for model in PROFILES["fast"].models:
        (folder / model.name).symlink_to(model_dir / model.name)
    options = EngineOptions("cpu", model_dir=folder, cache_dir=folder, offline=True, threads=1)
    return open_engine(PROFILES["fast"], options), folder


@pytest.fixture
def engine_with(engine_and_folder, monkeypatch):
    """The engine, with this file pinned as the layout model."""
    engine, folder = engine_and_folder

    def pin(content):
        file = PinnedFile("inference.onnx", len(content), hashlib.sha256(content).hexdigest())
        model = replace(LAYOUT_MODEL, name=f"layout-{file.sha256[:8]}", graph=file)
        (folder / model.name).mkdir(exist_ok=True)
        (folder / model.name / file.name).write_bytes(content)
        monkeypatch.setattr(layout_model, "LAYOUT_MODEL", model)
        return engine

    return pin


def page_of(*regions):
    """Each region is a kind and its lines, and each line a text and its left and top."""
    numbers, lines, made = count(1), [], []
    for paragraph, (kind, *placed) in enumerate(regions):
        own = []
        for text, x, y in placed:
            quad = (x, y), (x + 400, y), (x + 400, y + 30), (x, y + 30)
            words = (Word(text, 1, (x, y, x + 400, y + 30)),)
            own.append(Line(text, 1, quad, words, 0, paragraph, f"l{next(numbers)}"))
        cells = tuple(
            Cell(row, 0, 1, 1, False, line.text, bounds([line]), ((line.id, 0, 1),))
            for row, line in enumerate(own if kind == "table" else ())
        )
        made.append(Region(kind, bounds(own), tuple(line.id for line in own), cells=cells))
        lines += own
    return Page(1, "read", SIDE, SIDE, lines=tuple(lines), regions=tuple(made))


PAGE = page_of(
    ("page_number", ("7", 1100, 10)),
    ("paragraph", ("Title", 100, 100), ("left 1", 100, 200), ("right 1", 900, 200)),
    ("paragraph", ("left 2", 100, 240), ("right 2", 900, 240)),
    ("table", ("cell 1", 900, 600), ("cell 2", 900, 640), ("cell 3", 900, 680)),
    ("footnote", ("missed", 900, 1400)),
    ("list_item", ("item 1", 100, 600)),
    ("list_item", ("item 2", 100, 640)),
    ("paragraph", ("Fig. 1", 100, 1250)),
)
FOUND = [
    ("doc_title", 0.9, (90, 90, 520, 140)),
    ("text", 0.6, (90, 92, 520, 140)),
    ("text", 0.9, (90, 190, 520, 280)),
    ("inline_formula", 0.9, (100, 200, 500, 230)),
    ("text", 0.9, (90, 590, 520, 680)),
    ("image", 0.9, (90, 800, 700, 1300)),
    ("figure_title", 0.9, (90, 1240, 520, 1290)),
    ("text", 0.9, (890, 190, 1320, 280)),
    ("table", 0.9, (890, 590, 1320, 675)),
    ("footer", 0.4, (890, 1390, 1320, 1440)),
]


def test_lines_are_regrouped_reordered_and_labelled(engine_with):
    page = apply_layout(PAGE, PIXELS, engine_with(graph(rows(BUILT_IN), rows(FOUND))))
    texts = {line.id: line.text for line in page.lines}
    assert [(region.kind, *map(texts.get, region.lines)) for region in page.regions] == [
        ("page_number", "7"),
        ("heading", "Title"),
        ("paragraph", "left 1", "left 2"),
        ("list_item", "item 1"),
        ("list_item", "item 2"),
        ("figure",),
        ("caption", "Fig. 1"),
        ("paragraph", "right 1", "right 2"),
        ("table", "cell 1", "cell 2", "cell 3"),
        ("footnote", "missed"),
    ]
    assert page.regions[1].level == 1 and page.regions[5].box == (90, 800, 700, 1300)
    in_regions = [name for region in page.regions for name in region.lines]
    assert list(texts) == in_regions == [f"l{number + 1}" for number in range(len(PAGE.lines))]
    assert [line.paragraph for line in page.lines] == [0, 1, 2, 2, 3, 4, 5, 6, 6, 7, 7, 7, 8]
    assert [line.block for line in page.lines] == [0, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6, 6, 7]
    assert [texts[cell.words[0][0]] for cell in page.regions[8].cells] == ["cell 1", "cell 2", "cell 3"]


def test_a_page_on_which_nothing_is_found_stays_as_it_is(engine_with):
    assert apply_layout(PAGE, PIXELS, engine_with(graph(rows(BUILT_IN), rows([])))) == PAGE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (graph(rows([]), rows(FOUND)), "missed a paragraph"),
        (graph(rows(BUILT_IN[::-1]), rows(FOUND)), "wrong order"),
        (graph(rows(BUILT_IN)[:, :6], rows(FOUND)[:, :6]), r"the shape \(300, 6\)"),
        (b"not a graph", "cannot be derived"),
    ],
    ids=["blind", "backwards", "no ranks", "no graph"],
)
def test_a_model_that_fails_on_the_built_in_page_is_refused_and_the_engine_goes_on(
    engine_with, content, cause
):
    engine = engine_with(content)
    with pytest.raises(UnsupportedModelError, match=cause):
        apply_layout(PAGE, PIXELS, engine)
    engine.check()


def test_the_derived_graph_takes_grey_bytes_and_computes_no_masks():
    derived = doc_layout.derive(graph(rows(BUILT_IN), rows(FOUND)))
    assert b"ConstantOfShape" not in derived
    session = runtime.create(derived, runtime.session_options(), "CPUExecutionProvider", {})
    # Either side of a half, after division by 255.
    for grey, regions in ((128, BUILT_IN), (127, FOUND)):
        (found,) = session.run(None, {"pixels": np.full((1, 1, 800, 800), grey, np.uint8)})
        assert (found[:, 1] > 0).sum() == len(regions)


@pytest.mark.parametrize("degrees", [0, 90])
def test_reading_with_the_layout_option_applies_it_upright(engine_with, monkeypatch, degrees):
    monkeypatch.setattr(model_grid, "detect_tables", lambda *_: [])
    engine = engine_with(graph(rows(BUILT_IN), rows([("footer", 0.9, (0, SIDE // 2, SIDE, SIDE))])))
    lines = (
        line_at("Above the middle", 0, -900, 20, degrees),
        line_at("Below the middle", 0, 900, 20, degrees),
    )
    loaded = LoadedPage(1, 4000, 4000, 72, None, lines, np.zeros((200, 200), np.uint8))
    page = read_page(loaded, engine, PROFILES["fast"], ReadOptions(structure="layout"))
    assert [region.kind for region in page.regions] == ["paragraph", "page_footer"]
    assert [line.words for line in page.lines] == [line.words for line in lines]
