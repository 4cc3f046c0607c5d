"""A recogniser as it is stored and exported: a safetensors file, which holds numbers and no code.

The file does not hold its name, so it has the same hash wherever it is added.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from pagemill.errors import UsageError
from pagemill.profiles import HEAD_BASE

FORMAT = 1
FEATURES = 120
MAX_BYTES = 200_000_000
# More would pass the largest buffer that every WebGPU adapter can bind.
MAX_CLASSES = 19_000
# Half precision holds no more.
_MAX_WEIGHT = 6e4


class RecogniserFileError(UsageError):
    """The message does not name the file."""


@dataclass(frozen=True, eq=False)
class Head:
    """A linear CTC classifier over the features of `HEAD_BASE`. `alphabet[0]` is the blank.

    `facts` say how it was made.
    """

    alphabet: tuple[str, ...]
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Network:
    """A whole PP-OCR recogniser in ONNX. Unless it is `rewritable`, it runs as it was published."""

    alphabet: tuple[str, ...]
    graph: bytes
    rewritable: bool
    facts: dict[str, Any] = field(default_factory=dict)


Recogniser = Head | Network


def dump(recogniser: Recogniser) -> bytes:
    header = {"format": FORMAT, "alphabet": recogniser.alphabet, "facts": recogniser.facts}
    tensors: dict[str, NDArray[Any]]
    if isinstance(recogniser, Head):
        header |= {"kind": "head", "base": HEAD_BASE.graph.sha256}
        tensors = {"weights": np.ascontiguousarray(recogniser.weights), "bias": recogniser.bias}
    else:
        header |= {"kind": "network", "rewritable": recogniser.rewritable}
        tensors = {"graph": np.frombuffer(recogniser.graph, np.uint8)}
    # Under one key, as the library writes several in no fixed order.
    return bytes(safetensors.save(tensors, {"pagemill": json.dumps(header, sort_keys=True)}))


def load(content: bytes) -> Recogniser:
    """Raises RecogniserFileError."""
    try:
        tensors = safetensors.load(content)
        length = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["pagemill"])
        if header["format"] != FORMAT:
            raise RecogniserFileError("a later version of pagemill wrote it. Upgrade this one.")
        return _recogniser(header, tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError):
        raise RecogniserFileError("it is damaged, or `pagemill models export` did not write it.") from None


def _recogniser(header: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Recogniser:
    alphabet, facts = tuple(header["alphabet"]), dict(header["facts"])
    check_alphabet(alphabet)
    if header["kind"] == "network":
        return Network(alphabet, tensors["graph"].tobytes(), bool(header["rewritable"]), facts)
    if header["base"] != HEAD_BASE.graph.sha256:
        raise RecogniserFileError(f"it was trained on another model than {HEAD_BASE.name}. Train it again.")
    weights, bias = tensors["weights"].astype(np.float32), tensors["bias"].astype(np.float32)
    if weights.shape != (FEATURES, len(alphabet)) or bias.shape != (len(alphabet),):
        raise RecogniserFileError("its weights do not fit its alphabet.")
    if not all((np.abs(values) < _MAX_WEIGHT).all() for values in (weights, bias)):
        raise RecogniserFileError("some of its weights are not numbers, or are far too large.")
    return Head(alphabet, weights, bias, facts)


def check_alphabet(alphabet: tuple[str, ...]) -> None:
    if not 1 < len(alphabet) <= MAX_CLASSES:
        raise RecogniserFileError(f"its alphabet must have from 1 to {MAX_CLASSES - 1:,} characters.")
    if alphabet[0] != "" or not all(isinstance(entry, str) and _is_text(entry) for entry in alphabet[1:]):
        raise RecogniserFileError("its alphabet has an entry that is empty, or is no text.")


def _is_text(entry: str) -> bool:
    return bool(entry) and not any(c < " " or "\ud800" <= c <= "\udfff" for c in entry)
