import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from pagemill.broker.app import Broker
from pagemill.coordinator.role import Coordinator
from pagemill.coordinator.watcher import Watcher
from pagemill.db import document_leases, documents, jobs, watches
from pagemill.db.document_leases import Inspection
from pagemill.discovery import watch_scan
from pagemill.discovery.truncation import is_whole
from pagemill.jobs.status import problems
from pagemill.settings import Settings, load_settings
from pagemill.settings.ingest import IngestEntry
from tests.support import backlog, mill
from tests.support.servers import wait_for
from tests.support.system import draw_page, write_scan


class Watch:
    """Each step is a new coordinator's, so whatever lasts between steps lasts in the store."""

    def __init__(self, store, settings, folder, **fields):
        self.store, self.settings = store, settings
        self.inbox, self.out = folder / "in", folder / "out"
        self.inbox.mkdir(exist_ok=True)
        timing = {"settle_seconds": 0} | ({} if "schedule" in fields else {"poll_seconds": 1e-6})
        self.entry = IngestEntry(**{"source": self.inbox, "output": self.out} | timing | fields)

    def step(self, age=1):
        self.age("watches", "scanned_at", age)
        Watcher(self.settings, self.store, self.entry, threading.Event()).step()
        listed = (documents.listing(self.store, job.id, limit=999) for job in jobs.recent(self.store, 99))
        return sorted(document.path for taken in listed for document in taken)

    def age(self, table, column, seconds):
        with self.store.write() as connection:
            connection.execute(sa.text(f"UPDATE {table} SET {column} = {column} - {seconds}"))

    def work(self):
        mill.export(self.store, self.settings, mill.read_taken(self.store, self.settings))


def test_only_new_or_changed_files_are_taken(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path, output=tmp_path / "in")
    mill.scan(watch.inbox / "a" / "one.pdf")
    (watch.inbox / "Thumbs.db").write_text("litter")
    assert watch.step() == ["Thumbs.db", "a/one.pdf"]
    watch.work()
    assert watch.step() == ["Thumbs.db", "a/one.pdf"]
    mill.scan(watch.inbox / "a" / "one.pdf", "scanned again")
    os.utime(mill.scan(watch.inbox / "old.pdf"), (1, 1))
    assert watch.step() == watch.step() == ["Thumbs.db", "a/one.pdf", "a/one.pdf", "old.pdf"]


def skipped(watch):
    lines = mill.lines(watch.entry.output, watch.settings)
    return {line["path"]: line["skip_reason"] for line in lines if line["status"] == "skipped"}


def test_files_that_are_not_read_are_accounted_for_as_in_a_run(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path, move_to=tmp_path / "done")
    mill.scan(watch.inbox / "a.pdf")
    (watch.inbox / "box.zip").write_bytes(b"PK\x03\x04")
    (watch.inbox / "notes.txt").write_text("notes")
    for name, target in {"up": ".", "broken": "gone", "loop": "loop"}.items():
        (watch.inbox / name).symlink_to(target)
    mill.run(store, settings, watch.inbox, output=tmp_path / "run")
    expected = {line["path"]: line["skip_reason"] for line in mill.lines(tmp_path / "run", settings)}
    assert expected.pop("a.pdf") is None and len(expected) == 5

    watch.step()
    watch.work()
    watch.step()
    watch.step()
    assert skipped(watch) == expected
    assert [(job.state, job.documents.skipped) for job in jobs.recent(store, 9)] == [("done", 5)] * 2
    assert (os.listdir(tmp_path / "done"), set(os.listdir(watch.inbox))) == (["a.pdf"], set(expected))


def test_a_skipped_file_that_keeps_changing_is_listed_once(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path, output=tmp_path / "in")
    for size in (1, 2, 3):
        (watch.inbox / "log").write_text("x" * size)
        assert watch.step() == ["log"]
        if size == 1:
            watch.work()
    mill.scan(watch.inbox / "log")
    watch.step()
    watch.work()
    assert skipped(watch) == {}
    (watch.inbox / "log").write_text("x")
    watch.step()
    watch.work()
    watch.step()
    watch.age("watched_files", "waiting_since", 3600)
    assert watch.step() == ["log"] * 3
    assert skipped(watch) == {"log": "not a PDF or a supported image"}


def test_hidden_and_temporary_files_are_listed_once_they_have_stayed(local, tmp_path):
    watch = Watch(*local, tmp_path, exclude=["*.bak"])
    for name in (
        ".a.pdf",
        "b.pdf.part",
        "c.pdf.part",
        ".snapshot/d.pdf",
        "@eaDir/e.jpg",
        "f.bak",
        ".pagemill-drafts/g.pdf",
        ".pagemill-lock",
    ):
        mill.scan(watch.inbox / name)
    assert watch.step() == []
    (watch.inbox / "c.pdf.part").rename(watch.inbox / "c.pdf")
    watch.age("watched_files", "waiting_since", 3600)
    assert watch.step() == watch.step() == [".a.pdf", ".snapshot", "@eaDir", "b.pdf.part", "c.pdf"]
    watch.work()
    assert skipped(watch) == {
        ".a.pdf": "hidden file",
        ".snapshot": "hidden or system folder",
        "@eaDir": "hidden or system folder",
        "b.pdf.part": "temporary file",
    }


