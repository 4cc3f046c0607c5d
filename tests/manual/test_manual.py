"""The manual's reference pages are complete and current, and its links lead somewhere."""

import pkgutil
import re
from pathlib import Path
from typing import get_args

import pytest
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.engine.types import FaultKind, Reason
from pagemill.results import Flag
from pagemill.settings import Settings
from tests.compatibility.record import RELEASED, python_names
from tests.manual.cli_reference import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    p for folder in (".", "docs", "api", "models", "workers") for p in (ROOT / folder).glob("*.md")
)
CODE = re.compile(r'(?:\b(?:DocumentError|AttemptError|ChildFailedError)\(\s*|\bcode = )"(\w+)"')


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def test_the_command_reference_is_current():
    assert page("cli.md") == reference(), "python -m tests.manual.cli_reference > docs/cli.md"
    assert "| None |" not in reference()


def test_no_help_shows_a_type_beside_a_switch():
    for command in ["", "models", *re.findall("^## pagemill (.*)", reference(), re.MULTILINE)]:
        shown = CliRunner().invoke(app, [*command.split(), "--help"]).output
        assert "--help" in shown and "<bool>" not in shown, command


def test_the_table_of_settings_has_each_once():
    assert sorted(re.findall(r"^\| `(\w+)` \|", page("settings.md"), re.MULTILINE)) == sorted(
        Settings.model_fields
    )


def test_the_python_page_has_every_released_name_and_only_names_that_exist():
    listed = set(re.findall(r"`(pagemill(?:\.\w+)+)`", page("python.md")))
    assert {name for release in RELEASED.iterdir() for name in python_names(release)} <= listed
    assert all(pkgutil.resolve_name(name) is not None for name in listed)


def test_every_code_and_flag_is_explained():
    codes = {code for path in (ROOT / "src").rglob("*.py") for code in CODE.findall(path.read_text("utf-8"))}
    codes |= {*get_args(Flag), *get_args(Reason), *(f"engine_{kind}" for kind in get_args(FaultKind))}
    assert {"damaged", "not_found"} <= codes
    assert {code for code in codes if f"`{code}`" not in page("errors.md")} == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], link
