import errno
import io
import json
import os
import subprocess
import sys
from contextlib import closing

import pikepdf
import psutil
import pytest
from PIL import Image

from pagemill.documents import limits
from pagemill.documents.reader import PageLoader, count_pages
from tests.documents.build import add_page, card, encoded, load, refusal, save, scan, text, texts


def test_the_corpus_gives_its_page_counts_and_refusals(shared):
    folder = shared / "corpus" / "formats"
    with closing(PageLoader()) as loader:
        for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
            if expected["outcome"] == "refuse":
                assert refusal(loader.load, folder / name, 1).code in ("damaged", "password_required"), name
                continue
            assert count_pages(folder / name) == expected["pages"], name
            page = loader.load(folder / name, expected["pages"])
            has_text = bool(page.native_lines) or page.pixels.min() < 128
            assert has_text == (expected["outcome"] == "text"), name


@pytest.mark.parametrize(("content", "code"), [(b"", "damaged"), (b"<html>", "unsupported_format")])
def test_unknown_content_is_refused(tmp_path, content, code):
    (tmp_path / "a.pdf").write_bytes(content)
    assert refusal(count_pages, tmp_path / "a.pdf").code == code


@pytest.mark.skipif(sys.platform != "linux", reason="needs byte names and pipes")
def test_undecodable_names_and_pipes(tmp_path):
    for kind in ("PDF", "TIFF", "PNG"):
        path = tmp_path / os.fsdecode(b"-caf\xe9 \xff")
        path.write_bytes(encoded(card(), kind))
        assert load(path).pixels.min() < 20
    os.mkfifo(tmp_path / "pipe.pdf")
    assert refusal(count_pages, tmp_path / "pipe.pdf").code == "unsupported_format"


def test_a_missing_file_is_the_storages_fault(tmp_path):
    with pytest.raises(FileNotFoundError):
        count_pages(tmp_path / "gone.pdf")


@pytest.mark.parametrize("kind", ["PDF", "TIFF", "JPEG", "PNG"])
def test_a_read_error_at_any_moment_is_the_storages_fault(tmp_path, monkeypatch, kind):
    path = tmp_path / "scan"
    path.write_bytes(encoded(scan(dpi=72), kind, compression="tiff_lzw"))

    class FailingDisk(io.FileIO):
        reads, fails_at = 0, 0

        def read(self, count):
            FailingDisk.reads += 1
            if self.reads == self.fails_at:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(count)

    monkeypatch.setattr(io, "FileIO", FailingDisk)
    expected = load(path).pixels
    for moment in range(1, FailingDisk.reads + 1):
        FailingDisk.reads, FailingDisk.fails_at = 0, moment
        with closing(PageLoader()) as loader:
            with pytest.raises(OSError) as caught:
                loader.load(path, 1)
            assert caught.value.errno == errno.EIO
            assert (loader.load(path, 1).pixels == expected).all()


def test_a_changed_file_is_opened_again_and_close_lets_go(tmp_path):
    path = tmp_path / "scan.png"
    with closing(PageLoader()) as loader:
        for image in (card(), card().reduce(2)):
            image.save(path)
            assert loader.load(path, 1).width == image.width
        assert [refusal(loader.load, path, number).code for number in (0, 2)] == ["no_such_page"] * 2
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_a_long_pdf_in_any_order_across_reopenings(tmp_path):
    pdf = pikepdf.new()
    for number in range(1, 451):
        add_page(pdf, text([f"Page {number}"]))
    path = save(pdf, tmp_path, encryption=pikepdf.Encryption(user="key", owner="other", R=4))
    with closing(PageLoader()) as loader:
        for number in (step * 7 % 450 + 1 for step in range(450)):
            assert texts(loader.load(path, number, password="key")) == [f"Page {number}"]
        assert refusal(loader.load, path, 1).code == "password_required"


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_PAGES"])
def test_limits_on_bytes_and_pages(tmp_path, monkeypatch, limit):
    card().save(tmp_path / "a.pdf", save_all=True, append_images=[card()])
    monkeypatch.setattr(limits, limit, 1)
    assert refusal(count_pages, tmp_path / "a.pdf").code == "too_large"


def test_sniffing_and_limits_load_no_decoder():
    check = (
        "import sys, pagemill.documents.sniff, pagemill.documents.limits;"
        "print([name for name in ('numpy', 'PIL', 'pypdfium2') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


def test_an_image_is_loaded_without_the_pdf_libraries(tmp_path):
    Image.new("1", (40, 30), 1).save(tmp_path / "page.png")
    script = (
        "import pathlib, sys; from pagemill.documents.reader import PageLoader; "
        "assert PageLoader().load(pathlib.Path(sys.argv[1]), 1).pixels.min() == 255; "
        "assert not {'pikepdf', 'pypdfium2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "page.png"], check=True)