def test_too_many_globs_are_named(local, tmp_path, caplog):
    assert Watch(*local, tmp_path, include=["{1..2000}.pdf"]).step() == []
    assert "1,000 patterns" in caplog.text


def test_coordinators_at_once_take_each_file_once(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path)

    def arrive(number):
        mill.scan(tmp_path / f"{number:02}.pdf").rename(watch.inbox / f"{number:02}.pdf")
        watch.step()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(arrive, range(12)))
    assert watch.step() == [f"{number:02}.pdf" for number in range(12)]


def test_a_scan_that_lost_its_lease_takes_nothing(store, settings, tmp_path, monkeypatch):
    watch = Watch(store, settings, tmp_path)
    mill.scan(watch.inbox / "a.pdf")
    take = watches.take

    def overtaken(*args):
        monkeypatch.undo()
        watch.age("watches", "due", 1000)
        assert watch.step() == ["a.pdf"]
        return take(*args)

    monkeypatch.setattr(watches, "take", overtaken)
    assert watch.step() == ["a.pdf"]


def test_files_and_their_job_commit_together(local, tmp_path, monkeypatch):
    watch = Watch(*local, tmp_path)
    mill.scan(watch.inbox / "a.pdf")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(documents, "insert", lambda *args: 1 / 0)
        watch.step()
    assert not jobs.recent(watch.store, 9)
    assert watch.step() == ["a.pdf"]


def test_a_copy_that_pauses_is_not_taken(local, tmp_path):
    watch = Watch(*local, tmp_path, settle_seconds=100)
    mill.scan(watch.inbox / "whole.pdf")
    (watch.inbox / "remote.pdf").write_bytes(b"%PDF-1.4\nhalf")
    with mill.scan(watch.inbox / "open.pdf").open("ab"):
        assert watch.step() == []
        watch.age("watched_files", "waiting_since", 1000)
        assert watch.step() == ["whole.pdf"]
    assert watch.step() == ["open.pdf", "whole.pdf"]
    # In the end it counts as damaged, and its job reports that.
    watch.age("watched_files", "waiting_since", 3600)
    assert watch.step() == ["open.pdf", "remote.pdf", "whole.pdf"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(
            (kind, {})
            for kind in ("PDF", "PNG", "JPEG", "JPEG2000", "WEBP", "GIF", "BMP", "PPM", "AVIF", "TIFF")
        ),
        ("JPEG", {"progressive": True, "comment": b"\xff\xd9"}),
        ("TIFF", {"big_tiff": True}),
        ("TIFF", {"compression": "tiff_lzw", "save_all": True, "append_images": [draw_page("two")]}),
    ],
)
def test_a_file_cut_short_is_known(tmp_path, kind, options):
    draw_page("one").save(buffer := io.BytesIO(), kind, **options)
    data, path = buffer.getvalue(), tmp_path / "file"
    for share in (0, 0.01, 0.3, 0.7, 0.95, 1):
        path.write_bytes(data[: int(len(data) * share)])
        assert is_whole(path) == (share == 1), share


def test_an_unreadable_file_is_tried_on_a_later_scan(local, tmp_path, monkeypatch):
    def deny(path):
        raise PermissionError(13, "Permission denied")

    watch = Watch(*local, tmp_path)
    mill.scan(watch.inbox / "a.pdf")
    with monkeypatch.context() as patch:
        patch.setattr(watch_scan, "is_whole", deny)
        assert watch.step() == []
    assert watch.step() == ["a.pdf"]
    (held,) = document_leases.lease(watch.store, "new", 9, 60)
    document_leases.record_inspections(
        watch.store,
        [(held, Inspection(None, error="source_unreadable: away", error_code="source_unreadable"))],
    )
    backlog.close_jobs(watch.store)
    assert watch.step() == watch.step() == ["a.pdf", "a.pdf"]


def test_a_share_that_comes_back_brings_nothing_twice(local, tmp_path):
    watch = Watch(*local, tmp_path)
    mill.scan(watch.inbox / "a.pdf")
    watch.step()
    away = watch.inbox.rename(tmp_path / "away")
    watch.step()
    mill.scan(away.rename(watch.inbox) / "b.pdf")
    assert watch.step() == ["a.pdf", "b.pdf"]


