"""Removing the differences that come from a transcriber's habits rather than from misreading."""

import re
import unicodedata
from dataclasses import dataclass

_HABITS = (
    (re.compile("[~_]"), ""),
    (re.compile("[‘’‚‛`´]"), "'"),
    (re.compile("[“”„«»]"), '"'),
    (re.compile("[¬⸗\u2010-\u2015]"), "-"),
    # The small e above a vowel: as a combining letter, and in the private code points of MUFI.
    (re.compile("\u0364"), "\u0308"),
    (re.compile("\ue42c"), "ä"),
    (re.compile("\ue644"), "ö"),
    (re.compile("\ue72b"), "ü"),
)
_LINE_END_HYPHEN = re.compile(r"(?<=\w)-[^\S\n]*\n\s*(?=\w)")
_SPACED_PUNCTUATION = re.compile(r" ([;:!?,.])")


@dataclass(frozen=True)
class Normalisation:
    """What is done to both texts before they are compared."""

    enabled: bool = True
    ignore_case: bool = False

    def __call__(self, text: str) -> str:
        text = _normalised(text) if self.enabled else " ".join(unicodedata.normalize("NFC", text).split())
        return text.upper() if self.ignore_case else text

    def __str__(self) -> str:
        steps = (
            "Unicode NFKC (ſ is s, ﬁ is fi); one form of quotes, dashes and umlauts; no ~ or _; words joined "
            "at line-end hyphens; line breaks and runs of spaces as one space, and none before ;:!?,."
            if self.enabled
            else "None, but for Unicode NFC, and line breaks and runs of spaces as one space."
        )
        return f"{steps} Case {'is ignored' if self.ignore_case else 'counts'}."


def _normalised(text: str) -> str:
    for pattern, replacement in _HABITS:
        text = pattern.sub(replacement, text)
    text = _LINE_END_HYPHEN.sub("", unicodedata.normalize("NFKC", text))
    return _SPACED_PUNCTUATION.sub(r"\1", " ".join(text.split()))
