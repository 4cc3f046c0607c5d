"""What reading a page yields. Coordinates are pixels of the page as a viewer shows it."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal, Self

from pagemill.page_confidence import page_confidence

Point = tuple[int, int]
Quad = tuple[Point, Point, Point, Point]
Box = tuple[int, int, int, int]
ReadStatus = Literal["read", "native", "blank", "failed"]
# Its name in the first release.
PageStatus = ReadStatus
Direction = Literal["ltr", "rtl", "ttb"]
Precision = Literal["fp32", "fp16", "int8"]
RegionKind = Literal[
    "heading",
    "paragraph",
    "list_item",
    "table",
    "figure",
    "caption",
    "footnote",
    "formula",
    "marginal",
    "page_header",
    "page_footer",
    "page_number",
]
Flag = Literal[
    "low_confidence",
    "ink_without_text",
    "uncertain_rotation",
    "unsupported_script",
    "uncertain_order",
    "unsupported_characters",
    "mirrored",
    "uncertain_table",
]
# A line's id, and the start and end of a slice of its words.
WordSpan = tuple[str, int, int]


@dataclass(frozen=True, slots=True)
class Word:
    """A word and its box as left, top, right, bottom."""

    text: str
    confidence: float
    box: Box


@dataclass(frozen=True, slots=True)
class Line:
    """One printed line.

    `quad` runs clockwise from the top left corner of the text as it is read. A curled line's joins its ends,
    and an arc's is the box around it. `block` and `paragraph` count from 0 across the page, in reading order.
    `id` is unique on its page, and `script` is an ISO 15924 code.
    """

    text: str
    confidence: float
    quad: Quad
    words: tuple[Word, ...] = ()
    block: int = 0
    paragraph: int = 0
    id: str = ""
    script: str = "Zyyy"
    direction: Direction = "ltr"


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell of a table, counted from 0. `words` says which words of the page's lines make its text."""

    row: int
    column: int
    row_span: int
    column_span: int
    header: bool
    text: str
    box: Box
    words: tuple[WordSpan, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "row": self.row,
            "column": self.column,
            "row_span": self.row_span,
            "column_span": self.column_span,
            "header": self.header,
            "text": self.text,
            "box": list(self.box),
            "words": [list(span) for span in self.words],
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        row, column, row_span, column_span = (fields[n] for n in ("row", "column", "row_span", "column_span"))
        words = tuple((line, start, end) for line, start, end in fields.get("words", ()))
        return cls(
            row, column, row_span, column_span, fields["header"], fields["text"], tuple(fields["box"]), words
        )


@dataclass(frozen=True, slots=True)
class Region:
    """A part of a page, with the ids of its lines in reading order. Each line is in one region.

    A heading has a `level`, from 1. A table's `cells` come row by row and fill its grid, empty ones too.
    A figure's lines are the words within the picture, if there are any.
    """

    kind: RegionKind
    box: Box
    lines: tuple[str, ...] = ()
    level: int | None = None
    cells: tuple[Cell, ...] = ()

    @property
    def rows(self) -> list[list[str]]:
        """A table's texts. A cell that spans gives its text once, at its top left."""
        height = max((cell.row + cell.row_span for cell in self.cells), default=0)
        width = max((cell.column + cell.column_span for cell in self.cells), default=0)
        rows = [[""] * width for _ in range(height)]
        for cell in self.cells:
            rows[cell.row][cell.column] = cell.text
        return rows

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"kind": self.kind, "box": list(self.box), "lines": list(self.lines)}
        if self.level is not None:
            fields["level"] = self.level
        if self.cells:
            fields["cells"] = [cell.to_json() for cell in self.cells]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        cells = tuple(map(Cell.from_json, fields.get("cells", ())))
        return cls(fields["kind"], tuple(fields["box"]), tuple(fields["lines"]), fields.get("level"), cells)


@dataclass(frozen=True, slots=True)
class EngineInfo:
    """What read a page."""

    provider: str
    device: str
    profile: str


@dataclass(frozen=True, slots=True)
class Provenance:
    """The pipeline version that read a page, and the name and SHA-256 of each of its models.

    `precision` is the lowest in which its recogniser computed, or None where that was not recorded.
    """

    pipeline: int
    models: tuple[tuple[str, str], ...]
    precision: Precision | None = None

    @property
    def id(self) -> str:
        """A checksum of all that is recorded."""
        facts = [self.pipeline, sorted(self.models), *([self.precision] if self.precision else [])]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def including(self, other: "Provenance | None") -> "Provenance":
        if other is None:
            return self
        return Provenance(self.pipeline, (*self.models, *other.models), self.precision or other.precision)

    def to_json(self) -> dict[str, Any]:
        return {"pipeline": self.pipeline, "models": dict(self.models), "precision": self.precision}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["pipeline"], tuple(fields["models"].items()), fields.get("precision"))


