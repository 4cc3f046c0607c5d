import unicodedata
from dataclasses import replace

import pytest

from pagemill.editing.boxes import intersection_over_union
from pagemill.editing.page_editor import edited
from pagemill.edits import Correction, ReplaceLine
from pagemill.errors import UsageError
from pagemill.page_structure import bounds, with_structure
from pagemill.results import Page
from tests.corrections.made import assert_consistent, ledger, letter, retyped
from tests.export.made import box_line, result, turn_result


def apply(page, *edits):
    asked = Correction.parse({"author": "Ada", "expected_revision": 0, "edits": list(edits)})
    after = edited(page, asked.edits)
    assert_consistent(after)
    return after


def boxes(page, index=0):
    return {word.text: word.box for word in page.lines[index].words}


def cell(row, column, text):
    return {"op": "cell", "region": 1, "row": row, "column": column, "text": text}


def test_only_the_changed_word_changes():
    before = letter()
    after = apply(before, retyped("l2", "The north  pier will close "))
    old, new = before.lines[1].words, after.lines[1].words
    assert (new[:2], new[3:]) == (old[:2], old[3:])
    assert (new[2].text, new[2].confidence, new[2].box) == ("pier", 1, old[2].box)
    assert after.lines[1].text == "The north pier will close" and after.lines[1].quad == before.lines[1].quad
    assert after.lines[2:] == before.lines[2:] and after.confidence > before.confidence


@pytest.mark.parametrize("degrees", [0, 7, 45, 90, 180, 270])
@pytest.mark.parametrize(
    "read",
    ["onthe pier today", "on the pi er today", "on     pier today", "on the pier", "on th epier today"],
)
def test_new_words_lie_where_they_are_printed(read, degrees):
    def page(text):
        line = box_line(text, left=200, top=380)
        line = replace(line, text=" ".join(text.split()), words=tuple(w for w in line.words if w.text))
        return with_structure(turn_result(result([line], (800, 800)), degrees, (800, 800)))

    truth = boxes(page("on the pier today"))
    found = boxes(apply(page(read), retyped("l1", "on the pier today")))
    assert min(intersection_over_union(found[word], truth[word]) for word in truth) > 0.4


def test_a_line_that_loses_its_last_words_gets_shorter():
    assert bounds(apply(letter(), retyped("l1", "Notice of")).lines[:1]) == (0, 0, 90, 20)


@pytest.mark.parametrize("degrees", [0, 90])
def test_words_without_spaces_keep_their_boxes(degrees):
    before = turn_result(letter("北京市白治区"), degrees, (1400, 1400))
    after = apply(before, retyped("l1", "北京市自治区"))
    assert after.text == "北京市自治区"
    assert list(boxes(after).values()) == list(boxes(before).values())


def test_a_word_added_to_a_line_from_right_to_left_lies_to_its_left():
    line = box_line("בית ספר", left=300)
    page = with_structure(result([replace(line, text="ספר בית", words=line.words[::-1])]))
    found = boxes(apply(page, retyped("l1", "ספר בית גדול")))
    assert found["גדול"][2] <= found["בית"][0]


def test_another_unicode_form_is_no_change():
    page = letter("Café du port")
    assert apply(page, retyped("l1", unicodedata.normalize("NFD", "Café du port"))).lines == page.lines


def test_lines_keep_their_ids_and_regions_follow():
    far = {"op": "add", "text": "Harbour master", "box": [500, 900, 640, 920], "after": "l4"}
    near = {"op": "add", "text": "in the spring", "box": [0, 80, 130, 100], "after": "l4"}
    move = {"op": "move", "line": "l3", "after": None}
    page = apply(letter(), far, near, {"op": "delete", "line": "l1"}, move)
    assert [region.lines for region in page.regions] == [("l3", "l2", "l4", "r1l2"), ("r1l1",)]
    assert [line.paragraph for line in page.lines] == [0, 0, 0, 0, 1]
    assert boxes(page, 4) == {"Harbour": (500, 900, 570, 920), "master": (580, 900, 640, 920)}
    assert [region.box for region in page.regions] == [(0, 20, 260, 100), (500, 900, 640, 920)]


def test_a_line_added_to_a_sideways_page_runs_as_its_text_does():
    page = apply(
        Page(1, "blank", 600, 800, rotation=90),
        {"op": "add", "text": "one two", "box": [100, 100, 120, 170], "after": None},
    )
    assert page.status == "read"
    assert boxes(page) == {"one": (100, 140, 120, 170), "two": (100, 100, 120, 130)}


def test_a_moved_heading_stays_a_heading():
    page = apply(ledger(), {"op": "move", "line": "l1", "after": "l5"})
    assert [region.kind for region in page.regions] == ["table", "paragraph", "heading"]


def test_a_cell_changes_its_line_and_a_line_its_cells():
    page = apply(ledger(), cell(1, 2, "4.50"), cell(1, 1, "3"), cell(2, 0, "Hemp rope coil"), cell(2, 1, ""))
    rows = [["Item", "Count", "Price"], ["Oak plank", "3", "4.50"], ["Hemp rope coil", "", "0.75"]]
    assert page.regions[1].rows == rows
    assert page.text.split("\n")[2:5] == ["Oak plank 4.50", "3", "Hemp rope coil 0.75"]

    page = apply(ledger(), retyped("l3", "Oak planks 3 4.50"), {"op": "delete", "line": "l4"})
    assert page.regions[1].rows[1:] == [["Oak planks", "3", "4.50"], ["", "", ""]]


def test_leaders_stay_out_of_a_cells_text():
    page = apply(ledger(), cell(2, 0, "Rope . ."))
    table = page.regions[1]
    cells = tuple(replace(one, text=one.text.removesuffix(" . .")) for one in table.cells)
    page = replace(page, regions=(page.regions[0], replace(table, cells=cells), page.regions[2]))
    after = edited(page, [ReplaceLine(line="l4", text="Ropes . . 12 0.75")])
    assert after.regions[1].rows[2] == ["Ropes", "12", "0.75"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (retyped("l1", "bell\a"), "character 5 is the control character U[+]0007"),
        (retyped("l1", "two\nlines"), "character 4 is a line break"),
        (retyped("l1", "\udcff"), "text"),
        (retyped("l1", "x" * 2001), "at most 2,000 characters"),
        (retyped("l9", "x"), "there is no line 'l9'"),
        (retyped("l1", "x") | {"words": [0, 5]}, "has the words 0 to 1"),
        ({"op": "add", "text": " ", "box": [0, 0, 9, 9], "after": None}, "must not be empty"),
        ({"op": "add", "text": "x", "box": [2000, 0, 2100, 9], "after": None}, "no area on the page"),
        ({"op": "move", "line": "l1", "after": "l1"}, "cannot follow itself"),
        (cell(3, 0, "x"), "no cell in row 3"),
        (cell(0, 0, "x") | {"region": 0}, "region 0 is not a table"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(edit, message):
    with pytest.raises(UsageError, match=message):
        apply(ledger(), edit)


def test_a_page_cannot_grow_without_limit():
    with pytest.raises(UsageError, match="beyond 200,000 characters"):
        apply(letter(), *[{"op": "add", "text": "x" * 2000, "box": [0, 0, 9, 9], "after": None}] * 100)
