"""What is made on demand shows the file that was recognised, or is refused."""

import os

import pytest

from pagemill.db import document_leases, documents, jobs
from pagemill.db.database import Store
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Found
from pagemill.db.records import Fingerprint
from pagemill.export.calls import RenderImage, RenderOutput
from pagemill.export.render import Rendering
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage import sources
from tests.support import backlog
from tests.support.system import write_scan


@pytest.mark.parametrize("kind", ["pdf", "overlay", "picture"])
def test_an_original_that_is_swapped_after_its_check_is_not_shown(tmp_path, monkeypatch, kind):
    source, other = write_scan(tmp_path / "a.bmp", "First"), write_scan(tmp_path / "b.bmp", "Other")
    settings = Settings(home=tmp_path / "home")
    with Store.open(settings) as store:
        jobs.create(store, AcceptedRequest(sources=(str(source),)))
        documents.add(store, jobs.lease(store, 600), [Found(str(source), "a.bmp", "a")])
        (held,) = document_leases.lease(store, "new", 1, 600)
        taken = sources.snapshot(str(source), None, settings, lambda: None)
        known = Fingerprint(taken.sha256, taken.stamp.size, taken.stamp.modified_ns, taken.signature)
        document_leases.record_inspections(store, [(held, Inspection(known, [1]))])
        backlog.commit(store, backlog.claim(store, backlog.dispatch_all(store)[0]), "First")

        process, document_id = Rendering(store, settings, lambda: None), held.document.id
        call = (
            RenderImage(document_id, 1, 99)
            if kind == "picture"
            else RenderOutput(document_id, kind, 1, tmp_path / "out")
        )
        process.handle(call)
        verified = sources.verified

        def verify_then_swap(*arguments):
            found = verified(*arguments)
            os.replace(other, source)
            return found

        monkeypatch.setattr(sources, "verified", verify_then_swap)
        with pytest.raises(OSError, match="changed while it was being read"):
            process.handle(call)
