"""From an edited file to the edits that it stands for."""

import re

import pytest

from pagemill.editing.alignment import AlignmentError
from pagemill.editing.page_editor import edited
from pagemill.editing.page_merge import merge_page
from pagemill.edits import DeleteLine, ReplaceLine
from pagemill.transcriptions import parse_transcription
from tests.corrections.made import LETTER, assert_consistent, ledger, letter
from tests.export.made import export, turn_result

FIXED = LETTER.replace("pler", "pier")


def taken(text, *versions, name="a.txt", seen=None, **options):
    versions = versions or [letter()]
    (page,) = parse_transcription(text.encode(), name)
    merge = merge_page(page, versions, seen or range(len(versions)), **options)
    after = edited(versions[-1], merge.edits)
    assert_consistent(after)
    return after, merge


def with_pier():
    return letter(), edited(letter(), [ReplaceLine(line="l2", text="The north pier will close")])


def written(tmp_path, kind, page):
    return export(kind, tmp_path / "a.tif", [page])[0].read_text()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (FIXED, "l1 l2 l3 l4"),
        (FIXED.replace("from 2 to 19 April\n", ""), "l1 l2 l4"),
        (FIXED.replace("Notice of Repairs\n", "") + "\nNotice of Repair", "l2 l3 l4 l1"),
        (FIXED + "\nHarbour master", "l1 l2 l3 l4 r1l1"),
    ],
)
def test_lines_of_text_find_their_stored_lines(text, ids):
    page, _ = taken(text)
    assert (page.text, [line.id for line in page.lines]) == (text, ids.split())


@pytest.mark.parametrize(
    "text", [FIXED.replace("\n", " "), FIXED.replace(" ", "\n"), FIXED.replace("e\nf", "e f")]
)
def test_lines_stay_as_printed_however_the_text_is_wrapped(text):
    assert taken(text)[0].lines == with_pier()[1].lines


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Minutes of a meeting\nheld at the town hall\non the first of June\nwith all present",
            "another page",
        ),
        ("", "cut short"),
        (FIXED.replace("close\n", "close\nsays the board\n"), '"says the board" is new'),
        (FIXED.replace("pier", "pi\x07er"), "control character U[+]0007"),
    ],
)
def test_what_cannot_be_aligned_is_refused_with_its_cause(text, message):
    with pytest.raises(AlignmentError, match=message):
        taken(text)


@pytest.mark.parametrize("seen", [[0], [0, 1]])
@pytest.mark.parametrize(("old", "new"), [("April", "May"), ("will", "must")])
def test_a_file_from_an_older_revision_does_not_undo_a_correction(seen, old, new):
    page, merge = taken(LETTER.replace(old, new), *with_pier(), seen=seen)
    assert page.text == FIXED.replace(old, new)
    # Where the manifest says that the file had the correction, somebody may have meant to undo it.
    assert merge.lacks_corrections == (1 in seen)
    assert taken(LETTER, *with_pier(), force=True)[0].text == LETTER


def test_a_deleted_line_does_not_come_back():
    versions = letter(), edited(letter(), [DeleteLine(line="l4")])
    page, merge = taken(FIXED, *versions)
    assert page.text == FIXED.rpartition("\n")[0] and merge.lacks_corrections


def test_a_word_that_both_changed_is_a_conflict_unless_the_file_had_the_correction():
    with pytest.raises(AlignmentError, match='now has "The north pier will close"'):
        taken(LETTER.replace("pler", "piers"), *with_pier(), seen=[0])
    page, merge = taken(LETTER.replace("pler", "piers"), *with_pier())
    assert "piers" in page.text and "replaces the correction" in merge.notes[0]


@pytest.mark.parametrize("kind", ["txt", "alto", "page"])
@pytest.mark.parametrize(
    "page",
    [ledger(), letter("an exam-\nple of 北京市\nwith \x1b in it"), turn_result(letter(), 90, (1400, 1000))],
)
def test_an_unchanged_output_has_no_edits(tmp_path, kind, page):
    name = "a.txt" if kind == "txt" else "a.xml"
    text = written(tmp_path, kind, page).replace("\x1b", "␛")
    assert taken(text, page, name=name)[1].edits == []


@pytest.mark.parametrize("level", ["word", "line", "region"])
def test_page_xml_may_be_edited_at_any_level(tmp_path, level):
    parts = written(tmp_path, "page", letter()).split("pler")
    fixes = ["pier" if level == name else "pler" for name in ("word", "line", "region")]
    text = parts[0] + "".join(fix + part for fix, part in zip(fixes, parts[1:], strict=True))
    assert taken(text, name="a.xml")[0].lines == with_pier()[1].lines


@pytest.mark.parametrize("kind", ["alto", "page"])
def test_a_cell_edited_in_xml_keeps_its_new_words(tmp_path, kind):
    text = re.sub('(?<=[">])12(?=" WC|<)', "12 long coils", written(tmp_path, kind, ledger()))
    page, _ = taken(text.replace("4.5O", "4.50"), ledger(), name="a.xml")
    assert page.regions[1].rows[1:] == [["Oak plank", "", "4.50"], ["Rope", "12 long coils", "0.75"]]


def test_alto_with_other_ids_another_scale_and_no_words():
    rows = [(0, 170, "Wholly other text"), (20, 250, "The north pier will close")]
    rows += [(40, 180, "from 2 to 19 April"), (300, 60, "Signed")]
    lines = "".join(
        f'<TextLine ID="x{top}" HPOS="0" VPOS="{2 * top}" WIDTH="{2 * width}" HEIGHT="41">'
        f'<String CONTENT="{text}"/></TextLine>'
        for top, width, text in rows
    )
    alto = f'<alto><Layout><Page WIDTH="2000" HEIGHT="2800">{lines}</Page></Layout></alto>'
    page, _ = taken(alto, name="a.xml")
    assert [line.id for line in page.lines] == ["l1", "l2", "l3", "r1l1"]
    assert [line.text for line in page.lines] == [text for _, _, text in rows]
    assert page.lines[1] == with_pier()[1].lines[1] and page.lines[3].words[0].box == (0, 300, 60, 320)
