import pytest

from pagemill.settings import Settings
from pagemill.training.trainer import open_models
from tests.support.system import ROOT
from tests.training.made import head_that_writes


@pytest.fixture(scope="session")
def models(model_dir):
    """What reads with features, and the published head."""
    return open_models(Settings(model_dir=model_dir, cache_dir=ROOT / ".cache" / "derived"))


@pytest.fixture(scope="session")
def engine(models):
    return models[0]._engine


@pytest.fixture(scope="session")
def capitals(model_dir, engine):
    return head_that_writes(model_dir, engine.config.alphabet, str.upper)


@pytest.fixture(scope="session")
def small_letters(model_dir, engine):
    return head_that_writes(model_dir, engine.config.alphabet, str.lower)
