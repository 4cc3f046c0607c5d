import os
import subprocess
import sys
from pathlib import Path

import pytest

from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.profiles import PROFILES
from tests.support.needs import require

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _every_gpu_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("engine-cache")


@pytest.fixture(scope="session")
def open_fast(model_dir, cache_dir):
    def open_with(claim=None, **options):
        usual = {"model_dir": model_dir, "cache_dir": cache_dir, "threads": 1}
        return open_engine(PROFILES["fast"], EngineOptions(**usual | options), claim)

    return open_with


@pytest.fixture
def fast_models(model_dir, cache_dir):
    return Models(PROFILES["fast"], model_dir, DerivedCache(cache_dir))


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Install providers by entry point, ahead of any of the same name."""

    def install(**targets):
        package = tmp_path / "site" / "test_providers-1.dist-info"
        package.mkdir(parents=True)
        (package / "METADATA").write_text("Name: test-providers\nVersion: 1\n")
        lines = [f"{name} = tests.engine.providers:{target}" for name, target in targets.items()]
        (package / "entry_points.txt").write_text("\n".join(["[pagemill.providers]", *lines]))
        monkeypatch.syspath_prepend(package.parent)

    return install


@pytest.fixture
def lavapipe(monkeypatch):
    """Make Mesa's software Vulkan driver the only one, and allow it."""
    installed = sorted((ROOT / ".cache/lavapipe/share/vulkan/icd.d").glob("lvp_icd*.json"))
    manifest = require(os.environ.get("VK_ICD_FILENAMES") or next(iter(installed), None), "lavapipe")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(manifest))
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")


@pytest.fixture
def python():
    """Run code in a fresh interpreter and return what it printed."""

    def run(code, *arguments):
        done = subprocess.run(
            [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
