"""Worlds in which nothing moves, and a real BehaviorTree.CPP in which to tick their trees."""

import re
from pathlib import Path

import btopt
from tests.support.outside import behaviortreepy

GRID = "x = { min = 0, max = 9 }\ny = { min = 0, max = 9 }"


def quiz(folder, tree, rewards, variables=GRID, more="", version='BTCPP_format="4"', top="Fallback", rest=""):
    """A tree and its world, in which each state's best action is the one with the most reward."""
    lines = [f'[actions."{name}"]\neffects = [{{ reward = "{value}" }}]' for name, value in rewards.items()]
    (folder / "quiz.toml").write_text("\n".join(["discount = 0.5", more, "[variables]", variables, *lines]))
    body = f'<BehaviorTree ID="Quiz"><{top}>{tree}</{top}></BehaviorTree>'
    (folder / "quiz.xml").write_text(f'<root {version} main_tree_to_execute="Quiz">{body}{rest}</root>')
    return folder / "quiz.xml"


def script(test):
    return '<ScriptCondition code="{}"/>'.format(test.replace("&", "&amp;").replace("<", "&lt;"))


def branch(test, action, tag="Sequence"):
    return f"<{tag}>{script(test)}<{action}/></{tag}>"


def optimize(tree, **options):
    return btopt.optimize(tree, learner="exact", **options)


def output_of(result):
    return next(iter(result.output.files(Path("out")).values())).decode()


class Engine:
    """Ticks XML text. `sensors` maps leaves to the variable that they alone put on the blackboard."""

    def __init__(self, text, actions, status="SUCCESS", sensors=()):
        bt = behaviortreepy()
        self.factory, self.board = bt.BehaviorTreeFactory(), bt.Blackboard.create()
        self.sensors, self.state, self.ran = dict(sensors), {}, []
        for name in actions:

            def run(*_, name=name):
                self.ran.append(name)
                return getattr(bt.NodeStatus, status)

            self.factory.register_simple_stateful_action(name, run, run)
        for name, key in self.sensors.items():
            self.factory.register_simple_action(name, lambda *_, k=key: self.put(k) or bt.NodeStatus.SUCCESS)
        # The bindings cannot declare ports, so a sensor writes its key directly.
        self.tree = self.factory.create_tree_from_text(re.sub(r' out="[^"]*"', "", text), self.board)

    def put(self, key):
        value = self.state[key]
        {bool: self.board.set_bool, int: self.board.set_int, str: self.board.set_string}[type(value)](
            key, value
        )

    def tick(self, **state):
        """The actions that one tick runs."""
        self.state, self.ran = state, []
        for key in state.keys() - self.sensors.values():
            self.put(key)
        self.tree.tick_exactly_once()
        return self.ran

    def afresh(self, **state):
        self.tree.halt_tree()
        return self.tick(**state)
