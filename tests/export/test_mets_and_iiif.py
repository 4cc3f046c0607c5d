"""METS and IIIF: of files and volumes, in folders, buckets and downloads, and after corrections."""

import io
import json
import os
import zipfile
from dataclasses import replace
from urllib.parse import unquote

import httpx2
import pytest
from lxml import etree
from PIL import Image
from typer.testing import CliRunner

from pagemill import Client
from pagemill.cli import app
from pagemill.db import documents, jobs
from pagemill.db.missing_pages import MissingPages
from pagemill.errors import UsageError
from pagemill.results import Page
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from tests.corrections.made import ledger, letter, run_job
from tests.export import made
from tests.export.library import HREF, linked, words
from tests.storage.conftest import local
from tests.storage.test_s3 import remote, server, top
from tests.support import regions
from tests.support.api import api_in_thread
from tests.support.regions import page, text
from tests.support.system import write_scan
from tests.volumes import made as volumes

__all__ = ["local", "remote", "server", "top"]

BOTH = ("mets", "iiif")
LABELS = {"title": "<b>Mill</b> & pond\x01", "author": "Ada", "identifier": "urn:nbn:1"}
DELIVERED = """<?xml version="1.0" encoding="ISO-8859-1"?>
<?xml-stylesheet href="view.xsl"?><!-- Gedruckt in Köln -->
<m:mets xmlns:m="http://www.loc.gov/METS/" xmlns:x="http://www.w3.org/1999/xlink" xmlns:v="urn:v" v:batch="7">
  <m:dmdSec ID="PAGEMILL_AMD">
    <m:mdWrap MDTYPE="DC"><m:xmlData><v:t><![CDATA[a<b]]></v:t></m:xmlData></m:mdWrap>
  </m:dmdSec>
  <m:fileSec>
    <m:fileGrp USE="FULLTEXT">
      <m:file ID="A"><m:FLocat LOCTYPE="URL" x:href="a.png"/></m:file>
      <m:file ID="B"><m:FLocat LOCTYPE="URL" x:href="b.png"/></m:file>
    </m:fileGrp>
  </m:fileSec>
  <m:structMap TYPE="physical"><m:div>
    <m:div ORDER="1"><m:fptr FILEID="B"/><!-- cover --><m:div/></m:div>
    <m:div ORDER="2"><m:fptr><m:area FILEID="A"/></m:fptr></m:div>
  </m:div></m:structMap>
</m:mets>"""


def chapter(number, *headings, lead=()):
    titles = (text(t, kind="heading", top=300 + 60 * n, height=h) for n, (t, h) in enumerate(headings))
    folio = text(str(number + 10), kind="page_number", top=760)
    return page(*lead, *titles, text(f"Prose {'x' * number}.", top=500), folio, number=number)


BOOK = (
    chapter(1, ("Mills", 40)),
    chapter(2, ("Wheels", 28), lead=[text("It goes on.")]),
    Page(3, "failed", error="damaged: cut", error_code="damaged"),
    chapter(4, ("Ponds", 40)),
)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def written(tmp_path):
    """BOOK without a store, and with a fifth page that was not read."""

    def written(kind):
        missing = MissingPages(5, (3,), (5,))
        attach = (lambda ending, content: f"out{ending}") if kind == "mets" else None
        pages = [
            replace(p, regions=tuple(replace(r, level=1 + (p.number == 2)) for r in p.regions)) for p in BOOK
        ]
        return made.export(
            kind,
            tmp_path / "a b.tif",
            pages,
            labels=LABELS,
            missing=missing,
            attach=attach,
            folder=str(tmp_path),
        )[0]

    return written


def painted(manifest):
    return [canvas["items"][0]["items"][0]["body"] for canvas in manifest["items"] if canvas["items"]]


def test_the_maps_have_every_page_and_the_headings(written, shared):
    mets = etree.parse(written("mets"))
    made.schema(shared, "mets.xsd").assertValid(mets)
    pages = mets.findall(".//{*}div[@TYPE='page']")
    assert [(p.get("ORDER"), p.get("ORDERLABEL"), len(p)) for p in pages] == [
        *((str(n), str(n + 10), 2) for n in (1, 2, 3, 4)),
        ("5", None, 1),
    ]
    assert pages[1][0].get("CONTENTIDS") == "a%20b.tif#page=2"
    links = [tuple(link.attrib.values()) for link in mets.iter("{*}smLink")]
    sections = {
        div.get("LABEL"): (len(div), [int(to[-1]) for name, to in links if name == div.get("ID")])
        for div in mets.iterfind(".//{*}div[@TYPE='section']")
    }
    assert sections == {"Mills": (1, [1, 2, 3]), "Wheels": (0, [2, 3]), "Ponds": (0, [4, 5])}
    facts = [mets.findtext(f".//{{*}}{tag}") for tag in ("title", "namePart", "identifier")]
    assert facts == ["<b>Mill</b> & pond␁", "Ada", "urn:nbn:1"]
    notes = [note.text for note in mets.iter("{*}agentNote")]
    assert {"=".join(model) for model in BOOK[0].provenance.models} < set(notes) and "Not read: 5" in notes[
        -1
    ]


