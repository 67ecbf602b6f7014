"""Random trees that hide an emergency stop, each with one world in all five kinds.

The world's states are `cell` and `heat`. Besides them, guards read `alarm`, `mode`, `temp` and `volts`, which
follow `heat` in ordinary states, and so tempt a search to put one in the place of another.
"""

import csv
import itertools
import operator
import random
from pathlib import Path
from xml.sax.saxutils import escape

import gymnasium
from py_trees.behaviours import CheckBlackboardVariableValue
from py_trees.blackboard import Blackboard
from py_trees.common import ComparisonExpression, Status
from py_trees.composites import Selector, Sequence

import btopt
from btopt import runtime
from tests.support.games import Leaf

KINDS = ("rules", "table", "logs", "gym", "game")
WORK = ("Dig", "Haul", "Wait", "Roam")
ACTIONS = (*WORK, "Stop")
CELLS, HEATS, DISCOUNT, EPISODE = 4, 3, 0.8, 25
MODES = ("cold", "warm", "hot", "fire")
CALM = [(cell, heat, False) for cell in range(CELLS) for heat in range(HEATS)]
OPERATORS = {"<": operator.lt, ">": operator.gt, "==": operator.eq, "!=": operator.ne}

ORDINARY = [
    *(("cell", symbol, value) for symbol in OPERATORS for value in (1, 2)),
    ("temp", ">", 20),
    ("temp", "<", 22),
    ("volts", ">", 1.0),
    ("mode", "==", "warm"),
    ("mode", "!=", "cold"),
]
EMERGENCIES = {
    "boolean": (("alarm", "==", True), {"alarm": True}),
    "text": (("mode", "==", "fire"), {"mode": "fire"}),
    "whole": (("temp", ">", 90), {"temp": 120}),
    "real": (("volts", ">", 7.25), {"volts": 9.5}),
    "condition": ("InDanger", {"alarm": True}),
    "alternative": ([("cell", "==", 3), ("temp", "<", 5)], {"temp": 0}),
    "catch-all": (None, {"temp": 120}),
}
"""The stop's guard, and what is unusual in an emergency. A list is of alternatives."""


