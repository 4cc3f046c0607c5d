"""Every file of the formats corpus, read by the default profile on the CPU and written in every format."""

import json
import unicodedata
from contextlib import closing

import pytest
from lxml import etree

from pagemill.export.formats import FORMATS
from tests.export import made
from tests.support.system import System

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# Their content or their encryption is against PDF/A.
NO_PDFA = {"pdf_acroform.pdf", "pdf_owner_password_signed.pdf"}


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "corpus" / "formats" / "expected.json").read_bytes())


@pytest.fixture(scope="module")
def system(tmp_path_factory, shared, model_dir):
    folder = tmp_path_factory.mktemp("corpus") / "system"
    with closing(System(folder, model_dir, provider="cpu", profile="standard", lanes=None)) as system:
        corpus = shared / "corpus" / "formats"
        system.cli("run", corpus, "-o", system.out, "-f", ",".join(FORMATS), code=1, timeout=1100)
        yield system


def files(system, kind):
    return {
        name: [system.out / output["path"] for output in entry["outputs"] if output["format"] == kind]
        for name, entry in system.manifest().items()
    }


def missed(expected, texts):
    """The phrases that a file's pages lack, but for the kind of white space."""
    return [
        (name, phrase)
        for name, pages in texts.items()
        for phrase in expected[name]["phrases"]
        if phrase not in " ".join(unicodedata.normalize("NFC", " ".join(pages)).split())
    ]


def test_each_file_has_its_outcome_and_pages(system, expected):
    found = {}
    for name, entry in system.manifest().items():
        statuses = [page["status"] for page in entry["pages"]]
        if entry["status"] == "failed":
            found[name] = ("refuse", 0)
            assert entry["error"] and not entry["outputs"]
        elif entry["status"] != "skipped":
            assert "failed" not in statuses, name
            found[name] = ("blank" if set(statuses) == {"blank"} else "text", len(statuses))
    assert found == {name: (facts["outcome"], facts["pages"]) for name, facts in expected.items()}


def test_each_readable_file_has_every_format(system, expected):
    for kind, format in FORMATS.items():
        paths = files(system, kind)
        for name, facts in expected.items():
            # Figures, page images and the ALTO files of METS lie beside a format's own files.
            own = [path for path in paths[name] if path.name.endswith(format.suffix)]
            if kind == "pdfa" and name in NO_PDFA:
                assert "pdfa_impossible" in system.manifest()[name]["error"]
            elif not format.per_table:
                assert len(own) == (facts["pages"] if format.per_page else min(facts["pages"], 1)), name
    assert files(system, "csv")["pdf_born_digital_2col.pdf"]
    system.cli("verify", system.out, "--allow-failed")


def test_the_text_has_the_phrases(system, expected):
    texts = {
        name: [path.read_text(encoding="utf-8")]
        for name, paths in files(system, "txt").items()
        for path in paths
    }
    assert missed(expected, texts) == []


@pytest.mark.parametrize("extract", [made.pdfium_texts, made.poppler_texts])
@pytest.mark.parametrize("kind", ["pdf", "pdfa"])
def test_the_pdfs_have_the_phrases(system, expected, kind, extract):
    texts = {name: extract(path) for name, paths in files(system, kind).items() for path in paths}
    assert all(len(pages) == expected[name]["pages"] for name, pages in texts.items())
    assert missed(expected, texts) == []


def test_the_files_are_valid(system, shared):
    def every(kind):
        return [path for paths in files(system, kind).values() for path in paths]

    for kind, xsd in (("alto", "alto-4-4.xsd"), ("page", "page.xsd"), ("mets", "mets.xsd")):
        schema = made.schema(shared, xsd)
        for path in every(kind):
            if path.name.endswith(FORMATS[kind].suffix):
                schema.assertValid(etree.parse(path))
    for path in every("pdf") + every("pdfa"):
        made.qpdf_check(path)
    assert made.verapdf_failures(every("pdfa")) == []
