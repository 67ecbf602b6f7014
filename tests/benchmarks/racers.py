"""Each learner in the benchmark, how it is tuned, and the environment that watches them all alike."""

import math
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import cache, partial
from io import StringIO
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

import gymnasium
import numpy as np

from btopt.domain.discretize import Discretizer
from btopt.learn.learners import learn
from btopt.learn.settings import Settings
from btopt.options import Options
from btopt.simulators.collect import Collector
from tests.support.toy_text import DISCOUNT, SHAPES, action_list, black_box, share_of_optimum, truth

GOAL, MOST_STEPS = 0.99, 300_000
TUNING_SEEDS = range(100, 118)
EXPLORATION = {"gq": ("epsilon", (0, 0.02, 0.1, 0.3)), "saq": ("temperature", (0.01, 0.1, 1, 30))}


class RaceOver(BaseException):
    """Not an Exception, which btopt would report as a fault of the environment."""


class Result(NamedTuple):
    steps: float
    seconds: float
    rate: float


class Track(gymnasium.Wrapper):
    """Evaluates the greedy policy of `self.q()` now and then, off the clock, until it reaches the goal."""

    def __init__(self, world, most_steps=MOST_STEPS):
        super().__init__(gymnasium.make(world))
        self.world, self.most_steps, self.reached = world, most_steps, False
        self.steps, self.next_look, self.q, self.began = 0, 1000, None, process_time()

    def step(self, action):
        if self.steps >= self.next_look:
            paused = process_time()
            policy = truth(self.world)[0].greedy(np.ravel(self.q()))
            self.reached = share_of_optimum(self.world, policy) >= GOAL
            if self.reached or self.steps >= self.most_steps:  # The last look stays on the clock.
                raise RaceOver
            self.next_look += 1000 * max(1, self.steps // 20_000)
            self.began += process_time() - paused
        self.steps += 1
        return self.env.step(action)


def race(world, racer, seed, options, most_steps=MOST_STEPS):
    track = Track(world, most_steps)
    with suppress(RaceOver):
        racer(track, seed, **options)
    seconds = process_time() - track.began
    return Result(*((track.steps, seconds) if track.reached else (np.inf, np.inf)), track.steps / seconds)


@dataclass(frozen=True, kw_only=True)
class Tuned(Options):
    """Options with any of the learner's settings, even those that have no flag."""

    settings: Settings | None = None


def learner_in(world, options):
    """A learner for the environment's bare list of actions, ready to run."""
    with TemporaryDirectory() as folder:
        steering = world.simulator(options).steering(
            options.read_tree(action_list(Path(folder), world.actions))
        )
    discretizer = Discretizer.fitted(steering.sample([]), None, steering.tests, math.inf)
    return Collector(steering, discretizer, options, spent=0)


def q_by_state(name, learned):
    """In the environment's own order, and 0 in a state that was not met."""
    layout, shape, mdp = learned.layout, SHAPES[name], truth(name)[0]
    digits = [v.values[codes] for v, codes in zip(layout.states.variables, layout.states.codes, strict=True)]
    states = np.ravel_multi_index(digits, tuple(shape.values()))[layout.state]
    q = np.zeros((len(mdp), mdp.first[1]))
    q[states] = learned.table.q.reshape(len(states), -1)
    return q.ravel()


def ours(learner, track, seed, **settings):
    endless = Settings(episodes=10**9, **settings)  # So that no stop rule ends the race.
    options = Tuned(learner=learner, seed=seed, settings=endless)
    learner = learner_in(black_box(track.world, lambda: track), options)
    track.q = lambda: q_by_state(track.world, learner.checkpoint({}))
    learner.run()


def table_rl(track, seed, alpha, epsilon, initial_q):
    from table_rl import explorers, learners, step_size_schedulers

    np.random.seed(seed)
    states, actions = track.observation_space.n, track.action_space.n
    step_size, explorer = (
        step_size_schedulers.ConstantStepSize(alpha),
        explorers.ConstantEpsilonGreedy(epsilon, actions),
    )
    learner = learners.QLearning(states, actions, step_size, explorer, DISCOUNT, float(initial_q))
    track.q = lambda: learner.q
    state, _ = track.reset(seed=seed)
    while True:
        state, reward, terminated, truncated, _ = track.step(learner.act(state, True))
        learner.observe(state, reward, terminated, truncated, True)
        if terminated or truncated:
            state, _ = track.reset()


def bettermdptools(track, seed, **options):
    from bettermdptools.algorithms.rl import RL

    np.random.seed(seed)
    learner = RL(track)
    select = learner.select_action

    def select_once(state, q, epsilon):  # Its Q is a local variable, which only this call is shown.
        track.q, learner.select_action = lambda: q, select
        return select(state, q, epsilon)

    learner.select_action = select_once
    with redirect_stderr(StringIO()):
        learner.q_learning(gamma=DISCOUNT, seed=seed, **options)


def compiled_steps(world, learner, settings, seed, most_steps):
    """The steps to the goal in the environment's table, which is a thousand times quicker to play."""
    mdp, table = truth(world)[0], None
    settings = Settings(exploring_starts=False, episode_steps=200, **settings)
    while (taken := table.steps if table else 0) < most_steps:
        more = max(30_000 - taken, taken // 8)
        table = learn(mdp, learner, seed=seed, steps=more, settings=settings, resume=table)
        if share_of_optimum(world, mdp.greedy(table.q)) >= GOAL:
            return table.steps
    return np.inf


@cache
def tuned_one_step(learner, world):
    """Of 80 settings, the five that do best on 3 seeds go on to 15 more."""

    def needed(settings, seeds, most_steps):
        steps = []
        for seed in seeds:
            is_lost = 2 * steps.count(np.inf) > len(seeds)
            steps.append(np.inf if is_lost else compiled_steps(world, learner, settings, seed, most_steps))
        return median(steps)

    name, values = EXPLORATION[learner]
    heats, most = [], MOST_STEPS
    for alpha, initial_q, value in product((1, 0.5, 0.2, 0.1, 0.05), (0, 0.5, 1, 10), values):
        settings = {"alpha": alpha, "initial_q": initial_q, name: value}
        heats.append((needed(settings, TUNING_SEEDS[:3], most), len(heats), settings))
        most = min(most, 1.5 * heats[-1][0])
    finalists = [settings for _, _, settings in sorted(heats)[:5]]
    return min(finalists, key=lambda settings: needed(settings, TUNING_SEEDS[3:], MOST_STEPS))


def tuned_bettermdptools(world):
    """Its own defaults, or else quick learning with little exploration."""
    best, fewest = {}, MOST_STEPS
    for options in ({"init_alpha": 1, "init_epsilon": 0.2}, {}):
        if (steps := race(world, bettermdptools, TUNING_SEEDS[0], options, fewest).steps) < fewest:
            best, fewest = options, steps
    return best


RACERS = {
    "dp-samq": (partial(ours, "dp-samq"), lambda _: {}),
    "sweeping": (partial(ours, "sweeping"), lambda _: {}),
    "gq": (partial(ours, "gq"), partial(tuned_one_step, "gq")),
    "saq": (partial(ours, "saq"), partial(tuned_one_step, "saq")),
    "table-rl": (table_rl, partial(tuned_one_step, "gq")),  # It is the same algorithm.
    "bettermdptools": (bettermdptools, tuned_bettermdptools),
}
"""Each racer, and what gives its options for a world."""
