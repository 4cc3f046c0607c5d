import json
import zipfile

import pikepdf
import pytest

from pagemill.db import control, documents, jobs, revisions
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.edits import PageChange
from pagemill.evaluation.outputs import Outputs
from pagemill.evaluation.text_files import OUTPUT_SUFFIXES, tree_files
from pagemill.evaluation.volume_pages import volume_pages
from pagemill.storage import archives
from pagemill.training.truth import Truth
from pagemill.volumes.files import VolumeFiles
from tests.support import mill
from tests.support.system import write_scan
from tests.volumes import made
from tests.volumes.made import book, md5, page_texts, png, problems, zipped


def walked(settings, *sources, volumes=True):
    found = walk(map(str, sources), Tree(settings), lambda *_: False, volumes=volumes)
    return {file.path: file.skip_reason or file.error_code or file.output_name for file in found}


def test_pages_are_in_natural_order_and_a_bad_one_keeps_its_place(store, settings, tmp_path):
    folder, out = book(tmp_path / "in" / "Smith.Letters", "p2.png", "P10.png", "p9.png"), tmp_path / "out"
    write_scan(folder / "p3.tif", "one", "two")
    for name in ("p4.png", "Thumbs.db", "p2.txt", "._p2.png"):
        (folder / name).write_text("no picture")
    formats = ("txt", "json", "pdf", "page", "hocr", "alto")
    (line,) = made.run(store, settings, folder.parent, output=out, formats=formats).values()

    assert page_texts(out / "Smith.Letters.txt") == ["p2.png", "p3.tif", "p3.tif#2", "", "p9.png", "P10.png"]
    assert (line["status"], line["error_code"]) == ("partial", "unsupported_format")
    assert "gap between p4.png and p9.png" in line["warnings"][0]
    assert line["sidecars"] == ["._p2.png", "Thumbs.db", "p2.txt"]
    with pikepdf.open(out / "Smith.Letters.pdf") as pdf:
        assert [len(page.get_images()) for page in pdf.pages] == [1, 1, 1, 0, 1, 1]
    third = json.loads((out / "Smith.Letters.json").read_text())["pages"][2]["file"]
    assert (third["path"], third["page"]) == ("Smith.Letters/p3.tif", 2)
    assert 'imageFilename="p9.png"' in (out / "Smith.Letters.0005.page.xml").read_text()
    assert "Smith.Letters/p9.png" in (out / "Smith.Letters.hocr").read_text()
    assert '"p5">Smith.Letters/p9.png<' in (out / "Smith.Letters.alto.xml").read_text()
    outputs = Outputs(tree_files(out, OUTPUT_SUFFIXES, folder, []), volume_pages(out))
    assert outputs.find("smith.letters/p9") == outputs.find("p9") == ("smith.letters", 5)
    write_scan(folder / "p9.png", "another")
    assert problems(out, settings) == [("failed", "Smith.Letters"), ("changed", "p9.png")]


def test_a_replaced_scan_costs_one_reading(store, settings, tmp_path):
    folder, out = book(tmp_path / "book", "1.png", "2.png", "3.png"), tmp_path / "out"
    (folder / "4.png").write_text("damaged")
    job = made.start(store, settings, folder, output=out, formats=("pdf",))
    assert made.read_pages(store) == ["1.png", "2.png", "3.png"]
    write_scan(folder / "2.png", "in mid-run")
    assert made.finish(store, settings) == ["2.png"]
    write_scan(folder / "4.png", "mended")
    control.retry(store, job)
    assert made.finish(store, settings) == ["4.png"]
    ended = jobs.get(store, job)
    assert (ended.state, ended.pages.done, ended.pages.failed) == ("done", 4, 0)
    assert problems(out, settings) == []
    book(folder, "0.png")
    made.start(store, settings, folder, output=out)
    assert made.finish(store, settings) == ["0.png"]


