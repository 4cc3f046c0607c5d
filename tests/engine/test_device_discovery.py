"""Several GPUs under `auto`, calibrated in real child processes."""

import os

import pytest

from pagemill.engine.calibration import Verdict, Verdicts
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.registry import cache_folder
from pagemill.launcher.devices import worker_settings
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from tests.engine import providers
from tests.engine.conftest import ROOT


@pytest.fixture
def pins(register, tmp_path, monkeypatch, model_dir):
    """Card 0 is blind, and card 1 has passed its calibration earlier."""
    register(cuda="OneBadGpu")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}{os.pathsep}{ROOT}", prepend=os.pathsep)
    cache = DerivedCache(cache_folder(tmp_path))
    verdicts = Verdicts(cache, Models(PROFILES["fast"], model_dir, cache))
    verdicts.remember(providers.Gpu().devices()[1], Verdict(None, "fast enough"))

    def discover(**values):
        settings = Settings(profile="fast", model_dir=model_dir, cache_dir=tmp_path, **values)
        return [(one.provider, one.device) for one in worker_settings(settings)]

    return discover


def test_auto_leaves_out_the_card_that_fails_its_calibration(pins, caplog):
    assert pins() == [("cuda", 1)]
    assert "Leaving out cuda 0 (Card 0): output_check_failed" in caplog.text


def test_a_named_provider_gets_every_card_and_low_impact_one_worker(pins):
    assert pins(provider="cuda") == [("cuda", 0), ("cuda", 1), ("cuda", 2)]
    assert pins(low_impact=True) == [("auto", None)]
