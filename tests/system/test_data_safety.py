"""Folders and files are swapped under a running job."""

import os
import shutil
import subprocess

import pytest

from pagemill.db import control
from tests.support.audit import audit
from tests.support.servers import wait_for
from tests.support.system import write_scan
from tests.system.test_outages import ends_unharmed, reported


def paused_after_first_output(fleet):
    job = fleet.begin_slowly()
    wait_for(lambda: fleet.job(job).documents.open < 4, "the first output")
    control.pause(fleet.store, job)
    fleet.hurry()
    return job


def test_the_output_disk_is_unmounted_in_mid_job(fleet, small_disk):
    disk, mount_point = small_disk(4), fleet.out.with_name("mnt")
    mount_point.mkdir(parents=True)
    fleet.out = mount_point / "out"
    subprocess.run(["mount", "--bind", disk, mount_point], check=True)
    try:
        job = paused_after_first_output(fleet)
        subprocess.run(["umount", "--lazy", mount_point], check=True)
        control.resume(fleet.store, job)
        reported(fleet, job, "is away")
        assert list(mount_point.iterdir()) == []
        subprocess.run(["mount", "--bind", disk, mount_point], check=True)
        ends_unharmed(fleet, job)
    finally:
        subprocess.run(["umount", "--lazy", mount_point], capture_output=True)


@pytest.mark.parametrize("when", ["before the first output", "in mid-job"])
def test_the_output_folder_is_swapped(fleet, when):
    fleet.out.mkdir(parents=True)
    job = paused_after_first_output(fleet) if when == "in mid-job" else fleet.begin_slowly()
    real = fleet.out.rename(fleet.out.with_name("real"))
    fleet.out.mkdir()
    if when == "in mid-job":
        (fleet.out / "manifest.jsonl").touch()
    before = list(fleet.out.iterdir())
    control.resume(fleet.store, job)
    fleet.hurry()
    reported(fleet, job, "is away")
    assert list(fleet.out.iterdir()) == before
    shutil.rmtree(fleet.out)
    real.rename(fleet.out)
    ends_unharmed(fleet, job)


def test_an_older_copy_of_the_output_folder_is_completed(fleet):
    def pause_with_open(documents):
        wait_for(lambda: fleet.job(job).documents.open <= documents, "an output")
        control.pause(fleet.store, job)
        wait_for(lambda: not fleet.rows("SELECT 1 FROM documents WHERE state = 'read' AND due > 0"), "a rest")

    job = fleet.begin_slowly()
    pause_with_open(3)
    copy = shutil.copytree(fleet.out, fleet.out.with_name("copy"))
    assert "has not ended here" in fleet.cli("verify", copy, code=1).stdout
    control.resume(fleet.store, job)
    pause_with_open(2)
    fleet.out.rename(fleet.out.with_name("real"))
    copy.rename(fleet.out)
    control.resume(fleet.store, job)
    fleet.hurry()
    ends_unharmed(fleet, job)
    assert "Checked 4 inputs" in fleet.cli("verify", fleet.out).stderr


def test_fewer_pages_do_not_replace_more_in_silence(fleet):
    write_scan(fleet.inbox / "a.tif", "First of two", "Second of two")
    whole = fleet.finish(fleet.submit()).id
    fleet.finish(fleet.submit(pages="1"))
    assert fleet.manifest()["a.tif"]["warnings"] == [
        f"The outputs lack 1 page that those of job {whole} had."
    ]


def test_a_folder_that_is_gone_for_good_is_filled_again_by_export(fleet):
    job = paused_after_first_output(fleet)
    shutil.rmtree(fleet.out)
    control.resume(fleet.store, job)
    reported(fleet, job, f"pagemill export {job}")
    wait_for(lambda: fleet.job(job).pages.done == 12, "the pages")
    fleet.cli("export", job, "-o", fleet.out)
    ends_unharmed(fleet, job)


@pytest.mark.parametrize("swap", [os.replace, shutil.copyfile])
def test_another_file_of_equal_size_and_date_is_not_taken_for_the_source(fleet, swap):
    source = write_scan(fleet.inbox / "a.bmp", f"The first {swap.__name__}")
    other = write_scan(fleet.inbox.with_name("b.bmp"), "Another")
    job = fleet.submit(profile="standard")
    wait_for(lambda: fleet.job(job).pages.total, "the inspection")
    before = source.stat()
    swap(other, source)
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.stat().st_size == before.st_size
    # No worker has the first profile, so the page is read only now.
    control.cancel(fleet.store, job)
    control.retry(fleet.store, job, profile="fast")
    assert fleet.finish(job).state == "failed"
    assert "source_changed" in fleet.manifest()["a.bmp"]["error"]


def test_retry_writes_a_format_whose_source_was_away(fleet):
    source = write_scan(fleet.inbox / "a.tif", "Away and back")
    fleet.steer("delay", 1)
    job = fleet.submit(formats=["txt", "pdf"], force=True)
    wait_for(lambda: fleet.job(job).pages.running, "the reading")
    control.pause(fleet.store, job)
    wait_for(lambda: fleet.job(job).pages.done, "the result")
    away = source.rename(fleet.inbox.with_name("away.tif"))
    control.resume(fleet.store, job)
    assert fleet.finish(job).state == "partial"
    away.rename(source)
    assert control.retry(fleet.store, job) == 1
    assert fleet.finish(job).state == "done"
    audit(fleet, job)
    assert (fleet.out / "a.pdf").exists()


def test_submit_and_export_tell_of_an_edited_file(fleet):
    write_scan(fleet.inbox / "a.tif", "To be corrected")
    job = fleet.finish(fleet.submit()).id
    commands = {"edited": ("export", job), "edited-2": ("submit", fleet.inbox, "--wait", "--profile", "fast")}
    for mark, command in commands.items():
        (fleet.out / "a.txt").write_text(mark)
        assert f"kept as a.{mark}.txt" in fleet.cli(*command, "-o", fleet.out).stderr
        assert (fleet.out / f"a.{mark}.txt").read_text() == mark
