"""Any Gymnasium environment with discrete actions, as a black box."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from btopt.domain.observations import Bins, Observation
from btopt.domain.states import HIDDEN
from btopt.domain.vocabulary import Vocabulary, leaf_name
from btopt.errors import InputError, suggest
from btopt.expressions.parser import parse_rule
from btopt.expressions.syntax import Expression, Name
from btopt.simulators.user_errors import checked_reward


def _by_position(observation: Any) -> Observation:
    if isinstance(observation, Mapping):
        return observation
    values = np.ravel(observation).tolist()
    return {"state": values[0]} if len(values) == 1 else {f"x{i}": value for i, value in enumerate(values)}


@dataclass(eq=False)
class GymWorld:
    """A world that btopt knows only through `reset` and `step`."""

    make_env: Callable[[], Any]
    actions: Sequence[str]
    """The tree's name for each of the environment's actions, in their order."""
    observe: Callable[[Any], Observation] = _by_position
    """From an observation to the variables that guards may test."""
    discount: float = 0.99
    _: KW_ONLY
    conditions: Mapping[str, str | Callable[[Observation], bool]] = field(default_factory=dict)
    """What each custom condition tests: an expression over the variables, or a function of them."""
    replace: Iterable[str] | bool = ()
    """The conditions that an allow-list may replace."""
    instant: Iterable[str] = ()
    """The leaves that take no step and always succeed."""
    needs: Mapping[str, str] = field(default_factory=dict)
    bins: Bins = None
    idle: str | None = None
    """The action to take when a tick runs none."""
    inputs: tuple[Path, ...] = ()
    """The files that define it, which are never overwritten."""

    def __post_init__(self) -> None:
        if not callable(self.make_env):
            raise InputError('GymWorld takes a function that makes the environment: lambda: gym.make("...").')
        if not 0 < self.discount < 1:
            raise InputError(f"the discount is {self.discount}. Give a number above 0 and below 1.")
        if isinstance(self.actions, str) or len(set(self.actions)) < len(self.actions):
            raise InputError("actions must be a list of different names, one for each of the environment's.")
        replaced = () if isinstance(self.replace, bool) else self.replace
        for what, words, known in (
            ("idle", filter(None, [self.idle]), self.actions),
            ("needs", self.needs, self.actions),
            ("replace", replaced, self.conditions),
        ):
            for word in words:
                if word not in known:
                    raise InputError(f"{what} names '{word}', which the world lacks.{suggest(word, known)}")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """A condition that is a function is a hidden fact, which no guard can test."""
        conditions: dict[str, Expression] = {
            leaf_name(name): parse_rule(test) if isinstance(test, str) else Name(HIDDEN + name)
            for name, test in self.conditions.items()
        }
        replaced = self.conditions if self.replace is True else self.replace or ()
        return Vocabulary(
            tuple(map(leaf_name, self.actions)),
            conditions,
            {leaf_name(name): parse_rule(test) for name, test in self.needs.items()},
            instant=frozenset(map(leaf_name, self.instant)),
            replaceable=frozenset(map(leaf_name, replaced)),
        )

    @property
    def idle_action(self) -> int | None:
        return None if self.idle is None else list(self.actions).index(self.idle)


class Environment:
    """One running copy of a GymWorld, which speaks in variables."""

    def __init__(self, world: GymWorld) -> None:
        self._world, self._env = world, world.make_env()
        self._functions = {HIDDEN + name: test for name, test in world.conditions.items() if callable(test)}
        space = getattr(self._env, "action_space", None)
        count = getattr(space, "n", None) if space is not None else len(world.actions)
        if count is None or np.ndim(count):
            raise InputError(f"the environment's actions are {space}. btopt needs a Discrete action space.")
        if count != len(world.actions):
            raise InputError(
                f"the environment has {count} actions, but {len(world.actions)} are named. Name each."
            )
        self._first = int(getattr(space, "start", 0))

    def reset(self, seed: int) -> Observation:
        observation, _ = self._env.reset(seed=seed)
        return self._variables(observation)

    def step(self, action: int) -> tuple[Observation | None, float, bool]:
        """The variables, or None if the episode has terminated; the reward; and whether it is over."""
        observation, reward, terminated, truncated, _ = self._env.step(self._first + action)
        return (
            None if terminated else self._variables(observation),
            checked_reward(reward),
            terminated or truncated,
        )

    def close(self) -> None:
        getattr(self._env, "close", lambda: None)()

    def _variables(self, observation: Any) -> Observation:
        variables = self._world.observe(observation)
        if not self._functions:
            return variables
        return {**variables, **{name: bool(test(variables)) for name, test in self._functions.items()}}
