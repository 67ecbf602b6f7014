"""A few episodes of the user's game or environment, to find what would waste a long run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from btopt.analysis.finding import Finding
from btopt.decisions.playing import Player, binding_for
from btopt.domain.observations import Observer, choose_edges, plain
from btopt.errors import InputError, Location
from btopt.evaluate.rollouts import EpisodeSeed, SeedStream, horizon, ticket
from btopt.expressions.syntax import Value
from btopt.simulators.game.episode import GameSource, checked_game, run_episode
from btopt.simulators.game.profiler import MOST_INTEGERS, LeafProfiler
from btopt.simulators.gym.environment import Environment, GymWorld
from btopt.simulators.user_errors import in_episode
from btopt.tree.nodes import Tree

_STEPS = 2000
_FEWEST, _MOST = 3, 20
"""The episodes that are tried, to reach about `_STEPS` steps."""
_MANY_STATES = 500


class Trace(NamedTuple):
    observations: list[dict[str, Value]]
    """One for each tick."""
    rewards: list[float]


def try_world(world: GameSource | GymWorld, tree: Tree, location: Location | None = None) -> list[Finding]:
    """What the tree's own play shows of the world. The findings are placed at `location`."""
    try:
        if isinstance(world, GymWorld):
            return list(_findings(world, partial(_in_environment, world, tree), location))
        return list(_findings(world, partial(_in_game, checked_game(world), tree), location))
    except InputError as error:
        return [Finding("cannot-play", error.message, error.location or location)]


def _findings(
    world: GameSource | GymWorld, play: Callable[[EpisodeSeed], Trace], location: Location | None
) -> Iterator[Finding]:
    fault, warning = partial(Finding, location=location), partial(Finding, location=location, is_fault=False)
    traces: list[Trace] = []
    steps = 0
    while len(traces) < _FEWEST or (steps < _STEPS and len(traces) < _MOST):
        traces.append(play(ticket(0, SeedStream.sampling, len(traces))))
        steps += len(traces[-1].rewards)
    tried = f"{len(traces)} episodes ({steps:,} steps)"
    if not (sample := [observation for trace in traces for observation in trace.observations]):
        yield fault("not-ticked", f"the tree was never ticked in {tried}. Tick what reset returns in step.")
        return
    again = (ticket(0, SeedStream.sampling, number) for number in range(_FEWEST))
    if differing := next((episode for episode in again if play(episode) != traces[episode.number]), None):
        yield fault(
            "not-repeatable",
            f"seed {differing.seed} gave two different episodes, so trees cannot be compared on equal luck. "
            "Seed every generator in reset, count frames in place of the clock, and carry nothing over.",
        )
    elif all(trace == traces[0] for trace in traces):
        yield warning(
            "seed-ignored",
            f"{len(traces)} seeds all gave the same episode, so a new tree is fitted to that one alone. "
            "Draw the start from the seed.",
        )
    if not any(reward for trace in traces for reward in trace.rewards):
        yield warning(
            "no-reward",
            f"every reward was 0 in {tried}. Give one that the tree, or one much like it, can earn.",
        )
    most_integers = float("inf") if isinstance(world, GymWorld) else MOST_INTEGERS
    observer = Observer(list(sample[0]), choose_edges(sample, world.bins, (), most_integers), ())
    count = len({observer.number(observation) for observation in sample})
    states = f"the tree met {count:,} state{'s' * (count > 1)} in {tried}."
    if count == 1:
        yield warning("states", f"{states} A guard has nothing to test: observe what the choice depends on.")
    elif count > max(_MANY_STATES, len(sample) / 2):
        yield warning("states", f"{states} Few are met twice: observe less, or give fewer bins.")
    else:
        yield warning("states", states, is_note=True)


def _in_game(game: GameSource, tree: Tree, episode: EpisodeSeed) -> Trace:
    with run_episode(game, str(episode), episode.seed) as match:
        survey = LeafProfiler(match, tree.root).survey
        match.play(horizon(game.discount))
    return Trace(survey.sample, match.rewards)


def _in_environment(world: GymWorld, tree: Tree, episode: EpisodeSeed) -> Trace:
    with in_episode(str(episode)), closing(Environment(world)) as environment:
        trace = Trace([plain(environment.reset(episode.seed))], [])
        binding = binding_for(tree, world.vocabulary, trace.observations[0])
        player = Player(binding.bind(tree), binding, world.idle_action)
        place = player.start
        for _ in range(horizon(world.discount)):
            action, place = player.act(place, trace.observations[-1])
            variables, reward, over = environment.step(action)
            trace.rewards.append(reward)
            if variables is None or over:
                break
            trace.observations.append(plain(variables))
    return trace
