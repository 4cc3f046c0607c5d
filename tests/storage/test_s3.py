import os
import pickle
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pagemill import storage
from pagemill.coordinator.watcher import Watcher
from pagemill.db import control, documents, jobs
from pagemill.db.records import Fingerprint
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.errors import DocumentError, UsageError
from pagemill.export.manifest import open_manifest
from pagemill.export.take_back import TakeBack
from pagemill.export.verify import Checked, verify
from pagemill.export.writer import export_document
from pagemill.jobs.status import problems
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage import retries, s3
from pagemill.storage.sources import snapshot, verified
from tests.corrections.made import LETTER, discrepancies, letter, run_job
from tests.support import backlog, mill, regions
from tests.support.needs import require
from tests.support.s3 import CLIENT_ENV, S3Server, StrictProxy
from tests.support.servers import wait_for
from tests.support.system import write_scan


@pytest.fixture(scope="module")
def server():
    require(shutil.which("weed"), "SeaweedFS")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in CLIENT_ENV.items():
            patch.setenv(name, value)
        with closing(S3Server()) as started:
            yield started


@pytest.fixture
def top(server):
    return f"{server.url}/{secrets.token_hex(4)}"


@pytest.fixture
def remote(server, tmp_path):
    return Settings(home=tmp_path / "home", source_cache_mb=1, **server.values)


@pytest.fixture
def proxy(server):
    with closing(StrictProxy(server)) as started:
        yield started


def line(name):
    return {"schema": 1, "location": f"/in/{name}", "path": name, "name": name, "outputs": []}


@pytest.mark.slow
def test_a_listing_of_over_1000_keys_is_whole(server, top, remote):
    names = [f"{number:04} é+%[*].pdf" for number in range(1010)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: server.put(f"{top}/{name}", b""), [*names, "sub/notes.txt"]))
    server.put(f"{top}-2/other.pdf", b"")
    found = list(walk([top], Tree(remote), lambda location, seen_at: False))
    assert [file.path for file in found if not file.skip_reason] == names
    assert [file.path for file in found if file.skip_reason] == ["sub/notes.txt"]
    storage.remove_tree(top, remote)
    assert (server.names(top), server.names(f"{top}-2")) == ([], ["other.pdf"])


@pytest.mark.slow
def test_an_upload_appears_whole_or_not_at_all(server, top, remote):
    folder = storage.upload_folder(remote.model_copy(update={"storage_url": top}), "id")
    data = os.urandom(1 << 20) * 17
    with storage.open_write(f"{folder}/whole", remote) as sink:
        sink.write(data)
    with pytest.raises(ZeroDivisionError), storage.open_write(f"{folder}/broken", remote) as sink:
        sink.write(data)
        raise ZeroDivisionError
    assert server.names(top) == ["uploads/id/whole"]
    assert server.get(f"{folder}/whole") == data


def test_mistakes_are_named(server, top, remote):
    with pytest.raises(UsageError, match="no such object"):
        storage.check_source(f"{top}/missing.pdf", remote)
    with pytest.raises(UsageError, match="no such bucket"):
        storage.check_output("s3://missing/out", remote)
    with pytest.raises(UsageError, match="denies access"):
        storage.check_source(top, Settings(**server.values | {"s3_secret_key": "wrong"}))
    server.put(f"{top}/manifest.jsonl", b"somebody's list\n")
    with pytest.raises(UsageError, match="not written by pagemill"):
        storage.check_output(top, remote)


def test_a_source_is_downloaded_once_into_a_bounded_cache(server, top, remote, tmp_path, monkeypatch):
    known = {}
    for number in range(6):
        server.put(url := f"{top}/{number}.pdf", os.urandom(300_000))
        taken = snapshot(url, None, remote, lambda: None)
        known[url] = Fingerprint(taken.sha256, **vars(taken.stamp))
        assert sum(file.stat().st_size for file in taken.path.parent.glob("?" * 64)) <= 1 << 20

    downloads, read = [], s3.S3Client.read
    monkeypatch.setattr(
        s3.S3Client, "read", lambda *args, **kw: downloads.append(args[1]) or read(*args, **kw)
    )
    other_host = remote.model_copy(update={"home": tmp_path / "other"})
    with ThreadPoolExecutor(4) as lanes:
        paths = set(
            lanes.map(lambda page: verified(url, known[url], None, other_host, lambda: None).path, range(40))
        )
    assert (downloads, len(paths)) == ([url], 1)

    server.put(url := f"{top}/0.pdf", os.urandom(300_000))
    with pytest.raises(DocumentError, match="changed after"):
        verified(url, known[url], None, other_host, lambda: None)


