"""Words that a hyphen breaks at the end of a line."""

from dataclasses import dataclass

from pagemill.export.formats.elements import spaced_words
from pagemill.reflow.blocks import ASIDES, FURNITURE
from pagemill.reflow.joining import changes_case, ends_broken
from pagemill.results import Line, Page

# Running text goes on past these kinds of region.
_OWN_FLOWS = (*ASIDES, *FURNITURE, "formula")


@dataclass
class Hyphenation:
    """The whole words of which a line has the beginning, at its end, and the rest, at its start."""

    begins: str = ""
    continues: str = ""
    hyphen: str = ""


def hyphenations(page: Page) -> list[Hyphenation]:
    """One for each line."""
    lines = page.lines
    words = [[word.text for word, _ in spaced_words(line)] for line in lines]
    kinds = {line: region.kind for region in page.regions for line in region.lines}
    flows = [kind if (kind := kinds.get(line.id)) in _OWN_FLOWS else None for line in lines]
    found = [Hyphenation() for _ in lines]

    def sequel(index: int) -> int | None:
        after = next((n for n in range(index + 1, len(lines)) if flows[n] == flows[index]), None)
        if after is None or not _is_broken(words[index][-1], words[after][0]):
            return None
        if _share_paragraph(lines[index], lines[after]):
            return after
        # Further away, a capital begins a heading or another article.
        return after if flows[index] != "table" and words[after][0][0].islower() else None

    for first in range(len(lines)):
        if found[first].hyphen:
            continue
        whole, parts = words[first][-1], [first]
        # In a narrow column a word may fill a whole line, and be broken again.
        while (len(parts) == 1 or len(words[parts[-1]]) == 1) and (after := sequel(parts[-1])) is not None:
            found[parts[-1]].hyphen = whole[-1]
            whole = _joined(whole, words[after][0])
            parts.append(after)
        if len(parts) > 1:
            found[first].begins = whole
        for part in parts[1:]:
            found[part].continues = whole
    return found


def _share_paragraph(line: Line, other: Line) -> bool:
    return (line.block, line.paragraph) == (other.block, other.paragraph)


def _is_broken(end: str, start: str) -> bool:
    return ends_broken(end) and start[:1].isalpha()


def _joined(end: str, start: str) -> str:
    return end[:-1] + "-" * changes_case(end[:-1], start) + start
