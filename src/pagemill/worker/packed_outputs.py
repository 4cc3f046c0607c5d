"""A call's outputs on their way to a lane: maps in shared memory, and all lines' steps in two arrays."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pagemill.engine.inference import Steps
from pagemill.profiles import ModelTask
from pagemill.worker.shared_tensors import SharedTensors


def pack(task: ModelTask, outputs: Sequence[Any], shared: SharedTensors) -> Any:
    if task == "detection":
        return shared.write(outputs)
    if task != "recognition":
        return outputs
    lines: Sequence[Steps] = outputs
    own = [(line.classes, line.probabilities) for line in lines]
    of_heads = [line.of_heads for line in lines if line.of_heads]
    return [len(line.classes) for line in lines], _joined(own), _joined(of_heads)


def unpack(task: ModelTask, packed: Any, shared: SharedTensors) -> list[Any]:
    if task == "detection":
        return [image.copy() for image in shared.images(packed)]
    if task != "recognition":
        return list(packed)
    lengths, (classes, probabilities), heads = packed
    return [
        Steps(classes[a:b], probabilities[a:b], (heads[0][:, a:b], heads[1][:, a:b]) if heads else None)
        for a, b in pairwise(accumulate(lengths, initial=0))
    ]


def _joined(pairs: Sequence[tuple[Any, Any]]) -> list[Any]:
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*pairs, strict=True)]
