import runpy

import numpy as np
import pytest
from py_trees.blackboard import Blackboard

from btopt.expressions.parser import parse_rule
from btopt.options import Options
from btopt.worlds.load import load_world
from tests.support import referee
from tests.support.outside import REPOSITORY

TREES = REPOSITORY / "trees"
NAMES = [
    "plaza/guard",
    "plaza/suspect",
    "predator_prey/predator",
    "predator_prey/prey",
    "miner/miner",
    "rover/rover",
]


def read_table(path):
    return load_world(path, Options()).table


def q_values(world):
    values = np.zeros(len(world.states))
    for _ in range(600):
        q = np.append(world.rewards + world.discount * (world.transitions @ values), -np.inf)[
            world.rows.dense()[:-1]
        ]
        values = q.max(axis=0)
    return q


@pytest.mark.parametrize("name", NAMES)
def test_the_referee_finds_the_same_optimum_and_room_to_improve(name):
    world, theirs = read_table(TREES / f"{name}.toml"), referee.World(TREES / f"{name}.toml")
    assert world.start @ q_values(world).max(axis=0) == pytest.approx(theirs.optimal())
    assert theirs.tree_return(TREES / f"{name}.xml") < theirs.optimal() - 1


@pytest.mark.parametrize("name", NAMES)
def test_every_action_is_the_best_somewhere(name):
    world = read_table(TREES / f"{name}.toml")
    assert len(set(q_values(world).argmax(axis=0)[world.possible])) == len(world.vocabulary.actions)


@pytest.mark.parametrize(
    "case",
    [
        "health == 'low' && guard_distance == 'far' && guard_spotted",
        "seen && guard_spotted && (health != 'low' || guard_distance != 'near')",
    ],
)
def test_the_suspect_attacks_where_it_should_flee(case, monkeypatch):
    world = read_table(TREES / "plaza/suspect.toml")
    states = np.flatnonzero(world.states.holds(parse_rule(case)) & world.possible)
    q, flee = q_values(world)[:, states], world.vocabulary.actions.index("Flee")
    assert (q[flee] > np.delete(q, flee, axis=0).max(axis=0) + 2).all()
    assert set(orders("suspect", map(world.states.values, states), monkeypatch)) == {"AttackGuard"}


@pytest.mark.parametrize("name", ["guard", "suspect"])
def test_the_python_trees_choose_as_the_xml_does(name, monkeypatch):
    world = referee.World(TREES / f"plaza/{name}.toml")
    expected = [world.actions[action] for action in world.decisions(TREES / f"plaza/{name}.xml")]
    assert list(orders(name, world.states, monkeypatch)) == expected


def orders(name, states, monkeypatch):
    monkeypatch.syspath_prepend(TREES / "plaza")
    monkeypatch.setattr(Blackboard, "storage", {})
    root = runpy.run_path(str(TREES / f"plaza/{name}.py"))["build"]()
    for state in states:
        for variable, value in state.items():
            Blackboard.set(variable, value)
        root.tick_once()
        yield Blackboard.get("order")
