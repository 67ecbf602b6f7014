"""Each learner in the benchmark, and the environment that watches them all in the same way."""

from contextlib import redirect_stderr, suppress
from functools import cache, partial
from io import StringIO
from time import process_time
from typing import NamedTuple

import gymnasium
import numpy as np

from btopt.learn.agent import Agent
from btopt.learn.exact import policy_values
from btopt.learn.settings import Settings
from tests.support.processes import from_gymnasium, optimal_q, play, q_by_state

DISCOUNT = 0.99


class RaceOverError(Exception):
    pass


class Result(NamedTuple):
    steps: float
    seconds: float
    rate: float


@cache
def truth(world):
    mdp = from_gymnasium(gymnasium.make(world), DISCOUNT)
    return mdp, mdp.start @ mdp.best(optimal_q(mdp))


class Track(gymnasium.Wrapper):
    """Evaluates the greedy policy of `self.q()` now and then, off the clock, until it reaches the goal."""

    def __init__(self, world, goal=0.99, most_steps=np.inf):
        super().__init__(gymnasium.make(world))
        self.mdp, self.optimal = truth(world)
        self.goal, self.most_steps, self.reached = goal, most_steps, False
        self.steps, self.next_look, self.q, self.began = 0, 1000 if goal else np.inf, None, process_time()

    def share(self):
        return self.mdp.start @ policy_values(self.mdp, self.mdp.greedy(np.ravel(self.q()))) / self.optimal

    def step(self, action):
        if self.steps >= self.next_look:
            paused = process_time()
            self.reached = self.share() >= self.goal
            if self.reached or self.steps >= self.most_steps:  # The last look stays on the clock.
                raise RaceOverError
            self.next_look += 1000 * max(1, self.steps // 20_000)
            self.began += process_time() - paused
        self.steps += 1
        return self.env.step(action)


def race(world, racer, seed, most_steps, options):
    track = Track(world, most_steps=most_steps)
    with suppress(RaceOverError):
        racer(track, seed, **options)
    seconds = process_time() - track.began
    return Result(*((track.steps, seconds) if track.reached else (np.inf, np.inf)), track.steps / seconds)


def ours(learner, track, seed, **options):
    agent, seen = Agent(DISCOUNT, learner, seed=seed, settings=Settings(**options)), {}
    track.q = lambda: q_by_state(track.mdp, agent, seen)
    track.reset(seed=seed)
    play(agent, lambda: track.reset()[0], track.step, lambda _: track.action_space.n, seen)


def table_rl(track, seed, alpha, epsilon, initial_q):
    from table_rl import explorers, learners, step_size_schedulers

    np.random.seed(seed)
    states, actions = track.observation_space.n, track.action_space.n
    step_size, explorer = (
        step_size_schedulers.ConstantStepSize(alpha),
        explorers.ConstantEpsilonGreedy(epsilon, actions),
    )
    learner = learners.QLearning(states, actions, step_size, explorer, DISCOUNT, initial_q)
    track.q = lambda: learner.q
    state, _ = track.reset(seed=seed)
    while True:
        state, reward, terminated, truncated, _ = track.step(learner.act(state, True))
        learner.observe(state, reward, terminated, truncated, True)
        if terminated or truncated:
            state, _ = track.reset()


def bettermdptools(track, seed, init_alpha, init_epsilon):
    from bettermdptools.algorithms.rl import RL

    np.random.seed(seed)
    learner = RL(track)
    select = learner.select_action

    def select_once(state, q, epsilon):  # Its Q is a local variable, which only this call is shown.
        track.q, learner.select_action = lambda: q, select
        return select(state, q, epsilon)

    learner.select_action = select_once
    with redirect_stderr(StringIO()):
        learner.q_learning(gamma=DISCOUNT, init_alpha=init_alpha, init_epsilon=init_epsilon, seed=seed)


def one_step_grid(name, values):
    """Four ways to begin and to step, from the deterministic world's best, for each amount of exploration."""
    starts = ((0, 1), (1, 0.1), (1, 0.3), (0, 0.1))
    return [{"initial_q": q, "alpha": alpha, name: value} for q, alpha in starts for value in values]


RACERS = {
    "dp-samq": (partial(ours, "dp-samq"), [{}]),
    "sweeping": (partial(ours, "sweeping"), [{}]),
    "gq": (partial(ours, "gq"), one_step_grid("epsilon", (0.02, 0.3))),
    "saq": (partial(ours, "saq"), one_step_grid("temperature", (0.03, 1, 30))),
    "table-rl": (table_rl, one_step_grid("epsilon", (0.02, 0.3))),
    "bettermdptools": (
        bettermdptools,
        [{"init_alpha": 1, "init_epsilon": 0.2}, {"init_alpha": 0.5, "init_epsilon": 1}],
    ),
}
"""Each racer, and the options that it is tuned over."""
