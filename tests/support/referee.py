"""Scores a tree in a world, and shares no code with btopt.

The real BehaviorTree.CPP ticks the tree once in every state, and the expected discounted return is then
solved exactly. It validates nothing. It covers trees whose every tick runs one action, with no ports on
leaves and no node memory, and worlds written as plainly as the sentry's.
"""

import ast
import csv
import itertools
import re
import tomllib
import xml.etree.ElementTree as ET
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from tests.support.outside import behaviortreepy

SENTRY = Path(__file__).with_name("sentry") / "sentry.xml"
"""A small tree with room to improve: from 26.905 as written, to 39.538."""
BOSS = Path(__file__).with_name("boss") / "boss.xml"
"""One of seven branches, whose best policy is long: from 12.838 to 20.845."""
ENDED = None
SCRIPTS = ("code", "if", "variable", "_skipIf", "_failureIf", "_successIf", "_while")


@cache
def _compile(text):
    for old, new in (("&&", " and "), (r"\|\|", " or "), ("!(?!=)", " not ")):
        text = re.sub(old, new, text)
    if ternary := re.fullmatch(r"([^?]*)\?([^:]*):(.*)", text):
        text = "({1}) if ({0}) else ({2})".format(*ternary.groups())
    return compile(text.strip(), "<world>", "eval")


def value_of(expression, state):
    if not isinstance(expression, str):
        return expression
    return eval(_compile(expression), {"true": True, "false": False}, state)