def test_canvases_have_the_text_and_ranges_the_headings(written):
    manifest = json.loads(written("iiif").read_bytes())
    canvases = manifest["items"]
    assert [c["label"]["none"][0] for c in canvases] == ["11", "12", "13", "14", "[5]"]
    assert {(c["width"], c["height"]) for c in canvases} == {(600, 800)} and len(painted(manifest)) == 3
    line = canvases[0]["annotations"][0]["items"][0]
    assert (line["body"]["value"], line["target"]) == ("Mills", f"{canvases[0]['id']}#xywh=40,300,35,40")
    mills, ponds = manifest["structures"]
    assert (
        mills["items"][-1]["label"] == {"none": ["Wheels"]} and ponds["items"][0]["id"] == canvases[3]["id"]
    )
    assert "<b>" not in manifest["metadata"][0]["value"]["none"][0]


@pytest.mark.parametrize("stem", ["a:b (1) #2? 5%41 [é]&amp;", os.fsdecode(b"\xff")])
def test_links_are_right_for_any_name_and_nothing_is_overwritten(local, tmp_path, out, stem):
    store, settings = local[0], Settings(home=local[1].home, iiif_base_url="https://example.org/bü cher")
    source = write_scan(tmp_path / "in" / "a #" / f"{stem}.tif", "a", "b")
    (taken := out / "a #" / f"{stem}.0002.alto.xml").parent.mkdir(parents=True)
    taken.write_text("somebody's")
    regions.run(store, settings, tmp_path / "in", BOOK[:2], output=out, formats=BOTH)
    mets = taken.with_name(f"{stem}.tif.mets.xml")
    assert linked(mets, "IMAGE") == [source] and taken.read_text() == "somebody's"
    assert [words(path).split()[0] for path in linked(mets, "FULLTEXT")] == ["Mills", "It"]
    for image in painted(json.loads(taken.with_name(f"{stem}.tif.iiif.json").read_bytes())):
        path = unquote(
            image["id"].removeprefix("https://example.org/b%C3%BC%20cher/"), errors="surrogateescape"
        )
        assert "#" not in image["id"] and Image.open(out / path).get_format_mimetype() == image["format"]
    assert volumes.problems(out, settings) == []


def test_a_folder_s_images_are_linked_and_a_zip_s_are_copied(local, tmp_path, shared):
    book = volumes.book(tmp_path / "in" / "book", "9.png", "10.jpg")
    volumes.zipped(tmp_path / "in" / "z.zip", {"x/9.PNG": volumes.png("9"), "x/10.png": b"torn"})
    # The second run finds the first one's files among its inputs.
    for _ in range(2):
        lines = volumes.run(*local, book.parent, output=book.parent, formats=BOTH)
        assert {path: line["status"] for path, line in lines.items()} == {"book": "done", "z.zip": "partial"}
        assert linked(book.with_name("book.mets.xml"), "IMAGE") == [book / "9.png", book / "10.jpg"]
        assert len(linked(book.with_name("book.mets.xml"), "FULLTEXT")) == 2
        assert b"PAGEMILL_" not in book.with_name("book.mets.xml").read_bytes()
    mets = book.with_name("z.mets.xml")
    made.schema(shared, "mets.xsd").assertValid(etree.parse(mets))
    assert [path.name for path in linked(mets, "IMAGE")] == ["z.0001.image.png", "z.0002.image.png"]
    assert [words(path) for path in linked(mets, "FULLTEXT")] == ["9.PNG", ""]
    assert book.with_name("book.0002.iiif.jpg").read_bytes() == (book / "10.jpg").read_bytes()
    assert volumes.problems(book.parent, local[1]) == [("failed", "z.zip")]


def test_a_delivered_mets_only_gains_elements(local, tmp_path, out, shared):
    book = volumes.book(tmp_path / "book", "a.png", "b.png")
    (book / "mets.xml").write_text(DELIVERED, "latin-1")
    (line,) = volumes.run(*local, book, output=out, formats=("mets",)).values()
    assert "beside that file" in line["warnings"][0]
    parser = etree.XMLParser(remove_blank_text=True, strip_cdata=False)
    copy, original = (etree.parse(path, parser) for path in (out / "book.mets.xml", book / "mets.xml"))
    made.schema(shared, "mets.xsd").assertValid(copy)
    assert [words(path) for path in linked(out / "book.mets.xml", "PAGEMILL2_FULLTEXT")] == ["b.png", "a.png"]
    pointers = [div[1].get("FILEID") for div in copy.iterfind(".//{*}div[@ORDER]")]
    assert pointers == ["PAGEMILL2_ALTO_0001", "PAGEMILL2_ALTO_0002"]
    for added in copy.xpath("//*[@*[starts-with(., 'PAGEMILL2_')]]"):
        added.getparent().remove(added)
    assert etree.tostring(copy) == etree.tostring(original)


