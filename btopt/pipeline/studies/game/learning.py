"""Learning in the user's own loop: batches of episodes are played from a frozen policy, and then taught.

The batches do not depend on the number of jobs, and so neither does what is learned.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from btopt.decisions.index import QTableIndex, ranks
from btopt.domain.observations import Observer
from btopt.evaluate.rollouts import SeedStream, horizon, ticket
from btopt.learn.agent import Agent
from btopt.learn.replay import END, ReplayBuffer
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.pipeline.studies.game.playing import Explorer, Trip
from btopt.simulators.game.episode import GameSource
from btopt.simulators.game.override import NONE, Outcome
from btopt.simulators.game.selectors import SelectorGroup
from btopt.simulators.jobs import Jobs
from btopt.tree.branches import branch_name
from btopt.tree.nodes import Node

FRAMES = 200_000
"""How many frames learning takes at most, unless it is given a number."""
ENOUGH_TRIES = 150
"""Without a number, it also stops once each choice has had so many on average."""
_SMALLEST_BATCH = 8
_DRAWS = 2
"""How many of the learner's choices in each state a batch is given."""


class GameLearning:
    def __init__(
        self,
        source: GameSource,
        root: Node,
        panels: Sequence[SelectorGroup],
        observer: Observer,
        options: Options,
        jobs: Jobs,
        spent: int,
    ) -> None:
        """`spent` is the number of frames that went before."""
        self.source, self.root, self.panels, self.observer = source, root, panels, observer
        self.options, self.jobs = options, jobs
        self.agent = Agent(
            source.discount,
            options.learner,
            seed=options.seed,
            steps=2**62,
            settings=options.settings,
            progress=jobs.progress,
        )
        self.journal, self.frames, self.episodes, self._longest = ReplayBuffer(), spent, 0, 1
        self.decisions: dict[tuple[int, int, int], int] = {}
        """By their panel, holder and state."""
        self.outcomes: dict[Outcome, int] = {}
        self.shown: list[int] = []
        """The outcome of each of the journal's steps."""
        self._choices = [[NONE, *(unit.number for unit in panel.units)] for panel in panels]

    def run(self, steps: int | None) -> None:
        """Learn from at most so many more frames, or for as long as it seems worth it."""
        first, last = self.frames, FRAMES if steps is None else self.frames + steps
        while self.frames < last and not self.agent.finished and not (steps is None and self._has_enough()):
            size = min(max(self.episodes // 3, _SMALLEST_BATCH), (last - self.frames) // self._longest)
            limit = horizon(self.source.discount)
            if steps is None:
                size = max(size, _SMALLEST_BATCH)
            else:
                size = max(size if self.episodes else min(size, steps // limit), 1)
                limit = min(limit, (last - self.frames) // size)
            tickets = [ticket(self.options.seed, SeedStream.learning, self.episodes + n) for n in range(size)]
            for trip in self.jobs.each(self._explorer(limit), tickets):
                self._teach(trip)
                task = f"Learning: {self.frames - first:,} frames, {len(self.observer):,} states"
                self.jobs.progress(task, min((self.frames - first) / (last - first), 1))

    def _has_enough(self) -> bool:
        if not any(option.is_gated for panel in self.panels for option in panel.options):
            return len(self.journal) > 0
        return self.episodes >= 300 and len(self.journal) >= ENOUGH_TRIES * self.agent.first[-1]

    def _explorer(self, limit: int) -> Explorer:
        agent, keys = self.agent, self.observer.keys()
        advice = {
            (panel, holder, keys[state]): tuple(
                self._choices[panel][agent.choose(decision) - agent.first[decision]] for _ in range(_DRAWS)
            )
            for (panel, holder, state), decision in self.decisions.items()
        }
        observer = self.observer.unnumbered()
        return Explorer(self.source, self.root, self.panels, observer, advice, agent.discount, limit)

    def _teach(self, trip: Trip) -> None:
        agent, marks, choices = self.agent, trip.marks, self._choices[trip.panel]
        met = [self._decision(trip.panel, m.holder, self.observer.number_of(m.state)) for m in marks]
        ends = [*(mark.frame for mark in marks[1:]), trip.frames]
        followers = [*met[1:], *[END] * trip.done]  # Nothing is known of a step that was cut off.
        for mark, at, after, reward, end in zip(marks, met, followers, trip.rewards, ends, strict=False):
            pair = agent.first[at] + choices.index(mark.preferred)
            self.shown.append(self.outcomes.setdefault(mark.outcome, len(self.outcomes)))
            self.journal.teach(agent, pair, reward, after, end - mark.frame, self.episodes)
        agent.end_episode()
        self.frames, self.episodes = self.frames + trip.frames, self.episodes + 1
        self._longest = max(self._longest, trip.frames)

    def _decision(self, panel: int, holder: int, state: int) -> int:
        if (key := (panel, holder, state)) not in self.decisions:
            self.decisions[key] = self.agent.add_decision(len(self._choices[panel]))
        return self.decisions[key]

    def learned(self, notes: dict[str, str]) -> Checkpoint | None:
        """`notes` are saved with it."""
        if not len(self.journal):
            return None
        places = {place: n for n, place in enumerate(dict.fromkeys(key[:2] for key in self.decisions))}
        offsets = np.cumsum([0, *map(len, self._choices)])
        layout = QTableIndex(
            self.observer.states(),
            tuple(self._place_label(*place) for place in places),
            tuple(self._label(panel, unit) for panel, units in enumerate(self._choices) for unit in units),
            np.array([places[key[:2]] for key in self.decisions]),
            np.array([state for _, _, state in self.decisions]),
            np.array(self.agent.first),
            np.concatenate([np.arange(offsets[panel], offsets[panel + 1]) for panel, _, _ in self.decisions]),
        )
        played = self.journal.columns() | notes
        played |= {
            "observer": self.observer.to_text(),
            "decisions": np.array(list(self.decisions)),
            "outcomes": json.dumps(list(self.outcomes)),
            "outcome": np.array(self.shown[: len(played["pair"])]),
            "episodes": np.array([self.episodes, self._longest]),
        }
        table = replace(self.agent.table(), steps=self.frames)
        return Checkpoint(layout, table, {name: np.asarray(value) for name, value in played.items()})

    def resume(self, earlier: Checkpoint) -> None:
        played = earlier.played
        for panel, holder, state in played["decisions"].tolist():
            self._decision(panel, holder, range(len(self.observer))[state])
        self.outcomes = {Outcome(*map(int, o)): n for n, o in enumerate(json.loads(str(played["outcomes"])))}
        self.shown = [range(len(self.outcomes))[number] for number in played["outcome"].tolist()]
        self.journal, (self.episodes, self._longest) = ReplayBuffer(played), played["episodes"].tolist()
        if len(self.shown) != len(self.journal) or self._longest < 1:
            raise ValueError("outcome")
        self.journal.replay(self.agent)

    def _place_label(self, panel: int, holder: int) -> str:
        where = f"selector {ranks(self.panels[panel].position)}"
        return where if holder == NONE else f"{where}; {self._label(panel, holder)} running"

    def _label(self, panel: int, unit: int) -> str:
        if unit == NONE:
            return f"as written at {ranks(self.panels[panel].position)}"
        option = self.panels[panel].options[unit]
        return f"{branch_name(option.node)} at {ranks(option.position)}"
