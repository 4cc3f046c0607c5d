"""Outputs that are several files: in a folder, over HTTP and through the client."""

import io
import os
import zipfile
from urllib.parse import unquote

import httpx2
import pikepdf
import pytest
from PIL import Image

from pagemill import Client
from pagemill.client import RefusedError
from pagemill.db import documents, jobs
from pagemill.db.database import Store
from pagemill.export.manifest import open_manifest
from pagemill.export.move import move_original
from pagemill.export.verify import Checked, verify
from pagemill.export.writer import export_document
from pagemill.settings import Settings
from tests.export.test_markdown import parsed
from tests.support import mill, regions
from tests.support.api import api_in_thread
from tests.support.regions import figure, page, table, text

ALL = ("md", "html", "csv", "xlsx", "txt")
RICH = page(text("Prose."), table(["a"], ["1"]), table(["b"], ["2"]), figure("axis"), figure())
POOR = page(text("Prose."), table(["a"], ["1"]), figure("axis"))


class Folder:
    """Inputs and outputs side by side."""

    def __init__(self, store, settings, path):
        self.store, self.settings, self.path = store, settings, path
        path.mkdir()
        regions.picture().save(path / "scan.png")

    def run(self, *pages, formats=ALL, source="."):
        source = (self.path / source).resolve()
        return regions.run(self.store, self.settings, source, pages, output=self.path, formats=formats)

    def last(self):
        job = jobs.recent(self.store, 1)[0]
        return job, documents.listing(self.store, job.id, limit=1)[0]

    def export_again(self, **options):
        job, document = self.last()
        with open_manifest(str(self.path), self.settings) as manifest:
            return export_document(
                self.store, self.settings, manifest, document, job.request, has_written=True, **options
            )

    def names(self, pattern):
        return sorted(path.name for path in self.path.glob(pattern))

    def links(self, name):
        urls = parsed((self.path / name).read_text()).xpath("//img/@src")
        return [unquote(url, errors="surrogateescape") for url in urls]

    def problems(self):
        return [
            (found.kind, found.path)
            for found in verify(str(self.path), self.settings, Checked(), inputs=False)
        ]


@pytest.fixture
def folder(tmp_path):
    settings = Settings(home=tmp_path / "home")
    with Store.open(settings) as store:
        yield Folder(store, settings, tmp_path / "box")


@pytest.mark.parametrize("stem", ["scan", "a:b (1) #2? 5% [é]&amp;", os.fsdecode(b"\xff")])
def test_links_lead_to_figures_that_are_no_inputs(folder, stem):
    (folder.path / "scan.png").rename(folder.path / f"{stem}.png")
    for _ in range(2):
        (outcome,) = folder.run(RICH).values()
        assert (outcome.state, outcome.warnings) == ("done", ())
    assert folder.links(f"{stem}.md") == [f"{stem}.figure-001.png", f"{stem}.figure-002.png"]
    assert Image.open(folder.path / f"{stem}.figure-001.png").size == (200, 100)
    assert folder.problems() == []
    (folder.path / f"{stem}.figure-002.png").unlink()
    assert folder.problems() == [("missing", f"{stem}.figure-002.png")]


@pytest.mark.parametrize("taken", ["scan.txt", "scan.md", "scan.figure-002.png", "scan.table-002.csv"])
def test_links_follow_the_name_that_is_free(folder, taken):
    (folder.path / taken).write_text("somebody's")
    folder.run(RICH, source="scan.png")
    assert folder.links("scan.png.md") == folder.names("scan.png.figure*") != []
    assert (folder.path / taken).read_text() == "somebody's" and folder.problems() == []


def test_files_of_tables_and_figures_that_are_no_more_are_removed(folder):
    folder.run(RICH)
    assert "are removed" in folder.run(POOR)["scan.png"].warnings[0]
    assert folder.names("*-0*") == ["scan.figure-001.png", "scan.table-001.csv"]
    folder.run(page(text("Prose.")), formats=("csv",))
    assert folder.names("*-0*") == ["scan.figure-001.png"] and folder.problems() == []


