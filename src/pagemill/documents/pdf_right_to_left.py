"""Right-to-left text of a PDF, put in order by where its glyphs stand.

The order in which pdfium gives them depends on how the producer cut the line into pieces.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pagemill.documents.pdf_glyphs import WORD_GAP, Glyph, enclosing, upright
from pagemill.results import Word
from pagemill.visual_order import has_right_to_left, reordering

_SHAPED = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]")
# In ems. A letter that is set together with its points may come with the box of a point.
_POINTED_WIDTH, _NARROW_WIDTH = 0.55, 0.25
_BROAD = re.compile("[א-הח-טך-םס-ת]")
_LAM = "\u0644"
# Producers disagree on whether a mirrored bracket stands for its shape or for its meaning.
_OPENS, _CLOSES = re.compile(r"^[)\]]+(?=\w)"), re.compile(r"(?<=\w)[(\[]+(?=\W*$)")
_TURNED = str.maketrans("()[]", ")(][")


def from_the_left(glyphs: list[Glyph]) -> list[Glyph]:
    """With each row that has right-to-left letters sorted, and their points joined to them."""
    if not has_right_to_left("".join(glyph.text for glyph in glyphs)):
        return glyphs
    ordered: list[Glyph] = []
    for row in _rows(glyphs):
        ordered += _sorted(row) if has_right_to_left("".join(glyph.text for glyph in row)) else row
    return ordered


def as_written(words: Sequence[Word]) -> list[Word]:
    """The words of a line from `from_the_left`, and their letters, in the order in which they are read."""
    text = " ".join(word.text for word in words)
    if not has_right_to_left(text):
        return list(words)
    owners = [word for word in words for _ in f"{word.text} "]
    indexes, characters = zip(*reordering(text), strict=True)
    return [
        replace(owners[indexes[(match.start() + match.end()) // 2]], text=_plain(match[0]))
        for match in re.finditer(r"\S+", "".join(characters))
    ]


def _plain(word: str) -> str:
    word = _SHAPED.sub(lambda shaped: "".join(unicodedata.normalize("NFKC", shaped[0]).split()), word)
    for bracket in (_OPENS, _CLOSES):
        word = bracket.sub(lambda match: match[0].translate(_TURNED), word)
    return unicodedata.normalize("NFC", word)


def _rows(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    row = [first := glyphs[0]]
    for glyph in glyphs[1:]:
        (cos, sin), size = first.direction, max(first.style.size, glyph.style.size)
        is_parallel = glyph.direction[0] * cos + glyph.direction[1] * sin > 0.99
        if not (
            is_parallel and abs(glyph.baseline - first.baseline) < (0.9 if _is_point(glyph) else 0.6) * size
        ):
            yield row
            row, first = [], glyph
        row.append(glyph)
    yield row


def _is_point(glyph: Glyph) -> bool:
    return unicodedata.category(glyph.text[0]) == "Mn"


def _middle(glyph: Glyph) -> float:
    start, _, end, _ = upright(glyph.box, *glyph.direction)
    return (start + end) / 2


def _sorted(row: list[Glyph]) -> list[Glyph]:
    letters = [glyph for glyph in row if not _is_point(glyph)]
    points: list[list[Glyph]] = [[] for _ in letters]
    for point in filter(_is_point, row if letters else ()):
        own = [index for index, letter in enumerate(letters) if letter.owner == point.owner]
        near = min(
            own or range(len(letters)), key=lambda index: abs(_middle(letters[index]) - _middle(point))
        )
        points[near].append(point)
    # The letters of a ligature share one box. Lam comes first in those, and else they come as they are read.
    pointed = sorted(
        map(_pointed, letters[::-1], points[::-1]), key=lambda g: (_middle(g), g.text[0] == _LAM)
    )
    ordered, reach = [], -float("inf")
    for glyph in pointed:
        start, _, end, _ = upright(glyph.box, *glyph.direction)
        is_apart = start - reach > WORD_GAP * glyph.style.size
        ordered.append(replace(glyph, starts_word=is_apart, follows_space=is_apart, owner=row[0].owner))
        reach = max(reach, end)
    return ordered


def _pointed(letter: Glyph, points: Sequence[Glyph]) -> Glyph:
    if not points:
        return letter
    left, top, right, bottom = enclosing(glyph.box for glyph in (letter, *points))
    half = (_POINTED_WIDTH if _BROAD.match(letter.text) else _NARROW_WIDTH) * letter.style.size / 2
    x, y = (left + right) / 2, (top + bottom) / 2
    box = enclosing([(left, top, right, bottom), (x - half, y - half, x + half, y + half)])
    return replace(letter, text=letter.text + "".join(point.text for point in points), box=box)
