"""`btopt diff --world`: where two trees act differently, and what that is worth."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from btopt.analysis.logic import StateSet, SymbolicLogic, TableLogic
from btopt.analysis.regions import TooTangledError
from btopt.analysis.ways import first_actions
from btopt.commands.subject import logic_in, open_subject
from btopt.decisions.table import TransitionTable
from btopt.errors import InputError
from btopt.evaluate.rollouts import SeedStream, paired_verdict, ticket
from btopt.expressions.printer import to_text
from btopt.formats.document import Document
from btopt.methods.formulas import short_formula
from btopt.pipeline.inputs import open_study
from btopt.pipeline.options import Options
from btopt.pipeline.studies.played import PlayedStudy
from btopt.pipeline.studies.study import Study
from btopt.progress import silent
from btopt.tree.nodes import Tree
from btopt.tree.wording import shortened

EPISODES = 200
MOST_SITUATIONS = 20
_MOST_FITTED = 5000
"""A formula is fitted to so many states on each side, and then to those that it gets wrong."""
_ROUNDS = 4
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
            where = f"{'roughly ' * (not each.exact)}where `{shortened(each.where, _LONGEST)}`"
            example = f", such as {each.example}" if each.example and len(each.where) > _LONGEST else ""
            yield f"{each.new or 'No action'} instead of {each.old or 'no action'} {where}{count}{example}."
        if self.more_situations:
            yield f"And {self.more_situations} more situations."
        if not self.situations:
            yield "In every state, a fresh tick starts with the same action in both."


def contrast(
    old: object,
    new: object,
    world: object,
    *,
    kinds: Mapping[str, str] | None = None,
    models: Iterable[Path] = (),
    seed: int = 0,
    episodes: int | None = None,
) -> Contrast:
    before, loaded = open_subject(old, world, kinds, models)
    after, _ = open_subject(new, loaded, kinds, models)
    options = Options(seed=seed, episodes=episodes)
    studies = [open_study(document, loaded, options, silent) for document in (before, after)]
    trees = [study.bind(study.document) for study in studies]
    logic = logic_in(studies[0], loaded, [tree.root for tree in trees])
    try:
        was, now = (_by_action(tree, logic) for tree in trees)
        pairs = [(a, b, both) for a in was for b in now if a != b and (both := was[a] & now[b]).any()]
        if isinstance(logic, TableLogic):
            pairs.sort(key=lambda pair: -np.count_nonzero(pair[2]))
        situations = [_situation(*pair, logic, loaded) for pair in pairs[:MOST_SITUATIONS]]
    except (TooTangledError, RecursionError):
        raise InputError("the trees' tests combine in too many ways to compare. Leave out --world.") from None
    count = int(np.count_nonzero(logic.everything)) if isinstance(logic, TableLogic) else None
    values, interval, evidence = _returns(studies, after)
    return Contrast(
        *values, values[1] - values[0], interval, evidence, situations, len(pairs[MOST_SITUATIONS:]), count
    )


def _by_action(tree: Tree, logic: TableLogic | SymbolicLogic) -> dict[str | None, StateSet]:
    found: dict[str | None, StateSet] = {}
    for leaf, states in first_actions(tree, logic).items():
        name = None if leaf is None else logic.action(tree.root.at(leaf))
        found[name] = found[name] | states if name in found else states
    return found


def _situation(
    old: str | None,
    new: str | None,
    states: StateSet,
    logic: TableLogic | SymbolicLogic,
    world: TransitionTable,
) -> Situation:
    if isinstance(logic, SymbolicLogic):
        where = to_text(logic.formula(states))
        return Situation(old, new, where, "..." not in where, None, logic.example(states))
    fitted, wrong = np.zeros_like(states), world.possible
    for _ in range(_ROUNDS):
        for side in map(np.flatnonzero, (wrong & states, wrong & ~states)):
            fitted[np.random.default_rng(0).choice(side, min(len(side), _MOST_FITTED), replace=False)] = True
        formula = short_formula(world.states, fitted & states, fitted & ~states)
        if not (wrong := world.possible & (world.states.holds(formula) != states)).any():
            break
    count = int(np.count_nonzero(states))
    return Situation(old, new, to_text(formula), not wrong.any(), count, logic.example(states))


def _returns(
    studies: list[Study], new: Document
) -> tuple[tuple[float, float], tuple[float, float] | None, str]:
    study = studies[0]
    if isinstance(study, PlayedStudy):
        count = study.options.episodes or EPISODES
        tickets = [ticket(study.options.seed, SeedStream.verification, number) for number in range(count)]
        played = (
            study.jobs.map(study.player(document), tickets, "Playing") for document in (study.document, new)
        )
        verdict = paired_verdict(*played)
        return (
            (verdict.before.value, verdict.after.value),
            verdict.interval,
            f"over {count:,} pairs of episodes",
        )
    before, after = (study.score() for study in studies)
    return (
        (before.value, after.value),
        None,
        "estimated from the logs" if before.interval else "computed exactly",
    )
