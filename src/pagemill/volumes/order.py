"""The natural order of file names, and the gaps in their numbering."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pagemill.output_names import fold

_DIGITS = re.compile(r"(\d+)")
_LAST_NUMBER = re.compile(r"(.*?)(\d+)\D*", re.DOTALL)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """p2, p9, P10, p10a. The extension only breaks ties."""
    parts = _DIGITS.split(fold(posixpath.splitext(name)[0]))
    return [int(part[:100]) if index % 2 else part for index, part in enumerate(parts)], name


def gaps(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The names on both sides of each gap, among those that are alike up to their last number."""
    series: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in map(posixpath.basename, names):
        if numbered := _LAST_NUMBER.fullmatch(fold(posixpath.splitext(name)[0])[-255:]):
            series[numbered[1]].append((int(numbered[2]), name))
    for numbered_names in series.values():
        for (low, before), (high, after) in pairwise(sorted(numbered_names)):
            if high - low > 1:
                yield before, after
