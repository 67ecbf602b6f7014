"""The rules of docs/architecture.md: imports run one way, names have one meaning, and a game loads little."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from btopt.tree.specs import SPECS

REPOSITORY = Path(__file__).parents[1]
SOURCE = REPOSITORY / "btopt"
MODULES = {
    ".".join(path.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in SOURCE.rglob("*.py")
    if path != SOURCE / "__init__.py"
}
DEFINITIONS = [
    (module, node)
    for module, tree in MODULES.items()
    for node in tree.body
    if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
]


def imports_of(module):
    """Our modules that it imports anywhere: at the top, in a function, or for type checking."""
    found = set()
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in named}
    return found & MODULES.keys()


def test_a_package_imports_only_those_below_it_on_the_architecture_page():
    page = (REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
    order = re.findall(
        r"^\| `(\w+)` \|", page.partition("## Packages")[2].partition("\n## ")[0], re.MULTILINE
    )
    rank = {module: order.index(module.split(".")[1]) for module in MODULES}
    assert [(m, other) for m in MODULES for other in imports_of(m) if rank[other] < rank[m]] == []


def test_no_files_import_each_other_in_a_circle():
    graph = {module: imports_of(module) for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_a_class_name_has_one_meaning():
    names = Counter(node.name for _, node in DEFINITIONS if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_class_and_function_says_what_it_is():
    assert [f"{module}.{node.name}" for module, node in DEFINITIONS if not ast.get_docstring(node)] == []


def test_no_code_compares_a_node_with_the_name_of_a_built_in_one():
    def is_such_a_test(node):
        parts = list(ast.walk(node)) if isinstance(node, ast.Compare) else []
        names_one = any(isinstance(part, ast.Constant) and part.value in SPECS for part in parts)
        return names_one and any(isinstance(part, ast.Attribute) and part.attr == "builtin" for part in parts)

    assert [
        (m, node.lineno) for m, tree in MODULES.items() for node in ast.walk(tree) if is_such_a_test(node)
    ] == []


def loaded_by(modules):
    program = (
        "import sys, py_trees; known = set(sys.modules)\n"
        f"for name in {modules}: __import__(name)\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - known} - set(sys.stdlib_module_names))"
    )
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def modules_in(*packages):
    return [module for module in MODULES if module.split(".")[1] in packages]


@pytest.mark.parametrize(
    ("modules", "needed"),
    [
        (
            sorted(set(modules_in("runtime", "formats", "tree", "expressions")) - {"btopt.runtime.crowd"}),
            set(),
        ),
        (["btopt.simulators.game.game"], set()),
        (["btopt.runtime.crowd"], {"numpy"}),
    ],
    ids=["the lowest packages", "Game", "Crowd"],
)
def test_what_a_game_ships_needs_little_but_py_trees(modules, needed):
    assert loaded_by(["btopt", *modules]) - {"btopt", "py_trees"} == needed


def test_help_loads_nothing_heavy():
    assert not loaded_by(["btopt.cli.app"]) & {"numpy", "scipy", "numba", "jinja2", "pyarrow"}
