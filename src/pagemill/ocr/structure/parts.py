"""A region while a page is being arranged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import Area, enclosing
from pagemill.results import Box, Cell, Line, RegionKind

# The left and right edge of a column's text.
Margins = tuple[float, float]


@dataclass(eq=False)
class Part:
    """Text has `rows`; a table or a figure has its `box` on the page instead.

    Parts that follow each other with the same `block` make one block. `margins` are those of the part's
    column. The spans of `cells` name a line by its position in `lines`.
    """

    kind: RegionKind
    area: Area
    lines: Sequence[Line]
    rows: Sequence[TextRow] = ()
    block: object = field(default_factory=object)
    margins: Margins = (0, 0)
    box: Box | None = None
    level: int | None = None
    cells: Sequence[Cell] = ()
    is_certain: bool = True

    @classmethod
    def of(cls, rows: Sequence[TextRow], block: object, margins: Margins) -> Self:
        area = enclosing(*(row.area for row in rows))
        return cls("paragraph", area, [row.line for row in rows], rows, block, margins)

    def followed_by(self, other: "Part") -> "Part":
        """One part of this kind with the rows of both."""
        return replace(Part.of([*self.rows, *other.rows], self.block, self.margins), kind=self.kind)

    def is_centred(self, margins: Margins, unit: float) -> bool:
        before, after = self.rows[-1].left - margins[0], margins[1] - self.rows[-1].right
        return min(before, after) > unit and abs(before - after) < max(2 * unit, 0.15 * (before + after))

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def width(self) -> float:
        return self.area[2] - self.area[0]

    def shares_column(self, other: "Part") -> bool:
        """Whether the two overlap from left to right, by half of the narrower."""
        shared = min(self.area[2], other.area[2]) - max(self.area[0], other.area[0])
        return shared > min(self.width, other.width) / 2
