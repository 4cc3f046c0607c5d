import numpy as np
import pytest

from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PROFILES
from tests.ocr.sheets import ENGLISH, Sheet, wrap

LINES = wrap(ENGLISH, 36, 5)


def letter():
    return Sheet(700, 300).write(40, 40, LINES)


class Counting:
    def __init__(self, engine):
        self.engine, self.config, self.detections, self.batches = engine, engine.config, 0, []

    def detect_tiles(self, tiles):
        self.detections += len(tiles)
        return self.engine.detect_tiles(tiles)

    def recognise(self, lines):
        self.batches.append(len(lines))
        return self.engine.recognise(lines)


def test_an_upright_page_costs_one_detection_and_one_reading_of_each_line(engine_for):
    engine = Counting(engine_for("standard"))
    page = read_page(letter().page(), engine, PROFILES["standard"])
    assert (page.status, page.rotation, page.flags, page.text) == ("read", 0, (), "\n".join(LINES))
    assert engine.detections == 1 and len(engine.batches) <= 2 and sum(engine.batches) == len(LINES)


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_turned_page_is_read_and_keeps_its_own_coordinates(read, turn):
    given = letter().page(turn)
    page = read(given)
    assert (page.rotation, page.flags, page.text) == (turn, (), "\n".join(LINES))
    assert (page.width, page.height) == (given.width, given.height)
    rest = given.pixels.copy()
    for left, top, right, bottom in (word.box for line in page.lines for word in line.words):
        rest[top:bottom, left:right] = 255
    assert (rest < 128).sum() < 0.02 * (given.pixels < 128).sum()
    start, end = np.array(page.lines[0].quad[:2])
    assert np.degrees(np.arctan2(*(end - start)[::-1])) % 360 == pytest.approx(360 - turn, abs=2)


@pytest.mark.parametrize(("degrees", "rotation"), [(10, 0), (-10, 0), (97, 90)])
def test_skew(read, degrees, rotation):
    page = read(letter().page(degrees))
    assert (page.rotation, page.text) == (rotation, "\n".join(LINES))


@pytest.mark.parametrize(
    "lines", [["6"], ["1"], ["9066 1881", "608 906"], list("18690611"), ["NOON"]], ids="-".join
)
def test_signs_that_also_read_upside_down_do_not_turn_a_page(read, lines):
    page = read(Sheet(500, 400).write(150, 60, lines, leading=1.2).page())
    assert (page.rotation, page.text) == (0, "\n".join(lines))


def test_one_strip_is_not_turned(read):
    page = read(Sheet(640, 40).write(4, 2, LINES[0]).page())
    assert (page.rotation, page.text) == (0, LINES[0])


def test_a_long_side_label_does_not_turn_a_sparse_form(read):
    label = "Form 27 B, revised in the spring of 1931"
    page = read(
        Sheet(500, 700).write(200, 40, ["Name:", "Date:"], leading=5).write_turned(20, 50, label, 270).page()
    )
    assert (page.rotation, page.text) == (0, f"Name:\nDate:\n{label}")


def test_side_labels_are_read_either_way_and_follow_the_text(read):
    sheet = Sheet(800, 320).write(100, 40, LINES)
    page = read(
        sheet.write_turned(20, 20, "Received 12 May", 270)
        .write_turned(740, 20, "Box 14, folder 9", 90)
        .page()
    )
    assert page.rotation == 0
    assert page.text.splitlines() == [*LINES, "Box 14, folder 9", "Received 12 May"]
