"""Deliveries, and taking them through a store in this process. A page's text is its file's name."""

import hashlib
import io
import math
import zipfile

from pagemill.db import document_leases, documents, jobs, members, replacements
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.export.manifest import open_manifest
from pagemill.export.verify import Checked, verify
from pagemill.request import AcceptedRequest
from pagemill.storage.locations import base_name
from pagemill.volumes.inspection import VolumeInspector
from tests.support import backlog, mill
from tests.support.system import draw_page, write_scan


def png(text):
    draw_page(text).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def book(folder, *names):
    for name in names:
        write_scan(folder / name, f"{folder.name} {name}")
    return folder


def zipped(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(content)
    return path


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def mets(*hrefs):
    """With a thumbnail for each page, and the divisions listed backwards."""
    groups = {"T": [f"thumbs/{n}.jpg" for n in range(len(hrefs))], "F": hrefs}
    files = "".join(
        f'<fileGrp><file ID="{group}{n}"><FLocat x:href="{href}"/></file></fileGrp>'
        for group, listed in groups.items()
        for n, href in enumerate(listed)
    )
    divisions = "".join(
        f'<div ID="D{n}" ORDER="{n + 1}"><fptr FILEID="T{n}"/><fptr FILEID="F{n}"/></div>'
        for n in reversed(range(len(hrefs)))
    )
    return (
        '<mets xmlns="http://www.loc.gov/METS/" xmlns:x="http://www.w3.org/1999/xlink">'
        f'<fileSec>{files}</fileSec><structMap TYPE="PHYSICAL"><div>{divisions}</div></structMap></mets>'
    )


def inspector(store, settings, held):
    delivery = members.delivery(store, held.id)
    return VolumeInspector(held.document, delivery, held.request, settings, lambda: None, math.inf)


def read_pages(store):
    """Returns the names of the files that had to be read."""
    claimed = [backlog.claim(store, page) for page in backlog.dispatch_all(store)]
    for held in claimed:
        backlog.commit(
            store, held, base_name(held.location) + f"#{held.page_in_file}" * (held.page_in_file > 1)
        )
    return [base_name(held.location) for held in claimed]


def start(store, settings, *sources, output, **fields):
    request = AcceptedRequest(sources=tuple(map(str, sources)), output=str(output), volumes=True)
    job = jobs.create(store, request := request.model_copy(update=fields))
    held = jobs.lease(store, 600)
    with open_manifest(request.output, settings) as manifest:
        found = walk(
            request.sources, Tree(settings, request.roots), manifest.is_ours, volumes=request.volumes
        )
        documents.add(store, held, list(found))
    jobs.end_walk(store, held)
    inspect(store, settings)
    return job


def inspect(store, settings):
    while leases := document_leases.lease(store, "new", 100, 600):
        document_leases.record_inspections(
            store, [(h, inspector(store, settings, h).inspect()) for h in leases]
        )


def finish(store, settings):
    """Returns the names of the files that had to be read."""
    read = read_pages(store)
    while leases := document_leases.lease(store, "read", 100, 600):
        for held in [held for held in leases if held.document.volume]:
            listed, kept = members.listing(store, held.id), replacements.reviewed_members(store, held.id)
            if replaced := inspector(store, settings, held).replacements(listed, kept):
                replacements.read_again(store, held, replaced)
                leases.remove(held)
        read += read_pages(store)
        if leases:
            mill.export(store, settings, leases)
    return read


def run(store, settings, *sources, output, **fields):
    """Returns the manifest's lines by path."""
    start(store, settings, *sources, output=output, **fields)
    finish(store, settings)
    return {line["path"]: line for line in mill.lines(output, settings)}


def page_texts(path):
    return [page.strip() for page in path.read_text().split("\f")]


def problems(folder, settings):
    return [(p.kind, base_name(p.path)) for p in verify(str(folder), settings, Checked(), inputs=True)]
