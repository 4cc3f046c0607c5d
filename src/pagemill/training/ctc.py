"""The CTC loss and its gradient for a batch of lines."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats32 = NDArray[np.float32]

# The logarithm of an impossible path's probability. Infinity would give NaN in differences.
_NEVER = np.float32(-1e9)
# Below this an exponential is too small to count, and slow to compute.
_NEGLIGIBLE = np.float32(-60)


def least_steps(label: NDArray[np.intp]) -> int:
    """A blank must part two like characters."""
    return len(label) + int((label[1:] == label[:-1]).sum())


def loss_and_gradient(
    logits: Floats32, lengths: Sequence[int], labels: Sequence[NDArray[np.intp]]
) -> tuple[Floats32, Floats32]:
    """Each line's loss, and the gradient of their sum. Class 0 is the blank.

    `logits` has the lines' steps end to end, `lengths` of them for each: at least its `least_steps`.
    """
    shifted = np.maximum(logits - logits.max(axis=1, keepdims=True), _NEGLIGIBLE)
    gradient = np.exp(shifted)
    totals = gradient.sum(axis=1, keepdims=True)
    gradient /= totals
    scores = shifted - np.log(totals)

    paths = [np.insert(label, np.arange(len(label) + 1), 0) for label in labels]
    bounds = np.cumsum([0, *lengths])
    emissions = [scores[a:b, path] for (a, b), path in zip(pairwise(bounds), paths, strict=True)]
    # The backward pass is a forward pass over the reversed line, so one loop does both.
    sums = _forward([*emissions, *(e[::-1, ::-1] for e in emissions)], [*paths, *(p[::-1] for p in paths)])
    losses = np.zeros(len(labels), np.float32)
    for line, (emitted, path) in enumerate(zip(emissions, paths, strict=True)):
        through = sums[line] + sums[len(paths) + line][::-1, ::-1] - emitted
        losses[line] = -np.logaddexp.reduce(sums[line][-1, -2:])
        shares = np.exp(np.maximum(through - through.max(axis=1, keepdims=True), _NEGLIGIBLE))
        shares /= shares.sum(axis=1, keepdims=True)
        classes, columns = np.unique(path, return_inverse=True)
        by_class = shares @ np.eye(len(classes), dtype=np.float32)[columns]
        gradient[bounds[line] : bounds[line + 1], classes] -= by_class
    return losses, gradient


def _forward(emissions: Sequence[Floats32], paths: Sequence[NDArray[np.intp]]) -> list[Floats32]:
    """For each step and state of each line, the logarithm of the probability of all paths up to there.

    All lines' states lie in one row, each line's behind two that are never reached.
    """
    starts = np.cumsum([2, *(len(path) + 2 for path in paths)])
    sums = np.full((max(map(len, emissions)), starts[-1] - 2), _NEVER, np.float32)
    skips = np.full(sums.shape[1], _NEVER, np.float32)
    lines = []
    for start, emitted, path in zip(starts, emissions, paths, strict=False):
        lines.append(own := sums[: len(emitted), start : start + len(path)])
        own[:] = emitted
        own[0, 2:] = _NEVER
        skips[start + 2 : start + len(path)][path[2:] != path[:-2]] = 0
    ways = np.empty((3, sums.shape[1] - 2), np.float32)
    for before, row in pairwise(sums):
        ways[0], ways[1] = before[2:], before[1:-1]
        np.add(before[:-2], skips[2:], out=ways[2])
        best = ways.max(axis=0)
        ways -= best
        np.exp(np.maximum(ways, _NEGLIGIBLE, out=ways), out=ways)
        row[2:] += best + np.log(ways.sum(axis=0))
    return lines
