from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from pagemill.db import codec, confidences, control, jobs, results, review_list, revisions, schema
from pagemill.db.revisions import StaleRevisionError
from pagemill.db.search.finder import marked_boxes, search
from pagemill.edits import Correction, PageChange
from pagemill.errors import ConflictError, HasCorrectionsError
from pagemill.jobs.control import delete
from tests.corrections.made import (
    assert_consistent,
    fix,
    ledger,
    letter,
    only_document,
    read_as,
    retyped,
    stored,
    undo,
)
from tests.support import backlog
from tests.support.stored_pages import add_document, new_job

PIER = retyped("l2", "The north pier will close")
TEXTS = st.text("ab 1.é北京", max_size=12)


def check(store, document, number=1):
    expected = revisions.content(store, document, number).revision
    return revisions.mark_checked(
        store, document, number, PageChange(author="Bo", expected_revision=expected)
    )


def edits_of(page):
    names = [line.id for line in page.lines]
    corner = st.tuples(st.integers(0, 350), st.integers(0, 150))
    box = corner.map(lambda at: [*at, at[0] + 60, at[1] + 20])
    after, table = st.sampled_from([None, *names]), [bool(r.cells) for r in page.regions].index(True)
    place = {"region": st.just(table), "row": st.integers(0, 2), "column": st.integers(0, 2)}
    kinds = {"add": {"text": TEXTS.filter(str.strip), "box": box, "after": after}}
    kinds["cell"] = place | {"text": TEXTS}
    if names:
        line = {"line": st.sampled_from(names)}
        kinds |= {"replace": line | {"text": TEXTS}, "delete": line, "move": line | {"after": after}}
    edits = st.one_of(st.fixed_dictionaries({"op": st.just(op)} | fields) for op, fields in kinds.items())
    return edits.filter(lambda edit: edit.get("line", "") != edit.get("after"))


