from functools import cache

import pytest

from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import PROFILES
from tests.ocr.printed import Printer


@pytest.fixture(scope="package")
def engine_for(model_dir):
    return cache(
        lambda name: open_engine(
            PROFILES[name], EngineOptions(provider="cpu", model_dir=model_dir, threads=1, precision="fp32")
        )
    )


@pytest.fixture(scope="package")
def read(engine_for):
    """Read a page with the real models."""
    return lambda page, profile="standard": read_page(page, engine_for(profile), PROFILES[profile])


@pytest.fixture(scope="module")
def printer(browser, tmp_path_factory):
    return Printer(
        browser.new_page(viewport={"width": 1300, "height": 100}), tmp_path_factory.mktemp("printed")
    )
