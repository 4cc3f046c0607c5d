"""`pagemill evaluate OUT TRUTH`."""

import json
import runpy
import unicodedata

import pytest
from lxml import html
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.errors import UsageError
from pagemill.evaluation.metrics import ErrorCounts
from pagemill.evaluation.normalisation import Normalisation

TEXT = "Le café du port\nferme en avril\n"


def alto(*pages):
    lines = ("".join(f'<TextLine><String CONTENT="{s}"/></TextLine>' for s in p.splitlines()) for p in pages)
    return f"<alto><Layout>{''.join(f'<Page>{page}</Page>' for page in lines)}</Layout></alto>"


def page_xml(text):
    region = f"<TextRegion><TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextRegion>"
    return f"<PcGts><Page>{region}</Page></PcGts>"


def as_json(pages):
    return json.dumps({"pages": [{"number": number, "text": text} for number, text in pages.items()]})


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        command = ["evaluate", *(arguments or ("out", "truth")), "--json"]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        report = json.loads(result.stdout)
        assert result.exit_code == bool(report["problems"])
        return report

    return run


def errors(report):
    return {(page["path"], page["page"]): page["character_errors"] for page in report["pages"]}


def test_rates_worst_pages_and_confusions(evaluate):
    files = {"out/a.txt": "the rnill tums", "truth/a.gt.txt": "the mill turns"}
    files |= {"out/b.txt": "a rnile or two away", "truth/b.gt.txt": "a mile or two away", "out/c.txt": "x"}
    report = evaluate(files)
    assert (report["cer"], report["wer"], report["word_f1"]) == (100 * 6 / 32, 100 * 3 / 8, 100 * 5 / 8)
    assert [page["path"] for page in report["pages"]] == ["a", "b"]
    assert report["confusions"][0] == {"truth": "m", "read": "rn", "count": 2}
    assert report["outputs_without_truth"] == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Box/café.gt.txt", unicodedata.normalize("NFD", TEXT).replace("\n", "\r\n").encode("utf-8-sig")),
        ("box/cafe\u0301.GT.TXT", TEXT.encode("utf-16")),
        ("Box/café.tif.gt.txt", f"{TEXT}\f"),
        ("Box/café.txt", TEXT),
        ("Box/café.xml", alto(TEXT)),
        ("Box/page/café.xml", page_xml(TEXT)),
    ],
)
def test_truth_as_people_save_it(evaluate, name, content):
    report = evaluate({"out/Box/café.txt": TEXT.replace("port", "pont"), f"truth/{name}": content})
    assert (errors(report), report["problems"]) == ({("Box/café", 1): 1}, [])


@pytest.mark.parametrize(
    "outputs",
    [
        {"out/b.txt": "one\n\ftwx\n"},
        {"out/b.json": as_json({1: "one", 2: "twx"})},
        {"out/b.alto.xml": alto("one", "twx")},
        {"out/b.0001.page.xml": page_xml("one"), "out/b.0002.page.xml": page_xml("twx")},
    ],
)
@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        ({"truth/b.gt.txt": "one\ftwo\f"}, {("b", 1): 0, ("b", 2): 1}),
        ({"truth/b.xml": alto("one", "two")}, {("b", 1): 0, ("b", 2): 1}),
        ({"truth/b.gt.txt": "one\ntwo"}, {("b", None): 1}),
        ({"truth/b.0002.gt.txt": "two"}, {("b", 2): 1}),
        ({"truth/b_p1.gt.txt": "one", "truth/b-002.xml": page_xml("two")}, {("b", 1): 0, ("b", 2): 1}),
    ],
)
def test_documents_of_several_pages(evaluate, outputs, truth, expected):
    report = evaluate(outputs | truth)
    assert (errors(report), report["problems"]) == (expected, [])


def test_one_folder_a_nested_one_and_a_pair_of_files(evaluate):
    files = {"in/a.tif": b"II", "in/a.gt.txt": "pier", "in/out/a.txt": "pler", "in/notes.txt": "x"}
    assert errors(evaluate(files, "in/out", "in")) == {("a", 1): 1}
    assert errors(evaluate({"in/a.txt": "p1cr"}, "in", "in")) == {("a", 1): 2}
    assert errors(evaluate({"typed.txt": "pier"}, "in/out/a.txt", "typed.txt")) == {("a", 1): 1}


def test_no_truth_is_passed_over_in_silence(evaluate):
    files = {"out/a.txt": "one", "truth/a.gt.txt": "one\ftwo", "truth/a.xml": alto("one")}
    files |= {"truth/lost.gt.txt": "seven", "out/old.txt": "café", "truth/old.gt.txt": b"caf\xe9"}
    files |= {"out/plain.txt": "one", "truth/plain.txt": "one"}
    report = evaluate(files | {"out/cut.json": '{"pages": [', "truth/cut.gt.txt": "four"})
    assert errors(report) == {("a", 1): 0, ("a", 2): 3, ("lost", 1): 5, ("cut", 1): 4}
    assert [page["missing"] for page in report["pages"]] == [True, True, True, False]
    for cause in ("no output for page 2", "a.xml is not", "lost.gt.txt", "UTF-8", "cut.json", "plain.txt"):
        assert any(cause in problem for problem in report["problems"])
    with pytest.raises(UsageError, match="come before the truth"):
        evaluate({"only/a.gt.txt": "one"}, "only", "out")


def test_the_normalisation_is_stated_and_can_be_turned_off(evaluate):
    files = {"out/a.txt": 'The "finest" har-\nbour!', "truth/a.gt.txt": "the “ﬁneſt” harbour !"}
    assert evaluate(files)["character_errors"] == 1
    assert evaluate(files, "out", "truth", "--ignore-case")["cer"] == 0
    plain = evaluate(files, "out", "truth", "--no-normalise")
    assert plain["character_errors"] == 9 and plain["normalisation"].startswith("None")


def test_the_html_report_keeps_text_as_text(evaluate, tmp_path):
    truth = "<script>alert(1)</script> & the pier"
    files = {"out/a&b.txt": truth.replace("pier", "p<er"), "truth/a&b.gt.txt": truth}
    evaluate(files, "out", "truth", "--html", "report.html")
    page = html.fromstring((tmp_path / "report.html").read_bytes())
    left, right = page.xpath("//table[@class='texts']//td")
    assert (left.text_content(), left.findtext("ins"), right.findtext("del")) == (truth, "i", "<")
    assert not page.xpath("//script | //*[@src] | //link")


def test_agreement_with_the_corpus_scorer(shared):
    """On each truth of the corpora, against a copy with misreadings and without its last line."""
    reference = runpy.run_path(str(shared / "score.py"))
    files = sorted(shared.glob("corpus/[pa]*/*/*.gt.txt"))
    assert files
    for file in files:
        truth = file.read_text("utf-8")
        read = truth.replace("m", "rn").replace("ſ", "f").replace("-\n", "\n").rstrip().rpartition("\n")[0]
        caseless, tally = file.parent.name == "receipts", reference["Tally"]()
        tally.add(reference["normalise"](read, caseless), reference["normalise"](truth, caseless))
        normalise = Normalisation(ignore_case=caseless)
        scores = ErrorCounts.of(normalise(read), normalise(truth)).scores()
        assert (scores.cer, scores.word_f1) == pytest.approx((tally.cer, tally.f1), abs=0.05), file