@dataclass(frozen=True, slots=True)
class Page:
    """Lines and regions in reading order. `rotation` is the clockwise turn that sets the text upright.

    `revision` counts the corrections, and is 0 for the machine's reading. `recogniser` names the one that
    read the page, with its version, unless the profile's own did; `tesseract` is one, and a plus joins two.
    `languages` are the codes of those that were named or found. `advice` says what to install for a script
    that could not be read.
    """

    number: int
    status: ReadStatus
    width: int = 0
    height: int = 0
    dpi: float | None = None
    rotation: int = 0
    flags: tuple[Flag, ...] = ()
    lines: tuple[Line, ...] = ()
    error: str | None = None
    engine: EngineInfo | None = None
    cpu_seconds: float = 0.0
    stage_seconds: tuple[tuple[str, float], ...] = ()
    provenance: Provenance | None = None
    regions: tuple[Region, ...] = ()
    error_code: str | None = None
    revision: int = 0
    recogniser: str | None = None
    languages: tuple[str, ...] = ()
    advice: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def confidence(self) -> float | None:
        """The estimated share of its words that are right, or None if the page has no words."""
        return page_confidence(self)

    def to_markdown(self) -> str:
        """The page as in the `md` format, but by itself, and with a comment in place of each picture."""
        # Imported here, as that module builds on this one.
        from pagemill.reflow.markdown import page_markdown

        return page_markdown(self)

    def to_json(self) -> dict[str, Any]:
        """The page as it stands in the `json` format."""
        engine = self.engine
        return {
            "number": self.number,
            "status": self.status,
            "error": self.error,
            "error_code": self.error_code,
            "width": self.width,
            "height": self.height,
            "dpi": self.dpi,
            "rotation": self.rotation,
            "flags": list(self.flags),
            "confidence": self.confidence,
            "revision": self.revision,
            "text": self.text,
            "lines": [_line_to_json(line) for line in self.lines],
            "regions": [region.to_json() for region in self.regions],
            "engine": engine
            and {"provider": engine.provider, "device": engine.device, "profile": engine.profile},
            "recogniser": self.recogniser,
            "languages": list(self.languages),
            "advice": self.advice,
            "provenance": self.provenance and self.provenance.to_json(),
            "cpu_seconds": self.cpu_seconds,
            "stage_seconds": dict(self.stage_seconds),
        }

    @classmethod
    def from_json(cls, page: dict[str, Any]) -> Self:
        return cls(
            number=page["number"],
            status=page["status"],
            width=page["width"],
            height=page["height"],
            dpi=page["dpi"],
            rotation=page["rotation"],
            flags=tuple(page["flags"]),
            lines=tuple(_line_from_json(line) for line in page["lines"]),
            error=page["error"],
            engine=page["engine"] and EngineInfo(**page["engine"]),
            cpu_seconds=page["cpu_seconds"],
            stage_seconds=tuple(page["stage_seconds"].items()),
            provenance=Provenance.from_json(page["provenance"]) if page.get("provenance") else None,
            regions=tuple(map(Region.from_json, page.get("regions", ()))),
            error_code=page.get("error_code"),
            revision=page.get("revision", 0),
            recogniser=page.get("recogniser"),
            languages=tuple(page.get("languages", ())),
            advice=page.get("advice"),
        )


def _line_to_json(line: Line) -> dict[str, Any]:
    return {
        "id": line.id,
        "text": line.text,
        "confidence": line.confidence,
        "quad": [list(point) for point in line.quad],
        "block": line.block,
        "paragraph": line.paragraph,
        "script": line.script,
        "direction": line.direction,
        "words": [{"text": w.text, "confidence": w.confidence, "box": list(w.box)} for w in line.words],
    }


def _line_from_json(line: dict[str, Any]) -> Line:
    a, b, c, d = ((x, y) for x, y in line["quad"])
    words = tuple(Word(w["text"], w["confidence"], tuple(w["box"])) for w in line["words"])
    # An older server sends none of these.
    labels = {name: line[name] for name in ("id", "script", "direction") if name in line}
    return Line(
        line["text"], line["confidence"], (a, b, c, d), words, line["block"], line["paragraph"], **labels
    )