class World:
    """Every state of a world file, with `P[state * actions + action, next]` and `R[state, action]`."""

    def __init__(self, path):
        self.spec = tomllib.loads(Path(path).read_text())
        self.discount = self.spec["discount"]
        rows = self._table(Path(path).parent) if "table" in self.spec else self._rules()
        self.index = index = {state: i for i, state in enumerate(dict.fromkeys(row[0] for row in rows))}
        self.states = [dict(zip(self.variables, state, strict=True)) for state in index]
        self.actions = list(dict.fromkeys(row[1] for row in rows))
        column = {action: i for i, action in enumerate(self.actions)}
        self.R = np.zeros((len(index), len(column)))
        self.available = np.zeros(self.R.shape, bool)
        cells = []
        for state, action, after, chance, reward in rows:
            s, a = index[state], column[action]
            self.R[s, a] += chance * reward
            self.available[s, a] = True
            if after is not ENDED:
                cells.append((chance, s * len(column) + a, index[after]))
        chances, froms, tos = zip(*cells, strict=True)
        self.P = sp.csr_matrix((chances, (froms, tos)), shape=(self.R.size, len(index)))
        starts = np.array([value_of(self.spec.get("start", True), s) for s in self.states], float)
        self.start = starts / starts.sum()

    def _table(self, folder):
        with open(folder / self.spec["table"], newline="") as file:
            records = list(csv.DictReader(file))
        self.variables = [name for name in records[0] if f"next_{name}" in records[0]]
        literal = cache(ast.literal_eval)

        def state(record, prefix=""):
            return tuple(literal(record[prefix + name]) for name in self.variables)

        return [
            (state(r), r["action"], ENDED if r["done"] == "true" else state(r, "next_"),
             float(r["probability"]), float(r["reward"]))
            for r in records
        ]  # fmt: skip

    def _rules(self):
        self.variables = list(self.spec["variables"])
        domains = [
            range(v["min"], v["max"] + 1) if isinstance(v, dict) else (False, True) if v == "bool" else v
            for v in self.spec["variables"].values()
        ]
        end, rows = self.spec.get("end", False), []
        for values in itertools.product(*domains):
            state = dict(zip(self.variables, values, strict=True))
            for name, action in self.spec["actions"].items():
                if value_of(end, state) or not value_of(action.get("needs", True), state):
                    continue
                paths = [(state, 1.0, 0.0)]
                for effect in action.get("effects", []) + self.spec.get("events", []):
                    paths = [step for path in paths for step in self._apply(effect, *path)]
                for after, chance, reward in paths:
                    key = ENDED if value_of(end, after) else tuple(after.values())
                    rows.append((values, name, key, chance, reward))
        return rows

    def _apply(self, effect, state, chance, reward):
        left = 1.0
        if value_of(effect.get("when", True), state):
            for outcome in effect.get("one_of", [effect]):
                share = value_of(outcome.get("chance", 1.0), state)
                left -= share
                after = dict(state)
                for name, expression in outcome.get("set", {}).items():
                    new, domain = value_of(expression, state), self.spec["variables"][name]
                    after[name] = (
                        min(max(new, domain["min"]), domain["max"]) if isinstance(domain, dict) else new
                    )
                yield after, chance * share, reward + value_of(outcome.get("reward", 0), state)
        if left > 1e-12:
            yield state, chance * left, reward

    def reachable(self):
        """Whether some actions lead to each state from a start."""
        reached = self.start > 0
        while True:
            grown = reached | (self.P.T @ np.repeat(reached, len(self.actions)) > 0)
            if (grown == reached).all():
                return reached
            reached = grown

    def q_values(self):
        values = np.zeros(len(self.states))
        while True:
            q = self.R + self.discount * (self.P @ values).reshape(self.R.shape)
            q[~self.available] = -np.inf
            values, change = q.max(1), abs(q.max(1) - values).max()
            if change < 1e-11 * (1 + abs(values).max()):
                return q

    def optimal(self):
        return float(self.start @ self.q_values().max(1))

    def policy_return(self, shares):
        """Return of a policy given as one row of action probabilities per state."""
        count, width = self.R.shape
        mix = sp.csr_matrix((shares.ravel(), (np.arange(shares.size) // width, np.arange(shares.size))))
        mix.eliminate_zeros()
        system = sp.eye(count) - self.discount * (mix @ self.P)
        return float(self.start @ spsolve(system.tocsc(), (shares * self.R).sum(1)))

    def random(self):
        return self.policy_return(self.available / self.available.sum(1, keepdims=True))

    def decisions(self, tree_path):
        """The action that BehaviorTree.CPP runs in each state, or -1 where it runs none."""
        bt = behaviortreepy()
        ran, factory, board = [], bt.BehaviorTreeFactory(), bt.Blackboard.create()

        def status(holds):
            return bt.NodeStatus.SUCCESS if holds else bt.NodeStatus.FAILURE

        def act(a):
            if available[a]:
                ran.append(a)
            return status(available[a])

        for a, name in enumerate(self.actions):
            factory.register_simple_action(name, lambda *_, a=a: act(a))
        for name, test in self.spec.get("conditions", {}).items():
            factory.register_simple_condition(name, lambda *_, test=test: status(value_of(test, state)))
        tree = factory.create_tree_from_file(str(Path(tree_path).resolve()), board)
        setters = {bool: board.set_bool, int: board.set_int, float: board.set_double, str: board.set_string}
        chosen = []
        for s, state in enumerate(self.states):
            available = self.available[s]
            for name, value in state.items():
                setters[type(value)](name, value)
            ran.clear()
            tree.tick_exactly_once()
            if len(ran) > 1:
                raise ValueError(f"several actions ran in {state}")
            chosen.append(ran[0] if ran else -1)
        return np.array(chosen)

    def tree_return(self, tree_path):
        chosen = self.decisions(tree_path)
        shares = np.eye(len(self.actions))[chosen]
        reached, moves = (
            self.start > 0,
            self.P[np.arange(len(chosen)) * len(self.actions) + chosen % len(self.actions)],
        )
        while (grown := reached | (moves.T @ reached > 0)).sum() > reached.sum():
            reached = grown
        if (holes := np.flatnonzero(reached & (chosen < 0))).size:
            raise ValueError(f"no action runs in {self.states[holes[0]]}")
        return self.policy_return(shares)

    def tests(self, tree_path):
        """Size of one file's guards: each comparison, bare boolean and named condition."""
        count = 0
        for node in ET.parse(tree_path).iterfind("BehaviorTree//*"):
            count += node.get("ID", node.tag) in self.spec.get("conditions", {})
            for script in filter(None, map(node.get, SCRIPTS)):
                for term in re.split(r"&&|\|\||[?:;]", re.sub(r"'[^']*'", "", script)):
                    mentions = sum(word in self.variables for word in re.findall(r"\w+", term))
                    count += max(mentions, len(re.findall(r"[<>=!]=|[<>]", term)))
        return count
