"""Gymnasium's toy-text environments as black boxes, scored exactly on the tables that they publish."""

from functools import cache

import gymnasium
import numpy as np

import btopt
from btopt.decisions.playing import TreePolicy, binding_for
from btopt.learn.exact import policy_values
from tests.support.processes import from_gymnasium, optimal_q

DISCOUNT = 0.99
SHAPES = {
    "Taxi-v4": {"row": 5, "col": 5, "passenger": 5, "destination": 4},
    "FrozenLake8x8-v1": {"row": 8, "col": 8},
    "FrozenLake-v1": {"row": 4, "col": 4},
}
"""The digits of each environment's state number."""


@cache
def truth(name):
    """The environment's table, and its optimal return."""
    mdp = from_gymnasium(gymnasium.make(name), DISCOUNT)
    return mdp, mdp.start @ mdp.best(optimal_q(mdp))


def share_of_optimum(name, policy):
    mdp, optimal = truth(name)
    return mdp.start @ policy_values(mdp, policy) / optimal


def black_box(name, make_env=None):
    shape = SHAPES[name]
    states = [dict(zip(shape, digits, strict=True)) for digits in np.ndindex(*shape.values())]
    actions = [f"Action{number}" for number in range(truth(name)[0].first[1])]
    return btopt.GymWorld(make_env or (lambda: gymnasium.make(name)), actions, states.__getitem__, DISCOUNT)


def action_list(folder, actions):
    leaves = "".join(f"<{action}/>" for action in actions)
    path = folder / "tree.xml"
    path.write_text(
        f'<root BTCPP_format="4"><BehaviorTree ID="M"><Fallback>{leaves}</Fallback></BehaviorTree></root>'
    )
    return path


def share_of_tree(name, result):
    """Of the tree that `optimize` wrote for a `black_box`."""
    world, tree, mdp = black_box(name), result.findings.tree, truth(name)[0]
    player = TreePolicy(tree, binding_for(tree, world.vocabulary, world.observe(0)), None)
    actions = [player.act(world.observe(state)) for state in range(len(mdp))]
    return share_of_optimum(name, mdp.first[:-1] + actions)
