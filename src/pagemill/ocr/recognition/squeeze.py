"""How far lines may be narrowed before they are read. Recognition costs in step with their width."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.cjk import count_cjk
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.recognition.decoding import Reading
from pagemill.profiles import ProfileName


@dataclass(frozen=True)
class Squeeze:
    """Shares of a line's natural width, and the pixels that a Latin character should keep."""

    usual: float
    least: float
    most: float
    pitch: float

    def suiting(self, sample: Sequence[Reading]) -> float:
        """The share for a page of which `sample` was read: wide type, such as typewriting, bears more."""
        densities = [
            (len(reading.text) + count_cjk(reading.text)) / reading.line_box.aspect
            for reading in sample
            if reading.line_box.aspect > 5
        ]
        if not densities:
            return self.usual
        # In coarse steps, so that one character more or less seldom changes how the whole page is read.
        share = round(20 * self.pitch * max(densities) / LINE_HEIGHT) / 20
        return min(max(share, self.least), self.most)


_UNHURRIED = Squeeze(usual=0.8, least=0.7, most=1.0, pitch=17)
SQUEEZES: dict[ProfileName, Squeeze] = {
    "fast": Squeeze(usual=0.7, least=0.55, most=0.85, pitch=13.5),
    "standard": Squeeze(usual=0.7, least=0.55, most=0.85, pitch=13),
    "accurate": _UNHURRIED,
    "medium": _UNHURRIED,
}