def test_status_tells_of_an_entry_whose_source_is_away(local, tmp_path):
    store, settings = local
    entry = IngestEntry(source=tmp_path / "share", poll_seconds=0.05)
    settings = settings.model_copy(update={"ingest": (entry,), "lease_seconds": 3})

    def told():
        return [sentence for sentence in problems(store, 60) if str(tmp_path / "share") in sentence]

    (tmp_path / "broker").mkdir()
    with Coordinator(settings, store, Broker(folder=tmp_path / "broker"), serving=True):
        wait_for(told, "the sentence")
        assert told()[0].startswith("Waiting to try again: cannot take files from")
        (tmp_path / "share").mkdir()
        wait_for(lambda: not told(), "the sentence to go")


def test_globs_choose(local, tmp_path):
    watch = Watch(*local, tmp_path, include=["*.{pdf,tif}", "all/**"], exclude=["drafts", "*-copy.*"])
    wanted = ["A.PDF", "all/x.png", "b/c.tif"]
    others = ["d.png", "b/drafts/e.pdf", "f-copy.pdf", ".g.pdf", "all/h.pdf.part", ".snapshot/i.pdf"]
    for name in wanted + others:
        mill.scan(watch.inbox / name)
    assert watch.step() == wanted


def test_a_missed_schedule_runs_once(local, tmp_path):
    watch = Watch(*local, tmp_path, schedule="@yearly", settle_seconds=0.01)
    mill.scan(watch.inbox / "a.pdf")
    assert watch.step() == []
    assert watch.step(age=4 * 366 * 86400) == ["a.pdf"]
    mill.scan(watch.inbox / "b.pdf")
    assert watch.step() == ["a.pdf"]


def test_a_schedule_keeps_its_zone_when_clocks_change():
    entry = IngestEntry(source="/in", schedule="30 2 * * *", timezone="Europe/Berlin")

    def after(moment):
        return entry.next_run(datetime.fromisoformat(moment).timestamp())

    assert after("2026-03-28T12:00Z") == datetime.fromisoformat("2026-03-29T03:00+02:00").timestamp()
    assert after("2026-10-25T02:30+02:00") == datetime.fromisoformat("2026-10-26T02:30+01:00").timestamp()


@pytest.mark.parametrize(
    "fields",
    [
        {"schedule": "nightly"},
        {"timezone": "Mars"},
        {"formats": ["doc"]},
        {"inclde": "*"},
        {"move_to": "/done"},
    ],
)
def test_a_wrong_entry_is_named(fields):
    with pytest.raises(ValidationError, match=next(iter(fields))):
        Settings(ingest=[{"source": "/in"} | fields])


def test_relative_paths_count_from_the_file(tmp_path, monkeypatch):
    config = tmp_path / "pagemill.toml"
    config.write_text('allowed_roots = "a, b"\n[[ingest]]\nsource = "in"\noutput = "s3://bucket/out"\n')
    monkeypatch.setenv("PAGEMILL_CONFIG", str(config))
    settings = load_settings()
    assert (settings.ingest[0].source, settings.ingest[0].output) == (str(tmp_path / "in"), "s3://bucket/out")
    assert settings.allowed_roots == (str(tmp_path / "a"), str(tmp_path / "b"))


def test_originals_move_after_verified_export_and_replace_nothing(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path, move_to=tmp_path / "in" / "done")
    mill.scan(watch.inbox / "altered.pdf")
    for text in ("first", "second"):
        mill.scan(watch.inbox / "scan.pdf", text)
        watch.step()
        watch.work()
        (watch.out / "altered.txt").write_text("edited")
        watch.step()
    assert watch.step() == ["altered.pdf", "scan.pdf", "scan.pdf"]
    assert sorted(os.listdir(watch.inbox)) == ["altered.pdf", "done"]
    assert (watch.inbox / "done" / "scan.pdf").read_bytes() == mill.pdf_bytes("first")
    assert (watch.inbox / "done" / "scan-2.pdf").read_bytes() == mill.pdf_bytes("second")
    assert mill.texts(watch.out) == {"altered.txt": "edited", "scan.txt": "first", "scan.pdf.txt": "second"}
    assert [os.path.exists(line["location"]) for line in mill.lines(watch.out, settings)] == [True] * 3


def test_the_command_reads_what_arrives_past_a_broken_file(make_system):
    system = make_system(lanes=1)
    (system.inbox / "broken.pdf").write_bytes(mill.pdf_bytes("no objects"))
    process = system.start("watch", "in", "-o", "out", "--poll", 0.2, "--settle", 0.2, "--move-to", "done")
    wait_for(lambda: "Watching" in process.log.read_text() or process.poll() is not None)
    write_scan(system.inbox / "a" / "scan.tif", "one", "two")
    wait_for(
        lambda: (system.folder / "done/a/scan.tif").exists() and "broken.pdf: " in process.log.read_text()
    )
    process.terminate()
    assert process.wait(60) == 0
    outcomes = {line["path"]: line["status"] for line in mill.lines(system.out, system.settings)}
    assert outcomes == {"a/scan.tif": "done", "broken.pdf": "failed"}
    assert (system.inbox / "broken.pdf").exists()
