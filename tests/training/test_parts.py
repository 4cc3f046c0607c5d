"""The loss, the matching and the finding of truth, none of which needs a model."""

import unicodedata
from itertools import groupby, product

import numpy as np
import pytest

from pagemill.errors import UsageError
from pagemill.training import ctc, matching
from pagemill.training.truth import Truth
from pagemill.transcriptions import TranscribedLine
from pagemill.visual_order import reordered
from tests.support.system import write_scan


def loss_by_every_path(logits, label):
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    paths = product(range(logits.shape[1]), repeat=len(logits))
    right = (path for path in paths if [c for c, _ in groupby(path) if c] == label)
    return -np.log(sum(shares[range(len(logits)), path].prod() for path in right))


def test_the_loss_and_its_gradient_are_those_of_summing_over_every_path():
    labels, lengths = [[1, 1], [2, 1, 2], []], [5, 3, 2]
    logits = np.random.default_rng(0).normal(0, 2, (10, 3))

    def losses(values):
        return list(map(loss_by_every_path, np.split(values, [5, 8]), labels))

    found, gradient = ctc.loss_and_gradient(
        logits.astype(np.float32), lengths, [np.array(label, np.intp) for label in labels]
    )
    nudges = 1e-5 * np.eye(logits.size).reshape(-1, *logits.shape)
    slopes = [(sum(losses(logits + nudge)) - sum(losses(logits))) / 1e-5 for nudge in nudges]
    np.testing.assert_allclose(found, losses(logits), rtol=1e-4)
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-3)


def test_a_long_line_of_improbable_characters_keeps_a_gradient():
    logits = np.zeros((300, 3), np.float32)
    logits[:, 0] = 50
    _, gradient = ctc.loss_and_gradient(logits, [300], [np.array([1, 2] * 60)])
    np.testing.assert_allclose(gradient.sum(axis=0), [120, -60, -60], rtol=0.02)


def test_lines_are_matched_in_any_order_and_within_paragraphs():
    truth = [
        "Notice of Works",
        "The north pier stays shut until May, and the ferry calls at the steps.",
        "12",
    ]
    read = ["the ferry calls at the fteps.", "Notice of Worka", "The north pier ftays", "Received 1834"]
    assert matching.by_text(read, list(map(TranscribedLine, truth))) == {
        0: "the ferry calls at the steps.",
        1: "Notice of Works",
        2: "The north pier stays",
    }


@pytest.mark.parametrize(
    ("logical", "visual"),
    [
        ("אב 1948 (גד) New York הוזחט", "טחזוה New York (דג) 1948 בא"),
        ("אַב גד.", ".דג באַ"),
        ("the word אב גד here", "the word דג בא here"),
        ("نص 3.5% هنا", "انه 3.5% صن"),
    ],
)
def test_right_to_left_text_goes_to_visual_order_and_back(logical, visual):
    assert (reordered(logical), reordered(visual)) == (visual, logical)


def test_truth_as_people_save_it_and_what_cannot_be_used(tmp_path):
    text = "Größe\nété"
    saved = {
        "a.png": ("a.gt.txt", text.encode()),
        "B.JPG": ("B.GT.TXT", text.replace("\n", "\r\n\r\n").encode("utf-16")),
        "c.bin.png": ("c.gt.txt", unicodedata.normalize("NFD", f"{text} \n").encode("utf-8-sig")),
        "d.png": ("d.gt.txt", text.encode("cp1252")),
        "e.png": ("e.gt.txt", b"\n"),
        "f.png": ("g.gt.txt", b"lost"),
        "h.png": ("h.gt.txt", b"one\ftwo"),
    }
    for image, (name, content) in saved.items():
        write_scan(tmp_path / image, "x")
        (tmp_path / name).write_bytes(content)
    truth = Truth()
    truth.add_files([tmp_path, tmp_path / "a.png"])
    assert [page.transcription.text for page in truth.pages] == [text] * 3
    expected = [
        "d.gt.txt: Line 1",
        "e.png: its transcription is empty",
        "no f.gt.txt",
        "h.png: it has 1",
        "g.gt",
    ]
    assert [part in note for part, note in zip(expected, truth.notes, strict=True)] == [True] * 5
    with pytest.raises(UsageError, match="no file or folder"):
        truth.add_files([tmp_path / "missing"])
