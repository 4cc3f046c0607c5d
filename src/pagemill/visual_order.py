"""Between the order in which a line is written and that in which its characters stand from the left."""

import re
import unicodedata

_MIRRORED = str.maketrans("()[]{}<>«»‹›", ")(][}{><»«›‹")
_KINDS = {"R": "R", "AL": "R", "L": "L", "EN": "D", "AN": "D", "CS": "s", "ES": "s", "ET": "t"}
_NUMBER = "t*D+(?:sD+)*t*"
# Over a line's kinds of character: what runs against the line's own direction.
_LEFT_TO_RIGHT = re.compile(f"L(?:[^R]*L)?D*|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile("R(?:[^L]*R)?")


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)


def reordered(text: str) -> str:
    """The line in the other order; done twice, it is as it was. A mark stays behind its letter."""
    return "".join(character for _, character in reordering(text)) if has_right_to_left(text) else text


def reordering(text: str) -> list[tuple[int, str]]:
    """The characters in the other order, each with its index in `text`."""
    clusters: list[list[int]] = []
    for index, character in enumerate(text):
        if clusters and unicodedata.bidirectional(character) == "NSM":
            clusters[-1].append(index)
        else:
            clusters.append([index])
    kinds = "".join(_KINDS.get(unicodedata.bidirectional(text[cluster[0]]), " ") for cluster in clusters)
    is_right_to_left = kinds.count("R") > kinds.count("L")
    spans = [(0, len(kinds))] if is_right_to_left else [m.span() for m in _RIGHT_TO_LEFT.finditer(kinds)]
    placed = [[(index, text[index]) for index in cluster] for cluster in clusters]
    for start, end in spans:
        turned = [[(i, c.translate(_MIRRORED)) for i, c in cluster] for cluster in placed[start:end]]
        for run in _LEFT_TO_RIGHT.finditer(kinds[start:end]):
            turned[run.start() : run.end()] = placed[start + run.start() : start + run.end()][::-1]
        placed[start:end] = turned[::-1]
    return [pair for cluster in placed for pair in cluster]
