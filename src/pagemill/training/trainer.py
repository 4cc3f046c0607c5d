"""From truth to a head: find the lines, match them, fit, and measure on pages that were held out."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein
from threadpoolctl import threadpool_limits

from pagemill.cores import usable_cores
from pagemill.documents.reader import PageLoader
from pagemill.engine.graphs import derive
from pagemill.engine.inference import ModelRunner
from pagemill.engine.options import EngineOptions
from pagemill.engine.recogniser_file import Head
from pagemill.engine.registry import model_folder, read_verified
from pagemill.engine.selection import open_engine
from pagemill.errors import DocumentError, UsageError
from pagemill.nouns import plural
from pagemill.profiles import HEAD_BASE, PROFILES
from pagemill.recogniser_reports import TrainingReport
from pagemill.settings import Settings
from pagemill.training import matching
from pagemill.training.fit import LETTER, Example, fit, read_features
from pagemill.training.lines import (
    FeatureRunner,
    FirstReader,
    PageLines,
    find_lines,
    with_hints,
    with_other_features,
)
from pagemill.training.matching import Matches
from pagemill.training.truth import Truth

# Takes the stage, and how much of it is done out of how much.
Progress = Callable[[str, int, int], None]

FEWEST_LINES, FEWEST_CHARACTERS = 20, 500
_PLENTY_OF_CHARACTERS = 40_000
_HELD_OUT = 0.15
# A page of whose truth less than this is found has another page's transcription.
_LEAST_FOUND = 0.25
# Matching and fitting take turns while so many of the lines still change their match.
_UNSETTLED, _MOST_ROUNDS = 0.15, 4
_NOTES_IN_ERROR = 3


class TruthError(UsageError):
    """There is too little truth, or it does not fit the images."""


@dataclass(eq=False)
class _Page:
    """`read` are the matches that a reading supports. `guessed` ones serve until a head can check them."""

    name: str
    found: PageLines
    read: Matches = field(default_factory=dict)
    guessed: Matches = field(default_factory=dict)

    @property
    def matches(self) -> Matches:
        return self.guessed | self.read

    @property
    def share_found(self) -> float:
        return sum(map(len, self.matches.values())) / max(sum(len(t.text) for t in self.found.truth), 1)


# A line's page, and its index there.
_Place = tuple[_Page, int]


def open_models(settings: Settings) -> tuple[ModelRunner, Head]:
    """On the CPU, whose features are the same from run to run; and the head as it was published."""
    options = EngineOptions.of(settings, threads=usable_cores())
    options = replace(options, provider="cpu", device=None, precision="fp32")
    engine = open_engine(PROFILES["standard"], options)
    source = read_verified(model_folder(settings.model_dir), HEAD_BASE, HEAD_BASE.graph)
    return FeatureRunner(engine), derive.published_head(source, engine.config.alphabet)


def train(
    truth: Truth,
    runner: ModelRunner,
    published: Head,
    seed: int,
    progress: Progress,
    first_reader: FirstReader | None = None,
) -> tuple[Head, TrainingReport]:
    """Raises TruthError. The head that is returned has learnt from the held-out lines too."""
    notes = list(truth.notes)
    # The products are small. Threads gain nothing on them, and spin for each other on a busy machine.
    with threadpool_limits(1, "blas"):
        pages = _read_pages(truth, runner, first_reader, notes, progress)
        return _learn(pages, published, seed, notes, progress)


def _learn(
    pages: Sequence[_Page], published: Head, seed: int, notes: Sequence[str], progress: Progress
) -> tuple[Head, TrainingReport]:
    for page in pages:
        _match_first(page, set(published.alphabet))
    is_held_out = _holding_out([page for page in pages if page.share_found >= _LEAST_FOUND], seed)
    for _ in range(_MOST_ROUNDS):
        places = _usable(pages, notes)
        learnt = [place for place in places if not is_held_out(place)] or places
        trial = fit(_examples(learnt), published, seed, partial(progress, "Training"))
        if sum(_match_again(page, trial) for page in pages) < _UNSETTLED * len(places):
            break
    places = _usable(pages, notes)
    tested = [place for place in places if is_held_out(place)]
    if not tested:
        raise TruthError(_mismatch(pages, notes))
    test_lines = [page.found.lines[line] for page, line in tested]
    head = fit(_examples(places), published, seed, partial(progress, "Training on all lines"))
    report = TrainingReport(
        pages=len({page for page, _ in places}),
        lines=len(places),
        truth_lines=sum(len(page.found.truth) for page in pages),
        held_out_pages=len({page for page, _ in tested}),
        held_out_lines=len(tested),
        cer_before=_error(tested, [line.text for line in test_lines]),
        cer_by_default=_error(tested, [line.default_text for line in test_lines]),
        cer_after=_error(tested, [read_features(trial, line.features) for line in test_lines]),
        new_characters=sorted(set(head.alphabet).intersection(_letters(places)) - set(published.alphabet)),
        seed=seed,
        notes=[*notes, *filter(None, map(_note, pages))],
    )
    # Without the notes, whose paths would change the hash and travel with an export.
    return replace(head, facts=report.model_dump(exclude={"notes"})), report


def check_amount(truth: Truth) -> None:
    """Before any model is loaded."""
    characters = sum(len(page.transcription.text) for page in truth.pages)
    if characters < FEWEST_CHARACTERS:
        raise TruthError(
            f"There is too little truth: {plural(characters, 'character')} on "
            f"{plural(len(truth.pages), 'page')}. {_NEEDS}{_first_of(truth.notes)}"
        )


_NEEDS = (
    f"Training needs {FEWEST_LINES} lines and {FEWEST_CHARACTERS} characters, and does well with ten pages."
)


def _read_pages(
    truth: Truth, runner: ModelRunner, first_reader: FirstReader | None, notes: list[str], progress: Progress
) -> list[_Page]:
    pages = []
    is_scarce = sum(len(page.transcription.text) for page in truth.pages) < _PLENTY_OF_CHARACTERS
    with closing(PageLoader()) as loader:
        for done, page in enumerate(truth.pages):
            progress("Reading", done, len(truth.pages))
            try:
                with page.file() as path:
                    loaded = loader.load(path, page.number, password=page.password, existing_text="redo")
                if loaded.pixels is None:
                    notes.append(f"{page.name}: it is digital text, not a scan.")
                    continue
                found, pixels = find_lines(loaded, page.transcription, runner)
                if first_reader:
                    found = with_hints(found, pixels, first_reader)
                if is_scarce:
                    found = with_other_features(found, pixels, runner)
                pages.append(_Page(page.name, found))
            except DocumentError as error:
                notes.append(f"{page.name}: {error}.")
            except OSError as error:
                notes.append(f"{page.name}: cannot be read: {error.strerror or error}.")
    progress("Reading", len(truth.pages), len(truth.pages))
    return pages


def _match_first(page: _Page, alphabet: set[str]) -> None:
    lines, truth = page.found.lines, page.found.truth
    page.read = matching.by_text([line.hint for line in lines], truth)
    page.guessed = {0: truth[0].text} if page.found.is_line_image else matching.by_place(lines, truth)
    letters = [c for line in truth for c in line.text if c.isalpha()]
    is_new_alphabet = 4 * sum(letter not in alphabet for letter in letters) > len(letters)
    if is_new_alphabet and page.share_found < 0.5:
        page.guessed = matching.by_order(lines, truth) | page.guessed
    # The recogniser gives at most one character for each step.
    page.guessed = {
        line: text for line, text in page.guessed.items() if len(text) < len(lines[line].features)
    }


def _match_again(page: _Page, head: Head) -> int:
    """By what a head reads. Returns how many of the page's matches that changes."""
    before = page.matches
    readings = [read_features(head, line.features) for line in page.found.lines]
    page.read |= matching.by_text(readings, page.found.truth)
    page.guessed = {}
    return sum(before.get(line) != page.read.get(line) for line in before.keys() | page.read.keys())


