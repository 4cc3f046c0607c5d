"""The natural order of file names, and the gaps and doubles in their numbering."""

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
    """The names on both sides of each gap, among those that are alike up to their last changing number."""
    stems = {name: fold(posixpath.splitext(name)[0])[-255:] for name in map(posixpath.basename, names)}
    backwards = [_DIGITS.split(stem)[::-1] for stem in stems.values()]
    # Such as _400dpi.
    ending = "".join(reversed(posixpath.commonprefix(backwards)))
    series: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name, stem in stems.items():
        if numbered := _LAST_NUMBER.fullmatch(stem.removesuffix(ending)):
            series[numbered[1]].append((int(numbered[2]), name))
    for numbered_names in series.values():
        for (low, before), (high, after) in pairwise(sorted(numbered_names)):
            if high - low > 1:
                yield before, after


def doubles(names: Iterable[str]) -> list[str]:
    """Those that differ only in their extension, or in the ~N that a repeated name in a ZIP file gets."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names, key=natural_key):
        alike[re.sub(r"~\d+$", "", posixpath.splitext(name)[0])].append(name)
    return [name for group in alike.values() if len(group) > 1 for name in group]
