"""Every step that an agent was told of. Telling another agent the same is how learning resumes."""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.learn.agent import Agent

END = -1
_CODES = {"pair": "q", "reward": "d", "following": "q", "length": "q", "episode": "q"}


class ReplayBuffer:
    """For each step: the pair, its reward, the next decision or END, its length, and its episode."""

    def __init__(self, columns: Mapping[str, NDArray[Any]] | None = None) -> None:
        self._columns: dict[str, array[Any]] = {
            name: array(code, np.asarray(columns[name], code).tobytes() if columns else b"")
            for name, code in _CODES.items()
        }
        self._appends = [column.append for column in self._columns.values()]

    def __len__(self) -> int:
        return len(self._columns["pair"])

    @property
    def episodes(self) -> int:
        return int(self._columns["episode"][-1]) + 1 if len(self) else 0

    @property
    def steps(self) -> int:
        return int(sum(self._columns["length"]))

    def teach(
        self, agent: Agent, pair: int, reward: float, following: int, length: int, episode: int
    ) -> None:
        agent.update(pair, reward, None if following == END else following, length)
        pairs, rewards, followers, lengths, episodes = self._appends
        pairs(pair), rewards(reward), followers(following), lengths(length), episodes(episode)

    def replay(self, agent: Agent) -> None:
        """The agent must have been given the same decisions."""
        last = 0
        for pair, reward, following, length, episode in zip(*self._columns.values(), strict=True):
            if episode != last:
                agent.end_episode()
            agent.update(pair, reward, None if following == END else following, length)
            last = episode
        agent.end_episode()

    def columns(self) -> dict[str, NDArray[Any]]:
        count = min(map(len, self._columns.values()))  # Ctrl-C may have come in the middle of a row.
        return {name: np.array(column[:count]) for name, column in self._columns.items()}
