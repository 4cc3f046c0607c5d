"""What a walk costs is counted in look-ups of file names, which is where its time goes."""

import os
import sys

import pytest

from pagemill.client.form import MultipartBody
from pagemill.db.database import Store
from pagemill.discovery import walk as walking
from pagemill.discovery.tree import Tree
from pagemill.jobs.submit import submit_remote
from pagemill.settings import Settings
from pagemill.storage.writers import OpenForWriting
from tests.support import mill


def nest(top, depth):
    """A scan on each level. Returns the deepest folder."""
    for _ in range(depth):
        top = mill.scan(top / "d" / "a.pdf").parent
    return top


def walked(top, roots=None):
    tree = Tree(Settings(), roots)
    return {file.path: file for file in walking.walk([str(top)], tree, lambda location, seen_at: False)}


@pytest.fixture
def lookups(monkeypatch):
    seen, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **options: seen.append(path) or lstat(path, **options))
    return seen


@pytest.mark.parametrize("confined", [False, True])
def test_a_deep_file_takes_no_more_lookups_than_a_shallow_one(tmp_path, lookups, confined):
    nest(tmp_path, 150)
    lookups.clear()
    found = walked(tmp_path, (str(tmp_path),) if confined else None)
    assert len(found) == 150 and not any(file.error or file.skip_reason for file in found.values())
    assert len(lookups) < 4 * 150


@pytest.mark.skipif(sys.platform != "linux", reason="open files are found through /proc")
def test_asking_who_writes_a_deep_file_takes_one_lookup(tmp_path, lookups):
    deepest, writers = nest(tmp_path, 50), OpenForWriting()
    (tmp_path / "link").symlink_to(deepest / "open.pdf")
    with (deepest / "open.pdf").open("wb"):
        assert str(deepest / "open.pdf") in writers and str(tmp_path / "link") in writers
    lookups.clear()
    assert str(deepest / "a.pdf") not in writers
    assert len(lookups) == 1


def test_a_request_resolves_each_folder_once(tmp_path, lookups):
    deepest = nest(tmp_path / "root", 100)
    sources = [str(mill.scan(deepest / f"{number}.pdf")) for number in range(200)]
    settings = Settings(home=tmp_path / "home", allowed_roots=[str(tmp_path / "root")])
    with Store.open(settings) as store:
        lookups.clear()
        assert submit_remote(store, settings, {"sources": sources}).is_new
    assert len(lookups) < 8 * 200


def test_a_folder_past_the_depth_limit_fails_alone(tmp_path):
    nest(tmp_path, 514)
    *read, refused = walked(tmp_path).values()
    assert len(read) == 512 and not any(file.error for file in read)
    assert refused.path == "/".join("d" * 513) and refused.error.startswith("too_large: ")


def test_links_that_lead_to_each_others_trees_end(tmp_path):
    for name, other in ("ab", "ba"):
        mill.scan(tmp_path / name / "sub" / "x.pdf")
        (tmp_path / name / "sub" / "link").symlink_to(tmp_path / other)
    assert {path: file.skip_reason for path, file in walked(tmp_path / "a").items()} == {
        "sub/x.pdf": None,
        "sub/link/sub/x.pdf": None,
        "sub/link/sub/link": "link to a folder above it",
    }


def test_pagemills_own_files_and_folders_get_no_line_and_are_not_uploaded(tmp_path):
    for name in ("a.pdf", "out/.pagemill-drafts/b.pdf", "out/.pagemill-0123.tmp"):
        mill.scan(tmp_path / name)
    assert list(walked(tmp_path)) == ["a.pdf"]
    assert b".pagemill-" not in b"".join(MultipartBody({}, [tmp_path]))
