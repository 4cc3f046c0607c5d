"""The walk, the outputs' names and the manifest."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill.db import documents, jobs
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.errors import DocumentError
from pagemill.export.manifest import open_manifest
from pagemill.export.writer import export_document
from pagemill.request import AcceptedRequest
from tests.support import mill


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def found_in(folder, settings):
    return list(walk([str(folder)], Tree(settings), lambda location, seen_at: False))


def test_any_name_comes_through(store, settings, inbox, out):
    stems = ["a b", "Résumé", "卷宗/第一页", "-rf", os.fsdecode(b"caf\xe9"), "two\nlines", "a\u2028b", "[1]*"]
    for number, stem in enumerate(stems):
        mill.scan(inbox / f"{stem}.pdf", f"text {number}")
    mill.run(store, settings, inbox, output=out)
    assert mill.texts(out) == {f"{stem}.txt": f"text {number}" for number, stem in enumerate(stems)}
    assert {line["path"] for line in mill.lines(out, settings)} == {f"{stem}.pdf" for stem in stems}
    assert len((out / "manifest.jsonl").read_text().splitlines()) == len(stems)


def test_litter_loops_and_state_are_skipped_with_a_reason(tmp_path, local):
    mill.scan(tmp_path / "a" / "no extension")
    for name in ("Thumbs.db", "notes.txt", "._scan.pdf", "damaged.tif"):
        (tmp_path / name).write_text("words")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    os.mkfifo(tmp_path / "pipe.pdf")
    assert {file.path: file.skip_reason for file in found_in(tmp_path, local[1])} == {
        "a/no extension": None,
        "damaged.tif": None,
        "Thumbs.db": "system file",
        "notes.txt": "sidecar or text file",
        "._scan.pdf": "macOS resource file",
        "a/up": "link to a folder above it",
        "self": "link that leads back to itself",
        "pipe.pdf": "not a regular file",
        "home": "pagemill's own state",
    }


def test_a_walk_can_start_over(store, settings, inbox):
    for name in ("a.pdf", "a.tif", "b/c.pdf"):
        mill.scan(inbox / name)
    job_id = jobs.create(store, AcceptedRequest(sources=(str(inbox),)))
    first = jobs.lease(store, -1)
    assert documents.add(store, first, found_in(inbox, settings)[:1])
    assert documents.add(store, jobs.lease(store, 60), found_in(inbox, settings))
    assert not documents.add(store, first, [])
    assert [d.output_name for d in documents.listing(store, job_id, limit=9)] == ["a", "a.tif", "b/c"]
    assert jobs.get(store, job_id).documents.total == 3


@pytest.mark.parametrize("below", ["", "ocr"])
def test_outputs_among_the_inputs_are_not_inputs(local, inbox, below):
    mill.scan(inbox / "a.pdf")
    for _ in range(2):
        assert list(mill.run(*local, inbox, output=inbox / below)) == ["a.pdf"]


def test_shared_names_are_kept_on_reruns(local, inbox, out):
    for name in ("scan.pdf", "scan.tif", "SCAN.png"):
        mill.scan(inbox / name, name)
    mill.run(*local, inbox, output=out)
    before = mill.texts(out)
    assert before == {"SCAN.txt": "SCAN.png", "scan.pdf.txt": "scan.pdf", "scan.tif.txt": "scan.tif"}
    (inbox / "SCAN.png").unlink()
    mill.scan(inbox / "scan.jpg", "scan.jpg")
    mill.run(*local, inbox, output=out)
    assert mill.texts(out) == before | {"scan.jpg.txt": "scan.jpg"}
    assert sorted(line["path"] for line in mill.lines(out, local[1])) == sorted(mill.texts(out).values())


def test_very_long_names_stay_apart(local, inbox, out):
    for end in "ab":
        mill.scan(inbox / f"{'字' * 83}{end}.pdf", end)
    mill.run(*local, inbox, output=out, formats=("txt", "jsonl"))
    assert sorted(mill.texts(out).values()) == ["a", "b"]


def test_neither_an_unlisted_file_nor_the_manifest_is_replaced(local, inbox, out):
    for name in ("a", "manifest"):
        mill.scan(inbox / f"{name}.pdf", name)
    out.mkdir()
    (out / "a.txt").write_text("mine")
    for _ in range(2):
        mill.run(*local, inbox, output=out, formats=("txt", "jsonl"))
        assert mill.texts(out) == {"a.txt": "mine", "a.pdf.txt": "a", "manifest.pdf.txt": "manifest"}
        assert len(mill.lines(out, local[1])) == 2


def test_a_moved_archive_keeps_its_lines_and_names(local, inbox, out):
    for name in ("a.pdf", "a.tif"):
        mill.scan(inbox / name, name)
    mill.run(*local, inbox, output=out)
    mill.run(*local, inbox.rename(inbox.with_name("moved")), output=out)
    assert mill.texts(out) == {"a.txt": "a.pdf", "a.tif.txt": "a.tif"}
    assert ["moved" in line["location"].split(os.sep) for line in mill.lines(out, local[1])] == [True, True]


def test_a_torn_last_line_is_dropped(local, inbox, out):
    mill.run(*local, mill.scan(inbox / "a.pdf"), output=out)
    with (out / "manifest.jsonl").open("ab") as file:
        file.write(b'{"schema": 1, "pa')
    mill.run(*local, mill.scan(inbox / "b.pdf"), output=out)
    assert [line["path"] for line in mill.lines(out, local[1])] == ["a.pdf", "b.pdf"]


def test_two_writers_lose_no_line_and_share_no_name(local, inbox, out):
    store, settings = local

    def write(leases):
        with open_manifest(str(out), settings) as manifest:
            for held in leases:
                export_document(store, settings, manifest, held.document, held.request)
                manifest.compact()

    for side in "ab":
        for number in range(15):
            mill.scan(inbox / side / f"{number}.pdf", f"{side} {number}")
    batches = [2 * mill.read(*local, inbox / side, output=out) for side in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, batches))
    assert len(set(mill.texts(out).values())) == len(mill.lines(out, settings)) == 30


def test_a_format_that_cannot_be_made_costs_only_itself(local, inbox, out, monkeypatch):
    def refuse(context, create):
        create("").write(b"half")
        raise DocumentError("impossible", "No.")

    mill.replace_writer(monkeypatch, "pdf", refuse)
    mill.replace_writer(monkeypatch, "hocr", lambda context, create: context.warn("Mind this."))
    outcomes = mill.run(
        *local, mill.scan(inbox / "a.pdf"), output=out, formats=("txt", "pdf", "json", "hocr")
    )
    assert (outcomes["a.pdf"].state, outcomes["a.pdf"].error) == ("partial", "no pdf output: impossible: No.")
    assert sorted(os.listdir(out)) == ["a.json", "a.txt", "manifest.jsonl"]
    (line,) = mill.lines(out, local[1])
    assert (line["failed_formats"], line["warnings"]) == ({"pdf": "impossible: No."}, ["Mind this."])
