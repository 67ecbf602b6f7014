"""The paper's result: the first suspect attacks when hurt or seen, and the optimised one flees."""

import pytest

import btopt
from tests.support import referee
from tests.support.outside import REPOSITORY

PLAZA = REPOSITORY / "trees" / "plaza"
CASES = [
    "health == 'low' && guard_distance == 'far' && guard_spotted",
    "seen && guard_spotted && (health != 'low' || guard_distance != 'near')",
]


@pytest.mark.parametrize("case", CASES)
def test_the_optimised_suspect_flees_where_the_first_attacks(case, tmp_path):
    world = referee.World(PLAZA / "suspect.toml")
    result = btopt.optimize(PLAZA / "suspect.xml")
    before, after = map(world.decisions, (PLAZA / "suspect.xml", result.save(tmp_path)["tree"]))
    states = [s for s in world.reachable().nonzero()[0] if referee.value_of(case, world.states[s])]
    assert {(world.actions[before[s]], world.actions[after[s]]) for s in states} == {("AttackGuard", "Flee")}


@pytest.mark.parametrize("name", ["guard", "suspect"])
def test_the_python_tree_gains_as_the_xml_does(name, tmp_path):
    python, xml = (btopt.optimize(PLAZA / f"{name}.{form}", tolerance=0) for form in ("py", "xml"))
    assert (python.before, python.after) == pytest.approx((xml.before, xml.after))
    saved = python.save(tmp_path)["tree"]
    assert (tmp_path / "overlay.json").exists()
    assert btopt.score(saved, PLAZA / f"{name}.toml").value == pytest.approx(python.after)
