"""`btopt evaluate OLD NEW` gives the verdict of `optimize` on any two trees."""

import json

import pytest

import btopt
from tests.support import forager

GAME = """import random, btopt
from py_trees.composites import Selector
from tests.support.games import Leaf

class Shop(btopt.Game):
    price = 1

    def reset(self, seed):
        self.root = Selector("shop", False, [Leaf("Beg", self.beg), Leaf("Sell", self.sell)])
        return self.root
    def beg(self): self.earned = self.price
    def sell(self): self.earned = 3
    def observe(self): return {}
    def step(self):
        self.root.tick_once()
        return self.earned + random.random(), True

class Dearer(Shop):
    price = 2
"""


@pytest.fixture
def evaluate(btopt_command):
    return lambda *arguments: json.loads(btopt_command("evaluate", *arguments, "--json").out)


def test_an_exact_world_gives_the_exact_gain(btopt_command, evaluate, tmp_path):
    summary = btopt.optimize(forager.write(tmp_path)).save(tmp_path / "out")
    gain = summary["after"] - summary["before"]
    forward, back = evaluate("forager.xml", "out/forager.xml"), evaluate("out/forager.xml", "forager.xml")
    assert (forward["gain"], forward["gain_interval"], forward["better"]) == (pytest.approx(gain), None, True)
    assert (back["gain"], back["better"]) == (pytest.approx(-gain), False)
    assert forward["reason"] == summary["reason"]
    code, out, _ = btopt_command("evaluate", "forager.xml", "forager.xml")
    assert code == 0 and out.startswith("Not shown to be better. The two trees are worth the same.")


@pytest.mark.parametrize("new", ["out/shop.py", "out/overlay.json"])
def test_a_games_saved_output_gets_the_verdict_that_optimize_gave(evaluate, tmp_path, new):
    (tmp_path / "shop.py").write_text(GAME)
    result = btopt.optimize(f"{tmp_path}/shop.py:Shop", method="reorder", steps=500)
    result.save(tmp_path / "out")
    found = evaluate("shop.py:Shop", new)
    assert found["better"] and found["reason"] == result.verdict.reason
    assert found["gain_interval"] == pytest.approx([2, 2])  # The pairs share their luck.


def test_games_whose_trees_look_alike_are_each_played(tmp_path):
    names = {}
    exec(GAME, names)
    verdict = btopt.compare(names["Shop"], names["Dearer"])
    assert verdict.better and verdict.gain == pytest.approx(1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shop.py:Shop", "forager.xml", "not a game's"),
        ("shop.py:Shop", "other.json", "not a btopt overlay"),
        ("forager.xml", "other.json", "the first tree is XML"),
        ("forager.xml", "missing.xml", "cannot be read"),
    ],
)
def test_a_second_tree_that_does_not_fit_is_refused(btopt_command, tmp_path, old, new, message):
    forager.write(tmp_path)
    (tmp_path / "shop.py").write_text(GAME)
    (tmp_path / "other.json").write_text("{}")
    code, _, err = btopt_command("evaluate", old, new)
    assert code == 2 and err.startswith(new) and message in err
