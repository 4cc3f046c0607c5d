import os
from pathlib import Path

import pytest

from tests.support import weights
from tests.support.needs import require

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    """Keep the developer's own store and broker out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PAGEMILL_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def model_dir():
    return weights.supply()


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    require(folder.is_dir(), "the test corpus in ../shared")
    return folder
