"""A watch does not write on a bare mount point, and a source must stay the same while it is read."""

import os
import subprocess

import pytest

from pagemill.db import jobs
from tests.storage.test_watch import Watch
from tests.support import mill


def test_a_watch_waits_for_an_output_folder_that_vanished_between_jobs(local, tmp_path):
    watch = Watch(*local, tmp_path)
    mill.scan(watch.inbox / "a.pdf")
    watch.step()
    watch.work()
    watch.step()
    real = watch.out.rename(tmp_path / "real")
    mill.scan(watch.inbox / "b.pdf")
    watch.step()
    leases = mill.read_taken(*local)
    with pytest.raises(OSError, match="is gone"):
        mill.export(*local, leases)
    assert not watch.out.exists()
    real.rename(watch.out)
    mill.export(*local, leases)
    assert sorted(mill.texts(watch.out)) == ["a.txt", "b.txt"]


def test_originals_are_not_moved_to_a_bare_mount_point(local, tmp_path, small_disk):
    disk = small_disk(1)
    watch = Watch(*local, tmp_path, move_to=disk / "done")
    source = mill.scan(watch.inbox / "a.pdf")
    watch.step()
    watch.work()
    subprocess.run(["umount", disk], check=True)
    try:
        watch.step()
        assert source.exists() and not list(disk.iterdir())
    finally:
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)
    watch.step()
    assert not source.exists() and (disk / "done" / "a.pdf").exists()


def test_no_output_is_made_from_a_source_that_was_swapped_and_put_back(local, tmp_path, monkeypatch):
    def copy(context, create):
        path = context.source()
        real = path.rename(tmp_path / "real")
        create("").write(mill.scan(path, "other").read_bytes())
        real.replace(path)

    source = mill.scan(tmp_path / "in" / "a.pdf", "first")
    leases = mill.read(*local, source, output=tmp_path / "out", formats=("txt", "pdf"))
    mill.replace_writer(monkeypatch, "pdf", copy)
    # File times have a grain of some milliseconds.
    while mill.scan(tmp_path / "clock").stat().st_ctime_ns <= os.stat(source).st_ctime_ns:
        pass
    assert "changed while it was being read" in mill.export(*local, leases)["a.pdf"].error
    assert not (tmp_path / "out" / "a.pdf").exists()
    assert jobs.recent(local[0], 1)[0].state == "partial"
