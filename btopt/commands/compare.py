"""`btopt diff --world`: where two trees act differently, and what that is worth."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from btopt.analysis.alternatives import first_actions
from btopt.analysis.logic import StateSet, SymbolicLogic
from btopt.analysis.regions import TooTangledError
from btopt.domain.formulas import short_formula
from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.options import Options
from btopt.tree.nodes import Tree
from btopt.tree.wording import shortened
from btopt.worlds.load import load_both

EPISODES = 200
MOST_SITUATIONS = 20
_LONGEST = 200


@dataclass(frozen=True)
class Situation:
    """Where a fresh tick starts with one action in the old tree, and with another in the new."""

    old: str | None
    new: str | None
    where: str
    exact: bool
    """False where the expression is only close, or is cut short."""
    states: int | None
    example: str | None


@dataclass(frozen=True)
class Contrast:
    """The returns of two trees, and where they act differently."""

    before: float
    after: float
    gain: float
    gain_interval: tuple[float, float] | None
    evidence: str
    situations: list[Situation]
    more_situations: int
    states: int | None
    """How many are possible, where the world lists them."""

    def sentences(self) -> Iterator[str]:
        spread = "; 95% interval {:+.4g} to {:+.4g}".format(*self.gain_interval) if self.gain_interval else ""
        yield f"Return {self.before:.6g} → {self.after:.6g} ({self.gain:+.4g}, {self.evidence}{spread})."
        for each in self.situations:
            count = f" ({each.states:,} of {self.states:,} states)" if each.states else ""
            where = f"{'' if each.exact else 'roughly '}where `{shortened(each.where, _LONGEST)}`"
            example = f", such as {each.example}" if each.example and len(each.where) > _LONGEST else ""
            yield f"{each.new or 'No action'} instead of {each.old or 'no action'} {where}{count}{example}."
        if self.more_situations:
            yield f"And {self.more_situations} more situations."
        if not self.situations:
            yield "In every state, a fresh tick starts with the same action in both."


def contrast(old: object, new: object, source: object, options: Options) -> Contrast:
    """The two trees in the world `source`."""
    before, world = load_both(old, source, replace(options, episodes=options.episodes or EPISODES))
    after = options.read_tree(new, world.vocabulary.kinds)
    with closing(world):
        logic = world.logic([before, after])
        try:
            was, now = (_by_action(world.bind(document), logic) for document in (before, after))
            pairs = [(a, b, both) for a in was for b in now if a != b and (both := was[a] & now[b]).any()]
            pairs.sort(key=lambda pair: -(_count(pair[2]) or 0))
            situations = [_situation(*pair, logic) for pair in pairs[:MOST_SITUATIONS]]
        except (TooTangledError, RecursionError):
            raise InputError(
                "the trees' tests combine in too many ways to compare. Leave out --world."
            ) from None
        comparison = world.compare(before, after)
    return Contrast(
        before=comparison.before.value,
        after=comparison.after.value,
        gain=comparison.gain,
        gain_interval=comparison.interval,
        evidence=comparison.evidence,
        situations=situations,
        more_situations=len(pairs[MOST_SITUATIONS:]),
        states=_count(logic.everything),
    )


def _count(states: StateSet) -> int | None:
    return int(np.count_nonzero(states)) if isinstance(states, np.ndarray) else None


def _by_action(tree: Tree, logic: Any) -> dict[str | None, StateSet]:
    found: dict[str | None, StateSet] = {}
    for leaf, states in first_actions(tree, logic).items():
        name = None if leaf is None else logic.action(tree.root.at(leaf))
        found[name] = found[name] | states if name in found else states
    return found


def _situation(old: str | None, new: str | None, states: StateSet, logic: Any) -> Situation:
    if isinstance(logic, SymbolicLogic):
        where = to_text(logic.formula(states))
        return Situation(old, new, where, "..." not in where, None, logic.example(states))
    possible, all_states = logic.everything, logic._facts.states
    fitted, wrong = np.zeros_like(states), possible
    for _ in range(4):
        for side in map(np.flatnonzero, (wrong & states, wrong & ~states)):
            fitted[np.random.default_rng(0).choice(side, min(len(side), 5000), replace=False)] = True
        formula = short_formula(all_states, fitted & states, fitted & ~states)
        if not (wrong := possible & (all_states.holds(formula) != states)).any():
            break
    is_exact = not wrong.any()
    return Situation(old, new, to_text(formula), is_exact, _count(states), logic.example(states))