def test_an_edited_page_is_taken_back_and_the_export_s_options_stay(local, tmp_path, out):
    source = write_scan(tmp_path / "in" / "scan.tif", "a", "b")
    document = run_job(*local, source, tmp_path / "first", [ledger(), letter()], ("txt",))

    def cli(*arguments, **env):
        done = CliRunner().invoke(app, [*map(str, arguments), "--home", str(local[1].home)], env=env)
        assert done.exit_code == 0, (done.output, done.exception)
        return done.output

    options = [
        "--alto-version",
        2,
        "--alto-unit",
        "inch1200",
        "--label",
        "title=Piers",
        "--mets-images",
        "copy",
    ]
    cli(
        "export",
        document.job_id,
        "-o",
        out,
        "-f",
        "mets,iiif",
        *options,
        PAGEMILL_IIIF_BASE_URL="https://a.test",
    )
    first, second = linked(out / "scan.mets.xml", "FULLTEXT")
    before = first.read_bytes()
    second.write_bytes(edited := second.read_bytes().replace(b"pler", b"pier"))
    source.unlink()
    assert "Corrected 1 page" in cli("correct", out, "--author", "Bo")
    assert linked(out / "scan.mets.xml", "FULLTEXT") == [first, second] and first.read_bytes() == before
    assert linked(out / "scan.mets.xml", "IMAGE") == [out / "scan.0001.image.tif"]
    assert words(second).startswith("Notice of Repairs The north pier") and b"inch1200" in second.read_bytes()
    assert (out / "scan.edited.0002.alto.xml").read_bytes() == edited
    assert etree.parse(out / "scan.mets.xml").getroot().get("LABEL") == "Piers"
    manifest = (out / "scan.iiif.json").read_text()
    assert "north pier" in manifest and "https://a.test/scan.0002.iiif.jpg" in manifest
    assert volumes.problems(out, local[1]) == [("missing", "scan.tif")]
    assert "wrote 1 document" not in cli("correct", out, "--author", "Bo")


def test_evaluate_takes_the_pages_for_one_document(local, tmp_path, out):
    volumes.run(*local, volumes.book(tmp_path / "book", "1.png", "2.png"), output=out, formats=("mets",))
    (truth := tmp_path / "truth").mkdir()
    (truth / "book.gt.txt").write_text("1.png\f2.png")
    report = json.loads(CliRunner().invoke(app, ["evaluate", str(out), str(truth), "--json"]).stdout)
    assert (report["cer"], len(report["pages"])) == (0, 2)


def test_downloads(local, tmp_path, out):
    store, settings = local
    volumes.run(store, settings, volumes.book(tmp_path / "a b", "1.png", "2.tif"), output=out)
    job = jobs.recent(store, 1)[0]
    (document,) = documents.listing(store, job.id, limit=2)
    with api_in_thread(settings) as url, Client(url) as client:
        client.download(document.id, "mets", tmp_path / "mets.zip")
        client.download(document.id, "iiif", tmp_path / "iiif.json")
        with pytest.raises(UsageError, match=r"must end in \.zip"):
            client.download(document.id, "mets", tmp_path / "mets.xml")
        archives = {
            kind: httpx2.get(f"{url}/v1/jobs/{job.id}/archive?format={kind}").content for kind in BOTH
        }
    for name, content in (("one", (tmp_path / "mets.zip").read_bytes()), ("all", archives["mets"])):
        zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / name)
        files = [
            path for use in ("IMAGE", "FULLTEXT") for path in linked(tmp_path / name / "a b.mets.xml", use)
        ]
        assert len(files) == 4 and {path.parent for path in files} == {tmp_path / name}
    images = [
        unquote(i["id"]).rpartition("/")[2] for i in painted(json.loads((tmp_path / "iiif.json").read_text()))
    ]
    assert zipfile.ZipFile(io.BytesIO(archives["iiif"])).namelist() == ["a b.iiif.json", *images]


@pytest.mark.slow
def test_in_a_bucket(server, top, remote, local, out):
    server.put(f"{top}/in/book/1 #.png", volumes.png("1"))
    for output in (f"{top}/out", out):
        volumes.run(local[0], remote, f"{top}/in", output=output, formats=BOTH)
        assert volumes.problems(output, remote) == []
    links = [e.get(HREF) for e in etree.fromstring(server.get(f"{top}/out/book.mets.xml")).iter("{*}FLocat")]
    assert links == ["../in/book/1%20%23.png", "book.0001.alto.xml"]
    assert linked(out / "book.mets.xml", "IMAGE") == [out / "book.0001.image.png"]


def test_originals_that_will_move_are_copied(tmp_path, out):
    entry = IngestEntry(source=tmp_path / "in", output=out, move_to=tmp_path / "done", formats="txt,mets")
    assert entry.request().mets_images == "copy"


@pytest.mark.parametrize(
    "url", ["example.org", "ftp://example.org", "https://example.org/?a", "http://a:b@c"]
)
def test_a_base_url_must_be_one(url):
    with pytest.raises(ValueError, match="must be an http or https URL"):
        Settings(iiif_base_url=url)
