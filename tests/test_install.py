"""The Python that uv picks, and the platforms that the README names."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from tests.support.needs import require

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
]


@pytest.fixture
def uv():
    return require(shutil.which("uv"), "uv")


@pytest.fixture
def chosen_python(uv, tmp_path):
    """What uv fetches on a machine with no Python. Its mirror is an empty folder, so the error names it."""
    shutil.copy(PROJECT, tmp_path)
    env = {
        "UV_PYTHON_INSTALL_MIRROR": (tmp_path / "mirror").as_uri(),
        "UV_PYTHON_INSTALL_DIR": str(tmp_path / "pythons"),
        "UV_PYTHON_DOWNLOADS": "automatic",
    }
    command = [uv, "venv", "--managed-python", "--no-cache"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    return re.search(r"cpython-(3\.\d+)", done.stderr)[1]


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_dependency_has_a_wheel_for_the_oldest_python_and_for_uvs_choice(uv, chosen_python, platform):
    allowed = SpecifierSet(tomllib.loads(PROJECT.read_text())["project"]["requires-python"])
    oldest = next(allowed.filter(f"3.{minor}" for minor in range(100)))
    for version in (oldest, chosen_python):
        target = ["--python-platform", platform, "--python-version", version]
        command = [uv, "pip", "compile", "--quiet", "--only-binary", ":all:", *target, PROJECT]
        env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