@hypothesis_settings(max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_no_sequence_of_edits_and_undos_loses_a_revision(store, data):
    _, document = stored(store, ledger())
    seen, undoable = [revisions.content(store, document, 1).page], []
    for step in data.draw(
        st.lists(st.sampled_from(["edit"] * 3 + ["undo", "restore", "stale"]), min_size=3, max_size=12)
    ):
        now = seen[-1]
        if step == "edit":
            after = fix(store, document, data.draw(edits_of(now))).page
            if after == now:
                continue
            undoable.append(now)
        elif step == "restore":
            wanted = data.draw(st.sampled_from(seen))
            after = undo(store, document, wanted.revision).page
            assert after == replace(wanted, revision=len(seen))
            undoable.append(now)
        elif step == "undo" and undoable:
            after = undo(store, document).page
            assert after == replace(undoable.pop(), revision=len(seen))
        else:
            with pytest.raises(ConflictError):
                undo(store, document) if step == "undo" else fix(store, document, PIER, expected=len(seen))
            continue
        assert_consistent(after)
        seen.append(after)
    assert revisions.versions(store, document, 1) == seen
    assert [r.number for r in revisions.history(store, document, 1, None, 999)] == [*range(1, len(seen))][
        ::-1
    ]
    assert list(results.finished_pages(store, document)) == seen[-1:]


def test_of_editors_who_saw_the_same_revision_one_wins_and_the_others_are_told(store):
    job, document = stored(store)

    def attempt(name):
        try:
            return fix(store, document, retyped("l1", name), expected=0, author=name)
        except StaleRevisionError as error:
            return error

    with ThreadPoolExecutor(4) as threads:
        outcomes = dict(zip("ABCD", threads.map(attempt, "ABCD"), strict=True))
    (winner,) = (name for name, outcome in outcomes.items() if not isinstance(outcome, Exception))
    for error in (outcome for name, outcome in outcomes.items() if name != winner):
        assert f"revision 1 by {winner}" in str(error) and error.current == outcomes[winner]
    # A request whose answer was lost may be sent again.
    assert attempt(winner) == outcomes[winner]
    assert jobs.get(store, job).pages.corrected == 1


def test_a_correction_is_found_in_its_own_job_alone(store):
    first, second = new_job(store), new_job(store)
    shared = add_document(store, first, "a.tif", bodies=[codec.pack(letter())] * 3)
    add_document(store, second, "b.tif", result_ids=shared[:1])
    document = only_document(store, first)
    for number in (1, 2):
        fix(store, document, PIER, number=number)

    def found(query, **options):
        return [(hit.path, hit.page) for hit in search(store, query, **options).hits]

    assert found('"north pier"') == found("close pier", job_id=first) == [("a.tif", 1), ("a.tif", 2)]
    assert found("pier", job_id=second) == []
    assert found("pler") == [("b.tif", 1), ("a.tif", 3)]
    assert marked_boxes(store, "pier", document, 1) == ((100, 20, 140, 40),)
    assert "pler" in revisions.content(store, only_document(store, second), 1).page.text

    cursor, paged = None, []
    for _ in range(4):
        answer = search(store, "north", limit=1, after=cursor)
        cursor, paged = answer.next, [*paged, *((hit.path, hit.page) for hit in answer.hits)]
    assert cursor is None and sorted(paged) == sorted(found("north")) and len(set(paged)) == 4

    undo(store, document)
    assert found("pier") == [("a.tif", 2)] and ("a.tif", 1) in found("pler")


def test_retry_spares_corrected_and_checked_pages_and_an_edit_of_the_old_reading_conflicts(store):
    job = backlog.add_job(store, count=3)
    read_as(store, [replace(letter(), flags=("low_confidence",))] * 3)
    backlog.close_jobs(store)
    document = only_document(store, job)
    fix(store, document, PIER)
    check(store, document, 2)
    seen = revisions.content(store, document, 3)

    assert control.retry(store, job, flagged=True, profile="accurate") == 1
    with pytest.raises(ConflictError, match="is to be read again"):
        fix(store, document, PIER, number=3)
    backlog.read_all(store, text="another reading")
    late = Correction(author="Ada", expected_revision=0, expected_reading=seen.reading, edits=[PIER])
    with pytest.raises(StaleRevisionError, match="has been read again"):
        revisions.correct(store, document, 3, late)
    assert ["pier" in page.text for page in results.finished_pages(store, document)] == [True, False, False]


def test_delete_refuses_and_retention_spares_what_people_have_worked_on(store, settings):
    (corrected, document), (checked, other), (plain, _) = (stored(store) for _ in range(3))
    fix(store, document, PIER)
    check(store, other)
    assert control.mark_expired(store, 1) == 1 and control.next_deleted(store) == plain
    for job in (corrected, checked):
        with pytest.raises(HasCorrectionsError, match="whose history would be lost"):
            delete(store, settings, job)
    revisions.unmark_checked(store, other, 1)
    delete(store, settings, checked)
    delete(store, settings, corrected, discard_corrections=True)
    with store.read() as connection:
        for table in (schema.revisions, schema.revision_entries):
            assert connection.scalar(sa.select(sa.func.count()).select_from(table)) == 0


def test_checked_pages_come_with_the_reading_and_the_current_content(store):
    job, document = stored(store, letter(), letter("unchecked"))
    assert check(store, document).checked.author == "Bo"
    fix(store, document, PIER)
    (page,) = revisions.checked_pages(store, job)
    assert (page.path, page.checked.author, page.reading.text) == ("letter.tif", "Bo", letter().text)
    assert page.current.lines[1].text == PIER["text"]
    with pytest.raises(StaleRevisionError):
        revisions.mark_checked(store, document, 1, PageChange(author="Bo", expected_revision=0))


def scored(confidence, count=1):
    page = letter(" ".join(["word"] * count))
    words = tuple(replace(word, confidence=confidence) for word in page.lines[0].words)
    return replace(page, lines=(replace(page.lines[0], words=words),))


def test_review_lists_the_worst_pages_first_once_old_results_are_scored(store):
    pages = [scored(0.9), scored(0.5, 3), replace(letter(), lines=(), regions=()), scored(0.7)]
    first, document = stored(store, *pages, path="a")
    second, _ = stored(store, scored(0.7), scored(0.2), path="b")
    stored(store, *[scored(0.99)] * 100, path="c")
    assert confidences.score_some(store) == confidences.BATCH

    def listed(**options):
        answer = review_list.worst_first(store, limit=2, **options)
        rest = listed(**options | {"after": answer.next}) if answer.next else []
        return [f"{item.path}{item.page}" for item in answer.items] + rest

    assert listed()[:6] == ["b2", "a2", "a4", "b1", "a1", "c1"] and len(set(listed())) == 105
    assert (listed(job_id=first), listed(job_id=second)) == (["a2", "a4", "a1"], ["b2", "b1"])
    check(store, document, 2)
    assert (listed(job_id=first), listed(checked=True)) == (["a4", "a1"], ["a2"])

    mean = confidences.job_confidence(store, first)
    weighted = pages[0].confidence + 3 * pages[1].confidence + pages[3].confidence
    assert (mean.words, mean.unscored, mean.confidence) == (5, 0, pytest.approx(weighted / 5, abs=1e-4))


def test_a_sample_is_reproducible_and_grows_by_adding(store):
    job, _ = stored(store, *[letter("text")] * 40)

    def drawn(size, seed=0):
        return [item.page for item in review_list.sample(store, job, size, seed).items]

    assert drawn(10) == drawn(20)[:10] != drawn(10, seed=1)
    assert drawn(99) != sorted(drawn(99)) == [*range(1, 41)]
