"""Pages with regions, built by hand, and jobs whose results they are."""

from dataclasses import replace

from PIL import Image, ImageDraw

from pagemill.db import document_leases, documents, jobs, pages
from pagemill.db.document_leases import Inspection
from pagemill.db.records import Fingerprint, PackedPage, PageMetrics
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.export.manifest import open_manifest
from pagemill.page_structure import bounds
from pagemill.request import AcceptedRequest
from pagemill.results import Cell, Region
from pagemill.storage.sources import snapshot
from tests.export.made import ENGINE, box_line, result
from tests.support import backlog, mill

FIGURE = (100, 400, 300, 500)


def text(*texts, kind="paragraph", left=40, top=200, height=20, level=None):
    lines = [box_line(line, left, top + (height + 4) * row, 7, height) for row, line in enumerate(texts)]
    return Region(kind, bounds(lines), level=level), lines


def figure(*words, box=FIGURE):
    return Region("figure", box), text(*words, left=box[0], top=box[1])[1] if words else []


def table(*rows, headers=1, top=200):
    """Each row is one printed line. A cell is its text, a triple with its spans, or None if it is covered."""
    cells, lines = [], []
    for row, contents in enumerate(rows):
        words, y = [], top + 30 * row
        for column, content in enumerate(contents):
            if content is None:
                continue
            value, down, across = (content, 1, 1) if isinstance(content, str) else content
            x, start = 40 + 130 * column, len(words)
            words += box_line(value, x + 4, y + 4, 7, 20).words if value else ()
            spans = ((len(lines), start, len(words)),) if value else ()
            box = x, y, x + 130 * across, y + 30 * down
            cells.append(Cell(row, column, down, across, row < headers, value, box, spans))
        if words:
            a, b, c, d = words[0].box[:2] + words[-1].box[2:]
            line = box_line(" ".join(word.text for word in words))
            lines.append(replace(line, words=tuple(words), quad=((a, b), (c, b), (c, d), (a, d))))
    box = 40, top, 40 + 130 * len(rows[0]), top + 30 * len(rows)
    return Region("table", box, cells=tuple(cells)), lines


def page(*parts, number=1, **fields):
    lines, regions = [], []
    for index, (region, own) in enumerate(parts):
        ids = tuple(f"l{len(lines) + n + 1}" for n in range(len(own)))
        lines += (replace(line, id=name, paragraph=index) for line, name in zip(own, ids, strict=True))
        cells = tuple(
            replace(cell, words=tuple((ids[n], a, b) for n, a, b in cell.words)) for cell in region.cells
        )
        regions.append(replace(region, lines=ids, cells=cells))
    return result(lines, number=number, regions=tuple(regions), **fields)


def picture():
    """A page whose FIGURE is red in its top left quarter, and otherwise blue."""
    image = Image.new("RGB", (600, 800), "white")
    ImageDraw.Draw(image).rectangle((100, 400, 299, 499), "blue")
    ImageDraw.Draw(image).rectangle((100, 400, 199, 449), "red")
    return image


def run(store, settings, source, results, *, output, **fields):
    """A whole job in which each file has these results. Returns the outcomes by path."""
    request = AcceptedRequest(sources=(str(source),), output=str(output), force=True, **fields)
    jobs.create(store, request)
    held = jobs.lease(store, 600)
    with open_manifest(request.output, settings) as manifest:
        documents.add(store, held, list(walk(request.sources, Tree(settings, None), manifest.is_ours)))
    jobs.end_walk(store, held)
    for new in document_leases.lease(store, "new", 100, 600):
        taken = snapshot(new.document.location, None, settings, lambda: None)
        found = Inspection(Fingerprint(taken.sha256, **vars(taken.stamp)), range(1, len(results) + 1))
        document_leases.record_inspections(store, [(new, found)])
    for waiting in backlog.dispatch_all(store):
        claimed = backlog.claim(store, waiting)
        packed = PackedPage.of(results[claimed.number - 1])
        pages.commit(store, claimed, packed, replace(ENGINE, profile=claimed.profile), PageMetrics("cpu", 0))
    return mill.export(store, settings, document_leases.lease(store, "read", 100, 600))
