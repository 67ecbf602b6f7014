"""Each package imports only from the rows below its own, and a game loads no training code."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "btopt"
ROWS = """
    cli
    commands
    pipeline
    report
    export
    worlds
    simulators
    methods
    analysis
    evaluate
    options
    learn
    decisions
    domain
    runtime
    formats
    tree
    expressions
    files
    errors progress
"""
RANK = {package: rank for rank, row in enumerate(ROWS.splitlines()) for package in row.split()}
MODULES = [path for path in SOURCE.rglob("*.py") if path != SOURCE / "__init__.py"]


def imported_packages(node):
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        return [package for child in ast.iter_child_nodes(node) for package in imported_packages(child)]
    return [name.split(".")[1] for name in names if name.startswith("btopt.")]


def test_imports_point_down():
    upward = []
    for path in MODULES:
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        imported = imported_packages(ast.parse(path.read_text(encoding="utf-8")))
        upward += [
            f"{path}: {package}" for package in imported if package != own and RANK[package] <= RANK[own]
        ]
    assert upward == []


def loaded_by(modules):
    program = (
        "import sys, py_trees; known = set(sys.modules)\n"
        f"for name in {modules}: __import__(name)\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - known} - set(sys.stdlib_module_names))"
    )
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


@pytest.mark.parametrize("package", ["runtime", "formats", "tree", "expressions"])
def test_the_lowest_packages_need_only_py_trees(package):
    modules = [
        f"btopt.{package}.{path.stem}" for path in (SOURCE / package).glob("[!_]*.py") if path.stem != "crowd"
    ]
    assert loaded_by(["btopt", f"btopt.{package}", *modules]) <= {"btopt", "py_trees"}


def test_help_loads_nothing_heavy():
    assert not loaded_by(["btopt.cli.app"]) & {"numpy", "scipy", "numba", "jinja2", "pyarrow"}
