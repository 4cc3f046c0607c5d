"""A call's outputs on their way to a lane. Maps and steps take their inputs' place in shared memory."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pagemill.engine.inference import Steps
from pagemill.profiles import ModelTask
from pagemill.worker.shared_tensors import SharedTensors

# Of classes and of probabilities.
_TYPES = np.int32, np.float32


def pack(task: ModelTask, outputs: Sequence[Any], shared: SharedTensors) -> Any:
    if task == "detection":
        return shared.write(outputs)
    if task != "recognition":
        return outputs
    lines: Sequence[Steps] = outputs
    own = _joined([(line.classes, line.probabilities) for line in lines])
    of_heads = _joined([line.of_heads for line in lines if line.of_heads])
    return [len(line.classes) for line in lines], shared.write([*own, *of_heads])


def unpack(task: ModelTask, packed: Any, shared: SharedTensors) -> list[Any]:
    if task == "detection":
        return [image.copy() for image in shared.images(packed)]
    if task != "recognition":
        return list(packed)
    lengths, shapes = packed
    arrays: list[Any] = [array.copy().view(_TYPES[i % 2]) for i, array in enumerate(shared.images(shapes))]
    classes, probabilities, *heads = arrays
    return [
        Steps(classes[a:b], probabilities[a:b], (heads[0][:, a:b], heads[1][:, a:b]) if heads else None)
        for a, b in pairwise(accumulate(lengths, initial=0))
    ]


def _joined(pairs: Sequence[tuple[Any, Any]]) -> list[Any]:
    """The bytes of all classes, and of all probabilities."""
    parts = zip(zip(*pairs, strict=True), _TYPES, strict=False)
    return [np.concatenate(arrays, axis=-1, dtype=kind).view(np.uint8) for arrays, kind in parts]