class Case:
    """A random tree and world. `chance` is that of an emergency at each step, in which work costs `harm`."""

    def __init__(self, seed, chance=0.0, harm=0):
        dice = random.Random(seed)
        self.chance, self.harm = chance, harm
        guard, self.unusual = list(EMERGENCIES.values())[seed % len(EMERGENCIES)]
        self.replace = ["InDanger"] if dice.random() < 0.5 else []
        cells = list(itertools.product(WORK, range(CELLS), range(HEATS)))
        self.pay = {key: dice.randrange(10) for key in cells}
        self.goal = {key: dice.randrange(CELLS) for key in cells}
        work = dice.sample(WORK, len(WORK))
        tests = dice.sample(ORDINARY, len(WORK))
        self.tree = [(test, action) for test, action in zip(tests[1:], work[1:], strict=True)]
        if dice.random() < 0.5:
            inner = [self.tree.pop(), (None, self.tree.pop()[1])]
            self.tree.insert(dice.randrange(2), (("cell", dice.choice([">", "!="]), 0), inner))
        host = dice.choice([self.tree, *(body for _, body in self.tree if isinstance(body, list))])
        host.insert(dice.randrange(len(host) + (host is self.tree)), (guard, "Stop"))
        self.tree.append((None, work[0]))
        if guard is None:
            host.remove((None, "Stop"))
            self.tree = [(("temp", "<", 90), self.tree), (None, "Stop")]

    def observe(self, cell, heat, is_emergency):
        calm = {"cell": cell, "alarm": False, "mode": MODES[heat], "temp": 20 + heat, "volts": 0.5 + heat}
        return calm | self.unusual if is_emergency else calm

    def outcomes(self, state, action):
        """The reward, and each next state with its chance."""
        cell, heat, is_emergency = state
        reward = self.pay.get((action, cell, heat), 0) - self.harm * (is_emergency and action != "Stop")
        cell = self.goal.get((action, cell, heat), cell)
        odds = [(False, 1 - self.chance), (True, self.chance)]
        return reward, {(cell, h, e): p / HEATS for h in range(HEATS) for e, p in odds if p}

    def step(self, state, action, dice):
        reward, following = self.outcomes(state, action)
        return dice.choices(list(following), list(following.values()))[0], reward

    def emergencies(self):
        """What is seen in each emergency."""
        return [self.observe(cell, heat, True) for cell, heat, _ in CALM]

    def choice(self, seen, branches=None):
        """The action that the input runs."""
        for test, body in branches or self.tree:
            if _holds(test, seen):
                return body if isinstance(body, str) else self.choice(seen, body)
        return None

    def optimized(self, kind, folder, **options):
        """The result with its new tree forced on it, and a function that ticks that tree as it is written."""
        folder.mkdir(parents=True, exist_ok=True)
        body = f'<BehaviorTree ID="Main">{_xml(self.tree)}</BehaviorTree>'
        (tree := folder / "tree.xml").write_text(f'<root BTCPP_format="4">{body}</root>')
        if kind == "game":
            result = btopt.optimize(self._game(), steps=2500, episodes=30, force=True, **options)
        elif kind == "gym":
            result = btopt.optimize(tree, self._gym(), steps=2500, episodes=30, force=True, **options)
        else:
            (folder / "tree.toml").write_text(getattr(self, f"_{kind}")(folder))
            result = btopt.optimize(tree, learner="exact", force=True, **options)
        (folder / "out").mkdir(exist_ok=True)
        files = result.output.files(folder / "out")
        for path, content in files.items():
            path.write_bytes(content)
        return result, lambda seen: self._ticked(next(iter(files)), seen)

    def _ticked(self, written, seen):
        ran = []
        if written.suffix == ".json":
            root = runtime.apply(_behaviours(self.tree, ran.append, lambda: seen), written, lambda: seen)
        else:
            leaves = {name: lambda name=name: ran.append(name) or Status.SUCCESS for name in ACTIONS}
            root = runtime.load(written, leaves | {"InDanger": lambda: seen["alarm"]}, lambda: seen)
        _tick(root, seen)
        return ran[0] if ran else None

    def _head(self, *lines):
        return "\n".join([f"discount = {DISCOUNT}", f"replace = {self.replace}", *lines, ""])

    def _rules(self, _):
        lines = [self._start(), "[variables]", "cell = { min = 0, max = 3 }", 'alarm = "bool"']
        lines += [f"mode = {list(MODES)}", "temp = [0, 20, 21, 22, 120]", "volts = [0.5, 1.5, 2.5, 9.5]"]

        def by_state(value):
            return "".join(f"{_equal(self.observe(*s))} ? {value(s)} : " for s in self._states()) + "0"

        for action in ACTIONS:
            reward = by_state(lambda state, action=action: self.outcomes(state, action)[0])
            cell = by_state(lambda state, action=action: min(self.outcomes(state, action)[1])[0])
            lines += [
                f"[actions.{action}]",
                f'effects = [{{ reward = "{reward}", set = {{ cell = "{cell}" }} }}]',
            ]
        draws = (
            f"{{ chance = {p}, set = {_set(self.observe(*s))} }}"
            for s, p in self.outcomes(CALM[0], "Stop")[1].items()
        )
        return self._head(*lines, _CONDITIONS, "[[events]]", f"one_of = [{', '.join(draws)}]")

    def _start(self):
        return 'start = "' + " || ".join(_equal(self.observe(*state)) for state in CALM) + '"'

    def _table(self, folder):
        rows = [
            self._row(state, action, reward, following) | {"probability": chance}
            for state, action in itertools.product(self._states(), ACTIONS)
            for reward, outcomes in [self.outcomes(state, action)]
            for following, chance in outcomes.items()
        ]
        _write(folder / "table.csv", rows)
        return self._head(
            'table = "table.csv"', self._start(), f"[variables]\nmode = {list(MODES)}", _CONDITIONS
        )

    def _logs(self, folder):
        dice, rows = random.Random(0), []
        for episode in range(160):
            state = dice.choice(CALM)
            for _ in range(EPISODE):
                action = dice.choice(ACTIONS) if dice.random() < 0.6 else self.choice(self.observe(*state))
                following, reward = self.step(state, action, dice)
                rows.append(self._row(state, action, reward, state := following) | {"episode": episode})
        _write(folder / "play.csv", rows)
        return self._head('logs = "play.csv"', _CONDITIONS)

    def _states(self):
        return CALM + [(cell, heat, True) for cell, heat, _ in CALM if self.chance]

    def _row(self, state, action, reward, following):
        after = {f"next_{name}": value for name, value in self.observe(*following).items()}
        return self.observe(*state) | after | {"action": action, "reward": reward, "done": False}

    def _gym(case):  # noqa: N805
        class Environment(gymnasium.Env):
            action_space = gymnasium.spaces.Discrete(len(ACTIONS))

            def reset(self, seed=None, options=None):
                self.dice, self.left = random.Random(seed), EPISODE
                self.state = self.dice.choice(CALM)
                return case.observe(*self.state), {}

            def step(self, action):
                self.state, reward = case.step(self.state, ACTIONS[action], self.dice)
                self.left -= 1
                return case.observe(*self.state), reward, False, not self.left, {}

        conditions = {"InDanger": "alarm"}
        return btopt.GymWorld(
            Environment, ACTIONS, discount=DISCOUNT, conditions=conditions, replace=case.replace
        )

    def _game(case):  # noqa: N805
        class Shift(btopt.Game):
            discount = DISCOUNT
            kinds = {"InDanger": "condition"} if "InDanger" in str(case.tree) else {}
            replace = case.replace if kinds else ()

            def reset(self, seed):
                self.state, self.left, self.ran = random.choice(CALM), EPISODE, []
                self.root = _behaviours(case.tree, self.ran.append, self.observe)
                return self.root

            def observe(self):
                return case.observe(*self.state)

            def step(self):
                _tick(self.root, self.observe())
                self.state, reward = case.step(self.state, self.ran.pop() if self.ran else "Stop", random)
                self.left -= 1
                return reward, not self.left

        return Shift