def test_those_that_were_changed_are_kept(folder):
    folder.run(RICH)
    (folder.path / "scan.table-002.csv").write_text("checked")
    Image.new("L", (9, 9)).save(folder.path / "scan.figure-002.png")
    folder.run(POOR, source="scan.png")
    assert (folder.path / "scan.edited.table-002.csv").read_text() == "checked"
    assert Image.open(folder.path / "scan.figure-002.png").size == (9, 9)
    assert folder.problems() == []


def test_a_document_without_tables_is_done_with_no_csv(folder, tmp_path):
    outcome = folder.run(page(text("Prose.")), formats=("csv",))["scan.png"]
    assert (outcome.state, outcome.warnings) == ("done", ("No table was found, so there is no csv file.",))
    assert folder.problems() == []
    with open_manifest(str(folder.path), folder.settings) as manifest:
        move_original(manifest, folder.last()[1], ["csv"], str(tmp_path / "done"), folder.settings)
    assert (tmp_path / "done" / "scan.png").exists()


def test_without_the_original_the_text_is_written_and_earlier_figures_stay(folder):
    folder.run(RICH)
    before = (folder.path / "scan.html").read_text()
    (folder.path / "scan.png").unlink()
    with pytest.raises(OSError, match="cannot read"):
        folder.export_again(wait_for_source=lambda error: True)
    for _ in range(2):
        assert "html output lacks figures: source_unreadable" in folder.export_again().warnings[0]
    assert "axis" in (folder.path / "scan.md").read_text() and folder.links("scan.md") == []
    assert folder.names("*earlier*") == ["scan.earlier.html", "scan.earlier.md"]
    assert (folder.path / "scan.earlier.html").read_text() == before
    assert folder.links("scan.earlier.md") == folder.names("*.png") != []
    assert folder.problems() == []


def test_figures_of_an_encrypted_pdf_need_its_password(folder):
    plain = io.BytesIO()
    regions.picture().save(plain, "PDF", resolution=144)
    pikepdf.open(plain).save(
        folder.path / "locked.pdf", encryption=pikepdf.Encryption(user="key", owner="key")
    )
    outcome = folder.run(POOR, formats=("md",), source="locked.pdf")["locked.pdf"]
    assert "password" in outcome.warnings[0] and "Prose." in (folder.path / "locked.md").read_text()
    assert folder.export_again(password="key").warnings == ()
    assert folder.links("locked.md") == folder.names("locked.figure*") != []


def test_exports_judge_a_page_by_the_others(folder):
    folder.run(*(page(text("Annual report", top=30), text(f"Prose {n}."), number=n) for n in (1, 2)))
    assert "Annual" not in (folder.path / "scan.md").read_text()
    assert mill.texts(folder.path)["scan.txt"].count("Annual report") == 2


def test_downloads(folder, tmp_path):
    folder.run(RICH, page(table(["c"]), number=2), page(text("End."), number=3), formats=("txt",))
    job, document = folder.last()
    with api_in_thread(folder.settings) as url, Client(url) as client:
        client.download(document.id, "md", tmp_path / "a.md")
        assert (tmp_path / "a.md").read_text().count("](data:image/png;base64,") == 2
        client.download(document.id, "csv", tmp_path / "a.csv")
        client.download(document.id, "csv", tmp_path / "a.zip")
        client.download(document.id, "csv", tmp_path / "b.csv", page=2)
        assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == [f"scan.table-00{n}.csv" for n in (1, 2, 3)]
        assert (tmp_path / "a.table-003.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
        with pytest.raises(RefusedError, match="No table was found on page 3"):
            client.download(document.id, "csv", tmp_path / "c.csv", page=3)

        def archive():
            return zipfile.ZipFile(
                io.BytesIO(httpx2.get(f"{url}/v1/jobs/{job.id}/archive?format=md").content)
            )

        whole = archive()
        assert whole.namelist() == ["scan.md", *parsed(whole.read("scan.md").decode()).xpath("//img/@src")]
        assert len(whole.namelist()) == 3

        (folder.path / "scan.png").unlink()
        with pytest.warns(UserWarning, match="Figures are left out"):
            client.download(document.id, "html", tmp_path / "a.html")
        assert "axis" in (tmp_path / "a.html").read_text()
        assert b"Figures are left out" in archive().read("not-included.log")
