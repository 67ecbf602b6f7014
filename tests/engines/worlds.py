"""Tiny random worlds, each as a world file and as plain Python that means the same.

They are deterministic, so that playing a tree from each start gives its exact return.
"""

import itertools
import json
import operator
from collections.abc import Callable
from typing import NamedTuple

DISCOUNT = 0.5
MOST_STATES = 18
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
NAMES = ["hp", "x", "temp", "door_open", "Mode2", "e", "level", "notice", "inside", "value"]
ODD_NAMES = ["true_x", "falsely", "énergie", "_own"]
TEXTS = ["far", "near", "in sight", "Far", "a<b & c", "a;b", "x || y", "C:\\dir"]
ODD_TEXTS = ["can't see", 'say "hi"', "5", "true", "1.0", "é", "{x}"]
UNSPELLABLE = ["can't see", "é", "{x}"]
"""The texts that some engine's script cannot hold."""
DIGITS = ["1", "2", "10"]
"""Texts that BehaviorTree.CPP converts where they meet a number."""
PLAIN_ACTIONS = ["Flee", "Fight", "Rest", "Patrol", "Heal"]
NAMED_ACTIONS = ["open door", "shut door"]
"""Both are leaves of the type `Do`, told apart by name."""
SPEEDS, GOALS = ["1", "2"], ["door", "dock"]
LOW = 1
"""`Low(value={x})` holds where x is below this."""


class Test(NamedTuple):
    text: str
    holds: Callable[[dict], bool]


class Variable(NamedTuple):
    name: str
    values: list
    declaration: str

    @property
    def is_number(self):
        return type(self.values[0]) in (int, float)

    @property
    def is_flag(self):
        """Whether BehaviorTree.CPP takes each of its values as a truth value."""
        return self.values == [0, 1]

    @property
    def is_scriptable(self):
        return self.name not in ODD_NAMES


def quoted(value):
    """As TOML."""
    return json.dumps(value, ensure_ascii=False)


def literal(value):
    """As part of an expression."""
    if isinstance(value, str):
        return f'"{value}"' if "'" in value else f"'{value}'"
    return quoted(value)


def random_variable(rng, name):
    kind = rng.choice(["range", "range", "bool", "flag", "list", "reals", "texts", "texts", "digits"])
    if kind == "bool":
        return Variable(name, [False, True], '"bool"')
    if kind in ("range", "flag"):
        low = 0 if kind == "flag" else rng.choice([-7, -2, -1, 0])
        high = low + (1 if kind == "flag" else rng.randint(2, 3))
        return Variable(name, list(range(low, high + 1)), f"{{ min = {low}, max = {high} }}")
    if kind == "texts":
        odd = rng.sample(ODD_TEXTS, rng.choice([0, 0, 1, 2]))
        values = rng.sample(odd + rng.sample(TEXTS, 3 - len(odd)), 3)
    elif kind == "digits":
        values = DIGITS
    elif kind == "list":
        values = sorted(rng.sample([-2_000_000_000, -40, -1, 0, 2, 7, 1_000_000], 3))
    else:
        values = sorted(rng.sample([-2.5, -0.1, 0.0, 1e-05, 0.3, 2.0, 1e15], 3))
    return Variable(name, values, quoted(values))


def random_comparison(rng, variable):
    """A symbol and a value."""
    symbols = list(OPERATORS) if variable.is_number else ["==", "!="]
    return rng.choice(symbols), rng.choice([value for value in variable.values if value not in UNSPELLABLE])


def random_test(rng, variables, keys=None, depth=1):
    """A script that reads each variable by its entry in `keys` or, without those, a world's expression."""
    if depth and rng.random() < 0.3:
        left, right = (random_test(rng, variables, keys, depth - 1) for _ in range(2))
        return rng.choice(
            [
                Test(f"({left.text}) && ({right.text})", lambda s: left.holds(s) and right.holds(s)),
                Test(f"({left.text}) || ({right.text})", lambda s: left.holds(s) or right.holds(s)),
                Test(f"!({left.text})", lambda s: not left.holds(s)),
            ]
        )
    variable, other = rng.choice(variables), rng.choice(variables)
    name, key = variable.name, keys[variable.name] if keys else variable.name
    symbol, value = random_comparison(rng, variable)
    compare = OPERATORS[symbol]
    usual = Test(f"{key} {symbol} {literal(value)}", lambda s: compare(s[name], value))
    rare = [Test(f"{literal(value)} {symbol} {key}", lambda s: compare(value, s[name]))]
    if variable.is_number or variable.is_flag:
        rare += [
            Test(f"!{key}", lambda s: not s[name]),
            Test(f"{key} ? true : false", lambda s: bool(s[name])),
        ]
    if variable.is_flag or (variable.is_number and not keys):
        rare += [Test(key, lambda s: bool(s[name]))] * 3
    if variable.is_number and other.is_number and other is not variable:
        second = keys[other.name] if keys else other.name
        rare += [
            Test(f"{key} {symbol} {second}", lambda s: compare(s[name], s[other.name])),
            Test(f"({key} - {second}) {symbol} 1", lambda s: compare(s[name] - s[other.name], 1)),
        ]
    if variable.is_number:
        rare.append(Test(f"(-{key}) {symbol} 1", lambda s: compare(-s[name], 1)))
    if not keys:
        some = rng.sample(variable.values, 2)
        rare.append(Test(f"{key} in ({', '.join(map(literal, some))})", lambda s: s[name] in some))
    if not keys and type(value) is int:
        rare += [
            Test(f"abs({key}) {symbol} 1", lambda s: compare(abs(s[name]), 1)),
            Test(f"{key} % 2 == 0", lambda s: s[name] % 2 == 0),
            Test(f"-2 <= {key} < 1", lambda s: -2 <= s[name] < 1),
        ]
    return usual if rng.random() < 0.55 else rng.choice(rare)


