"""A file in the output folder is pagemill's only while its content is what the manifest says."""

import json
import subprocess
import sys

import pytest

from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.completeness import mark_finished
from pagemill.export.manifest.folder import FolderManifest
from pagemill.export.verify import Checked, verify
from pagemill.export.writer import export_document, finish_folder
from tests.storage.test_watch import Watch
from tests.support import mill

BOTH = ("txt", "pdf")


@pytest.fixture
def box(tmp_path, monkeypatch):
    def write_pdf(context, create):
        create("").write(mill.pdf_bytes(f"made from {context.document.path}"))

    mill.replace_writer(monkeypatch, "pdf", write_pdf)
    return mill.scan(tmp_path / "box" / "scan.tif", "first").parent


def problems(folder, settings):
    return [(problem.kind, problem.path) for problem in verify(str(folder), settings, Checked(), inputs=True)]


def line_of(folder, settings, path):
    return next(line for line in mill.lines(folder, settings) if line["path"] == path)


def test_a_scan_in_an_outputs_place_is_read_and_left_alone(local, box):
    mill.run(*local, box, output=box, formats=BOTH)
    mill.scan(box / "scan.pdf", "another original")
    for rerun in range(2):
        outcomes = mill.run(*local, box, output=box, formats=BOTH)
        assert (box / "scan.pdf").read_bytes() == mill.pdf_bytes("another original")
        assert sorted(outcomes) == ["scan.pdf", "scan.tif"]
        assert ("scan.pdf is now an input" in " ".join(outcomes["scan.tif"].warnings)) == (rerun == 0)
        assert mill.texts(box)["scan.pdf.txt"] == "another original"
        assert problems(box, local[1]) == []


def test_it_is_left_alone_by_a_job_that_does_not_read_it(local, box):
    mill.run(*local, box, output=box, formats=BOTH)
    mill.scan(box / "scan.pdf", "another original")
    mill.run(*local, box / "scan.tif", output=box, formats=BOTH)
    assert (box / "scan.pdf").read_bytes() == mill.pdf_bytes("another original")
    assert (box / "scan.tif.pdf").read_bytes() == mill.pdf_bytes("made from scan.tif")


def test_an_output_that_a_job_has_read_is_an_original_from_then_on(local, box, monkeypatch):
    mill.run(*local, box, output=box, formats=BOTH)
    mill.run(*local, box / "scan.pdf", output=box)
    mill.replace_writer(monkeypatch, "pdf", lambda context, create: create("").write(b"newer"))
    mill.run(*local, box / "scan.tif", output=box, formats=BOTH)
    assert problems(box, local[1]) == []


def test_a_watch_takes_a_scan_in_an_outputs_place(local, box, tmp_path):
    watch = Watch(*local, tmp_path, source=box, output=box, formats=BOTH)
    watch.step()
    watch.work()
    assert watch.step() == ["scan.tif"]
    mill.scan(box / "scan.pdf", "another original")
    assert watch.step() == ["scan.pdf", "scan.tif"]


@pytest.mark.parametrize(("kind", "suffix"), [("txt", ".txt"), ("alto", ".alto.xml")])
def test_each_edit_is_kept_beside_the_new_output(local, box, kind, suffix):
    mill.run(*local, box, output=box, formats=(kind,))
    output = box / f"scan{suffix}"
    written = output.read_text()
    for mark in ("edited", "edited-2"):
        output.write_text(written.replace("first", mark))
        outcomes = mill.run(*local, box, output=box, formats=(kind,))
        assert (box / f"scan.{mark}{suffix}").read_text() == written.replace("first", mark)
        assert output.read_text() == written
        assert list(outcomes) == ["scan.tif"]
        assert f"kept as scan.{mark}{suffix}" in outcomes["scan.tif"].warnings[0]
        assert line_of(box, local[1], "scan.tif")["warnings"] == list(outcomes["scan.tif"].warnings)
    assert not mill.run(*local, box, output=box, formats=(kind,))["scan.tif"].warnings
    assert problems(box, local[1]) == []


def test_an_output_that_a_crash_left_outdated_is_not_taken_for_an_edit(local, box, monkeypatch):
    store, settings = local
    mill.run(*local, box, output=box, formats=("txt",))
    mill.scan(box / "scan.tif", "second")
    leases = mill.read(*local, box, output=box, formats=("txt",))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FolderManifest, "place", lambda *arguments: 1 / 0)
        mill.export(store, settings, leases)
    mill.export(store, settings, leases)
    assert mill.texts(box) == {"scan.txt": "second"}


