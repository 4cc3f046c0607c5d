"""Pages to correct, and short ways to correct them."""

from dataclasses import replace

from pagemill.db import codec, document_leases, documents, jobs, revisions
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Found
from pagemill.db.pages import commit
from pagemill.db.records import Fingerprint, PackedPage, PageMetrics
from pagemill.edits import Correction, Undo
from pagemill.export.verify import Checked, verify
from pagemill.page_structure import bounds, with_structure
from pagemill.request import AcceptedRequest
from pagemill.results import Cell, EngineInfo, Region
from pagemill.storage.sources import snapshot
from tests.support import backlog, mill
from tests.support.stored_pages import add_document, new_job, typeset

LETTER = "Notice of Repairs\nThe north pler will close\nfrom 2 to 19 April\nwhile timbers are replaced"


def letter(text=LETTER):
    return with_structure(typeset(text))


def ledger():
    """A heading, a table of three columns whose lines run across its rows, and a paragraph."""
    rows = ["Item      Count     Price", "Oak plank           4.5O", "Rope      12        0.75"]
    page = typeset("\n".join(["Stores", *rows, "", "", "Signed by the clerk"]))
    lines = [replace(line, text=" ".join(line.text.split())) for line in page.lines if line.text]
    page = with_structure(replace(page, lines=tuple(lines)))
    lines = [replace(line, paragraph=n) for line, n in zip(page.lines, (0, 1, 1, 1, 2), strict=True)]
    cells = []
    for row, line in enumerate(lines[1:4]):
        for column in range(3):
            inside = [n for n, word in enumerate(line.words) if word.box[0] // 100 == column]
            spans = ((line.id, inside[0], inside[-1] + 1),) if inside else ()
            box = (100 * column, 20 + 20 * row, 100 * column + 100, 40 + 20 * row)
            text = " ".join(line.words[n].text for n in inside)
            cells.append(Cell(row, column, 1, 1, row == 0, text, box, spans))
    regions = (
        Region("heading", bounds(lines[:1]), ("l1",), level=1),
        Region("table", (0, 20, 300, 80), ("l2", "l3", "l4"), cells=tuple(cells)),
        Region("paragraph", bounds(lines[4:]), ("l5",)),
    )
    return replace(page, lines=tuple(lines), regions=regions)


def assert_consistent(page):
    lines = {line.id: line for line in page.lines}
    assert [name for region in page.regions for name in region.lines] == [line.id for line in page.lines]
    assert len(lines) == len(page.lines)
    for line in page.lines:
        assert line.words and "".join(word.text for word in line.words) == line.text.replace(" ", "")
        for left, top, right, bottom in (word.box for word in line.words):
            assert 0 <= left < right <= page.width and 0 <= top < bottom <= page.height
    for table in (region for region in page.regions if region.cells):
        held = [
            (name, n) for cell in table.cells for name, start, end in cell.words for n in range(start, end)
        ]
        assert sorted(held) == sorted(
            (name, n) for name in table.lines for n in range(len(lines[name].words))
        )
        for cell in table.cells:
            words = [word.text for name, start, end in cell.words for word in lines[name].words[start:end]]
            assert "".join(words) == cell.text.replace(" ", "")


def stored(store, *pages, path="letter.tif"):
    """A finished job with one document. Returns the ids of both."""
    job = new_job(store)
    add_document(store, job, path, bodies=[codec.pack(page) for page in pages or [letter()]])
    return job, only_document(store, job)


def only_document(store, job):
    (document,) = documents.listing(store, job, limit=2)
    return document.id


def fix(store, document, *edits, number=1, expected=None, author="Ada"):
    if expected is None:
        expected = revisions.content(store, document, number).revision
    asked = Correction.parse({"author": author, "expected_revision": expected, "edits": list(edits)})
    return revisions.correct(store, document, number, asked)


def undo(store, document, to=None):
    expected = revisions.content(store, document, 1).revision
    return revisions.undo(store, document, 1, Undo(author="Ada", expected_revision=expected, to=to))


def retyped(line, text):
    return {"op": "replace", "line": line, "text": text}


def run_job(store, settings, source, output, pages, formats=("txt", "json"), **fields):
    """A whole job on a real file, whose pages are read as `pages`. Returns its document."""
    request = AcceptedRequest(sources=(str(source),), output=str(output), formats=formats, **fields)
    job = jobs.create(store, request)
    walk = jobs.lease(store, 600)
    documents.add(store, walk, [Found(str(source), source.name, source.stem)])
    jobs.end_walk(store, walk)
    (held,) = document_leases.lease(store, "new", 1, 600)
    taken = snapshot(str(source), None, settings, lambda: None)
    inspection = Inspection(Fingerprint(taken.sha256, **vars(taken.stamp)), range(1, len(pages) + 1))
    document_leases.record_inspections(store, [(held, inspection)])
    read_as(store, pages)
    mill.export(store, settings, document_leases.lease(store, "read", 1, 600))
    return documents.listing(store, job, limit=1)[0]


def read_as(store, pages):
    for held in (backlog.claim(store, page) for page in backlog.dispatch_all(store)):
        engine = EngineInfo("cpu", "a core", held.profile)
        commit(store, held, PackedPage.of(pages[held.number - 1]), engine, PageMetrics())


def discrepancies(folder, settings):
    return [(found.kind, found.path) for found in verify(str(folder), settings, Checked(), inputs=True)]
