"""What a rewrite may and may not do."""

import itertools
import json
import re
from pathlib import Path

import py_trees
import pytest

import btopt
from btopt import runtime
from tests.support import forager
from tests.support.outside import behaviortreepy

ACTIONS = ("Hide", "Eat", "Nap", "Pick")
STATES = [
    {"energy": energy, "berries": berries, "wolf": wolf}
    for energy, berries, wolf in itertools.product(range(1, 7), range(4), ["away", "about", "near"])
]
CONDITIONS = {"WolfNear": lambda s: s["wolf"] != "away", "Tired": lambda s: s["energy"] <= 1}


def available(action, state):
    return action != "Eat" or state["berries"] > 0


class Engine:
    """A tree whose actions never finish. `tick(state)` gives the action that ran, and notes refusals."""

    def __init__(self):
        self.state, self.ran, self.refused = {}, [], []

    def run(self, action):
        (self.ran if available(action, self.state) else self.refused).append(action)
        return "RUNNING" if available(action, self.state) else "FAILURE"

    def test(self, condition):
        return "SUCCESS" if CONDITIONS[condition](self.state) else "FAILURE"

    def tick(self, state):
        self.state, self.ran, self.refused = state, [], []
        self.tick_once()
        return self.ran[-1]

    def afresh(self, state):
        self.halt()
        return self.tick(state)


class BehaviorTreeCpp(Engine):
    def __init__(self, path):
        super().__init__()
        bt = behaviortreepy()
        self.factory, self.board = bt.BehaviorTreeFactory(), bt.Blackboard.create()
        for name in ACTIONS:

            def run(*_, name=name):
                return getattr(bt.NodeStatus, self.run(name))

            self.factory.register_simple_stateful_action(name, run, run)
        for name in CONDITIONS:
            self.factory.register_simple_condition(
                name, lambda *_, n=name: getattr(bt.NodeStatus, self.test(n))
            )
        self.tree = self.factory.create_tree_from_file(str(path), self.board)
        self.halt = self.tree.halt_tree

    def tick_once(self):
        for name, value in self.state.items():
            (self.board.set_string if isinstance(value, str) else self.board.set_int)(name, value)
        self.tree.tick_exactly_once()


class Leaf(py_trees.behaviour.Behaviour):
    def __init__(self, name, status):
        super().__init__(name)
        self.get_status = status

    def update(self):
        return py_trees.common.Status[self.get_status(self.name)]


class PyTrees(Engine):
    """The forager written by hand, and optimised as objects."""

    def __init__(self, world, **options):
        super().__init__()
        self.result = btopt.optimize(self.build, world, **options)
        self.root = self.result.build(observe=lambda: self.state)

    def build(self):
        def branch(name, condition, action):
            return py_trees.composites.Sequence(name, True, [condition, Leaf(action, self.run)])

        branches = [
            branch("escape", Leaf("WolfNear", self.test), "Hide"),
            branch("feed", runtime.Guard(name="has berries", code="berries > 0"), "Eat"),
            branch("rest", Leaf("Tired", self.test), "Nap"),
        ]
        return py_trees.composites.Selector("needs", False, [*branches, Leaf("Pick", self.run)])

    def tick_once(self):
        self.root.tick_once()

    def halt(self):
        self.root.stop(py_trees.common.Status.INVALID)


def optimised(folder, tree=forager.TREE, world=forager.WORLD, **options):
    result = btopt.optimize(forager.write(folder, tree, world), **options)
    return result, Path(result.save(folder / "out")["tree"])


@pytest.mark.parametrize("engine", ["BehaviorTree.CPP", "py_trees"])
def test_a_running_action_gives_way_to_whatever_would_be_chosen_afresh(engine, tmp_path):
    result, path = optimised(tmp_path)
    tree = PyTrees(tmp_path / "forager.toml") if engine == "py_trees" else BehaviorTreeCpp(path)
    fresh = [tree.afresh(state) for state in STATES]
    assert result.changed and set(fresh) == set(ACTIONS)
    for running in ACTIONS:
        for state, expected in zip(STATES, fresh, strict=True):
            tree.afresh(STATES[fresh.index(running)])
            assert tree.tick(state) == expected


