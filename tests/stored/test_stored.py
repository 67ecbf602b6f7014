"""Files that a release wrote open whole in every later one. Those beside this file are never rewritten."""

from pathlib import Path

import pytest

import btopt
from btopt import runtime

VERSION_1 = Path(__file__).with_name("version_1")
BEST = 11.217642095


def test_a_world_file():
    assert btopt.score(VERSION_1 / "forager.xml").value == pytest.approx(0.513321739)


def test_a_q_table_of_a_known_world():
    result = btopt.optimize(VERSION_1 / "forager.xml", resume=VERSION_1 / "forager.npz", tolerance=0)
    assert (result.steps, result.after) == (0, pytest.approx(BEST))


def test_a_q_table_of_a_played_world():
    gymnasium = pytest.importorskip("gymnasium")
    moves = ["Left", "Down", "Right", "Up"]
    world = btopt.GymWorld(lambda: gymnasium.make("FrozenLake-v1", is_slippery=False), moves)
    result = btopt.optimize(VERSION_1 / "lake.xml", world, resume=VERSION_1 / "lake.npz", steps=0)
    assert (result.steps, result.after) == (0, pytest.approx(0.99**5))


def test_an_overlay():
    root = runtime.apply(runtime.import_file(VERSION_1 / "forager.py").build(), VERSION_1 / "overlay.json")
    assert btopt.score(root, VERSION_1 / "forager.toml").value == pytest.approx(BEST)
