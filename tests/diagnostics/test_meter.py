import os
import sys

import pytest

from pagemill.diagnostics.meter import UtilisationMeter
from tests.support.servers import wait_for


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_utilisation_is_the_mean_of_the_cards_that_work(tmp_path, monkeypatch):
    tool, printed = tmp_path / "nvidia-smi", tmp_path / "printed"
    tool.write_text(f"#!/bin/sh\nprintf '0, 0\\n1, 80\\n0, 2\\n1, 60\\n1, 1'; touch {printed}; exec sleep 60")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with UtilisationMeter() as meter:
        wait_for(printed.exists)
        assert meter.mean(1) == 0.7


def test_without_the_tool_there_is_no_utilisation(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with UtilisationMeter() as meter:
        assert meter.mean(1) is None