def test_outputs_keep_the_manifests_rules(server, top, remote, local):
    for name in ("a.pdf", "manifest.pdf"):
        server.put(f"{top}/{name}", mill.pdf_bytes(name))
    server.put(f"{top}/a.txt", b"mine")
    for _ in range(2):
        mill.run(local[0], remote, top, output=top, formats=("txt", "jsonl"))
        names = {line["path"]: line["name"] for line in mill.lines(top, remote)}
        assert names == {"a.pdf": "a.pdf", "manifest.pdf": "manifest.pdf", "a.txt": None}
    assert (server.get(f"{top}/a.txt"), server.get(f"{top}/a.pdf.txt")) == (b"mine", b"a.pdf\n")
    assert len(server.names(top)) == 8


def test_each_edit_is_kept_beside_the_new_output(server, top, remote, local, tmp_path):
    def export():
        return mill.run(local[0], remote, scan, output=top, formats=("txt",))["scan.tif"].warnings

    scan = mill.scan(tmp_path / "in" / "scan.tif", "first")
    export()
    for mark in ("edited", "edited-2"):
        server.put(f"{top}/scan.txt", mark.encode())
        warnings = export()
        assert server.get(f"{top}/scan.{mark}.txt") == mark.encode()
        assert server.get(f"{top}/scan.txt") == b"first\n"
        assert f"kept as scan.{mark}.txt" in warnings[0]
        assert mill.lines(top, remote)[0]["warnings"] == list(warnings)
    assert not export()
    assert server.names(top) == ["manifest.jsonl", "scan.edited-2.txt", "scan.edited.txt", "scan.txt"]
    assert list(verify(top, remote, Checked(), inputs=True)) == []


def test_a_watch_reports_a_mistyped_prefix_but_not_an_emptied_one(server, top, remote, local):
    def trouble(source):
        places = {"source": f"{top}/{source}", "output": f"{top}/out", "move_to": f"{top}/done"}
        entry = IngestEntry(**places, formats=("txt",), poll_seconds=1e-6)
        watcher = Watcher(remote, store, entry, threading.Event())
        watcher.step()
        return watcher.problem()

    store = local[0]
    server.put(f"{top}/inbox/a.pdf", mill.pdf_bytes("a"))
    assert "no object has this prefix" in trouble("inbo")
    assert "a watch needs a prefix" in trouble("inbox/a.pdf")
    assert trouble("inbox") == ""
    mill.export(store, remote, mill.read_taken(store, remote))
    backlog.close_jobs(store)
    assert trouble("inbox") == trouble("inbox") == ""
    assert (server.names(f"{top}/inbox"), server.names(f"{top}/done")) == ([], ["a.pdf"])


def test_a_writer_that_decided_from_an_old_state_is_refused(top, remote):
    with open_manifest(top, remote) as slow, open_manifest(top, remote) as quick:
        slow.refresh()
        for name in "ab":
            with quick.locked():
                assert quick.append(line(name))
        assert not slow.append(line("c"))
        # Compaction frees the number that the slow writer wants.
        quick.compact()
        assert not slow.append(line("c"))
        with slow.locked():
            assert slow.append(line("d"))
        assert [entry["path"] for entry in quick.entries()] == ["a", "b", "d"]
        storage.remove_tree(top, remote)
        assert list(quick.entries()) == list(slow.entries()) == []


