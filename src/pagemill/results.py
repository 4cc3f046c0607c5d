"""What reading a page yields. Coordinates are pixels of the page as a viewer shows it."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal, Self

Point = tuple[int, int]
Quad = tuple[Point, Point, Point, Point]
Box = tuple[int, int, int, int]
ReadStatus = Literal["read", "native", "blank", "failed"]
# Its name in the first release.
PageStatus = ReadStatus
Direction = Literal["ltr", "rtl", "ttb"]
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
]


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
class Region:
    """A part of a page, with the ids of its lines in reading order."""

    kind: RegionKind
    box: Box
    lines: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "box": list(self.box), "lines": list(self.lines)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["kind"], tuple(fields["box"]), tuple(fields["lines"]))


@dataclass(frozen=True, slots=True)
class EngineInfo:
    """What read a page."""

    provider: str
    device: str
    profile: str


@dataclass(frozen=True, slots=True)
class Provenance:
    """The pipeline version that read a page, and the name and SHA-256 of each of its models."""

    pipeline: int
    models: tuple[tuple[str, str], ...]

    @property
    def id(self) -> str:
        """A checksum of both."""
        return hashlib.sha256(json.dumps([self.pipeline, sorted(self.models)]).encode()).hexdigest()[:16]

    def to_json(self) -> dict[str, Any]:
        return {"pipeline": self.pipeline, "models": dict(self.models)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["pipeline"], tuple(fields["models"].items()))


@dataclass(frozen=True, slots=True)
class Page:
    """Lines and regions in reading order. `rotation` is the clockwise turn that sets the text upright."""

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

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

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
            "text": self.text,
            "lines": [_line_to_json(line) for line in self.lines],
            "regions": [region.to_json() for region in self.regions],
            "engine": engine
            and {"provider": engine.provider, "device": engine.device, "profile": engine.profile},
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