class Action(NamedTuple):
    needs: Test | None
    reward: int
    bonus: int
    bonus_when: Test
    sets: dict

    def toml(self):
        effects = [f"{{ reward = {self.reward} }}"]
        effects.append(f"{{ when = {quoted(self.bonus_when.text)}, reward = {self.bonus} }}")
        effects += [f"{{ set = {{ {quoted(k)} = {quoted(literal(v))} }} }}" for k, v in self.sets.items()]
        needs = f"needs = {quoted(self.needs.text)}\n" if self.needs else ""
        return f"{needs}effects = [{', '.join(effects)}]"


class World:
    """Each step applies an action, then moves one variable on to its next value."""

    def __init__(self, rng):
        self.variables, count = [], 1
        for name in rng.sample(NAMES, 3):
            is_odd = self.variables and rng.random() < 0.06
            variable = random_variable(rng, rng.choice(ODD_NAMES) if is_odd else name)
            is_new = all(variable.name != earlier.name for earlier in self.variables)
            if is_new and count * len(variable.values) <= MOST_STATES:
                self.variables.append(variable)
                count *= len(variable.values)
        self.names = [variable.name for variable in self.variables]
        combinations = itertools.product(*(variable.values for variable in self.variables))
        self.states = [dict(zip(self.names, values, strict=True)) for values in combinations]
        self.turning = rng.choice(self.variables)
        self.end = rng.choice(self.states) if rng.random() < 0.2 else None
        self.start = rng.choice([s for s in self.states if s != self.end]) if rng.random() < 0.15 else None
        self.rng = rng
        self.actions, self.conditions, self.replaceable, self.instant = {}, {}, [], set()

    def describe_action(self, name):
        rng = self.rng
        if name not in self.actions:
            changed = rng.sample(self.variables, rng.randint(0, 1))
            self.actions[name] = Action(
                needs=random_test(rng, self.variables) if rng.random() < 0.2 else None,
                reward=rng.randint(-3, 2),
                bonus=rng.randint(3, 9),
                bonus_when=random_test(rng, self.variables),
                sets={variable.name: rng.choice(variable.values) for variable in changed},
            )

    def describe_condition(self, name, test=None):
        if name not in self.conditions:
            self.conditions[name] = test or random_test(self.rng, self.variables)
            if self.rng.random() < 0.5:
                self.replaceable.append(name)

    @property
    def starts(self):
        return [self.start] if self.start else [state for state in self.states if state != self.end]

    @property
    def unspellable(self):
        """Its names and texts that some engine's script cannot hold."""
        texts = [value for variable in self.variables for value in variable.values if value in UNSPELLABLE]
        return [name for name in self.names if name in ODD_NAMES] + texts

    def is_available(self, name, state):
        needs = self.actions[name].needs
        return needs is None or needs.holds(state)

    def step(self, name, state):
        """The reward and the next state. `name` is None for a tick that ran no action."""
        reward, after = 0, dict(state)
        if name is not None:
            action = self.actions[name]
            reward = action.reward + (action.bonus if action.bonus_when.holds(state) else 0)
            after |= action.sets
        turning, values = self.turning.name, self.turning.values
        after[turning] = values[(values.index(after[turning]) + 1) % len(values)]
        return reward, after

    def toml(self):
        lines = [f"discount = {DISCOUNT}", f"replace = {quoted(self.replaceable)}"]
        lines.append(f"instant = {quoted(sorted(self.instant))}")
        for key, state in (("start", self.start), ("end", self.end)):
            if state:
                lines.append(
                    f"{key} = {quoted(' && '.join(f'{k} == {literal(v)}' for k, v in state.items()))}"
                )
        lines.append("[variables]")
        lines += [f"{quoted(variable.name)} = {variable.declaration}" for variable in self.variables]
        lines.append("[conditions]")
        lines += [f"{quoted(name)} = {quoted(test.text)}" for name, test in self.conditions.items()]
        lines += [f"[actions.{quoted(name)}]\n{action.toml()}" for name, action in self.actions.items()]
        name, values = self.turning.name, [literal(value) for value in self.turning.values]
        following = values[0]
        for value, after in itertools.pairwise(values):
            following = f"{name} == {value} ? {after} : ({following})"
        lines.append(f"[[events]]\nset = {{ {quoted(name)} = {quoted(following)} }}")
        return "\n".join(lines) + "\n"
