"""Fit a head to lines: the published weights, plus a residual that is learnt on standardised features."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.recogniser_file import Head
from pagemill.training import ctc

# A head can read these although its truth lacks them.
_ALWAYS = string.digits + string.punctuation + " §°–—‘’‚“”„«»"
_LATIN = string.ascii_letters + "ÀÂÄÇÈÉÊÖÜßàáâäæçèéêëìíîïñòóôöùúûüœ£€"
# A letter with accents that Unicode does not compose stands in one place, so it is one class if it is common.
LETTER = re.compile(".[\u0300-\u036f]*")
_COMMON = 3
_LINES_PER_STEP = 16
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 12, 600, 4000
_PEAK_RATE, _WARM_UP = 0.02, 0.15
_DECAY, _DROPOUT = 0.3, 0.15
_BETAS, _EPSILON = (0.9, 0.99), 1e-4


@dataclass(frozen=True, eq=False)
class Example:
    """A line's features, step by step, and its text in the order in which it stands from the left."""

    features: NDArray[np.float16]
    text: str


def fit(
    examples: Sequence[Example],
    published: Head,
    seed: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Head:
    """The same examples and seed give the same head."""
    alphabet = _alphabet(examples)
    number = {character: index for index, character in enumerate(alphabet)}
    labelled = [(e.features, _label(e.text, number)) for e in examples]
    labelled = [(features, label) for features, label in labelled if ctc.least_steps(label) <= len(features)]
    sample = np.concatenate([features for features, _ in labelled[:: len(labelled) // 2000 + 1]])
    mean, deviation = sample.mean(axis=0, dtype=np.float32), sample.std(axis=0, dtype=np.float32) + 1e-3
    weights, bias = _starting_point(published, alphabet)

    random = np.random.default_rng(seed)
    steps = min(max(_EPOCHS * len(labelled) // _LINES_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
    rounds = math.ceil(steps * _LINES_PER_STEP / len(labelled))
    order = np.concatenate([random.permutation(len(labelled)) for _ in range(rounds)])
    # Its last row is the bias.
    residual = _AdamW((len(mean) + 1, len(alphabet)))
    for step in range(steps):
        batch = [labelled[index] for index in order[step * _LINES_PER_STEP :][:_LINES_PER_STEP]]
        features = np.concatenate([line for line, _ in batch], dtype=np.float32)
        kept = random.random(features.shape, np.float32) >= _DROPOUT
        inputs = np.ones((len(features), len(mean) + 1), np.float32)
        inputs[:, :-1] = (features - mean) / (deviation * (1 - _DROPOUT)) * kept
        logits = features @ weights + bias + inputs @ residual.values
        _, gradient = ctc.loss_and_gradient(logits, [len(line) for line, _ in batch], [b[1] for b in batch])
        characters = sum(len(label) for _, label in batch)
        residual.update(inputs.T @ gradient / max(characters, 1), _rate(step / steps))
        progress(step + 1, steps)
    scaled = residual.values[:-1] / deviation[:, None]
    return Head(alphabet, weights + scaled, bias + residual.values[-1] - mean @ scaled)


def read_features(head: Head, features: NDArray[np.float16]) -> str:
    classes = (features.astype(np.float32) @ head.weights + head.bias).argmax(axis=1)
    firsts = classes[np.diff(classes, prepend=0) != 0]
    return " ".join("".join(head.alphabet[index] for index in firsts.tolist()).split())


def _alphabet(examples: Sequence[Example]) -> tuple[str, ...]:
    """Latin letters that the truth lacks would only be confused with those of another script."""
    text = "".join(example.text for example in examples)
    is_latin = 2 * sum(map(text.count, _LATIN)) > sum(map(str.isalpha, text))
    counts = Counter(LETTER.findall(text))
    classes = {c for letter, count in counts.items() for c in ([letter] if count >= _COMMON else letter)}
    return ("", *sorted(classes | set(_ALWAYS + _LATIN * is_latin)))


def _label(text: str, number: dict[str, int]) -> NDArray[np.intp]:
    letters = LETTER.findall(text)
    return np.array([number[c] for s in letters for c in ([s] if s in number else s)], np.intp)


def _starting_point(published: Head, alphabet: Sequence[str]) -> tuple[ctc.Floats32, ctc.Floats32]:
    """The published weights of each character. A new one starts as its plain letter, or as their mean."""
    column = {character: index for index, character in enumerate(published.alphabet)}
    plain = {new: unicodedata.normalize("NFKD", new)[0] for new in alphabet if new not in column}
    column |= {new: column[letter] for new, letter in plain.items() if letter in column}
    known = [column[character] for character in alphabet if character in column]
    is_known = np.array([character in column for character in alphabet])
    weights = np.tile(published.weights[:, known].mean(axis=1, keepdims=True), len(alphabet))
    bias = np.full(len(alphabet), published.bias[known].mean(), np.float32)
    weights[:, is_known], bias[is_known] = published.weights[:, known], published.bias[known]
    return weights, bias


def _rate(share: float) -> float:
    """One cycle: up in a straight line, and down along a cosine."""
    if share < _WARM_UP:
        return _PEAK_RATE * (0.04 + 0.96 * share / _WARM_UP)
    return _PEAK_RATE * (1 + math.cos(math.pi * (share - _WARM_UP) / (1 - _WARM_UP))) / 2


class _AdamW:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.values, self._mean, self._square = np.zeros((3, *shape), np.float32)
        self._count = 0

    def update(self, gradient: ctc.Floats32, rate: float) -> None:
        first, second = _BETAS
        self._count += 1
        self._mean += (1 - first) * (gradient - self._mean)
        self._square += (1 - second) * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - second**self._count)) + _EPSILON
        self.values -= rate * (self._mean / (1 - first**self._count) / size + _DECAY * self.values)
