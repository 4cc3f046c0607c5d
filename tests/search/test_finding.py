import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from pagemill.db import control
from pagemill.db.search.finder import search
from pagemill.db.search.terms import terms
from pagemill.errors import NotFoundError, UsageError
from tests.support.stored_pages import add_document, new_job

PAGES = {
    "french": "L’ÉTÉ à Besançon, au cœur\nde la Franche-Comté¹",
    "german": "Die Straße nach Łódź und die Geſchichte des Kauf⸗\nmanns",
    "broken": "This is an exam-\nple of a well-\nknown and rather extra-\nordi-\nnary thing",
    "chinese": "中华人民共和国成立于\n一九四九年，首都北京。",
    "japanese": "東京のガラス工場 ＡＢＣ１２３",
    "korean": "서울특별시에서 열린",
    "russian": "Городской СОВЕТ",
    "hindi": "भारत की किताब",
    "syntax": "NEAR the gate AND not 100% o'clock a_b",
}


def paths(store, query, **options):
    return [hit.path for hit in search(store, query, **options).hits]


def test_words_and_phrases_in_many_scripts(store):
    job = new_job(store)
    for name, text in PAGES.items():
        add_document(store, job, name, [text])
    expected = {
        "french": [
            "ete",
            "besancon",
            "BESANC\u0327ON",
            "l'été",
            '"au coeur de la"',
            "comte",
            "«franche comté»",
        ],
        "german": ["strasse lodz", "geschichte", "Kaufmanns"],
        "broken": [
            *("example", "well-known", "known", "extraordinary", '"an exam-ple of"'),
            '"this is an example of a well known and rather extraordinary thing"',
        ],
        "chinese": ["人民", "京。 华", "成立于一九四九年", "北京"],
        "japanese": ["ガラス", "ｶﾞﾗｽ", "カ\u3099ラス", "abc123", "東京"],
        "korean": ["서울"],
        "russian": ["городской совет"],
        "hindi": ["किताब"],
        "syntax": ["NEAR", "AND not", "100%", "o'clock", "a_b", '"the gate', "gate*", "-gate"],
        None: [
            "besan",
            "民人",
            "カラス",
            "कताब",
            '"coeur au"',
            "ete strasse",
            "ete OR strasse",
            "%",
            "",
            '""',
        ],
    }
    found = {query: paths(store, query) for queries in expected.values() for query in queries}
    assert found == {query: [name] if name else [] for name, queries in expected.items() for query in queries}


def test_a_hit_says_where(store):
    job = new_job(store)
    filler = "lorem ipsum dolor " * 5
    add_document(
        store,
        job,
        "a/\udcff.tif",
        ["nothing", f"{filler}\nﬁne Maß (Exam-\nple) here\n{filler}", "x 在北京市"],
    )

    (hit,) = search(store, "example").hits
    assert (hit.job_id, hit.location, hit.page) == (job, "/archive/a/\udcff.tif", 2)
    assert hit.boxes == ((80, 20, 140, 40), (0, 40, 40, 60))
    assert [hit.snippet[start:end] for start, end in hit.marks] == ["Exam- ple"]
    assert hit.snippet.startswith("…") and hit.snippet.endswith("…")
    assert search(store, "北京").hits[0].boxes == ((30, 0, 40, 20), (40, 0, 50, 20))


def test_a_long_phrase_must_be_there_whole(store):
    add_document(store, new_job(store), "a", ["one two three, and two three four", "one two three four"])
    assert [hit.page for hit in search(store, '"one two three four"').hits] == [2]


def test_phrases_on_a_very_large_page(store):
    words = " ".join(f"the w{n}" for n in range(10_000))
    add_document(store, new_job(store), "a", [words.replace("0 ", "0\n") + "\n" + "z" * 5000])
    assert paths(store, '"w9998 the w9999"') == paths(store, "z" * 5000) == ["a"]


def test_neighbours_come_first_and_paging_misses_nothing(store):
    job = new_job(store)
    shared = add_document(store, job, "together", ["annual report"] * 3)
    add_document(store, job, "apart", ["report, not annual"] * 4)
    for copy in range(12):
        add_document(store, job, f"copy {copy}", result_ids=shared[:1])

    seen, after = [], None
    while after is not None or not seen:
        answer = search(store, "annual report", limit=2, after=after)
        seen += [(hit.path, hit.page) for hit in answer.hits]
        after = answer.next
    assert len(seen) == len(set(seen)) == 19
    assert {path for path, _ in seen[-4:]} == {"apart"}
    with pytest.raises(UsageError, match="cursor"):
        search(store, "annual", after="nonsense")


def test_jobs_that_share_a_result(store):
    first, second, other = new_job(store), new_job(store), new_job(store)
    add_document(store, second, "a", result_ids=add_document(store, first, "a", ["harbour"]))
    add_document(store, other, "b", ["harbour", "x", "y"])

    assert [hit.job_id for hit in search(store, "harbour").hits] == [other, second]
    assert [hit.job_id for hit in search(store, "harbour", job_id=first).hits] == [first]
    assert paths(store, "harbour", job_id=other) == ["b"]
    assert paths(store, "harbour", job_id=new_job(store)) == []
    control.mark_deleted(store, second)
    control.mark_deleted(store, other)
    assert [hit.job_id for hit in search(store, "harbour").hits] == [first]
    with pytest.raises(NotFoundError):
        search(store, "harbour", job_id=other)


@settings(max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters() | st.sampled_from("\"'\\:*&|!()^-%_ \n\0a北"), max_size=30))
@example("'; DROP TABLE results; --")
@example("terms : x NEAR(a b) :job %s \ud800 \0")
@example(" ".join(f"w{n}" for n in range(2000)))
def test_any_text_is_safe_and_finds_itself(store, text):
    job = new_job(store)
    add_document(store, job, "a", [text.encode("utf-8", "replace").decode()])
    hits = search(store, text, job_id=job).hits
    assert len(hits) == bool(terms(text))
    assert all(hit.boxes and hit.marks for hit in hits)
