"""The runtime with each release of py_trees that a game may have, and with nothing else installed."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import btopt
from tests.support.outside import REPOSITORY, missing

RELEASES = Path(os.environ.get("PY_TREES_RELEASES") or Path(sys.prefix, "py_trees"))
TESTS = [
    "tests/runtime/test_apply.py",
    "tests/runtime/test_load.py",
    "tests/runtime/test_guards.py",
    "tests/formats/test_python_trees.py",
    "tests/formats/test_python_settings.py",
    "tests/runtime/test_versions.py::test_a_game_is_optimised_and_its_result_needs_only_py_trees",
]
GAME = """
import random
import btopt, py_trees

class Do(py_trees.behaviour.Behaviour):
    def __init__(self, name, game):
        super().__init__(name)
        self.game = game

    def update(self):
        self.game.does = self.name
        return py_trees.common.Status.SUCCESS

class Duel(btopt.Game):
    discount = 0.5

    def reset(self, seed):
        self.frame, self.near = 0, False
        self.root = py_trees.composites.Selector("root", False, [Do("Melee", self), Do("Shoot", self)])
        return self.root

    def observe(self):
        return {"near": self.near}

    def step(self):
        self.root.tick_once()
        reward = float((self.does == "Melee") == self.near)
        self.frame, self.near = self.frame + 1, random.random() < 0.5
        return reward, self.frame >= 10
"""
SHIPPED = """
import importlib.util
from btopt import runtime

assert not any(map(importlib.util.find_spec, ["numpy", "numba", "scipy", "pyarrow", "typer", "jinja2"]))
saved, by_hand = runtime.import_file("out/duel.py").Duel(), runtime.import_file("duel.py").Duel()
saved.reset(0)
runtime.apply(by_hand.reset(0), "out/overlay.json", by_hand.observe)
print(*(sum(game.step()[0] for _ in range(10)) for game in (saved, by_hand)))
runtime.load("say.xml", {"Say": lambda text: print(text)}, lambda: {"hp": 1}).tick_once()
"""


def python(*arguments, path, cwd=REPOSITORY):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*path, REPOSITORY]))}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)


def release(version):
    if not (folder := RELEASES / version).exists():
        missing(f"needs `pip install --no-deps --target {folder} py_trees=={version}`")
    return folder


def test_a_game_is_optimised_and_its_result_needs_only_py_trees(tmp_path):
    (tmp_path / "duel.py").write_text(GAME)
    btopt.optimize(tmp_path / "duel.py", steps=1500).save(tmp_path / "out")
    say = '<root BTCPP_format="4"><BehaviorTree><Say text="ouch" _while="hp &lt; 2"/></BehaviorTree></root>'
    (tmp_path / "say.xml").write_text(say)
    for package in ("py_trees", "pydot", "pyparsing"):
        shutil.copytree(Path(find_spec(package).origin).parent, tmp_path / "site" / package)
    done = python("-S", "-c", SHIPPED, path=[tmp_path / "site"], cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("10.0 10.0\nouch\n", "")


@pytest.mark.parametrize("version", ["2.2.3", "2.3.0", "2.4.0", "2.5.0"])
def test_the_tests_of_python_trees_pass_with_an_older_release(version):
    code = f"import sys, py_trees, pytest; assert py_trees.version.__version__ == {version!r}; "
    code += f"sys.exit(pytest.main(['-q', '-x', '-p', 'no:cacheprovider', *{TESTS}]))"
    done = python("-c", code, path=[release(version)])
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_release_that_is_too_old_gets_one_line(tmp_path):
    (tmp_path / "duel.py").write_text(GAME)
    code = "from btopt.cli.main import main; main()"
    done = python("-c", code, "show", tmp_path / "duel.py", path=[release("2.1.6")])
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "needs py_trees 2.2 to 2.6" in line and "is 2.1.6" in line
