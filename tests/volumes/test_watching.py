import pytest

from tests.storage.test_watch import Watch
from tests.volumes import made
from tests.volumes.made import book, md5, png, problems, zipped


def work(watch):
    made.inspect(watch.store, watch.settings)
    made.finish(watch.store, watch.settings)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_volume_is_taken_once_when_all_of_it_has_settled(local, tmp_path):
    watch = Watch(*local, tmp_path, volumes=True, settle_seconds=100, output=tmp_path / "in" / "book")
    folder = book(watch.inbox / "other", "1.png")

    def later():
        watch.age("watched_files", "waiting_since", 101)
        return watch.step()

    assert watch.step() == []
    book(folder, "2.png")
    assert later() == []
    (folder / "3.png.part").write_bytes(png("3")[:99])
    assert later() == later() == []
    (folder / "3.png.part").rename(folder / "3.png")
    assert later() == later() == []
    book(folder, "3.png")
    assert later() == []
    assert later() == ["other"]
    work(watch)
    (folder / "Thumbs.db").write_text("litter")
    assert later() == later() == ["other"]
    book(folder, "2.png", "4.png")
    later()
    assert later() == ["other", "other"]


def test_outputs_among_the_pages_do_not_bring_a_volume_back(local, tmp_path):
    watch = Watch(*local, tmp_path, volumes=True, output=tmp_path / "in", formats=["overlay", "alto"])
    book(watch.inbox, "1.png")
    assert watch.step() == ["in"]
    work(watch)
    assert watch.step() == watch.step() == ["in"]


def test_volumes_move_whole(store, settings, tmp_path):
    watch = Watch(store, settings, tmp_path, volumes=True, move_to=tmp_path / "done")
    data = book(watch.inbox / "bag" / "data", "1.png")
    (data.parent / "manifest-md5.txt").write_text(f"{md5(data / '1.png')}  data/1.png\n")
    (data.parent / "bagit.txt").write_text("BagIt-Version: 1.0\n")
    folder = book(watch.inbox / "book", "1.png", "2.png")
    for name in ("1.txt", ".DS_Store"):
        (folder / name).write_text("sidecar")
    zipped(watch.inbox / "one.zip", {"x/1.png": png("x")})
    zipped(watch.inbox / "set.zip", {"i/1.png": png("i"), "ii/1.png": png("ii")})
    delivered = files(watch.inbox)
    assert {"bag/data", "book", "one.zip", "set/i", "set/ii"} <= set(watch.step())
    work(watch)
    watch.step()
    assert (list(watch.inbox.iterdir()), files(tmp_path / "done")) == ([], delivered)
    assert problems(watch.out, settings) == []

    made.write_scan(watch.inbox / "book" / "1.png", "Another book")
    watch.step()
    work(watch)
    watch.step()
    assert set(files(tmp_path / "done")) - set(delivered) == {"book-2/1.png"}
    assert problems(watch.out, settings) == []


@pytest.mark.parametrize("name", ["2.png", "3.png"])
def test_a_volume_that_changed_after_its_export_stays(local, tmp_path, name):
    watch = Watch(*local, tmp_path, volumes=True, move_to=tmp_path / "done")
    folder = book(watch.inbox / "book", "1.png", "2.png")
    watch.step()
    work(watch)
    made.write_scan(folder / name, "Late")
    watch.step()
    assert (files(tmp_path / "done"), files(folder)) == ([], sorted({"1.png", "2.png", name}))
