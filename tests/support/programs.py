"""Finds the real servers and tools that some tests need."""

import os
import shutil

import pytest


def program(name, *folders):
    """Its path. In CI a missing program fails the test; elsewhere the test is skipped."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found
