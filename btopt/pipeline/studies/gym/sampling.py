"""Play that shows where an environment's real variables lie, so that bins can be chosen.

Random play stays near the start. Rules of one test often get much further, and the episodes that return
the most show where a good tree will spend its time.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import permutations, product
from statistics import median
from typing import NamedTuple

from btopt.domain.observations import Observation, plain
from btopt.evaluate.rollouts import SeedStream, ticket
from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.syntax import Expression, Value
from btopt.simulators.gym.environment import Environment, GymWorld
from btopt.simulators.user_errors import in_episode

SAMPLE_STEPS, RANDOM_SHARE, EPISODE_STEPS = 9000, 1 / 9, 200
BEST = 3
"""How many of the rules' episodes are kept."""

Values = dict[str, Value]


class Walk(NamedTuple):
    value: float
    seen: list[Values]


class Sampler:
    """Takes at most a fifth of `steps`."""

    def __init__(self, world: GymWorld, needs: Sequence[Expression], seed: int, steps: int | None) -> None:
        self.world, self.seed, self.steps = world, seed, 0
        self._budget = SAMPLE_STEPS if steps is None else min(SAMPLE_STEPS, steps // 5)
        self._needs = [scalar_evaluator(test) for test in needs]
        self._rng, self._episodes = random.Random(seed), 0

    def sample(self, names: Sequence[str]) -> list[Values]:
        """Observations from the best rules over these variables, or from all play if none stands out."""
        with closing(Environment(self.world)) as environment:
            aimless: list[Values] = []
            while self.steps < RANDOM_SHARE * self._budget and self._episodes < self._budget:
                aimless += self._walk(environment, lambda _: None).seen
            rules = list(product(names, permutations(range(len(self._needs)), 2))) if aimless else []
            self._rng.shuffle(rules)
            middles = {name: median(_column(aimless, name)) for name in names}
            walks = [self._walk(environment, _rule(name, middles[name], pair)) for name, pair in rules]
        walks = sorted((walk for walk in walks if walk.seen), key=lambda walk: -walk.value)
        best = [walk for walk in walks[:BEST] if walk.value > walks[len(walks) // 2].value]
        seen = [values for walk in best or walks for values in walk.seen]
        return seen + aimless[: len(seen) // 4] if len(seen) >= EPISODE_STEPS // 2 else seen + aimless

    def _walk(self, environment: Environment, wish: Callable[[Values], int | None]) -> Walk:
        """One episode, which takes a random action where it has no wish or cannot have it."""
        if self.steps >= self._budget:
            return Walk(0, [])
        episode, value, over = ticket(self.seed, SeedStream.sampling, self._episodes), 0.0, False
        seen: list[Values] = []
        self._episodes += 1
        with in_episode(str(episode)):
            variables: Observation | None = environment.reset(episode.seed)
            while variables is not None and not over and len(seen) < EPISODE_STEPS:
                values = plain(variables)
                available = [action for action, test in enumerate(self._needs) if test(values)]
                if not available or self.steps >= self._budget:
                    break
                action = wish(values)
                if action is None or action not in available:
                    action = self._rng.choice(available)
                variables, reward, over = environment.step(action)
                value += self.world.discount ** len(seen) * reward
                seen.append(values)
                self.steps += 1
        return Walk(value, seen)


def _column(sample: Sequence[Values], name: str) -> list[float]:
    return [value for values in sample if not isinstance(value := values.get(name, ""), str)] or [0.0]


def _rule(name: str, threshold: float, actions: tuple[int, ...]) -> Callable[[Values], int]:
    return lambda values: actions[_column([values], name)[0] > threshold]
