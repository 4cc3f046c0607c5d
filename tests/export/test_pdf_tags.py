"""A tagged PDF whose OCR layer is replaced keeps no tags of the old text."""

from dataclasses import replace

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from pagemill.results import Page
from tests.documents.build import add_page, helvetica, place, save, text
from tests.export.made import drawn, to_pdf

OLD = text(["an older reading"], mode=3)


def marked(number, content):
    return f"/P <</MCID {number}>> BDC {content} EMC "


def tag(pdf, *kinds_of_pages):
    """A section for each page, with an element for each of its marked sequences."""
    root = pdf.Root.StructTreeRoot = pdf.make_indirect(Dictionary(Type=Name.StructTreeRoot, K=[]))
    root.ParentTree = Dictionary(Nums=[])
    for number, (page, kinds) in enumerate(zip(pdf.pages, kinds_of_pages, strict=True)):
        section = pdf.make_indirect(Dictionary(S=Name.Sect, P=root, Pg=page.obj))
        section.K = [
            pdf.make_indirect(Dictionary(S=Name(f"/{kind}"), P=section, Pg=page.obj, K=index))
            for index, kind in enumerate(kinds)
        ]
        root.K.append(section)
        root.ParentTree.Nums.extend([number, list(section.K)])
        page.StructParents = number
    pdf.Root.MarkInfo = Dictionary(Marked=True)
    with pdf.open_metadata() as metadata:
        metadata["{http://www.aiim.org/pdfua/ns/id/}part"] = "1"


def elements(pdf):
    return sorted(str(item.S) for item in pdf.objects if isinstance(item, Dictionary) and "/S" in item)


@pytest.mark.parametrize("layer", ["on the page", "beneath the scan", "a marked form", "marked in a form"])
def test_a_tree_that_would_be_empty_is_removed(tmp_path, layer):
    image, page = drawn()
    pdf = pikepdf.new()
    inner = marked(0, OLD) if layer == "marked in a form" else OLD
    resources = Dictionary(Font=Dictionary(F=helvetica()))
    form = pdf.make_stream(inner.encode(), Subtype=Name.Form, BBox=[0, 0, 300, 400], Resources=resources)
    content = {
        "on the page": place() + marked(0, OLD),
        "beneath the scan": marked(0, text(["an older reading"])) + place(),
        "a marked form": place() + marked(0, "/I1 Do"),
        "marked in a form": place() + "/I1 Do",
    }[layer]
    add_page(pdf, content, image, form)
    tag(pdf, ["P"])
    if layer == "marked in a form":
        pdf.Root.StructTreeRoot.K[0].K[0].K = Dictionary(Type=Name.MCR, MCID=0, Stm=form)
    warnings = []
    with pikepdf.open(to_pdf(save(pdf, tmp_path), [page], warnings=warnings)) as after:
        assert not {"/StructTreeRoot", "/MarkInfo"} & set(after.Root.keys())
        assert b"part" not in after.Root.Metadata.read_bytes()
        assert elements(after) == []
    assert ["tags" in warning for warning in warnings] == [True]


def test_tags_of_pictures_and_of_other_pages_stay(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    add_page(pdf, marked(0, place()) + marked(1, OLD), image)
    add_page(pdf, marked(0, text()))
    add_page(pdf, place() + marked(0, OLD), image)
    tag(pdf, ["Figure", "P"], ["H1"], ["P"])
    pages = [page, Page(2, "native"), replace(page, number=3)]
    with pikepdf.open(to_pdf(save(pdf, tmp_path), pages)) as after:
        assert elements(after) == ["/Figure", "/H1", "/Sect", "/Sect"]
        assert Name.Figure == after.Root.StructTreeRoot.ParentTree.Nums[1][0].S
        assert after.Root.MarkInfo.Marked is False


def test_tags_that_lose_nothing_are_left_alone(tmp_path):
    image, page = drawn()
    pdf = pikepdf.new()
    add_page(pdf, marked(0, place()) + OLD, image)
    tag(pdf, ["Figure"])
    warnings = []
    with pikepdf.open(to_pdf(save(pdf, tmp_path), [page], warnings=warnings)) as after:
        assert elements(after) == ["/Figure", "/Sect"]
    assert warnings == []
