"""The episodes of a game, as a worker plays them. Each depends on its ticket alone."""

from __future__ import annotations

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from btopt.decisions.live.panels import Panel
from btopt.decisions.live.pilot import NONE, Mark, Pilot
from btopt.errors import Location
from btopt.evaluate.episodes import Episode, Ticket, horizon
from btopt.formats.grafting import graft
from btopt.formats.overlay import parse_overlay
from btopt.tree.nodes import Node
from btopt.worlds.live.match import GameSource, Match, discounted, match_of
from btopt.worlds.live.survey import Survey, Watcher
from btopt.worlds.observing import Key, Observer

Advice = Mapping[tuple[int, int, Key], tuple[int, ...]]
"""For a panel, its holder and a state: some units that the learner would prefer there."""

WHIM = 0.1
"""The chance, at each choice, of trying a unit at random."""
_LONGEST_WHIM = 100
_parsed = lru_cache(maxsize=4)(partial(parse_overlay, location=Location("overlay.json")))


def play(source: GameSource, overlay: str | None, tickets: Sequence[Ticket]) -> Iterator[Episode]:
    """With the tree as the game builds it, or with that overlay applied."""
    for ticket in tickets:
        with match_of(source, str(ticket), ticket.seed) as match:
            if overlay is not None:
                graft(match.root, partial(_parsed, overlay), match.game.observe)
            match.play(horizon(source.discount))
        yield Episode(discounted(match.rewards, source.discount), sum(match.rewards), len(match.rewards))


def watch(
    source: GameSource, root: Node, panels: Sequence[Panel], limit: int, tickets: Sequence[Ticket]
) -> Iterator[Survey]:
    """The input's own play or, with `panels`, play that strays from it at random."""
    for ticket in tickets:
        with match_of(source, str(ticket), ticket.seed) as match:
            survey = Watcher(match, root).survey
            for number, panel in enumerate(panels):
                whims = _Whims(number, panel, {}, ticket.seed + number)
                Pilot(match, root, panel, lambda: (len(match.rewards),), whims.prefer)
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
    panels: Sequence[Panel]
    observer: Observer
    advice: Advice
    discount: float
    limit: int

    def __call__(self, tickets: Sequence[Ticket]) -> Iterator[Trip]:
        keys: dict[Hashable, Key] = {}
        for ticket in tickets:
            turn, number = divmod(ticket.number, len(self.panels))
            advice = self.advice if turn % 3 else {}  # Much of the evidence should lie near the input's play.
            whims = _Whims(number, self.panels[number], advice, ticket.seed)
            with match_of(self.source, str(ticket), ticket.seed) as match:
                look = partial(self._look, match, keys)
                marks = Pilot(match, self.root, self.panels[number], look, whims.prefer).marks
                match.play(self.limit)
            ends = [*(mark.frame for mark in marks[1:]), len(match.rewards)]
            spans = (match.rewards[mark.frame : end] for mark, end in zip(marks, ends, strict=False))
            rewards = [discounted(span, self.discount) for span in spans]
            yield Trip(number, marks, rewards, len(match.rewards), match.done)

    def _look(self, match: Match, keys: dict[Hashable, Key]) -> Key:
        observation = match.game.observe()
        try:
            return keys[self.observer.glance(observation)]
        except (LookupError, TypeError, AttributeError):  # New, or not an observation at all.
            key = self.observer.key(observation)
            keys[self.observer.glance(observation)] = key
            return key


class _Whims:
    """Follows the advice, or else the input, but now and then holds to a random unit for a while."""

    def __init__(self, number: int, panel: Panel, advice: Advice, seed: int) -> None:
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
