"""What a test needs from the machine: missing, it skips the test locally and fails it in CI."""

import os

import pytest


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found