def test_a_link_in_an_outputs_place_is_left_alone(local, box, tmp_path):
    mill.run(*local, box, output=tmp_path / "out")
    (link := tmp_path / "out" / "scan.txt").unlink()
    link.symlink_to(box / "scan.tif")
    mill.run(*local, box, output=tmp_path / "out")
    assert link.is_symlink()


def test_a_last_line_without_its_line_break_is_kept(local, box):
    mill.run(*local, box, output=box)
    (box / "manifest.jsonl").write_bytes((box / "manifest.jsonl").read_bytes().rstrip())
    mill.run(*local, mill.scan(box / "b.pdf"), output=box)
    assert [line["path"] for line in mill.lines(box, local[1])] == ["scan.tif", "b.pdf"]


def test_a_long_manifest_has_one_line_per_input_without_being_written_anew(local, tmp_path):
    store, settings = local
    out, scans = tmp_path / "out", [mill.scan(tmp_path / "in" / f"{n}.pdf") for n in range(40)]
    mill.run(*local, tmp_path / "in", output=out)
    inodes = []
    with open_manifest(str(out), settings) as one, open_manifest(str(out), settings) as other:
        for turn, number in enumerate([39, 39, 0, 39, 7, 0, 0, 5]):
            (held,) = mill.read(*local, scans[number], output=out)
            manifest = (one, other)[turn % 2]
            export_document(store, settings, manifest, held.document, held.request)
            finish_folder(manifest, held.document.job_id)
            mark_finished(manifest, held.request.sources[0], settings)
            lines = list(map(json.loads, (out / "manifest.jsonl").read_text().splitlines()))
            assert sorted(line["path"] for line in lines) == sorted(path.name for path in scans)
            assert lines[-1]["job"] == held.document.job_id
            inodes.append((out / "manifest.jsonl").stat().st_ino)
    assert inodes[0] == inodes[1] == inodes[2]
    assert (out / "manifest.jsonl").read_text().count("  ") < 4 * len(json.dumps(lines[0])) / 2
    assert problems(out, settings) == []


def test_many_inputs_of_one_name_are_numbered_without_gaps(local, tmp_path):
    for number in range(24):
        mill.run(
            *local, mill.scan(tmp_path / str(number) / "scan.png", f"n{number}"), output=tmp_path / "out"
        )
    names = ["scan", "scan.png", *(f"scan.png-{number}" for number in range(2, 24))]
    assert mill.texts(tmp_path / "out") == {f"{name}.txt": f"n{n}" for n, name in enumerate(names)}


KILLED_EXPORT = """
import os, sys
from pathlib import Path
from pagemill.export.formats import text
from pagemill.settings import Settings
from pagemill.db.database import Store
from tests.support import mill

def hang(context, create):
    create("").write(b"half")
    print(flush=True)
    input()

text.write_txt = hang
settings = Settings(home=Path(sys.argv[1], "..", "other"))
mill.run(Store.open(settings), settings, sys.argv[1], output=sys.argv[1])
"""


def test_a_draft_lasts_as_long_as_its_process(local, box):
    def drafts():
        return list(box.rglob("*.tmp"))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", KILLED_EXPORT, box], **pipes) as exporter:
        try:
            exporter.stdout.readline()
            mill.run(*local, box, output=box)
            assert len(drafts()) == 1
        finally:
            exporter.kill()
    (box / ".pagemill-0123456789ab-0123456789ab.tmp").write_text("left by an earlier version")
    assert list(mill.run(*local, box, output=box)) == ["scan.tif"]
    assert drafts() == list(box.glob(".pagemill-*")) == []


def test_an_edit_is_accounted_for_when_a_scan_displaces_its_siblings(local, box):
    mill.run(*local, box, output=box, formats=("txt", "pdf", "page"))
    (box / "scan.txt").write_text("proof-read")
    mill.scan(box / "scan.pdf", "another original")
    outcomes = mill.run(*local, box / "scan.tif", output=box, formats=BOTH)
    assert "scan.txt had been edited, and is left alone." in outcomes["scan.tif"].warnings
    assert (box / "scan.txt").read_text() == "proof-read"
    assert problems(box, local[1]) == []


def test_outputs_of_an_inputs_former_content_are_named(local, box, tmp_path):
    mill.run(*local, box, output=tmp_path / "out", formats=BOTH)
    mill.scan(box / "scan.tif", "scanned again")
    outcomes = mill.run(*local, box, output=tmp_path / "out", formats=("txt",))
    assert outcomes["scan.tif"].warnings == ("The input has changed since these were made: scan.pdf.",)