def test_training_reaches_a_checked_page_in_its_own_file(local, tmp_path):
    store, settings = local
    write_scan(book(tmp_path / "book", "1.png") / "2.tif", "one", "two")
    job = made.run(store, settings, tmp_path / "book", output=tmp_path / "out")["book"]["job"]
    document = documents.listing(store, job, limit=1)[0].id
    revisions.mark_checked(store, document, 3, PageChange(author="Ada", expected_revision=0))
    truth = Truth()
    truth.add_job(store, settings, job)
    with truth.pages[0].file() as path:
        assert (path.name, truth.pages[0].number) == ("2.tif", 2)


def test_names_of_nested_and_like_named_volumes(local, tmp_path):
    top = book(tmp_path / "in", "cover.png")
    book(top / "book", "1.png")
    book(top / "book" / "plates", "1.png")
    mill.scan(top / "book" / "index.pdf")
    mill.scan(top / "book.pdf")
    zipped(top / "book.zip", {"scans/1.png": png("a")})
    zipped(top / "set.CBZ", {"i/1.png": png("a"), "ii/1.png": png("b"), "ii/x.pdf": b"%PDF-", "a.zip": b""})
    assert walked(local[1], top) == {
        "book.pdf": "book",
        "book.zip": "book.zip",
        "set/a.zip": "ZIP file within a ZIP file",
        "set/i": "set/i",
        "set/ii/x.pdf": "set/ii/x",
        "set/ii": "set/ii",
        "in": "in",
        "book/index.pdf": "book/index",
        "book": "book-2",
        "book/plates": "book/plates",
    }
    assert "--volumes" in walked(local[1], top, volumes=False)["book.zip"]
    assert walked(local[1], top / "book.zip", volumes=False) == {"book.zip": "book"}


def test_outputs_in_the_volumes_folder_are_not_its_pages(local, tmp_path):
    folder = book(tmp_path / "book", "1.png")
    for _ in range(2):
        lines = made.run(*local, folder, output=folder, formats=("overlay", "pdf"))
        assert [[m["name"] for m in line["members"]] for line in lines.values()] == [["1.png"]]


@pytest.mark.parametrize("place, prefix", [("book/images", ""), ("book", "file://./images/")])
def test_a_mets_file_gives_the_order(local, tmp_path, place, prefix):
    store, settings = local
    book(tmp_path / "in" / "book" / "images", "a.png", "b c.png", "z.png")
    content = made.mets(*(prefix + name for name in ("z.png", "lost.png", "b%20c.png")))
    (tmp_path / "in" / place / "mets.xml").write_text(content)
    line = made.run(store, settings, tmp_path / "in", output=tmp_path / "out")["book/images"]

    assert page_texts(tmp_path / "out" / "book" / "images.txt") == ["z.png", "", "b c.png", "a.png"]
    assert line["error_code"] == "member_missing"
    assert line["warnings"] == ["In this volume, the METS file leaves these out, so they come last: a.png."]
    files = VolumeFiles(store, settings, documents.listing(store, line["job"], limit=9)[-1], None)
    assert (files.page_file(3).mets_file_id, files.page_file(3).mets_div_id) == ("F2", "D2")
    assert files.read_mets(files.mets()).decode() == content


@pytest.mark.parametrize(
    "name, style, encoding",
    [
        ("data/book/sums.md5", "{digest}  {name}\n", "utf-8"),
        ("data/book/MD5SUMS", "{digest} *.\\{name}\r\n", "utf-8-sig"),
        ("data/book/a.md5", "{upper}\tD:\\scans\\{name}\r\n", "utf-16"),
        ("data/book.md5", "MD5 (book/{name}) = {digest}\n\n", "utf-8"),
        ("data/book.md5", "{digest}  {name}\n", "utf-8"),
        ("manifest-md5.txt", "{digest} data\\book\\{name}\r", "utf-8-sig"),
    ],
)
def test_delivered_checksums_are_checked(local, tmp_path, name, style, encoding):
    folder = book(tmp_path / "bag" / "data" / "book", "é1.png", "é2.png", "é3.png")
    lines = (style.format(digest=md5(p), upper=md5(p).upper(), name=p.name) for p in sorted(folder.iterdir()))
    (tmp_path / "bag" / name).write_bytes("".join(lines).encode(encoding))
    write_scan(folder / "é2.png", "swapped")
    (folder / "é3.png").unlink()
    line = made.run(*local, tmp_path / "bag", output=tmp_path / "out")["data/book"]
    assert [page["error_code"] for page in line["pages"]] == [None, "checksum_mismatch", "member_missing"]
    assert line["warnings"] == []


