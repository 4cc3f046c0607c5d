"""A page's confidence: the share of its words that are expected to be right."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill.results import Page


def word_count(page: "Page") -> int:
    return sum(len(line.words) for line in page.lines)


def page_confidence(page: "Page") -> float | None:
    """From 0 to 1, or None for a page with no words. The store keeps it with each result, to sort by."""
    confidences = [word.confidence for line in page.lines for word in line.words]
    return round(sum(confidences) / len(confidences), 4) if confidences else None
