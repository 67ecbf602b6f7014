"""What the tests need from outside the repository. Its absence skips a test, or fails it under CI=true."""

import importlib
import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
OUTSIDE = REPOSITORY.parent / "shared"


def missing(reason):
    """End the test for want of something that a user may lack, and that CI must have."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def outside(relative):
    """A path among other people's trees and worlds, which the repository may not hold."""
    if not (path := OUTSIDE / relative).exists():
        missing(f"needs {relative} in a folder 'shared' beside the repository")
    return path


def behaviortreepy():
    """The real BehaviorTree.CPP. Call this inside a test, so that the module's other tests run without it."""
    try:
        return importlib.import_module("behaviortreepy")
    except ModuleNotFoundError:
        missing("needs behaviortreepy, which is built only for Linux on x86-64")