@pytest.mark.parametrize("method", ["guards", "paper", "reorder"])
def test_no_action_is_tried_in_vain_where_the_input_did_not(method, tmp_path):
    tree = BehaviorTreeCpp(optimised(tmp_path, method=method, force=True)[1])
    for state in STATES:
        tree.afresh(state)
        assert not tree.refused


@pytest.mark.parametrize("method", ["guards", "paper", "reorder"])
@pytest.mark.parametrize(("pinned", "action"), [("escape", "Hide"), ("feed", "Eat"), ("Nap", "Nap")])
def test_a_pinned_branch_fires_wherever_it_did(method, pinned, action, tmp_path):
    result, path = optimised(tmp_path, keep=[pinned], method=method, force=True)
    before, after = BehaviorTreeCpp(tmp_path / "forager.xml"), BehaviorTreeCpp(path)
    world = result.problem.process.world
    possible = [world.states.values(state) for state in world.possible.nonzero()[0]]
    fired = [state for state in possible if before.afresh(state) == action]
    assert fired and all(after.afresh(state) == action for state in fired)


def test_a_condition_is_kept_unless_the_world_lets_it_go(tmp_path):
    world = forager.WORLD.replace('replace = ["WolfNear", "Tired"]', "")
    (tmp_path / "free").mkdir()
    (kept, path), (free, _) = optimised(tmp_path, world=world), optimised(tmp_path / "free")
    assert "<WolfNear/>" in path.read_text() and "<Tired/>" in path.read_text()
    assert kept.summary()["gain_from_replacing"]["all of them"] == pytest.approx(free.optimal - kept.optimal)
    assert free.optimal > kept.optimal


def test_a_pinned_condition_stays(tmp_path):
    result, path = optimised(tmp_path, keep="Tired")
    assert result.changed and "<Tired/>" in path.read_text()


def test_only_leaves_the_rest_byte_for_byte(tmp_path):
    result, path = optimised(tmp_path, only="feed")
    head, tail = (
        forager.TREE.split('<Sequence name="feed">')[0],
        forager.TREE.split('<Sequence name="rest">')[1],
    )
    assert result.changed and path.read_text().startswith(head) and path.read_text().endswith(tail)


def test_goal_met_else_achieve_it_keeps_its_order(tmp_path):
    step = '<Fallback><ScriptCondition code="{}"/>{}</Fallback>'
    body = step.format("energy > 2", "<Nap/>") + step.format("berries == 1", "<Pick/>") + "<Eat/>"
    tree = f'<root BTCPP_format="4"><BehaviorTree ID="M"><Sequence>{body}</Sequence></BehaviorTree></root>'
    _, path = optimised(tmp_path, tree)
    assert re.sub(r"energy (>|&gt;) \d", "energy > 2", path.read_text()) == tree


@pytest.mark.parametrize("method", ["guards", "paper", "reorder"])
def test_an_optimal_tree_keeps_its_bytes(method, tmp_path):
    _, best = optimised(tmp_path, tolerance=0)
    again = btopt.optimize(best, tmp_path / "forager.toml", method=method)
    assert not again.changed and again.after == again.before == pytest.approx(again.optimal)
    assert Path(again.save(tmp_path / "again")["tree"]).read_bytes() == best.read_bytes()


def test_a_worse_tree_is_written_only_by_force(tmp_path):
    _, best = optimised(tmp_path, tolerance=0)
    forced = btopt.optimize(best, tmp_path / "forager.toml", method="paper", force=True)
    assert forced.changed and forced.after < forced.before
    assert forced.summary()["worst_regression"]["loss"] > 0


@pytest.mark.parametrize("steps", [0, 30, 300])
def test_few_steps_are_a_hard_cap_and_never_worse(steps, tmp_path):
    result, _ = optimised(tmp_path, steps=steps)
    assert result.steps <= steps and result.before <= result.after <= result.optimal + 1e-9


def test_the_same_seed_gives_the_same_files(tmp_path):
    tree, runs = forager.write(tmp_path), []
    for _ in range(2):
        btopt.optimize(tree, seed=7).save(tmp_path / "out")
        files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
        runs.append(files | {"summary.json": json.loads(files["summary.json"]) | {"seconds": None}})
    assert runs[0] == runs[1]


def test_a_comment_moves_with_its_branch(tmp_path):
    lines = [line.strip() for line in optimised(tmp_path, tolerance=0)[1].read_text().splitlines()]
    assert 'name="escape"' in lines[lines.index("<!-- Run first. -->") + 1]
