"""Decide whether a PDF's fonts say what their glyphs mean."""

import math
import re
import unicodedata
from itertools import groupby, pairwise

from pagemill.documents.pdf_glyphs import WORD_GAP, Glyph, gap_between, upright


def is_garbled(glyphs: list[Glyph]) -> bool:
    """Whether a font's character map is missing, has holes or maps to nonsense."""
    if not all(glyph.is_mapped for glyph in glyphs) and _lacks_letters(glyphs):
        return True
    text = "".join(" " * glyph.starts_word + glyph.text for glyph in glyphs)
    # Leaders, rules and the punctuation of numbers say nothing either way.
    marks = re.sub(r"[\s.,:_\-–—·…/()]|(\W)\1{2,}", "", text)
    if len(marks) >= 20 and sum(unicodedata.category(mark)[0] in "LNM" for mark in marks) < len(marks) / 2:
        return True
    # Another alphabet decoded as Latin-1.
    if len(marks) >= 20 and len(re.findall("[\xa1-\xff]", marks)) > 0.6 * len(marks):
        return True
    # Glyph numbers taken for letters shift the alphabet, which leaves many words without a vowel.
    words = set(re.findall(r"(?<!\S)[A-Za-z]{4,}(?!\S)", text))
    return len(words) >= 6 and sum(not re.search("[aeiouy]", w, re.I) for w in words) > 0.3 * len(words)


def _lacks_letters(glyphs: list[Glyph]) -> bool:
    """Bullets and mathematical signs often lack a meaning, but they are few and stand outside words."""
    if any(len(list(run)) >= 8 for is_mapped, run in groupby(glyphs, lambda g: g.is_mapped) if not is_mapped):
        return True
    words = [[glyphs[0]]]
    # The first glyph of a line is not counted, as a list may have a bullet for every few letters.
    unmapped = 0
    for before, glyph in pairwise(glyphs):
        gap = gap_between(before, glyph)
        unmapped += not (glyph.is_mapped or (gap == math.inf and before.is_mapped))
        if glyph.follows_space or gap > WORD_GAP * glyph.style.size:
            words.append([])
        words[-1].append(glyph)
    return unmapped > 0.1 * len(glyphs) or not any(g.is_mapped for g in glyphs) or any(map(_has_hole, words))


def _has_hole(word: list[Glyph]) -> bool:
    """Whether an unmapped glyph is part of a word or number, as a ligature or an old-style figure is."""
    if not word[0].is_mapped and _is_bullet(word[0]):
        word = word[1:]
    for before, glyph in pairwise(word):
        if before.is_mapped and glyph.is_mapped:
            continue
        is_text = all(g.text.isalnum() or not g.is_mapped for g in (before, glyph))
        # The pieces of a tall bracket share a font too, but not a baseline.
        is_level = abs(before.baseline - glyph.baseline) < 0.1 * glyph.style.size
        if is_text and is_level and before.style.font == glyph.style.font:
            return True
    # A ligature may come from a font of its own, as a sign does. A formula's letters come singly, though.
    kinds = "".join("?" if not g.is_mapped else "a" if g.text.isalpha() else " " for g in word)
    return "aa?" in kinds or "?aa" in kinds


def _is_bullet(glyph: Glyph) -> bool:
    """A letter stands on the baseline, and a bullet floats above it."""
    return upright(glyph.ink, *glyph.direction)[3] < glyph.baseline - 0.05 * glyph.style.size
