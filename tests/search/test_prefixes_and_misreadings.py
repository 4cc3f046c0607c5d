import json

from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.client import Client
from pagemill.db.search.finder import marked_boxes, search
from tests.corrections.made import fix, letter, retyped, stored
from tests.support.api import api_in_thread
from tests.support.stored_pages import add_document, new_job


def marked(store, query, **options):
    hits = search(store, query, **options).hits
    return [hit.snippet[start:end] for hit in hits for start, end in hit.marks]


def test_prefixes(store):
    add_document(store, new_job(store), "a", ["The Hárbour master's exam-\nple of a well-\nknown wharf"])
    expected = {
        "harb*": ["Hárbour"],
        "HARBOUR*": ["Hárbour"],
        "ha\u0301* wh*,": ["Hárbour", "wharf"],
        '"the ha* mast*"': ["The Hárbour master"],
        "ex*": ["exam- ple"],
        '"examp* of"': ["exam- ple of"],
        '"well* known"': ["well- known"],
        **{query: [] for query in ("harb", "arb*", "harb *", "*harb", "h*", "har*our", "*", '"wh* harb*"')},
    }
    assert {query: marked(store, query) for query in expected} == expected
    assert search(store, "exa*").hits[0].boxes == ((210, 0, 260, 20), (0, 20, 30, 40))


def test_tolerant_search_forgives_the_usual_confusions(store):
    text = (
        "Tbe govemment of W1lliarn in l8O5\ntook poffeffion of the beſt cornmit-\ntec in Mifsifsippi, if not"
    )
    add_document(store, new_job(store), "a", [text])
    expected = {
        "government": ["govemment"],
        "william 1805": ["W1lliarn", "l8O5"],
        "possession": ["poffeffion"],
        "mississippi": ["Mifsifsippi"],
        "beft": ["beſt"],
        "committee": ["cornmit- tec"],
        '"the government of william"': ["Tbe govemment of W1lliarn"],
        '"the government"': ["Tbe govemment"],
        '"in 1805 took"': ["in l8O5 took"],
        "possess*": ["poffeffion"],
        '"took possess* of"': ["took poffeffion of"],
        **{query: [] for query in ("is", "look", "governments", '"government the"', "william smith")},
    }
    assert {query: marked(store, query, tolerant=True) for query in expected} == expected
    assert [query for query in expected if marked(store, query)] == []
    assert search(store, "government", tolerant=True).hits[0].boxes == ((40, 0, 130, 20),)
    assert marked(store, " ".join(f"millions{n}" for n in range(500)), tolerant=True) == []


def test_exact_hits_come_first_and_paging_misses_nothing(store):
    both = "the mill and rnill " + "lorem ipsum " * 20 + "old"
    texts = ["old mill", "0ld rnill " + "lorem " * 30 + "old mill", both, "old rnill", "rni1l, not old"]
    add_document(store, new_job(store), "a", texts)
    hits, after = [], None
    while after or not hits:
        answer = search(store, "old mill", tolerant=True, limit=1, after=after)
        hits, after = [*hits, *answer.hits], answer.next
    assert [(hit.page, hit.exact) for hit in hits] == [
        (2, True),
        (1, True),
        (3, True),
        (4, False),
        (5, False),
    ]
    # The snippet shows the exact match, and the boxes the misread one too.
    assert [hits[0].snippet[start:end] for start, end in hits[0].marks] == ["old mill"]
    assert len(hits[0].boxes) == 4
    assert marked_boxes(store, "old mill", hits[3].document_id, 4, tolerant=True) == hits[3].boxes


def test_corrected_pages_through_every_route(store, settings):
    job, document = stored(store, letter("the barbour\nis dosed"), *[letter("harbourrnaster")] * 25)
    fix(store, document, retyped("l1", "the north rnole"))
    assert marked(store, "harbour", tolerant=True) == []
    with api_in_thread(settings) as url, Client(url) as client:
        (hit,) = client.search('"nor* mole is closed"', tolerant=True)
        assert (hit.page, hit.exact, len(hit.boxes)) == (1, False, 4)
        assert len({hit.page for hit in client.search("harbourm*", job=job, tolerant=True)}) == 25
        assert list(client.search("harbourm*")) == []
    environment = {"PAGEMILL_DATABASE_URL": settings.database_url.get_secret_value()}
    command = ["search", "mole", "--tolerant", "--json", "--home", str(settings.home)]
    assert [
        hit["page"] for hit in json.loads(CliRunner().invoke(app, command, env=environment).stdout)["hits"]
    ] == [1]