def test_two_exporters_lose_no_line_and_share_no_name(server, top, remote, local, tmp_path):
    def write(leases):
        with open_manifest(top, remote) as manifest:
            for count, held in enumerate(leases, 1):
                export_document(local[0], remote, manifest, held.document, held.request)
                if count % 4 == 0:
                    manifest.compact()

    for side in "ab":
        for number in range(8):
            mill.scan(tmp_path / side / f"{number}.pdf", f"{side} {number}")
    batches = [mill.read(local[0], remote, tmp_path / side, output=top, formats=("txt",)) for side in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, batches))
    texts = {server.get(f"{top}/{line['name']}.txt") for line in mill.lines(top, remote)}
    assert len(texts) == len(mill.lines(top, remote)) == 16


@pytest.mark.slow
def test_an_ingest_entry_needs_no_shared_disk(server, top, remote, make_system, tmp_path):
    system = make_system(lanes=1, **server.values)
    entry = f'source = "{top}/in"\noutput = "{top}/out"\nmove_to = "{top}/done"\npoll_seconds = 0.3\n'
    (system.folder / "pagemill.toml").write_text(f'[[ingest]]\n{entry}formats = "txt"\n')
    coordinator = system.start("coordinator")
    system.extra_env["PAGEMILL_SOURCE_CACHE_DIR"] = str(tmp_path / "worker")
    system.wait_ready(coordinator, system.start("worker"))
    server.put(f"{top}/in/a b/scan.tif", write_scan(tmp_path / "scan.tif", "one", "two").read_bytes())
    wait_for(lambda: "2 page(s) read" in coordinator.log.read_text())
    assert server.names(top) == ["done/a b/scan.tif", "out/a b/scan.txt", "out/manifest.jsonl"]
    assert [line["location"] for line in mill.lines(f"{top}/out", remote)] == [f"{top}/done/a b/scan.tif"]
    assert len(list((tmp_path / "worker").glob("?" * 64))) == 1


