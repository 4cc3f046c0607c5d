from dataclasses import replace

import pytest

from pagemill.document_structure import DocumentStructure
from tests.export.made import turn_result
from tests.support.regions import page, text

BODY = text("The pier was closed for the whole of", "the winter, and no ship came in.", "It opened in May.")


def judged(*pages):
    pages = [page(*parts, number=number) for number, parts in enumerate(pages, 1)]
    return list(map(DocumentStructure(pages).apply, pages))


def kinds(pages, index):
    return [each.regions[index].kind for each in pages]


def test_heads_of_left_and_right_pages_are_found_despite_a_misreading():
    heads = ["12 THE HARBOUR BOARD", "ANNUAL REPORT 13", "14 THE HARBOUB BOARD", "ANNUAL REPORT 15"]
    pages = judged(*([text(head, top=30, kind="heading", level=2), BODY] for head in heads))
    assert kinds(pages, 0) == ["page_header"] * 4 and pages[0].regions[0].level is None
    assert kinds(pages, 1) == ["paragraph"] * 4


@pytest.mark.parametrize(
    ("feet", "kind"),
    [
        (["- 7 -", "- 8 -", "- 9 -"], "page_number"),
        (["iii", "iv", "v"], "page_number"),
        (["Page 1 of 3", "Page 2 of 3", "Page 3 of 3"], "page_number"),
        (["Printed in Leith"] * 3, "page_footer"),
        (["1874", "212", "90"], "paragraph"),
        (["Carried forward 120", "Carried forward 455", "Carried forward 610"], "paragraph"),
    ],
)
def test_the_foot_of_a_page(feet, kind):
    assert kinds(judged(*([BODY, text(foot, top=760)] for foot in feet)), 1) == [kind] * 3


@pytest.mark.parametrize(
    "top",
    [
        lambda n: [text("INVOICE", top=30, height=40, kind="heading", level=1)],
        lambda n: [text(f"Exercise {n}", top=30, kind="heading", level=1)],
        lambda n: [text(["Alpha", "Bravo", "Delta"][n], top=20), text("Dear Sir or Madam", top=60)],
    ],
)
def test_content_that_repeats_is_no_running_head(top):
    pages = judged(*([*top(n), BODY] for n in range(3)))
    assert "page_header" not in {region.kind for each in pages for region in each.regions}


def test_a_pages_only_text_is_no_running_head():
    assert kinds(judged(*([text(f"This is sheet {n}", top=30)] for n in (1, 2, 3))), 0) == ["paragraph"] * 3


def test_a_turned_page_has_its_head_at_the_side():
    level = page(text("Annual report", top=30), BODY)
    turned = turn_result(replace(level, number=2), 90, (800, 600))
    boxes = [(800 - d, a, 800 - b, c) for a, b, c, d in (region.box for region in level.regions)]
    turned = replace(
        turned, regions=tuple(replace(r, box=b) for r, b in zip(level.regions, boxes, strict=True))
    )
    assert DocumentStructure([level, turned]).apply(turned).regions[0].kind == "page_header"


def test_heading_levels_follow_size_and_numbering_over_the_document():
    def heading(words, height):
        return text(words, kind="heading", level=1, height=height, top=150)

    sizes = {
        "Report": 48,
        "By the Board": 38,
        "1 Piers": 30,
        "1.1 North": 24,
        "1.1.1 Lamps": 25,
        "2 Dues": 28,
        "References": 29,
    }
    pages = judged(*([heading(*each), BODY] for each in sizes.items()))
    assert [each.regions[0].level for each in pages] == [1, 2, 2, 3, 4, 2, 2]


def test_one_page_stays_as_it_is():
    only = page(text("Title", kind="heading", level=2, top=30), BODY, text("1", top=760))
    assert DocumentStructure([only]).apply(only) == only
