"""One episode of a game, cut off from those before and after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.trees import BehaviourTree

from btopt.domain.trajectory import EpisodeSeed
from btopt.errors import InputError
from btopt.formats.python.behaviours import stood_for
from btopt.formats.python.global_state import isolated
from btopt.formats.python.user_code import user_code
from btopt.simulators.checks import check_discount, checked_reward
from btopt.simulators.game.game import Game
from btopt.tree.nodes import Node, Position

GameSource = Game | type[Game]
Tick = Callable[[], Iterator[Behaviour]]


def checked_game(source: Any) -> GameSource:
    """The user's class or instance, if its settings make sense."""
    if not (issubclass(source, Game) if isinstance(source, type) else isinstance(source, Game)):
        name = source.__name__ if isinstance(source, type) else type(source).__name__
        raise InputError(f"{name} is not a btopt.Game. Write `class {name}(btopt.Game):`.")
    check_discount(source.discount)
    if isinstance(source.replace, str):
        raise InputError(f'replace is one text. Give a list: replace = ["{source.replace}"].')
    game: GameSource = source
    return game


class GameEpisode:
    """A game that has been reset, with its tree."""

    def __init__(self, source: GameSource, seed: int) -> None:
        self.game = source() if isinstance(source, type) else source
        built = self.game.reset(seed)
        root = built.root if isinstance(built, BehaviourTree) else built
        if not isinstance(root, Behaviour):
            raise InputError(f"reset gave {type(root).__name__}. Return the root of the py_trees tree.")
        if "btopt_played" in vars(root):
            raise InputError("reset gave the tree of an earlier episode. Build a new tree in each reset.")
        vars(root)["btopt_played"] = True
        self.root, self.done = root, False
        self.rewards: list[float] = []
        """One for each frame so far."""

    def play(self, limit: int) -> None:
        """Run frames until the episode ends, or has had so many."""
        step, rewards = self.game.step, self.rewards
        while not self.done and len(rewards) < limit:
            outcome: Any = step()
            try:
                reward, done = outcome
            except (TypeError, ValueError):
                raise InputError(f"step gave {outcome!r:.60}. Return (reward, done).") from None
            rewards.append(checked_reward(reward))
            self.done = bool(done)

    def behaviour(self, tree: Node, position: Position) -> Behaviour:
        """The object at a position of `tree`, which is what the first reset built."""
        found = stood_for(self.root)
        for index in position:
            if len(found.children) != len(tree.children):
                break
            found, tree = stood_for(found.children[index]), tree.children[index]
        else:
            if type(found).__name__ == tree.type:
                return found
        raise InputError(
            f"reset built another tree than before, at '{tree.label}'. Build the same each time."
        )


@contextmanager
def run_episode(source: GameSource, seed: EpisodeSeed) -> Iterator[GameEpisode]:
    """A fresh episode. What the game prints goes to standard error, and what it raises names the seed."""
    with user_code(episode=str(seed)), isolated(seed.seed):
        yield GameEpisode(source, seed.seed)


def wrap_tick(behaviour: Behaviour, wrapper: Callable[..., Iterator[Behaviour]], *arguments: Any) -> None:
    """Have `wrapper(behaviour, its tick, *arguments)` stand in for this one object's tick.

    It must do nothing until it is iterated: py_trees also calls `tick` when it stops a node.
    """
    vars(behaviour)["tick"] = partial(wrapper, behaviour, behaviour.tick, *arguments)
