"""What differs between two revisions of a page."""

from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from pagemill.results import Page
from pagemill.review_reports import LineChange


def moved_lines(before: Sequence[str], after: Sequence[str]) -> set[str]:
    """The fewest ids, of those in both, whose moving explains the new order."""
    common = set(before) & set(after)
    numbers = {name: number for number, name in enumerate(before)}
    old, new = ([numbers[name] for name in names if name in common] for names in (before, after))
    return {before[old[step.src_pos]] for step in LCSseq.editops(old, new) if step.tag == "delete"}


def line_changes(before: Page, after: Page) -> list[LineChange]:
    old, new = ({line.id: line.text for line in page.lines} for page in (before, after))
    moved = moved_lines(list(old), list(new))
    return [
        LineChange(line=name, before=old.get(name), after=new.get(name), moved=name in moved)
        for name in new | old
        if old.get(name) != new.get(name) or name in moved
    ]