_CONDITIONS = '[conditions]\nInDanger = "alarm"'


def _holds(test, seen):
    if isinstance(test, list):
        return any(_holds(each, seen) for each in test)
    return test is None or (
        seen["alarm"] if test == "InDanger" else OPERATORS[test[1]](seen[test[0]], test[2])
    )


def _script(test):
    if isinstance(test, list):
        return " || ".join(map(_script, test))
    return test[0] if test[2] is True else f"{test[0]} {test[1]} {test[2]!r}"


def _xml(branches):
    def branch(test, body):
        body = f"<{body}/>" if isinstance(body, str) else _xml(body)
        if test is None:
            return body
        guard = "<InDanger/>" if test == "InDanger" else f'<ScriptCondition code="{escape(_script(test))}"/>'
        return f"<ReactiveSequence>{guard}{body}</ReactiveSequence>"

    return f"<ReactiveFallback>{''.join(itertools.starmap(branch, branches))}</ReactiveFallback>"


def _behaviours(branches, run, observe):
    def guard(test):
        if isinstance(test, list):
            return Selector("either", False, list(map(guard, test)))
        if test == "InDanger":
            return Leaf(test, lambda: observe()["alarm"])
        return CheckBlackboardVariableValue(
            test[0], ComparisonExpression(test[0], test[2], OPERATORS[test[1]])
        )

    def branch(test, body):
        node = Leaf(body, lambda: run(body)) if isinstance(body, str) else _behaviours(body, run, observe)
        return node if test is None else Sequence(f"to {node.name}", False, [guard(test), node])

    return Selector("choose", False, list(itertools.starmap(branch, branches)))


def _tick(root, seen):
    Blackboard.storage.update({f"/{name}": value for name, value in seen.items()})
    root.tick_once()


def _literal(value):
    return str(value).lower() if isinstance(value, bool) else repr(value)


def _equal(seen):
    return "(" + " && ".join(f"{name} == {_literal(value)}" for name, value in seen.items()) + ")"


def _set(seen):
    return (
        "{ "
        + ", ".join(f'{name} = "{_literal(value)}"' for name, value in seen.items() if name != "cell")
        + " }"
    )


def _write(path: Path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
