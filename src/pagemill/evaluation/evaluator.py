"""Summing up the comparisons of many pages."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass

from pagemill.evaluation.metrics import ErrorCounts, aligned
from pagemill.evaluation.normalisation import Normalisation
from pagemill.evaluation_reports import Confusion, Evaluation, PageScores

# The time grows with the square of the length.
MOST_CHARACTERS = 1_000_000
_TEXTS_KEPT = 200
_CONFUSIONS_LISTED = 50
# A longer difference is a matter of reading order or of lost text.
_LONGEST_CONFUSION = 3
# Where more is wrong, the alignment pairs unrelated characters.
_MOST_CER_FOR_CONFUSIONS = 50


@dataclass(frozen=True)
class Comparison:
    """A page's scores and its normalised texts."""

    scores: PageScores
    read: str
    truth: str


class Evaluator:
    """Takes pages one at a time, and keeps the texts of the worst."""

    def __init__(self, normalisation: Normalisation) -> None:
        self.problems: list[str] = []
        self.outputs_without_truth = 0
        self._normalise = normalisation
        self._total = ErrorCounts()
        self._pages: list[PageScores] = []
        self._confusions: Counter[tuple[str, str]] = Counter()
        self._worst: list[tuple[float, int, Comparison]] = []

    def add(
        self, path: str, page: int | None, read: str | None, truth: str, document_id: int | None = None
    ) -> None:
        """`read` is None for a page that has no output."""
        if max(len(read or ""), len(truth)) > MOST_CHARACTERS:
            self.problems.append(
                f"{path} is not scored: it has over {MOST_CHARACTERS:,} characters in one piece. "
                "Part the truth's pages with form feeds, or give each a file."
            )
            return
        missing, read, truth = read is None, self._normalise(read or ""), self._normalise(truth)
        counts = ErrorCounts.of(read, truth)
        scores = PageScores(
            **counts.scores().model_dump(), path=path, page=page, document_id=document_id, missing=missing
        )
        self._total += counts
        self._pages.append(scores)
        if _error_rate(scores) <= _MOST_CER_FOR_CONFUSIONS:
            self._confusions.update(pair for pair in aligned(read, truth) if _is_confusion(*pair))
        heapq.heappush(self._worst, (_error_rate(scores), -len(self._pages), Comparison(scores, read, truth)))
        if len(self._worst) > _TEXTS_KEPT:
            heapq.heappop(self._worst)

    def worst(self) -> list[Comparison]:
        """In the order of the report's pages."""
        return [comparison for *_, comparison in sorted(self._worst, reverse=True)]

    def report(self) -> Evaluation:
        commonest = self._confusions.most_common(_CONFUSIONS_LISTED)
        return Evaluation(
            **self._total.scores().model_dump(),
            normalisation=str(self._normalise),
            pages=sorted(self._pages, key=_error_rate, reverse=True),
            confusions=[Confusion(truth=truth, read=read, count=n) for (read, truth), n in commonest],
            problems=self.problems,
            outputs_without_truth=self.outputs_without_truth,
        )


def _error_rate(page: PageScores) -> float:
    """Text on a page that should have none is the worst."""
    if page.cer is None:
        return math.inf if page.character_errors else 0
    return page.cer


def _is_confusion(read: str, truth: str) -> bool:
    return read != truth and max(len(read), len(truth)) <= _LONGEST_CONFUSION
