"""The episodes of a game, as a worker plays them. Each depends on its ticket alone."""

from __future__ import annotations

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from btopt.domain.observations import Key, Observer
from btopt.errors import Location
from btopt.evaluate.rollouts import Episode, EpisodeSeed, horizon
from btopt.formats.python.grafting import graft
from btopt.formats.python.overlay import parse_overlay
from btopt.simulators.game.episode import GameEpisode, GameSource, discounted, run_episode
from btopt.simulators.game.override import NONE, BranchOverride, Mark
from btopt.simulators.game.profiler import LeafProfile, LeafProfiler
from btopt.simulators.game.selectors import SelectorGroup
from btopt.tree.nodes import Node

Advice = Mapping[tuple[int, int, Key], tuple[int, ...]]
"""For a panel, its holder and a state: some units that the learner would prefer there."""

WHIM = 0.1
"""The chance, at each choice, of trying a unit at random."""
_LONGEST_WHIM = 100
_parsed = lru_cache(maxsize=4)(partial(parse_overlay, location=Location("overlay.json")))


def play(source: GameSource, overlay: str | None, tickets: Sequence[EpisodeSeed]) -> Iterator[Episode]:
    """With the tree as the game builds it, or with that overlay applied."""
    for ticket in tickets:
        with run_episode(source, str(ticket), ticket.seed) as match:
            if overlay is not None:
                graft(match.root, partial(_parsed, overlay), match.game.observe)
            match.play(horizon(source.discount))
        yield Episode(discounted(match.rewards, source.discount), sum(match.rewards), len(match.rewards))


def watch(
    source: GameSource,
    root: Node,
    panels: Sequence[SelectorGroup],
    limit: int,
    tickets: Sequence[EpisodeSeed],
) -> Iterator[LeafProfile]:
    """The input's own play or, with `panels`, play that strays from it at random."""
    for ticket in tickets:
        with run_episode(source, str(ticket), ticket.seed) as match:
            survey = LeafProfiler(match, root).survey
            for number, panel in enumerate(panels):
                whims = _Whims(number, panel, {}, ticket.seed + number)
                BranchOverride(match, root, panel, lambda: (len(match.rewards),), whims.prefer)
            match.play(limit)
        survey.frames = len(match.rewards)
        yield survey


class Trip(NamedTuple):
    """One episode of learning, in which one panel was steered."""

    panel: int
    marks: list[Mark]
    rewards: list[float]
    """From each mark to the next, discounted to the first frame."""
    frames: int
    done: bool


@dataclass(frozen=True)
class Explorer:
    """A learner's policy, frozen for one batch of episodes."""

    source: GameSource
    root: Node
    panels: Sequence[SelectorGroup]
    observer: Observer
    advice: Advice
    discount: float
    limit: int

    def __call__(self, tickets: Sequence[EpisodeSeed]) -> Iterator[Trip]:
        keys: dict[Hashable, Key] = {}
        for ticket in tickets:
            turn, number = divmod(ticket.number, len(self.panels))
            advice = self.advice if turn % 3 else {}  # Much of the evidence should lie near the input's play.
            whims = _Whims(number, self.panels[number], advice, ticket.seed)
            with run_episode(self.source, str(ticket), ticket.seed) as match:
                look = partial(self._look, match, keys)
                marks = BranchOverride(match, self.root, self.panels[number], look, whims.prefer).marks
                match.play(self.limit)
            ends = [*(mark.frame for mark in marks[1:]), len(match.rewards)]
            spans = (match.rewards[mark.frame : end] for mark, end in zip(marks, ends, strict=False))
            rewards = [discounted(span, self.discount) for span in spans]
            yield Trip(number, marks, rewards, len(match.rewards), match.done)

    def _look(self, match: GameEpisode, keys: dict[Hashable, Key]) -> Key:
        observation = match.game.observe()
        try:
            return keys[self.observer.glance(observation)]
        except (LookupError, TypeError, AttributeError):  # New, or not an observation at all.
            key = self.observer.key(observation)
            keys[self.observer.glance(observation)] = key
            return key


class _Whims:
    """Follows the advice, or else the input, but now and then holds to a random unit for a while."""

    def __init__(self, number: int, panel: SelectorGroup, advice: Advice, seed: int) -> None:
        self._number, self._advice, self._random = number, advice, random.Random(f"whims {seed}").random
        self._units = [unit.number for unit in panel.units]
        self._unit, self._until = NONE, 0

    def prefer(self, state: Key, holder: int, frame: int) -> int:
        draw = self._random
        if frame >= self._until and draw() < WHIM:
            self._unit = self._units[int(draw() * len(self._units))]
            self._until = frame + int(_LONGEST_WHIM ** (draw() * draw() ** 0.5))
        if frame < self._until:
            return self._unit
        advised = self._advice.get((self._number, holder, state))
        return advised[int(draw() * len(advised))] if advised else NONE
