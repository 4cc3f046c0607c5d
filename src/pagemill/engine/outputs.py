"""Check what a device returned for a batch, and split it into an output for each input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pagemill.engine.batches import Batch, Strip
from pagemill.engine.inference import ModelConfig, Objects, Pixels, Steps
from pagemill.engine.provider import Outputs
from pagemill.engine.shapes import LAYOUT_SHAPE, LINE_WIDTHS, PIXELS_PER_STEP
from pagemill.engine.types import DeviceFault
from pagemill.profiles import LAYOUT_MODEL, ModelTask

Inputs = Sequence[Pixels]

# A softmax in half precision can round to just over one.
_MAX_PROBABILITY = 1.01
# Class, score, left, top, right, bottom and rank.
_REGION_COLUMNS = 7


def _maps(outputs: Outputs, batch: Batch, inputs: Inputs, config: ModelConfig, device: str) -> list[Pixels]:
    (found, witness), source = outputs, f"the detector on {device}"
    if not np.isfinite(witness).all():
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    if found.size != math.prod(batch.tensor_shape) or found.dtype != np.uint8:
        raise DeviceFault("wrong_output", f"{source} gave a map of the wrong form")
    # A lost device may hand back buffers that it never wrote, which would pass for a blank page.
    if not witness.any():
        raise DeviceFault("wrong_output", f"{source} gave only zeros")
    return list(found.reshape(batch.tensor_shape)[: len(inputs), 0])


def _steps(outputs: Outputs, batch: Batch, inputs: Inputs, config: ModelConfig, device: str) -> list[Steps]:
    (classes, probabilities), source = outputs, f"the recogniser on {device}"
    count, alphabets = len(inputs), (config.alphabet, *config.head_alphabets)
    steps = (max(LINE_WIDTHS) if isinstance(batch, Strip) else batch.shape[1]) // PIXELS_PER_STEP
    shapes = (batch.rows, steps), (batch.rows, len(alphabets) * steps)
    if classes.shape != probabilities.shape or classes.shape not in shapes:
        raise DeviceFault("wrong_output", f"{source} gave the shape {classes.shape} for {batch.tensor_shape}")
    classes, probabilities = (values[:count].reshape(count, -1, steps) for values in (classes, probabilities))
    if not np.isfinite(probabilities).all():
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    if classes.min() < 0 or (classes.max(axis=(0, 2)) >= list(map(len, alphabets))[: classes.shape[1]]).any():
        raise DeviceFault("wrong_output", f"{source} gave a class outside its alphabet")
    # The best class cannot have probability zero, but a buffer that the device never wrote does.
    if probabilities.min() <= 0 or probabilities.max() > _MAX_PROBABILITY:
        raise DeviceFault("wrong_output", f"{source} gave an impossible probability")
    ends = (pixels.shape[1] // PIXELS_PER_STEP for pixels in inputs)
    return [
        Steps(best[0, :end], sure[0, :end], (best[1:, :end], sure[1:, :end]) if len(best) > 1 else None)
        for best, sure, end in zip(classes, np.minimum(probabilities, 1), ends, strict=True)
    ]


def _features(
    outputs: Outputs, batch: Batch, inputs: Inputs, config: ModelConfig, device: str
) -> list[Steps]:
    lines = _steps(outputs[:2], batch, inputs, config, device)
    return [replace(steps, features=outputs[2][row].astype(np.float16)) for row, steps in enumerate(lines)]


def _queries(
    outputs: Outputs, batch: Batch, inputs: Inputs, config: ModelConfig, device: str
) -> list[Objects]:
    """Table Transformer's. Its last class means that a query found nothing."""
    (probabilities, boxes), source = outputs, f"Table Transformer on {device}"
    if probabilities.ndim != 3 or boxes.shape != (batch.rows, probabilities.shape[1], 4):
        raise DeviceFault("wrong_output", f"{source} gave boxes of the shape {boxes.shape}")
    probabilities, boxes = probabilities[: len(inputs)], boxes[: len(inputs)]
    if not (np.isfinite(probabilities).all() and np.isfinite(boxes).all()):
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    if not np.allclose(probabilities.sum(axis=2), 1, atol=_MAX_PROBABILITY - 1):
        raise DeviceFault("wrong_output", f"{source} gave impossible probabilities")
    centres, halves = boxes[..., :2], boxes[..., 2:] / 2
    corners = np.concatenate([centres - halves, centres + halves], axis=2).clip(0, 1)
    scores = probabilities[..., :-1].max(axis=2)
    return list(map(Objects, probabilities[..., :-1].argmax(axis=2), scores, corners, np.zeros_like(scores)))


def _regions(
    outputs: Outputs, batch: Batch, inputs: Inputs, config: ModelConfig, device: str
) -> list[Objects]:
    """PP-DocLayoutV3's, for a batch of one page."""
    (rows,), source = outputs, f"the layout model on {device}"
    if rows.ndim != 2 or rows.shape[1] != _REGION_COLUMNS:
        raise DeviceFault("wrong_output", f"{source} gave regions of the shape {rows.shape}")
    if not np.isfinite(rows).all():
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    # Paddle's detectors fill unused rows with the class -1.
    rows = rows[rows[:, 0] >= 0]
    if (rows[:, 0] >= len(LAYOUT_MODEL.labels)).any() or (rows[:, 1] > _MAX_PROBABILITY).any():
        raise DeviceFault("wrong_output", f"{source} gave an impossible class or score")
    boxes = (rows[:, 2:6] / np.tile(LAYOUT_SHAPE[::-1], 2)).clip(0, 1).astype(np.float32)
    return [Objects(rows[:, 0].astype(np.intp), rows[:, 1], boxes, rows[:, 6])]


# Each takes the outputs, the batch, its inputs, the model's configuration and the device's name.
SPLITTERS: dict[ModelTask, Callable[[Outputs, Batch, Inputs, ModelConfig, str], Sequence[Any]]] = {
    "detection": _maps,
    "recognition": _steps,
    "features": _features,
    "table_detection": _queries,
    "table_structure": _queries,
    "layout": _regions,
}
