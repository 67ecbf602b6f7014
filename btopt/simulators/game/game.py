"""The user's own game, in which their real nodes run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.trees import BehaviourTree


class Game(ABC):
    """An adapter of three methods around a game's own loop. btopt makes a new instance for each episode."""

    discount: float | None = None
    """What a reward is worth one step earlier. Without one, trees are judged by an episode's plain score."""
    bins: int | Mapping[str, int | Sequence[float]] | None = None
    """How many bins each real variable gets; or for some variables, how many or their edges."""
    kinds: Mapping[str, str] = MappingProxyType({})
    """What a node's class or name stands for, where play does not show it.

    A leaf is an "action" or a "condition". A class that overrides `tick` may be a "selector" or "sequence".
    """
    replace: Collection[str] | bool = ()
    """The custom conditions, by class or name, that a new guard may replace. The others are kept."""

    @abstractmethod
    def reset(self, seed: int) -> Behaviour | BehaviourTree:
        """Build a fresh game and a fresh tree, and return the tree. `random` and numpy's are seeded."""

    @abstractmethod
    def observe(self) -> Mapping[str, Any]:
        """The variables that new guards may test. It is called during a tick, and must change nothing."""

    @abstractmethod
    def step(self) -> tuple[float, bool]:
        """Run one frame, which ticks the tree. Return its reward, and whether the episode is over."""