def test_a_mismatch_is_not_hidden_by_a_stored_result_and_nonsense_is_named(local, tmp_path):
    folder = book(tmp_path / "book", "1.png")
    made.run(*local, folder, output=tmp_path / "out")
    (folder / "1.md5").write_text("0" * 32)
    (folder / "other.md5").write_text(f"no checksum\n{'0' * 32}  notes.txt")
    (folder / "notes.txt").write_text("notes")
    line = made.run(*local, folder, output=tmp_path / "out")["book"]
    assert line["error_code"] == "checksum_mismatch"
    assert "other.md5 has 1 line" in line["warnings"][0]
    assert "notes.txt is not as it was delivered" in line["warnings"][1]


def test_zip_files_as_they_come(local, tmp_path):
    entries = {"B_cher\\2.png": png("2"), "B_cher\\10.png": png("10"), "..\\B_cher\\3.png": png("3")}
    entries |= {"__MACOSX/B_cher/._2.png": b"x", "B_cher\\4.png": png("4"), "B_cher\\5.png": png("5")}
    path = zipped(tmp_path / "in" / "book.zip", entries)
    data = bytearray(path.read_bytes().replace(b"B_cher", b"B\x81cher"))
    data[data.index(png("4")) + 100] ^= 1
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(data)
    (line,) = made.run(*local, path, output=tmp_path / "out", formats=("txt", "pdf"), volumes=False).values()

    assert page_texts(tmp_path / "out" / "book.txt") == ["2.png", "3.png", "", "", "10.png"]
    assert line["members"][0]["name"] == "Bücher/2.png"
    assert "damaged" in line["pages"][2]["error"] and "encrypted" in line["pages"][3]["error"]
    assert problems(tmp_path / "out", local[1]) == [("failed", "book.zip")]
    assert sorted(p.name for p in tmp_path.iterdir()) == ["home", "in", "out"]


def test_a_zip_files_list_is_read_once(local, tmp_path, monkeypatch):
    path, opened = zipped(tmp_path / "a.zip", {f"{n}.png": png(str(n)) for n in range(5)}), []
    real = zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda file: opened.append(file) or real(file))
    assert made.run(*local, path, output=tmp_path / "out", formats=("pdf",))["a.zip"]["status"] == "done"
    assert len(opened) == 1


def test_zip_files_that_are_refused(local, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    monkeypatch.setattr(archives, "MAX_EXPANDED_BYTES", 9000)
    top = zipped(tmp_path / "in" / "many.zip", dict.fromkeys(("1.png", "2.png", "3.png"), b"")).parent
    zipped(top / "large.zip", {"1.png": bytes(9001)})
    zipped(top / "notes.zip", {"notes.txt": b"x"})
    (top / "cut.zip").write_bytes((top / "large.zip").read_bytes()[:500])
    codes = {f.path: f.error_code for f in walk([str(top)], Tree(local[1]), lambda *_: False, volumes=True)}
    assert codes == {
        "cut.zip": "damaged",
        "large.zip": "too_large",
        "many.zip": "too_large",
        "notes.zip": "unsupported_format",
    }


def test_a_member_that_links_outside_the_roots_fails_in_its_place(local, tmp_path):
    folder = book(tmp_path / "in" / "book", "1.png", "3.png")
    (folder / "2.png").symlink_to(book(tmp_path / "private", "x.png") / "x.png")
    line = made.run(*local, folder, output=folder.parent / "out", roots=(str(folder.parent),))["book"]
    assert [page["error_code"] for page in line["pages"]] == [None, "not_allowed", None]
