"""Check what a device returned for a batch, and split it into an output for each input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import ModelConfig, Pixels, Steps
from pagemill.engine.provider import Outputs
from pagemill.engine.shapes import PIXELS_PER_STEP
from pagemill.engine.types import DeviceFault
from pagemill.profiles import ModelTask

# A softmax in half precision can round to just over one.
_MAX_PROBABILITY = 1.01


def _maps(outputs: Outputs, tensor: Pixels, count: int, config: ModelConfig, device: str) -> list[Pixels]:
    (found, witness), source = outputs, f"the detector on {device}"
    if not np.isfinite(witness).all():
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    if found.size != tensor.size or found.dtype != np.uint8:
        raise DeviceFault("wrong_output", f"{source} gave a map of the wrong form")
    # A lost device may hand back buffers that it never wrote, which would pass for a blank page.
    if not witness.any():
        raise DeviceFault("wrong_output", f"{source} gave only zeros")
    return list(found.reshape(tensor.shape)[:count, 0])


def _steps(outputs: Outputs, tensor: Pixels, count: int, config: ModelConfig, device: str) -> list[Steps]:
    (classes, probabilities), source = outputs, f"the recogniser on {device}"
    if not classes.shape == probabilities.shape == (len(tensor), tensor.shape[-1] // PIXELS_PER_STEP):
        raise DeviceFault("wrong_output", f"{source} gave the shape {classes.shape} for {tensor.shape}")
    classes, probabilities = classes[:count], probabilities[:count]
    if not np.isfinite(probabilities).all():
        raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
    if classes.min() < 0 or classes.max() >= len(config.alphabet):
        raise DeviceFault("wrong_output", f"{source} gave a class outside its alphabet")
    # The best class cannot have probability zero, but a buffer that the device never wrote does.
    if probabilities.min() <= 0 or probabilities.max() > _MAX_PROBABILITY:
        raise DeviceFault("wrong_output", f"{source} gave an impossible probability")
    return list(map(Steps, classes, np.minimum(probabilities, 1)))


# Each takes the outputs, the batch, how many of its rows are not padding, and the device's name.
SPLITTERS: dict[ModelTask, Callable[[Outputs, Pixels, int, ModelConfig, str], Sequence[Any]]] = {
    "detection": _maps,
    "recognition": _steps,
}
