"""Learning one step at a time, in a world that can only be played."""

from math import inf

import numpy as np

from btopt.decisions.mdp import Floats, Mdp
from btopt.errors import InputError
from btopt.learn import counts
from btopt.learn.compiled import announcing, prepare
from btopt.learn.evidence import Evidence
from btopt.learn.memory import DECISION, END, Memory, Records, configure, new_run
from btopt.learn.qtable import QTable
from btopt.learn.settings import SAMPLES, Settings, check_run, settings_of
from btopt.progress import Progress, silent

EFFORT = 300
"""The outcomes that planning reads for each step, by default."""
MOST_STEPS = 1_000_000
"""Where learning gives up on converging, unless it is given a number of steps."""
THRESHOLD = 1e-4
"""The least change in a value that is passed on, as a share of the ceiling."""


class Agent:
    """A learner whose caller plays the world, and numbers its decisions as they are met.

        while not agent.finished:
            pair = agent.choose(decision)             # the choice is pair - agent.first[decision]
            ...                                       # play it, and `add_decision` if the next is new
            agent.update(pair, reward, following)     # None if the episode has terminated
            ...                                       # `end_episode` if it has, or was cut off

    `resume` takes an earlier `table()`, whose decisions keep their numbers. `steps` caps the new steps.
    """

    def __init__(
        self,
        discount: float,
        learner: str = "dp-samq",
        *,
        seed: int = 0,
        steps: int | None = None,
        settings: Settings | None = None,
        resume: QTable | None = None,
        progress: Progress = silent,
    ) -> None:
        check_run(seed, steps)
        self.learner, self._settings = (
            learner,
            settings_of(learner, settings).over(Settings(discount=discount)),
        )
        self.discount = float(self._settings.discount or discount)
        self.steps: int = resume.steps if resume else 0
        self.converged = False
        self._seed, self._progress = seed, progress
        self._curve = list(resume.curve) if resume else []
        self._lengths: list[int] = resume.episodes.tolist() if resume else []
        self._first_step, self._last_step = self.steps, self.steps + (MOST_STEPS if steps is None else steps)
        self._last_episode = len(self._lengths) + (self._settings.episodes or inf)
        # A curious learner expects the world to change, so it uses all the steps that it is given.
        self._stops_early = not self._settings.episodes and (steps is None or self._settings.curiosity == 0)
        self._length, self._reviewed, self._reviewed_reward, self._sufficed = 0, self.steps, 0.0, False
        self._next_review, self._in_episode = self.steps, False

        held = _experience(resume) if resume else _blank(seed)
        self._starts, self._values = held.pop("starts"), held.pop("values")
        self._memory = Memory(**held, trace=configure(held["run"], self._settings, self.discount, EFFORT))
        self._run, decisions = held["run"][0], held["decisions"]
        self._run["queued"], decisions["place"] = 0, 0
        self.first: list[int] = [*decisions["first"].tolist(), int(self._run["pairs"])]
        """Decision d offers the pairs `first[d]:first[d + 1]`."""
        self._make_room()
        with announcing(progress):
            for kernel, *arguments in (
                (counts.choose, self._memory, 0),
                (counts.observe, self._memory, 0, 0.0, 0, 0),
                (counts.reconsider, self._memory),
                (counts.end_episode, self._memory.run),
            ):
                prepare(kernel, *arguments)

    @property
    def finished(self) -> bool:
        """Whether learning should stop: it has converged, or its steps or episodes are used up."""
        return (
            self.steps >= self._last_step
            or len(self._lengths) >= self._last_episode
            or (self.converged and self._stops_early)
        )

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
        hope = run["ceiling"] if run["optimism"] else 0.0
        record, pairs = self._memory.decisions[decision], self._memory.pairs[first : first + choices]
        record["first"], record["choices"], record["value"], record["announced"] = first, choices, hope, hope
        pairs["owner"], pairs["q"] = decision, hope
        return decision

    def choose(self, decision: int) -> int:
        """The pair to try."""
        if not 0 <= decision < len(self.first) - 1:
            raise IndexError(f"there is no decision {decision}")
        return counts.choose(self._memory, int(decision))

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
            self._starts[self._memory.pairs["owner"][pair]] += 1
        after = END if following is None else int(following)
        room = counts.observe(self._memory, int(pair), float(reward), after, int(steps))
        self.steps += steps
        self._length += steps
        if room < 2 * decisions:
            self._make_room()
        if self.steps >= self._next_review or abs(reward) > 2 * self._reviewed_reward:
            self._review()

    def end_episode(self) -> None:
        """Call when an episode has terminated or been cut off."""
        if self._in_episode:
            self._lengths.append(self._length)
            self._length, self._in_episode = 0, False
            counts.end_episode(self._memory.run)

    def model(self) -> Mdp:
        """The process that the counts describe. An untried pair ends it, for the least possible value."""
        return self._evidence().model

    def table(self) -> QTable:
        """What has been learned so far. Learning can go on."""
        evidence, memory, run = self._evidence(), self._memory, self._run
        q = self._estimate(evidence)
        known = evidence.known if self._settings.planning != "none" else evidence.visits >= SAMPLES
        curve = (*self._curve, (self.steps, float(evidence.model.start @ evidence.model.best(q))))
        experience = {name: getattr(memory, name)[: run[name]].copy() for name in _GROWING}
        experience |= {
            "run": memory.run.copy(),
            "starts": self._starts[: len(evidence.values)].copy(),
            "values": evidence.values,
        }
        lengths = np.array(self._lengths, np.int64)
        return QTable(
            q, evidence.visits, known, self.learner, self.steps, self.converged, curve, lengths, experience
        )

    def _evidence(self) -> Evidence:
        count = len(self.first) - 1
        with announcing(self._progress):
            return Evidence(self._memory, self._starts[:count], self._values[:count])

    def _estimate(self, evidence: Evidence) -> Floats:
        """A planner's own Q holds bonuses and pending updates, so it answers with the solved counts."""
        settings = self._settings
        if settings.planning != "none" and (settings.finish or settings.optimism or settings.curiosity != 0):
            return evidence.q
        return self._memory.pairs["q"][: len(evidence.q)].copy()

    def _review(self) -> None:
        """Now and then, and when rewards outgrow their scale: rescale the optimism, and try the stop rule."""
        evidence, run = self._evidence(), self._run
        model, pairs = evidence.model, self._memory.pairs[: len(evidence.q)]
        self._values[: len(model)], self._reviewed_reward = evidence.values, float(run["largest_reward"])
        run["ceiling"], pairs["noise"] = evidence.ceiling, evidence.noise
        if self._settings.planning != "none":
            run["threshold"] = THRESHOLD * evidence.ceiling
        if run["optimism"]:
            pairs["q"][evidence.visits == 0] = evidence.ceiling
            counts.reconsider(self._memory)
        if self.steps < self._next_review:
            return
        self._next_review = self.steps + max(200, self.steps // 4)
        q = self._estimate(evidence)
        self._curve.append((self.steps, float(model.start @ model.best(q))))
        suffices = evidence.suffices(model.greedy(q), np.random.default_rng([self._seed, self.steps]))
        self.converged, self._sufficed = suffices and self._sufficed, suffices

    def _make_room(self) -> None:
        """Enough for what is in use, and for the longest span to double."""
        memory, decisions = self._memory, len(self.first) - 1
        if decisions > len(memory.decisions):
            self._starts, self._values = _grown(self._starts, decisions), _grown(self._values, decisions)
        for name, spare in zip(_GROWING, (0, 0, 2 * decisions, 2 * decisions), strict=True):
            if (needed := self._run[name] + spare) > len(getattr(memory, name)):
                self._memory = self._memory._replace(**{name: _grown(getattr(memory, name), needed)})


MAX_REWARD = 1e100
_GROWING = ("decisions", "pairs", "outcomes", "links")


def _grown(entries: Records, needed: int) -> Records:
    grown = np.zeros(2 * needed, entries.dtype)
    grown[: len(entries)] = entries
    return grown


def _blank(seed: int) -> dict[str, Records]:
    kinds = (DECISION, counts.PAIR, counts.OUTCOME, np.uint32, float, float)
    names = (*_GROWING, "starts", "values")
    return {"run": new_run(seed)} | {name: np.zeros(0, kind) for name, kind in zip(names, kinds, strict=True)}


def _experience(table: QTable) -> dict[str, Records]:
    blank = _blank(0)
    return {name: np.array(table.experience[name], blank[name].dtype) for name in blank}
