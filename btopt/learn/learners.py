"""Learn the Q-table of a known decision process."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Floats, Indices, Mdp
from btopt.errors import InputError
from btopt.learn.compiled import announcing
from btopt.learn.exact import precision, solve, value_floor
from btopt.learn.qtable import Interrupted, QTable
from btopt.learn.settings import SAMPLES, Settings, check_run, settings_of
from btopt.progress import Progress, silent

ACCURACY = 1e-8
"""A table has converged when its residual proves no error above this share of the largest value."""
PATIENCE = 100_000
"""The steps that a planner goes on for once it has tried every pair. The solver finishes what is left."""
ROUND = 500_000
"""The most steps between two chances to report progress or be interrupted."""


def learn(
    mdp: Mdp,
    learner: str = "dp-samq",
    *,
    seed: int = 0,
    steps: int | None = None,
    settings: Settings | None = None,
    resume: QTable | None = None,
    progress: Progress = silent,
) -> QTable:
    """Learn until the table has converged, or for at most `steps` more steps than `resume` had taken.

    Ctrl-C raises `Interrupted`, which carries the table so far.
    """
    check_run(seed, steps)
    if resume and len(resume.q) != len(mdp.rewards):
        raise InputError(
            f"the Q-table to resume has {len(resume.q):,} choices, but this tree and world have"
            f" {len(mdp.rewards):,}. Resume with the tree and world that it was learned on."
        )
    if settings and settings.discount is not None:
        mdp = replace(mdp, discount=settings.discount)
    if learner == "exact":
        return solve(mdp, mdp.best(resume.q) if resume else None, progress)
    run = Run(mdp, learner, settings_of(learner, settings), seed, resume)
    try:
        with announcing(progress):
            run.take_steps(steps, progress)
        return run.finished_table(progress)
    except KeyboardInterrupt:
        raise Interrupted(run.table()) from None


def load(learner: str) -> None:
    """Load the learner's compiled loop, or compile it, so that this is not taken for learning time."""
    if learner != "exact":
        learn(Mdp(np.arange(2), csr_array((1, 1)), np.zeros(1), np.ones(1), 0.5), learner, steps=1)


def has_converged(mdp: Mdp, q: Floats) -> bool:
    values = mdp.best(q)
    residual = np.abs(mdp.backup(values) - q)
    return bool(
        np.all(residual <= precision(mdp, ACCURACY) * np.abs(values).max(initial=0) + 4e-15 * np.abs(q))
    )


class Run:
    """Learning that can be taken a few steps at a time."""

    def __init__(self, mdp: Mdp, learner: str, settings: Settings, seed: int, resume: QTable | None) -> None:
        from btopt.learn.simulation import memory_of

        self.mdp, self.learner, self.settings, self.plans = (
            mdp,
            learner,
            settings,
            settings.planning != "none",
        )
        # An optimist tries every pair whatever its Q, so it can start from values that are surely too low.
        q = np.full(
            len(mdp.rewards),
            value_floor(mdp) if self.plans and settings.optimism else settings.initial_q or 0.0,
        )
        visits = np.zeros(len(q), np.int64)
        self.curve: list[tuple[int, float]] = list(resume.curve) if resume else []
        self.lengths: list[Indices] = [resume.episodes if resume else visits[:0]]
        if resume:
            q, visits = resume.q, np.maximum(resume.visits, resume.known)
        self.memory = memory_of(mdp, settings, seed + (resume.steps if resume else 0), q, visits)
        self.counters = self.memory.run[0]
        self.counters["steps"], self.counters["episodes"] = (
            resume.steps if resume else 0,
            len(self.lengths[0]),
        )
        # The best reward of a decision is at most twice the largest value, so this is safely small.
        self.counters["threshold"] = (
            precision(mdp, ACCURACY) * np.abs(mdp.best(mdp.rewards)).max(initial=0) / 8
        )

    def take_steps(self, cap: int | None, progress: Progress) -> None:
        from btopt.learn.simulation import simulate

        mdp, counters, pairs = self.mdp, self.counters, len(self.mdp.rewards)
        limit = int(np.clip(1000 * pairs, 10**7, max(10**8, 2 * pairs)) if cap is None else cap)
        episodes, starts = int(self.settings.episodes or limit), np.cumsum(mdp.start, dtype=np.float64)
        taken, checked, size = 0, 0, min(max(pairs // 8, 64), ROUND)
        while taken < limit and episodes and pairs:
            lengths, before = np.empty(min(size, episodes), np.int64), int(counters["steps"])
            ended = simulate(self.memory, starts, min(size, limit - taken), lengths)
            if counters["steps"] == before:
                return
            taken, episodes = taken + int(counters["steps"]) - before, episodes - ended
            size = min(max(size, taken // 2), ROUND)
            self.lengths.append(lengths[:ended].copy())
            self.curve.append((int(counters["steps"]), float(mdp.start @ self.memory.decisions["value"])))
            progress("Learning", max(taken / limit, self.plans * (1 - counters["untried"] / pairs)))
            if counters["untried"] or self.settings.episodes:
                continue
            if self.plans and self.settings.finish:
                limit = min(limit, taken + PATIENCE)
            elif taken > 2 * checked:
                checked = taken
                if has_converged(mdp, self.memory.pairs["q"]):
                    return

    def table(self, q: Floats | None = None) -> QTable:
        q = self.memory.pairs["q"].copy() if q is None else q
        visits, steps = self.memory.pairs["visits"].copy(), int(self.counters["steps"])
        converged = bool(visits.all()) and has_converged(self.mdp, q)
        known = visits >= (1 if self.plans or converged else SAMPLES)
        curve = (*self.curve[:-1], (steps, float(self.mdp.start @ self.mdp.best(q))))
        return QTable(q, visits, known, self.learner, steps, converged, curve, np.concatenate(self.lengths))

    def finished_table(self, progress: Progress) -> QTable:
        """The table once pending updates have run their course, which takes no more steps."""
        table = self.table()
        if table.converged or not (self.plans and self.settings.finish):
            return table
        mdp = self.mdp
        if not table.known.all():  # An untried pair is taken to be worth the least that anything can be.
            mdp = mdp.diverted(~table.known, mdp.rewards.min(initial=0) / (1 - mdp.discount))
        return self.table(solve(mdp, mdp.best(table.q), progress).q)
