"""A region while a page is being arranged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import Area, enclosing
from pagemill.results import Box, Cell, Line, RegionKind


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
    margins: tuple[float, float] = (0, 0)
    box: Box | None = None
    level: int | None = None
    cells: Sequence[Cell] = ()
    is_certain: bool = True

    @classmethod
    def of(cls, rows: Sequence[TextRow], block: object, margins: tuple[float, float]) -> Self:
        area = enclosing(*(row.area for row in rows))
        return cls("paragraph", area, [row.line for row in rows], rows, block, margins)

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
