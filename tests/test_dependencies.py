import ast
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
# Not installed where the tests run.
ELSEWHERE = {"win32api": ["pywin32"], "win32job": ["pywin32"], "torch": ["torch"]}


def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [
        line
        for group in (project["dependencies"], *project["optional-dependencies"].values())
        for line in group
    ]
    return {canonicalize_name(requirement.name): requirement for requirement in map(Requirement, lines)}


def imported():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_whatever_is_imported_is_declared():
    providers, names = packages_distributions() | ELSEWHERE, declared()
    modules = set(imported()) - sys.stdlib_module_names - {"pagemill"}
    assert {
        m for m in modules if names.keys().isdisjoint(map(canonicalize_name, providers.get(m, ())))
    } == set()


def test_whatever_is_declared_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line.partition(" ;")[0].split("==") for line in lines if not line.startswith("#")]
    for name, requirement in declared().items():
        versions = [version for pinned, version in pins if pinned == name]
        assert versions and all(version in requirement.specifier for version in versions), name


def test_packages_whose_internals_or_messages_are_used_have_an_upper_bound():
    requirements = declared()
    for name in ("celery", "flower", "kombu", "onnxruntime", "pikepdf", "pillow", "pypdfium2", "tornado"):
        assert "9999" not in requirements[name].specifier, name


def test_ci_skips_what_needs_the_corpus_and_fails_for_a_missing_program(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "tests" / "support", clone / "tests" / "support")
    shutil.copy(ROOT / "tests" / "conftest.py", clone / "tests")
    tests = "def test_corpus(shared): pass\ndef test_program(redis_server): pass\n"
    (clone / "tests" / "test_needs.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-ra", "tests/test_needs.py"]
    env = os.environ | {"CI": "true", "PATH": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    told = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True).stdout
    assert "1 skipped, 1 error" in told and "needs the test corpus in ../shared" in told
