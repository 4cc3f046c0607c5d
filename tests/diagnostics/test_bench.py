import json
import sys

import psutil
import pytest

from pagemill.diagnostics import sample
from pagemill.errors import UsageError
from pagemill.jobs.submit import checked
from pagemill.request import JobRequest
from pagemill.settings import Settings
from tests.support.system import write_scan


@pytest.mark.slow
def test_bench_reads_a_sample_forecasts_the_rest_and_leaves_the_home_alone(make_system):
    system = make_system()
    write_scan(system.inbox / "book.tif", *["Quiet harbour"] * 9)
    for twin in ("a", "b", "c"):
        write_scan(system.inbox / f"{twin}.png", "Quiet harbour")
    (system.inbox / "notes.txt").write_text("not a scan")
    (system.inbox / "torn.pdf").write_bytes(b"%PDF-1.4 and no more")
    ended = system.cli("bench", "in", "--sample", 6, "--json", "-o", "out")
    assert "torn.pdf counts as no pages" in ended.stderr
    board = json.loads(ended.stdout)
    written = [json.loads(path.read_bytes()) for path in system.out.rglob("*.json")]
    assert board["pages"] == sum(len(document["pages"]) for document in written) == 6
    forecast = board["forecast"]
    assert (forecast["files"], forecast["pages"]) == (5, 12)
    assert forecast["cpu_seconds"] == pytest.approx(2 * board["cpu_seconds"])
    assert forecast["hours"] == pytest.approx(2 * board["seconds"] / 3600)
    assert {"coordinator", "worker", "device", "lane", "clerk"} <= board["cpu_seconds_by_process"].keys()
    assert set(board["stage_seconds"]) == {"decode", "detect", "recognise", "process"}
    assert 0 < board["padding_share"] <= 0.75
    assert not (system.folder / "home").exists()


@pytest.mark.slow
def test_the_scoreboard_counts_twins_and_owns_up_to_a_bad_file(make_system):
    system = make_system(lanes=1)
    for twin in ("a", "b"):
        write_scan(system.inbox / f"{twin}.png", "Quiet harbour")
    (system.inbox / "torn.pdf").write_bytes(b"%PDF-1.4 and no more")
    shown = system.cli("bench", "in", code=1).stdout
    assert "fast, 1 lane\n" in shown
    assert "Pages           2 in" in shown
    assert "1 file with failures" in shown


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has classes of priority instead")
def test_a_low_impact_worker_has_one_lane_and_yields_to_others(make_system):
    system = make_system(lanes=None)
    worker = system.start("worker", "--low-impact")
    system.wait_ready(worker)
    children = [p for p in psutil.Process(worker.pid).children() if "redis" not in " ".join(p.cmdline())]
    assert sorted(p.cmdline()[-1].split(".")[-1] for p in children) == ["device", "lane"]
    assert min(child.nice() for child in children) >= 10


def test_a_large_archive_is_estimated_from_the_files_that_were_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_FILES_COUNTED", 4)
    for number in range(10):
        write_scan(tmp_path / f"{number}.tif", "one", "two")
    request = checked(JobRequest(sources=(str(tmp_path),)), Settings())
    drawn = sample.draw(Settings(), request, 3)
    assert (drawn.files, drawn.counted, drawn.pages) == (10, 4, 20)
    assert sum(len(pages.split(",")) * len(files) for pages, files in drawn.chosen.items()) == 3


def test_an_archive_without_pages_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="No readable page"):
        sample.draw(Settings(), checked(JobRequest(sources=(str(tmp_path),)), Settings()), 3)