def test_every_write_to_a_bucket_with_object_lock_has_a_checksum(server, proxy):
    server.client._request("create_bucket", Bucket="locked", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": rule}
    server.client._request("put_object_lock_configuration", Bucket="locked", ObjectLockConfiguration=lock)
    settings, top = Settings(**proxy.values), "s3://locked/out"
    for name, data in {"empty": b"", "small": b"text", "parts": os.urandom(1 << 20) * 17}.items():
        with storage.open_write(f"{top}/{name}", settings) as sink:
            sink.write(data)
        assert server.get(f"{top}/{name}") == data
    storage.remove_tree(top, settings)
    assert server.names(top) == []


@pytest.mark.parametrize(
    ("status", "code", "words", "is_refusal", "patience"),
    [
        (403, "InvalidObjectState", "restore", True, 0),
        (400, "InvalidRequest", "InvalidRequest: The server's words", True, 0),
        (403, "AccessDenied", "denies access", True, 60),
        (404, "NoSuchBucket", "no such bucket", True, 60),
        (400, "KMS.DisabledException", "KMS.DisabledException", True, 60),
        (400, "ExpiredToken", "ExpiredToken", False, 900),
        (403, "RequestTimeTooSkewed", "RequestTimeTooSkewed", False, 900),
        (403, "QuotaExceeded", "QuotaExceeded", False, 900),
        (507, "XMinioStorageFull", "XMinioStorageFull", False, 900),
    ],
)
def test_refusals_are_told_from_outages(proxy, top, status, code, words, is_refusal, patience):
    settings, url = Settings(**proxy.values), f"{top}/a.pdf"
    proxy.refusals = {(method, "/a.pdf"): (status, code) for method in ("GET", "HEAD")}
    # An answer to HEAD has no body to name the cause in, and its 404 is taken for a missing object.
    for ask in [storage.sha256_of] + [storage.exists] * (status in (400, 403)):
        with pytest.raises(OSError, match=words) as raised:
            ask(url, settings)
        error = pickle.loads(pickle.dumps(raised.value))
        assert (error.strerror, isinstance(error, s3.S3RefusedError)) == (raised.value.strerror, is_refusal)
        assert retries.patience(url, error, settings) == patience


@pytest.mark.slow
def test_a_refusal_ends_its_job_with_the_cause_and_an_expired_token_is_waited_for(
    server, proxy, top, make_system, tmp_path
):
    system = make_system(lanes=1, source_patience_seconds=1, **proxy.values).serve()
    server.put(scan := f"{top}/scan.tif", write_scan(tmp_path / "scan.tif", "one").read_bytes())
    server.put(cold := f"{top}/cold.tif", b"archived")
    proxy.refusals = {
        ("GET", "/cold.tif"): (403, "InvalidObjectState"),
        ("PUT", "/expired/scan.txt"): (400, "ExpiredToken"),
        ("PUT", "/invalid/scan.txt"): (400, "InvalidRequest"),
        ("PUT", "/denied/scan.txt"): (403, "AccessDenied"),
        ("PUT", "/unfinished/manifest.jsonl"): (403, "AccessDenied"),
    }
    ids = {
        name: system.submit(cold if name == "cold" else scan, output=f"{top}/{name}", formats=["txt"])
        for name in ("expired", "cold", "invalid", "denied", "unfinished")
    }
    for name, words in {"cold": "restore", "invalid": "InvalidRequest", "denied": "AccessDenied"}.items():
        assert system.finish(ids[name], timeout=30).documents.failed == 1
        (document,) = documents.listing(system.store, ids[name], limit=9)
        assert words in document.error
    assert system.finish(ids["unfinished"], timeout=30).state == "partial"
    told = system.cli("status", ids["unfinished"]).stdout
    assert "cannot finish the manifest" in told and "AccessDenied" in told

    assert "ExpiredToken" in " ".join(problems(system.store, 15, system.job(ids["expired"])))
    proxy.refusals = {}
    assert system.finish(ids["expired"]).state == "done"
    for name in ("denied", "unfinished"):
        control.retry(system.store, ids[name])
        assert system.finish(ids[name]).state == "done"
        assert server.names(f"{top}/{name}") == ["manifest.jsonl", "scan.txt"]

    proxy.refusals = {("GET", "/expired/manifest.jsonl"): (403, "InvalidObjectState")}
    request = AcceptedRequest(sources=(f"{top}/expired",), output=f"{top}/expired")
    job = system.finish(jobs.create(system.store, request), timeout=30)
    assert job.state == "failed" and "restore" in problems(system.store, 15, job)[0]
    proxy.refusals = {}
    control.retry(system.store, job.id)
    assert system.finish(job.id).state == "done"


@pytest.mark.slow
def test_figures_and_tables_come_and_go_in_a_bucket(server, top, remote, local, tmp_path):
    regions.picture().save(scan := tmp_path / "scan.png")

    def run(*parts):
        regions.run(local[0], remote, scan, [regions.page(*parts)], output=top, formats=("md", "csv"))
        assert list(verify(top, remote, Checked(), inputs=True)) == []
        return set(server.names(top)) - {"manifest.jsonl", "scan.md"}

    first = run(regions.figure(), regions.table(["a"]), regions.table(["b"]))
    assert first == {"scan.figure-001.png", "scan.table-001.csv", "scan.table-002.csv"}
    server.put(f"{top}/scan.table-002.csv", b"checked")
    assert run(regions.table(["a"])) == {"scan.table-001.csv", "scan.edited.table-002.csv"}


def test_an_output_edited_in_a_bucket_is_taken_back(top, remote, local, tmp_path):
    store, settings = local[0], remote
    run_job(store, settings, write_scan(tmp_path / "scan.png", "a"), top, [letter()])
    with storage.open_write(f"{top}/scan.txt", settings) as sink:
        sink.write(LETTER.replace("pler", "pier").encode())
    reports = list(TakeBack(store, settings, top, "Ada").run())
    assert [(report.pages, report.problems) for report in reports] == [(1, []), (0, [])]
    assert b"north pier" in b"".join(storage.read_chunks(f"{top}/scan.json", settings))
    assert [output["revisions"] for output in mill.lines(top, settings)[0]["outputs"]] == [{"1": 1}] * 2
    assert discrepancies(top, settings) == []
