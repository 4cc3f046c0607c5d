"""What a page is taken to cost a device."""

import pytest

from pagemill.engine import calibration
from pagemill.engine.inference import ModelRunner
from pagemill.profiles import PROFILES


class Batching(ModelRunner):
    profile = PROFILES["standard"]

    def __init__(self, rows):
        self.rows = rows

    def batch_size(self, model, shape):
        return self.rows

    def run(self, model, inputs):
        return list(inputs)


def test_a_page_bears_only_its_share_of_each_batch(monkeypatch):
    monkeypatch.setattr(calibration, "_fastest", lambda call: 1)
    assert calibration.page_seconds(Batching(3)) == pytest.approx(calibration.page_seconds(Batching(1)) / 3)