def _holding_out(pages: Sequence[_Page], seed: int) -> Callable[[_Place], bool]:
    """Whole pages, unless there are too few to spare one."""
    if len(pages) < 3:
        every = round(1 / _HELD_OUT)
        return lambda place: (place[1] + seed) % every == 0
    order = np.random.default_rng(seed).permutation(len(pages)).tolist()
    shuffled = [pages[index] for index in order]
    # A title page with three lines is no test, so pages are taken until they have their share of the lines.
    wanted = _HELD_OUT * sum(len(page.matches) for page in pages)
    counts = np.cumsum([len(page.matches) for page in shuffled])
    held = set(shuffled[: min(int(np.searchsorted(counts, wanted)) + 1, len(pages) // 2)])
    return lambda place: place[0] in held


def _usable(pages: Sequence[_Page], notes: Sequence[str]) -> list[_Place]:
    places = [(p, line) for p in pages if p.share_found >= _LEAST_FOUND for line in sorted(p.matches)]
    characters = sum(len(page.matches[line]) for page, line in places)
    if characters < _LEAST_FOUND * sum(len(line.text) for page in pages for line in page.found.truth):
        raise TruthError(_mismatch(pages, notes))
    if len(places) < FEWEST_LINES or characters < FEWEST_CHARACTERS:
        raise TruthError(
            f"There is too little truth: {plural(len(places), 'line')} with "
            f"{plural(characters, 'character')} could be used. "
            f"{_NEEDS}{_first_of([*notes, *filter(None, map(_note, pages))])}"
        )
    return places


def _mismatch(pages: Sequence[_Page], notes: Sequence[str]) -> str:
    found, total = sum(len(page.read) for page in pages), sum(len(page.found.truth) for page in pages)
    return (
        f"The truth does not match the images: {found:,} of its {plural(total, 'line')} were found on them. "
        "Check that each transcription belongs to its image. For an alphabet that pagemill cannot read, "
        f"name the language (--language).{_first_of(notes)}"
    )


def _first_of(notes: Sequence[str]) -> str:
    more = f" And {len(notes) - _NOTES_IN_ERROR:,} more." * (len(notes) > _NOTES_IN_ERROR)
    return " Not used: " + " ".join(notes[:_NOTES_IN_ERROR]) + more if notes else ""


def _note(page: _Page) -> str | None:
    if page.share_found < _LEAST_FOUND:
        return f"{page.name}: its transcription does not match it."
    used = list(page.matches.values())
    lost = [line for line in page.found.truth if not any(t in line.text or line.text in t for t in used)]
    if not lost:
        return None
    return f"{page.name}: {len(lost)} of {plural(len(page.found.truth), 'line')} not found."


def _examples(places: Sequence[_Place]) -> list[Example]:
    lines = [(page.found.lines[line], page.matches[line]) for page, line in places]
    cuts = [(features, text) for line, text in lines for features in (line.features, line.other_features)]
    return [Example(features, text) for features, text in cuts if features is not None]


def _letters(places: Sequence[_Place]) -> set[str]:
    return {letter for page, line in places for letter in LETTER.findall(page.matches[line])}


def _error(places: Sequence[_Place], readings: Sequence[str]) -> float:
    """The character error rate in percent."""
    texts = [page.matches[line] for page, line in places]
    tidy = [" ".join(reading.split()) for reading in readings]
    return round(100 * sum(map(Levenshtein.distance, tidy, texts)) / sum(map(len, texts)), 2)
