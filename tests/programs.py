"""Programs that some tests need, and that pip cannot install."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test is skipped, except in CI, which sets the variable."""
    if (path := shutil.which(name)) is None:
        end = pytest.fail if os.environ.get("BENCHTUI_REQUIRE_PROGRAMS") else pytest.skip
        end(f"{name} is not installed")
    return path
