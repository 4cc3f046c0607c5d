"""A page's confidence: the share of its words that are expected to be right.

`benchmarks/confidence.py` fits the constants.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill.results import Page


@dataclass(frozen=True)
class Calibration:
    """Errors grow in step with the doubt on print that is merely worn, and much faster on what is foreign.

    `unread_words` is how many words a page in an unsupported script typically has beyond those that were
    read. `spread` scales the margin of error.
    """

    linear: float
    cubic: float
    unread_words: int
    spread: float

    def accuracy(self, doubt: float, words: int, unread: int) -> float:
        return math.exp(-self.linear * doubt - self.cubic * doubt**3) * words / (words + unread)

    def margin(self, accuracy: float) -> float:
        """Four in five sets of pages of an unseen kind are within this of their estimate."""
        return self.spread * math.sqrt(accuracy * (1 - accuracy))


CALIBRATION = Calibration(linear=1.3, cubic=15, unread_words=99, spread=0.3)


def word_count(page: "Page") -> int:
    return sum(len(line.words) for line in page.lines)


def mean_doubt(page: "Page") -> float:
    """The square root gives weight to slight doubts, as the recognisers are surer than they should be."""
    doubts = [math.sqrt(max(0, 1 - word.confidence)) for line in page.lines for word in line.words]
    return sum(doubts) / max(len(doubts), 1)


def unread_words(page: "Page") -> int:
    """An estimate. A corrected page keeps its flags, so there it shrinks as doubtful words are retyped."""
    if "unsupported_script" not in page.flags:
        return 0
    if not page.revision:
        return CALIBRATION.unread_words
    doubtful = sum(word.confidence < 1 for line in page.lines for word in line.words)
    return round(CALIBRATION.unread_words * doubtful / max(word_count(page), 1))


def page_confidence(page: "Page") -> float | None:
    """From 0 to 1, or None for a page with no words. The store keeps it with each result, to sort by."""
    words, unread = word_count(page), unread_words(page)
    return round(CALIBRATION.accuracy(mean_doubt(page), words, unread), 4) if words + unread else None
