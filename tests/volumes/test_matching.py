"""Which of a delivery's checksums and METS files belong to which volume."""

import pytest

from pagemill.errors import DocumentError
from pagemill.volumes.order import gaps
from tests.volumes import made
from tests.volumes.made import book, md5, png, zipped


@pytest.fixture
def top(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def run(local, top, tmp_path):
    return lambda: made.run(*local, top, output=tmp_path / "out")


def sums(folder, prefix=""):
    return "".join(f"{md5(path)}  {prefix}{path.name}\n" for path in sorted(folder.glob("*.png")))


def names(line):
    return [member["name"] for member in line["members"]]


def test_a_neighbour_with_a_longer_name_keeps_its_own_files(top, run):
    for name in ("book", "book.2"):
        folder = book(top / name, "a.png", "b.png")
        (top / f"{name}.md5").write_text(sums(folder))
    (top / "book.2.mets.xml").write_text(made.mets("b.png", "a.png"))
    lines = run()
    assert [lines[name]["status"] for name in ("book", "book.2")] == ["done", "done"]
    assert (names(lines["book"]), names(lines["book.2"])) == (["a.png", "b.png"], ["b.png", "a.png"])


def test_paths_of_another_machine_are_told_apart(top, run):
    a, b = (book(top / name / "images", "1.png") for name in "ab")
    book(b, "2.png")
    (b / "1.png").write_bytes(png("unlike a's"))
    (top / "all.md5").write_text(sums(a, "/mnt/a/images/") + sums(b, "/mnt/b/images/"))
    (b / "2.png").write_bytes(png("swapped"))
    own, thumbs = book(top / "c", "1.png"), book(top / "c" / "thumbs", "1.png")
    (own / "all.md5").write_text(sums(own, "D:\\scans\\") + sums(thumbs, "D:\\scans\\thumbs\\"))
    codes = {path: [page["error_code"] for page in line["pages"]] for path, line in run().items()}
    assert (codes["a/images"], codes["c"], codes["c/thumbs"]) == ([None], [None], [None])
    assert codes["b/images"] == [None, "checksum_mismatch"]


def test_a_lost_page_of_another_format_keeps_its_place(top, run):
    folder = book(top / "book", "book.png", "3.png")
    (folder / "book.xml").write_text(made.mets("book.png", "foldout.tif", "3.png"))
    for number in range(20):
        (folder / f"alto_{number}.xml").write_text("<alto/>")
    assert [page["error_code"] for page in run()["book"]["pages"]] == [None, "member_missing", None]


def test_files_above_that_do_not_fit_get_a_warning(top, run):
    folder = book(top / "book" / "img", "a.png", "b.png")
    (top / "book" / "mets.xml").write_text(made.mets("img/b.tif", "img/a.tif"))
    (top / "book" / "all.md5").write_text(sums(folder, "renamed/"))
    (top / "other.zip.md5").write_text("nonsense")
    unchecked, unordered = run()["book/img"]["warnings"]
    assert "no checksum for a.png, b.png" in unchecked and "../mets.xml names such images" in unordered


@pytest.mark.parametrize(
    "file, name",
    [
        ("manifest-md5.txt", "data/book.zip"),
        ("data/MD5SUMS", "./book.zip"),
        ("data/book.zip.md5", "its former name.zip"),
    ],
)
@pytest.mark.parametrize("members", [["1.png"], ["i/1.png", "ii/1.png"]])
def test_a_zip_file_is_checked_itself(top, run, file, name, members):
    zipped(top / "data" / "book.zip", dict.fromkeys(members, png("1")))
    (top / file).write_text(f"{'0' * 32}  {name}\n")
    with pytest.raises(DocumentError, match="MD5 checksum"):
        run()


def test_a_zip_files_checksum_that_cannot_be_read_gets_a_warning(top, run):
    path = zipped(top / "book.zip", {"1.png": png("1")})
    (top / "book.zip.sha256").write_text("Algorithm Hash Path")
    (top / "MD5SUMS").write_text(f"{md5(path)}  book.zip\n{'0' * 32}  other/book.zip")
    (warning,) = run()["book.zip"]["warnings"]
    assert "book.zip.sha256 has no checksum of book.zip" in warning


def test_leftovers_are_no_pages_and_doubles_are_named(top, run):
    folder = book(top / "book", "1.png", "1.tif", "2.png")
    (folder / "2.png.bak").write_bytes(png("old"))
    book(folder / "@eaDir" / "1.png", "SYNOPHOTO_THUMB_M.png")
    (line,) = (line for line in run().values() if line["status"] != "skipped")
    assert names(line) == ["1.png", "1.tif", "2.png"]
    assert "2.png.bak" in line["warnings"][0] and "1.png, 1.tif" in line["warnings"][1]


def test_a_gap_before_a_constant_number():
    found = gaps(f"b_{number:04}_400dpi.tif" for number in (1, 2, 5))
    assert list(found) == [("b_0002_400dpi.tif", "b_0005_400dpi.tif")]
    assert list(gaps(["7.tif"])) == []
