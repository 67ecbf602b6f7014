"""Learning one step at a time, in a world that can only be played."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

import numpy as np

from btopt.decisions.mdp import Floats, Mdp
from btopt.errors import InputError
from btopt.learn import counts
from btopt.learn.compiled import announcing, prepared
from btopt.learn.evidence import Evidence
from btopt.learn.memory import DECISION, END, PAIR, Memory, Records, configure, new_run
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
_GROWING = ("decisions", "pairs", "outcomes", "links")
"""The arrays with room to spare. The run counts how much of each is in use."""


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
        self.learner, self._settings = (
            learner,
            settings_of(learner, settings).over(Settings(discount=discount)),
        )
        self.discount = float(self._settings.discount or discount)
        self.steps, self.last_step = 0, MOST_STEPS if steps is None else steps
        self.finished = self.last_step == 0
        """Whether learning should stop: it has learned enough, or its steps or episodes are used up."""
        self._has_budget, self._progress, self._rule = steps is not None, progress, StopRule(seed, is_coarse)
        self._curve: list[tuple[int, float]] = []
        self._lengths: list[int] = []
        self._length, self._return, self._in_episode = 0, 0.0, False
        self._reviewed_reward = 0.0
        self._starts, self._values = np.zeros(0), np.zeros(0)
        """How often each decision began an episode, and its value at the last review."""
        self.first = [0]
        """Decision d offers the pairs `first[d]:first[d + 1]`."""

        run = new_run(seed)
        arrays = (np.zeros(0, kind) for kind in (DECISION, PAIR, counts.OUTCOME, np.uint32))
        self._memory = Memory._make((run, *arrays, configure(run, self._settings, self.discount, EFFORT)))
        self._run = run[0]
        with announcing(progress):
            self._choose = prepared(counts.choose, self._memory, 0)
            self._observe = prepared(counts.observe, self._memory, 0, 0.0, 0, 0)
            self._reconsider = prepared(counts.reconsider, self._memory)
            self._end_episode = prepared(counts.end_episode, run)

    @property
    def converged(self) -> bool:
        return self._rule.settled

    def add_decision(self, choices: int) -> int:
        """The number of a new decision that offers so many choices."""
        if choices < 1:
            raise ValueError("a decision needs at least one choice")
        decision, first, run = len(self.first) - 1, self.first[-1], self._run
        self.first.append(first + choices)
        run["decisions"], run["pairs"], run["untried"] = (
            decision + 1,
            first + choices,
            run["untried"] + choices,
        )
        self._make_room()
        hope = run["ceiling"] if run["optimism"] else self._settings.initial_q or 0.0
        record, pairs = self._memory.decisions[decision], self._memory.pairs[first : first + choices]
        record["first"], record["choices"], record["value"], record["announced"] = first, choices, hope, hope
        pairs["owner"], pairs["q"] = decision, hope
        return decision

    def choose(self, decision: int) -> int:
        """The pair to try."""
        if not 0 <= decision < len(self.first) - 1:
            raise IndexError(f"there is no decision {decision}")
        return self._choose(self._memory, decision)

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
            raise InputError(
                f"a reward must be a number between -{MAX_REWARD:g} and {MAX_REWARD:g}, not {reward}."
            )
        if not self._in_episode:
            self._in_episode = True
            start = bisect(self.first, pair) - 1
            self._starts[start] += 1
            self._rule.note_start(start, is_new=self._memory.decisions[start]["visits"] == 0)
        room = self._observe(self._memory, pair, reward, END if following is None else following, steps)
        self._return += self.discount**self._length * reward
        self.steps += steps
        self._length += steps
        if room < 2 * decisions:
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
            self._length, self._return, self._in_episode = 0, 0.0, False
            self._end_episode(self._memory.run)
            self.finished |= len(self._lengths) >= (self._settings.episodes or inf)

    def model(self) -> Mdp:
        """The process that the counts describe. An untried pair ends it, for the least possible value."""
        return self._evidence().model

    def table(self) -> QTable:
        """What has been learned so far. Learning can go on."""
        evidence = self._evidence()
        q = self._estimate(evidence)
        known = evidence.known if self._settings.planning != "none" else evidence.visits >= SAMPLES
        curve = (*self._curve, (self.steps, float(evidence.model.start @ evidence.model.best(q))))
        lengths = np.array(self._lengths, np.int64)
        return QTable(q, evidence.visits, known, self.learner, self.steps, self.converged, curve, lengths)

    def _evidence(self) -> Evidence:
        count = len(self.first) - 1
        with self._solving():
            return Evidence(self._memory, self._starts[:count], self._values[:count])

    @contextmanager
    def _solving(self) -> Iterator[None]:
        try:
            with announcing(self._progress):
                yield
        except Interrupted:  # The solver's table is not this agent's.
            raise KeyboardInterrupt from None

    def _estimate(self, evidence: Evidence) -> Floats:
        """A planner's own Q holds bonuses and pending updates, so it answers with the solved counts."""
        settings = self._settings
        if settings.planning != "none" and (settings.finish or settings.optimism or settings.curiosity != 0):
            return evidence.q
        return self._memory.pairs["q"][: len(evidence.q)].copy()

    def _review(self) -> None:
        """Now and then, and when rewards outgrow their scale: try the stop rule, and rescale exploration."""
        evidence, run = self._evidence(), self._run
        if self.steps >= self._rule.next_review:
            self._judge(evidence)
        pairs, untried = self._memory.pairs[: len(evidence.q)], evidence.visits == 0
        self._values[: len(evidence.values)], pairs["noise"] = evidence.values, evidence.noise
        self._reviewed_reward = float(run["largest_reward"])
        run["ceiling"] = evidence.wild_hope if self._rule.stalled and untried.any() else evidence.ceiling
        if self._settings.planning != "none":
            run["threshold"] = THRESHOLD * evidence.ceiling
            if self._settings.temperature is None:  # Warm enough to share tries among near equals.
                run["first_temperature"] = 2 * np.average(evidence.errors, weights=evidence.visits)
        if run["optimism"]:
            pairs["q"][untried] = run["ceiling"]
            self._reconsider(self._memory)

    def _judge(self, evidence: Evidence) -> None:
        model, q = evidence.model, self._estimate(evidence)
        self._curve.append((self.steps, float(model.start @ model.best(q))))
        with self._solving():
            self._rule.review(self.steps, evidence, model.greedy(q))
        # Steps that were granted are given up only when sure, and never if the world is expected to change.
        gives_up = self._rule.sure and self._settings.curiosity == 0
        self.finished = not self._settings.episodes and (gives_up if self._has_budget else self.converged)

    def _make_room(self) -> None:
        """Enough for what is in use, and for the longest span to double."""
        memory, decisions = self._memory, len(self.first) - 1
        if decisions > len(memory.decisions):
            self._starts, self._values = _grown(self._starts, decisions), _grown(self._values, decisions)
        for name, spare in zip(_GROWING, (0, 0, 2 * decisions, 2 * decisions), strict=True):
            if (needed := self._run[name] + spare) > len(getattr(memory, name)):
                self._memory = self._memory._replace(**{name: _grown(getattr(memory, name), needed)})


def _grown(entries: Records, needed: int) -> Records:
    larger = np.zeros(2 * needed, entries.dtype)
    larger[: len(entries)] = entries
    return larger
