"""Take jobs from their walk to their manifest in this process. A file's text is its own content."""

import json
from pathlib import Path

from pagemill import storage
from pagemill.db import document_leases, documents, jobs, pages, queue
from pagemill.db.document_leases import Inspection
from pagemill.db.records import Fingerprint
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.export.formats import FORMATS
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.completeness import mark_finished
from pagemill.export.writer import export_document, finish_folder
from pagemill.request import AcceptedRequest
from pagemill.storage.sources import snapshot
from tests.support import backlog


def scan(path, text=None):
    """A file that passes for a whole PDF."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pdf_bytes(text or ascii(path.name)))
    return path


def pdf_bytes(text):
    return f"%PDF-1.4\n{text}\n%%EOF\n".encode()


def read(store, settings, *sources, output, **fields):
    """Everything up to the export. Returns the leases on the documents."""
    request = AcceptedRequest(sources=tuple(map(str, sources)), output=str(output), **fields)
    jobs.create(store, request)
    held = jobs.lease(store, 600)
    with open_manifest(request.output, settings) as manifest:
        found = walk(request.sources, Tree(settings, request.roots), manifest.is_ours)
        documents.add(store, held, list(found))
    jobs.end_walk(store, held)
    return read_taken(store, settings)


def read_taken(store, settings):
    texts = {}
    while leases := document_leases.lease(store, "new", 1000, 600):
        inspected = []
        for held in leases:
            taken = snapshot(held.document.location, held.request.roots, settings, lambda: None)
            texts[held.document.location] = taken.path.read_text().splitlines()[1]
            inspected.append((held, Inspection(Fingerprint(taken.sha256, **vars(taken.stamp)), [1])))
        document_leases.record_inspections(store, inspected)
    for job in queue.demand(store):
        for page in queue.dispatch(store, job, 1000, 600)[1]:
            held = pages.claim(store, page.page_id, page.profile, "worker", 600)
            backlog.commit(store, held, texts[held.location])
    return document_leases.lease(store, "read", 1000, 600)


def export(store, settings, leases):
    """Returns the outcomes by path."""
    with open_manifest(leases[0].request.output, settings) as manifest:
        outcomes = [
            (held, export_document(store, settings, manifest, held.document, held.request)) for held in leases
        ]
        finish_folder(manifest, leases[0].document.job_id)
        mark_finished(manifest, leases[0].request.sources[0], settings)
    document_leases.record_exports(store, outcomes)
    backlog.close_jobs(store)
    return {held.document.path: outcome for held, outcome in outcomes}


def run(store, settings, *sources, output, **fields):
    return export(store, settings, read(store, settings, *sources, output=output, **fields))


def lines(output, settings):
    data = b"".join(storage.read_chunks(storage.join(str(output), "manifest.jsonl"), settings))
    return [json.loads(line) for line in data.splitlines()]


def texts(folder):
    return {p.relative_to(folder).as_posix(): p.read_text().strip() for p in Path(folder).rglob("*.txt")}


def replace_writer(monkeypatch, format, writer):
    monkeypatch.setattr(f"pagemill.export.formats.{FORMATS[format].writer.replace(':', '.')}", writer)
