"""A first world file for a tree: all that the tree names, with guesses to correct."""

import json
import math
import re
from collections.abc import Sequence
from itertools import pairwise

from btopt.analysis.guesses import compared_values, tests_of, with_guessed_leaves
from btopt.domain.vocabulary import leaf_name
from btopt.expressions.syntax import Expression, Value
from btopt.tree.nodes import Engine, Kind, Node, Tree
from btopt.tree.wording import printable
from btopt.worlds.declarations import NAME

MOST_STATES = 100_000
"""Past this, variables are drafted as constants, so that the draft still loads at once."""

_HEAD = """\
# A draft of the world for {name}. Check each line marked "guess", and say what each action does.
# Then run `btopt check` and `btopt optimize` on the tree.

discount = 0.95  # guess: how much the next step counts against this one
# start = "..."  # where episodes start; by default, anywhere
# end = "..."    # where they end
"""
_WRITTEN = ". The tree sets it: name each node that does, and list it under [actions]"
_EFFECTS = """\
# Each may have a test that it needs, and effects, as in:
#   needs = "ammo > 0"
#   effects = [{ chance = 0.7, set = { ammo = "ammo - 1" }, reward = 10 }]"""
_EVENTS = """\
# What happens after every step, whatever the tree does:
# [[events]]
# chance = 0.1
# set = { hp = "hp - 1" }"""


def draft(tree: Tree, name: str) -> str:
    parts = _Parts(tree)
    compared = compared_values(parts.tests)
    taken = {*compared, *parts.actions, *parts.conditions}
    flags = {}
    for condition in parts.conditions:
        flag = re.sub(
            r"\W+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", condition.partition("(")[0])
        ).lower()
        flag = flag if NAME.fullmatch(flag) else f"is_{flag}"
        flags[condition] = next(
            n for i in range(len(taken) + 1) if (n := f"{flag}_{i + 1}" if i else flag) not in taken
        )
        taken.add(flags[condition])

    written = {name for _, node in tree.root.walk() for name in node.writes}
    variables, constants, count = [], [], 1
    for variable, values in (compared | {flag: [False] for flag in flags.values()}).items():
        domain, size, first = _domain(values)
        if not NAME.fullmatch(variable):
            variables.append(f"# {printable(variable)} is read, but no variable can bear that name.")
        elif count * size > MOST_STATES:
            constants.append(f"{_key(variable)} = {first}  # guess; as a variable: {domain}")
        else:
            count *= size
            variables.append(f"{_key(variable)} = {domain}  # guess{_WRITTEN * (variable in written)}")
    if count == 1:
        variables.append('busy = "bool"  # guess: the tree reads no variable, so put your own here')
    sections = {
        "[variables]": variables,
        "[define]  # Constant, to keep the world small. Move those that matter to [variables].": constants,
        "[conditions]  # What each custom condition tests.": [
            f"{_key(condition)} = {_text(flag)}  # guess" for condition, flag in flags.items()
        ],
        '[nodes]  # How each custom control ticks: "sequence" or "selector".': [
            f'{_key(control)} = "{kind}"  # guess' for control, kind in parts.controls.items()
        ],
        _EFFECTS: [
            f"\n[actions.{_key(action)}]{note}\neffects = []" for action, note in parts.actions.items()
        ]
        or ["\n[actions.Wait]  # guess: the tree has no action\neffects = []"],
    }
    blocks = ["\n".join([title, *lines]) + "\n" for title, lines in sections.items() if lines]
    return "\n".join([_HEAD.format(name=printable(name)), *blocks, _EVENTS]) + "\n"


class _Parts:
    """What a world must describe for the tree to run in it."""

    def __init__(self, tree: Tree) -> None:
        self.actions: dict[str, str] = {}
        self.conditions: dict[str, None] = {}
        self.controls: dict[str, str] = {}
        self.tests: list[Expression] = []
        self._tree = tree
        self._visit(with_guessed_leaves(tree.root), tree.root)

    def _visit(self, node: Node, written: Node, is_last: bool = True) -> None:
        self.tests += tests_of(node)
        name = next((n for n in (node.signature, node.type) if leaf_name(n) == n), node.name)
        if self._tree.engine is Engine.PY_TREES and node.name and not node.ports:
            name = node.name
        if node.kind is Kind.CONDITION or (node.kind is Kind.CHECK and node.test is None):
            self.conditions[name] = None
        elif node.kind is Kind.ACTION or (node.kind is Kind.SUBTREE and not node.children):
            is_unclear = written.kind is Kind.LEAF and not is_last
            self.actions.setdefault(name, "  # guess: it may be a condition" * is_unclear)
        elif node.kind is Kind.UNKNOWN:
            chooses = re.search("fallback|select|recover|priorit|robin", node.type, re.IGNORECASE)
            self.controls[node.type] = "selector" if chooses else "sequence"
        for child, as_written in zip(node.children, written.children, strict=True):
            self._visit(child, as_written, child is node.children[-1])


def _domain(values: Sequence[Value]) -> tuple[str, int, str]:
    """A variable's declaration, how many values that gives it, and the first as an expression."""
    if texts := list(dict.fromkeys(value for value in values if isinstance(value, str))):
        texts += ["other"] * (len(texts) == 1 and texts != ["other"])
        first = f'"{texts[0]}"' if "'" in texts[0] else f"'{texts[0]}'"
        return f"[{', '.join(map(_text, texts))}]", len(texts), _text(first)
    if values and all(isinstance(value, bool) for value in values):
        return '"bool"', 2, "false"
    numbers = sorted({value + 0 for value in values if not isinstance(value, str) and abs(value) < 1e15}) or [
        0,
        1,
    ]
    low, high = min(0, math.floor(numbers[0]) - (numbers[0] != 0)), math.ceil(numbers[-1]) + 1
    if all(isinstance(number, int) for number in numbers) and high - low <= 20:
        return f"{{ min = {low}, max = {high} }}", high - low + 1, str(low)
    between = [round((a + b) / 2, 9) for a, b in pairwise(numbers) if b - a != 1]
    listed = sorted({low, *numbers, *(int(n) if n == int(n) else n for n in between), high})
    return str(listed), len(listed), str(low)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else _text(name)


def _text(text: str) -> str:
    """JSON's strings are TOML's, but for one character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
