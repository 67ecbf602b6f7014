"""Other people's worlds, and a referee that scores a tree without btopt. Both may be absent."""

import importlib.util
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
OUTSIDE = REPOSITORY.parent / "shared"


def outside(relative):
    if not (path := OUTSIDE / relative).exists():
        pytest.skip(f"needs {relative} in a folder 'shared' beside the repository")
    return path


def tool(name):
    """`referee` or `make_cases`, as a module."""
    pytest.importorskip("behaviortreepy")
    spec = importlib.util.spec_from_file_location(name, outside(f"tools/{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
