"""Optimised trees whose plain guards the engine would refuse, ticked in BehaviorTree.CPP 4.8.2."""

import itertools
import re
from xml.sax.saxutils import unescape

import pytest

import btopt
from btopt.expressions.parser import parse_script
from tests.support.scripts import run_xml
from tests.support.xml_trees import in_root

WORLD = """discount = 0.9
variables = {{ {variables} }}
actions.Shoot.effects = [{{ reward = "({pays}) ? 5 : -2" }}]
actions.Hide.effects = [{{ reward = 0 }}]
"""
CASES = {
    "negative": ({"t": [-6, -5, -1], "d": [False, True]}, "t < 0", "t < -4 && !d"),
    "apostrophe": ({"foe": ["can't see", "far", "near"]}, "true", "foe == 'far' || foe == 'near'"),
    "not ASCII": ({"foe": ["été", "l'an", "near"]}, "true", "foe == 'near'"),
    "keyword": ({"true_x": [0, 1, 2]}, "true", "true_x > 0"),
    "accent": ({"énergie": [0, 1], "hp": [0, 1]}, "true", "hp > 0"),
    "truth": ({"ammo": [-1, 0, 2], "d": [False, True]}, "!ammo", "ammo != 0 && d"),
    "tiny and huge": ({"x": [1e-9, 1e-5, 1e15]}, "true", "x > 1e-6 && x < 1e6"),
    "numeric text": ({"lane": ["1", "2", "3"]}, "lane > 1", "lane == '3'"),
}


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild"])
@pytest.mark.parametrize("case", CASES)
def test_the_output_loads_and_makes_the_best_choice_in_every_state(tmp_path, case, method):
    domains, guard, pays = CASES[case]
    variables = ", ".join(f'"{name}" = {values}' for name, values in domains.items())
    world = WORLD.format(variables=variables.replace("[False, True]", '"bool"'), pays=pays)
    branch = f'<ReactiveSequence><ScriptCondition code="{guard}"/><Shoot/></ReactiveSequence>'
    (tmp_path / "t.xml").write_text(in_root(f"<ReactiveFallback>{branch}<Hide/></ReactiveFallback>"))
    (tmp_path / "t.toml").write_text(world, encoding="utf-8")
    result = btopt.optimize(tmp_path / "t.xml", method=method, learner="exact", tolerance=0)
    result.save(tmp_path / "out")
    text = (tmp_path / "out" / "t.xml").read_text(encoding="utf-8")
    for code in re.findall('code="(.*?)"', text):
        assert not parse_script(unescape(code, {"&quot;": '"'})).refusals
    for values in itertools.product(*domains.values()):
        state = dict(zip(domains, values, strict=True))
        best = eval(pays.replace("&&", "and").replace("||", "or").replace("!d", "not d"), {}, state)
        assert run_xml(text, state, ["Shoot", "Hide"]) == (True, ["Shoot" if best else "Hide"]), (text, state)
