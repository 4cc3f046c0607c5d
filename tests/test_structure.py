import ast
import pkgutil
from collections import defaultdict
from pathlib import Path
from typing import get_args

import pytest

import pagemill
from pagemill.export.formats import FORMATS, Format
from pagemill.processes import targets

SOURCES = sorted(Path(pagemill.__file__).parent.rglob("*.py"))
TARGETS = {name: value for name, value in vars(targets).items() if isinstance(value, targets.Target)}


@pytest.mark.parametrize("name", TARGETS)
def test_every_child_process_has_its_function(name):
    assert callable(pkgutil.resolve_name(TARGETS[name].function))


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in SOURCES:
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_the_table_of_formats_is_complete():
    assert set(FORMATS) == set(get_args(Format))
    assert len({format.suffix for format in FORMATS.values()}) == len(FORMATS)
    for format in FORMATS.values():
        assert callable(pkgutil.resolve_name(f"pagemill.export.formats.{format.writer}"))
