"""Learn the Q-table of a known decision process."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Mdp
from btopt.domain.arrays import Floats
from btopt.errors import InputError
from btopt.learn.compiled import announcing
from btopt.learn.exact import ROUNDING, precision, solve, value_floor
from btopt.learn.qtable import Interrupted, QTable
from btopt.learn.settings import SAMPLES, Settings, check_run, settings_of
from btopt.progress import Progress, silent

ACCURACY = 1e-8
"""A table has converged when its residual proves no error above this share of the largest value."""
PATIENCE = 100_000
"""The steps that a planner goes on for once it has tried every pair. The solver finishes what is left."""
STEPS_A_PAIR, LEAST_LIMIT, MOST_LIMIT = 1000, 10**7, 10**8
"""The default limit on steps, and its bounds."""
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
    run = KnownMdpLearner(mdp, learner, settings_of(learner, settings), seed, resume)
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


def _has_converged(mdp: Mdp, q: Floats) -> bool:
    values = mdp.best(q)
    allowed = precision(mdp, ACCURACY) * np.abs(values).max(initial=0) + ROUNDING * np.abs(q)
    return bool(np.all(np.abs(mdp.backup(values) - q) <= allowed))


class KnownMdpLearner:
    """A learner that samples its steps from a known process, and can be run a few steps at a time."""

    def __init__(self, mdp: Mdp, learner: str, settings: Settings, seed: int, resume: QTable | None) -> None:
        from btopt.learn.kernels.simulation import state_of

        self.mdp, self.learner, self.settings = mdp, learner, settings
        if resume is None:
            # An optimist tries every pair whatever its Q, so it can start from values that are too low.
            initial_q = (
                value_floor(mdp) if settings.plans and settings.optimism else settings.initial_q or 0.0
            )
            q = np.full(len(mdp.rewards), initial_q)
            resume = QTable(
                q, np.zeros(len(q), np.int64), np.zeros(len(q), bool), learner, 0, converged=False
            )
        self.curve = list(resume.curve)
        self.lengths = [resume.episodes]
        self.state = state_of(
            mdp, settings, seed + resume.steps, resume.q, np.maximum(resume.visits, resume.known)
        )
        self.run = self.state.counters
        self.run.steps = resume.steps
        self.run.episodes = len(resume.episodes)
        # The best reward of a decision is at most twice the largest value, so this is safely small.
        self.run.threshold = precision(mdp, ACCURACY) * np.abs(mdp.best(mdp.rewards)).max(initial=0) / 8

    def take_steps(self, cap: int | None, progress: Progress) -> None:
        """Learn until there is no more to learn, or for `cap` steps."""
        from btopt.learn.kernels.simulation import simulate

        mdp, run, settings = self.mdp, self.run, self.settings
        pairs = len(mdp.rewards)
        limit = int(
            np.clip(STEPS_A_PAIR * pairs, LEAST_LIMIT, max(MOST_LIMIT, 2 * pairs)) if cap is None else cap
        )
        episodes = int(settings.episodes or limit)
        starts = np.cumsum(mdp.start, dtype=np.float64)
        size = min(max(pairs // 8, 64), ROUND)
        taken = checked = 0
        while taken < limit and episodes and pairs:
            before = run.steps
            lengths = np.empty(min(size, episodes), np.int64)
            ended = simulate(self.state, starts, min(size, limit - taken), lengths)
            if run.steps == before:
                return
            taken += int(run.steps - before)
            episodes -= ended
            size = min(max(size, taken // 2), ROUND)
            self.lengths.append(lengths[:ended].copy())
            self.curve.append((int(run.steps), float(mdp.start @ self.state.decisions["value"])))
            progress("Learning", max(taken / limit, 1 - run.untried / pairs if settings.plans else 0))
            if run.untried or settings.episodes:
                continue
            if settings.plans and settings.finish:
                limit = min(limit, taken + PATIENCE)
            elif taken > 2 * checked:
                checked = taken
                if _has_converged(mdp, self.state.pairs["q"]):
                    return

    def table(self, q: Floats | None = None) -> QTable:
        """What has been learned so far, with this Q in place of its own if one is given."""
        q = self.state.pairs["q"].copy() if q is None else q
        visits = self.state.pairs["visits"].copy()
        steps = int(self.run.steps)
        converged = bool(visits.all()) and _has_converged(self.mdp, q)
        known = visits >= (1 if self.settings.plans or converged else SAMPLES)
        curve = (*self.curve[:-1], (steps, float(self.mdp.start @ self.mdp.best(q))))
        return QTable(q, visits, known, self.learner, steps, converged, curve, np.concatenate(self.lengths))

    def finished_table(self, progress: Progress) -> QTable:
        """The table once pending updates have run their course, which takes no more steps."""
        table = self.table()
        if table.converged or not (self.settings.plans and self.settings.finish):
            return table
        mdp = self.mdp
        if not table.known.all():  # An untried pair is taken to be worth the least that anything can be.
            mdp = mdp.diverted(~table.known, mdp.rewards.min(initial=0) / (1 - mdp.discount))
        return self.table(solve(mdp, mdp.best(table.q), progress).q)
