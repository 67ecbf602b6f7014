"""Learning one step at a time, in a world that can only be played."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

import numpy as np

from btopt.domain.arrays import Floats
from btopt.errors import InputError
from btopt.learn.compiled import announcing, prepared
from btopt.learn.evidence import SolvedCounts
from btopt.learn.kernels import counts
from btopt.learn.kernels.state import END, empty_state
from btopt.learn.qtable import Interrupted, QTable
from btopt.learn.settings import SAMPLES, Settings, check_run, settings_of
from btopt.learn.stopping import StopRule
from btopt.progress import Progress, silent

EFFORT = 200
"""The outcomes that planning reads for each step, by default."""
MOST_STEPS = 1_000_000
"""Where learning gives up on converging, unless it is given a number of steps."""
THRESHOLD = 1e-4
"""The least change in a value that is passed on, as a share of the ceiling."""
MAX_REWARD = 1e100


class Agent:
    """A learner whose caller plays the world, and numbers its decisions as they are met.

        while not agent.finished:
            pair = agent.choose(decision)             # the choice is pair - agent.first[decision]
            ...                                       # play it, and `add_decision` if the next is new
            agent.update(pair, reward, following)     # None if the episode has terminated
            ...                                       # `end_episode` if it has, or was cut off

    `steps` caps learning. `is_coarse` says that one decision stands for many states, as with bins.
    """

    def __init__(
        self,
        discount: float,
        learner: str = "dp-samq",
        *,
        seed: int = 0,
        steps: int | None = None,
        settings: Settings | None = None,
        is_coarse: bool = False,
        progress: Progress = silent,
    ) -> None:
        check_run(seed, steps)
        self.learner = learner
        self._settings = settings_of(learner, settings).over(Settings(discount=discount))
        self.discount = float(self._settings.discount or discount)
        self.steps = 0
        self.last_step = MOST_STEPS if steps is None else steps
        self.finished = self.last_step == 0
        """Whether learning should stop: it has learned enough, or its steps or episodes are used up."""
        self.first = [0]
        """Decision d offers the pairs `first[d]:first[d + 1]`."""
        self._has_budget = steps is not None
        self._progress = progress
        self._rule = StopRule(seed, is_coarse)
        self._curve: list[tuple[int, float]] = []
        self._lengths: list[int] = []
        self._in_episode = False
        self._length = 0
        self._return = self._reviewed_reward = 0.0
        self._starts, self._values = np.zeros(0), np.zeros(0)
        """How often each decision began an episode, and its value at the last review."""
        self._state = empty_state(self._settings, self.discount, EFFORT, seed)
        self._run = self._state.counters
        self._room = 0
        """How many more outcomes and links the arrays can hold."""
        with announcing(progress):
            self._add_decision = prepared(counts.add_decision, self._state, 0, 0.0)
            self._choose = prepared(counts.choose, self._state, 0)
            self._observe = prepared(counts.observe, self._state, 0, 0.0, 0, 0)
            self._reconsider = prepared(counts.reconsider, self._state)
            self._end_episode = prepared(counts.end_episode, self._state.run)

    @property
    def converged(self) -> bool:
        """Whether the stop rule holds."""
        return self._rule.settled

    def add_decision(self, choices: int) -> int:
        """The number of a new decision that offers so many choices."""
        if choices < 1:
            raise ValueError("a decision needs at least one choice")
        decision = len(self.first) - 1
        self.first.append(self.first[-1] + choices)
        self._make_room()
        self._add_decision(self._state, choices, self._settings.initial_q or 0.0)
        return decision

    def choose(self, decision: int) -> int:
        """The pair to try."""
        if not 0 <= decision < len(self.first) - 1:
            raise IndexError(f"there is no decision {decision}")
        return self._choose(self._state, decision)

    def update(self, pair: int, reward: float, following: int | None, steps: int = 1) -> None:
        """Learn that `pair` lasted so many `steps` and paid `reward`, discounted to the first of them.

        `following` is the next decision, even if the episode is cut off there, or None if it terminated.
        """
        decisions = len(self.first) - 1
        if not (
            0 <= pair < self.first[-1] and steps >= 0 and (following is None or 0 <= following < decisions)
        ):
            raise IndexError(f"pair {pair} cannot lead to decision {following} in {steps} steps")
        if not abs(reward) <= MAX_REWARD:
            raise InputError(f"a reward must be a number within ±{MAX_REWARD:g}, not {reward}.")
        if not self._in_episode:
            self._in_episode = True
            start = bisect(self.first, pair) - 1
            self._starts[start] += 1
            self._rule.note_start(start, is_new=self._state.decisions["visits"][start] == 0)
        self._room = self._observe(self._state, pair, reward, END if following is None else following, steps)
        self._return += self.discount**self._length * reward
        self.steps += steps
        self._length += steps
        if self._room < 2 * decisions:
            self._make_room()
        if self.steps >= self._rule.next_review or abs(reward) > 2 * self._reviewed_reward:
            self._review()
        if self.steps >= self.last_step:
            self.finished = True

    def end_episode(self) -> None:
        """Call when an episode has terminated or been cut off."""
        if self._in_episode:
            self._lengths.append(self._length)
            self._rule.note_episode(self.steps, self._return)
            self._in_episode = False
            self._length = 0
            self._return = 0.0
            self._end_episode(self._state.run)
            self.finished |= len(self._lengths) >= (self._settings.episodes or inf)

    def table(self) -> QTable:
        """What has been learned so far. Learning can go on."""
        evidence = self._evidence()
        q = self._estimate(evidence)
        known = evidence.known if self._settings.plans else evidence.visits >= SAMPLES
        curve = (*self._curve, (self.steps, float(evidence.model.start @ evidence.model.best(q))))
        lengths = np.array(self._lengths, np.int64)
        return QTable(q, evidence.visits, known, self.learner, self.steps, self.converged, curve, lengths)

    def _evidence(self) -> SolvedCounts:
        count = len(self.first) - 1
        with self._solving():
            return SolvedCounts(self._state, self._starts[:count], self._values[:count])

    @contextmanager
    def _solving(self) -> Iterator[None]:
        try:
            with announcing(self._progress):
                yield
        except Interrupted:  # The solver's table is not this agent's.
            raise KeyboardInterrupt from None

    def _estimate(self, evidence: SolvedCounts) -> Floats:
        """The Q to report. A planner's own holds bonuses and pending updates, so its counts are solved."""
        settings = self._settings
        if settings.plans and (settings.finish or settings.optimism or settings.curiosity != 0):
            return evidence.q
        return self._state.pairs["q"][: len(evidence.q)].copy()

    def _review(self) -> None:
        """Rescale exploration to the values found so far, and try the stop rule if that is due."""
        evidence = self._evidence()
        run = self._run
        if self.steps >= self._rule.next_review:
            self._try_stopping(evidence)
        untried = evidence.visits == 0
        pairs = self._state.pairs[: len(evidence.q)]
        pairs["noise"] = evidence.noise
        self._values[: len(evidence.values)] = evidence.values
        self._reviewed_reward = float(run.largest_reward)
        run.ceiling = evidence.optimistic_value if self._rule.stalled and untried.any() else evidence.ceiling
        if self._settings.plans:
            run.threshold = THRESHOLD * evidence.ceiling
            if self._settings.temperature is None:  # Warm enough to share tries among near equals.
                run.first_temperature = 2 * np.average(evidence.errors, weights=evidence.visits)
        if run.optimism:
            pairs["q"][untried] = run.ceiling
            self._reconsider(self._state)

    def _try_stopping(self, evidence: SolvedCounts) -> None:
        model = evidence.model
        q = self._estimate(evidence)
        self._curve.append((self.steps, float(model.start @ model.best(q))))
        with self._solving():
            self._rule.review(self.steps, evidence, model.greedy(q))
        # Steps that were granted are given up only when sure, and never if the world is expected to change.
        gives_up = self._rule.sure and self._settings.curiosity == 0
        self.finished = not self._settings.episodes and (gives_up if self._has_budget else self.converged)

    def _make_room(self) -> None:
        """Grow the arrays to hold what is in use, with room for the longest span to double."""
        state = self._state
        decisions, pairs = len(self.first) - 1, self.first[-1]
        spare = 2 * decisions
        if decisions <= len(state.decisions) and pairs <= len(state.pairs) and spare <= self._room:
            return
        self._starts, self._values = _grown(self._starts, decisions), _grown(self._values, decisions)
        outcomes = _grown(state.outcomes, self._run.outcomes + spare)
        links = _grown(state.links, self._run.links + spare)
        self._room = min(len(outcomes) - self._run.outcomes, len(links) - self._run.links)
        self._state = state._replace(
            decisions=_grown(state.decisions, decisions),
            pairs=_grown(state.pairs, pairs),
            outcomes=outcomes,
            links=links,
        )


def _grown(entries: Any, needed: int) -> Any:
    if needed <= len(entries):
        return entries
    larger = np.zeros(2 * needed, entries.dtype)
    larger[: len(entries)] = entries
    return larger
