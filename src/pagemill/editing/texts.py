"""Where the parts of a text are after it has been edited."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from pagemill.cjk import is_cjk
from pagemill.results import Line

# A word, and whether a space follows it.
Token = tuple[str, bool]


def similarity(one: str, other: str) -> float:
    return Levenshtein.normalized_similarity(one, other)


def tokens_of(line: Line) -> list[Token]:
    found, end = [], 0
    for word in line.words:
        end = max(line.text.find(word.text, end), end) + len(word.text)
        found.append((unicodedata.normalize("NFC", word.text), line.text[end : end + 1].isspace()))
    return found


def joined(tokens: Sequence[Token]) -> str:
    return "".join(text + " " * is_spaced for text, is_spaced in tokens).strip()


def moved_offsets(old: str, new: str, offsets: Sequence[int]) -> list[int]:
    """For each offset in `old`, the one in `new` that corresponds to it."""
    table = [len(new)] * (len(old) + 1)
    for block in Levenshtein.opcodes(old, new):
        for step in range(block.src_end - block.src_start):
            table[block.src_start + step] = min(block.dest_start + step, block.dest_end)
    return [table[offset] for offset in offsets]


def tokenise(text: str, before: Sequence[Token]) -> list[Token]:
    """Part a text at its spaces, and where words had none between them before, as in Chinese."""
    ends = accumulate(len(word) + is_spaced for word, is_spaced in before)
    unspaced = [end for end, (_, is_spaced) in zip(ends, before[:-1], strict=False) if not is_spaced]
    old = joined(before)
    cuts = moved_offsets(old, text, [min(end, len(old)) for end in unspaced]) if unspaced else []
    tokens = []
    for run in re.finditer(r"\S+", text):
        edges = sorted({*run.span(), *(cut for cut in cuts if run.start() < cut < run.end())})
        tokens += [(text[start:end], end == run.end()) for start, end in pairwise(edges)]
    return tokens


def distribute(parts: Sequence[str], text: str) -> list[str]:
    """Cut the new text of several lines into one piece for each, between words where there are spaces."""
    starts = list(accumulate(len(part) + 1 for part in parts[:-1]))
    spaces = [0, *(found.end() for found in re.finditer(r" |\w[-/](?=\w)", text)), len(text)]
    cuts = [0]
    for cut in moved_offsets(" ".join(parts), text, starts):
        if cut == len(text) or not is_cjk(text[cut]):
            cut = min(spaces, key=lambda space: abs(space - cut))
        cuts.append(max(cut, cuts[-1]))
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]
