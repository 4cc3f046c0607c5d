import os

import pytest

from pagemill import storage
from pagemill.db.records import Fingerprint
from pagemill.errors import DocumentError, UsageError
from pagemill.settings import Settings
from pagemill.storage.sources import snapshot, verified
from tests.support import mill


@pytest.fixture
def plain(tmp_path):
    return Settings(home=tmp_path / "root" / "home")


@pytest.mark.parametrize(
    "location",
    [
        "{tmp}/root/../secret.pdf",
        "{tmp}/root-2/a.pdf",
        "{tmp}/root/out/secret.pdf",
        "{tmp}/root/loop/../out/secret.pdf",
        "{tmp}/root/home/pagemill.db",
        "{tmp}/root/home/uploads/other/a.pdf",
        "root/a.pdf",
        "file://{tmp}/root/a.pdf",
        "s3://bucket/scans-2/a.pdf",
        "s3://bucket/scans/../a.pdf",
        "s3://bucket-2/scans/a.pdf",
        "s3://bucket/scans/a.zip::file://{tmp}/secret.pdf",
        "simplecache::s3://bucket/scans/a.pdf",
    ],
)
def test_what_lies_outside_the_roots_is_refused(tmp_path, plain, location, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "root").mkdir()
    (tmp_path / "root" / "out").symlink_to(tmp_path)
    (tmp_path / "root" / "loop").symlink_to("loop")
    roots = (str(tmp_path / "root"), "s3://bucket/scans", storage.upload_folder(plain, "mine"))
    with pytest.raises(storage.NotAllowedError):
        storage.confine(location.format(tmp=tmp_path), roots, plain)


def test_what_lies_inside_is_resolved(tmp_path, plain):
    upload = storage.upload_folder(plain, "mine")
    roots = (str(tmp_path / "root"), "s3://bucket/scans/", upload)
    assert storage.confine(f"{tmp_path}/root/x/../a::b.pdf", roots, plain) == f"{tmp_path}/root/a::b.pdf"
    assert storage.confine("s3://bucket/scans/x/../a b.pdf", roots, plain) == "s3://bucket/scans/a b.pdf"
    assert storage.confine(f"{upload}/a.pdf", roots, plain) == f"{upload}/a.pdf"
    with pytest.raises(storage.NotAllowedError, match="No ALLOWED_ROOTS"):
        storage.confine(str(tmp_path), (), plain)


def test_a_url_with_a_password_is_refused_unquoted(plain):
    with pytest.raises(UsageError) as refusal:
        storage.check_source("ftp://me:sesame@127.0.0.1/a.pdf", plain)
    assert "sesame" not in str(refusal.value)


def test_each_opening_checks_content_and_roots_again(tmp_path, plain):
    path, roots = mill.scan(tmp_path / "root" / "a.pdf", "one"), (str(tmp_path / "root"),)
    taken = snapshot(str(path), roots, plain, lambda: None)
    known = Fingerprint(taken.sha256, **vars(taken.stamp))
    os.utime(path, (1, 1))
    assert verified(str(path), known, roots, plain, lambda: None).path == path
    mill.scan(path, "two")
    with pytest.raises(DocumentError, match="changed after"):
        verified(str(path), known, roots, plain, lambda: None)
    path.unlink()
    path.symlink_to(mill.scan(tmp_path / "secret.pdf", "one"))
    with pytest.raises(DocumentError, match="ALLOWED_ROOTS"):
        verified(str(path), known, roots, plain, lambda: None)


def test_links_out_of_the_roots_fail_alone(tmp_path, local):
    root = tmp_path / "root"
    mill.scan(root / "in" / "a.pdf", "fine")
    (root / "in" / "b.pdf").symlink_to(mill.scan(tmp_path / "away" / "secret.pdf"))
    (root / "in" / "c").symlink_to(tmp_path / "away")
    outcomes = mill.run(*local, root / "in", output=root / "out", roots=(str(root),))
    assert {path: (outcome.error or "")[:11] for path, outcome in outcomes.items()} == {
        "a.pdf": "",
        "b.pdf": "not_allowed",
        "c": "not_allowed",
    }
    assert mill.texts(root / "out") == {"a.txt": "fine"}


@pytest.mark.parametrize(("link", "target"), [("sub", "away"), ("manifest.jsonl", "away/notes")])
def test_no_output_follows_a_link_out_of_the_roots(tmp_path, local, link, target):
    root = tmp_path / "root"
    mill.scan(root / "in" / "sub" / "a.pdf")
    for folder in (root / "out", tmp_path / "away"):
        folder.mkdir()
    (root / "out" / link).symlink_to(tmp_path / target)
    with pytest.raises(DocumentError, match="ALLOWED_ROOTS"):
        mill.run(*local, root / "in", output=root / "out", roots=(str(root),))
    assert not list((tmp_path / "away").iterdir())
