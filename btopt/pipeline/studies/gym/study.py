"""A tree in a Gymnasium environment."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from btopt.decisions.gates import open_gates
from btopt.decisions.playing import Player, binding_for
from btopt.decisions.process import Process
from btopt.domain.binding import Binding
from btopt.domain.observations import Observation, plain
from btopt.errors import InputError
from btopt.evaluate.rollouts import Episode, EpisodeSeed, Play, SeedStream, horizon, ticket
from btopt.formats.document import Document
from btopt.learn.agent import Agent
from btopt.learn.qtable import QTable
from btopt.learn.stopping import TOLERANCE
from btopt.methods.problem import Problem, Proposal
from btopt.methods.registry import propose
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.pipeline.studies.gym.learning import GymLearning
from btopt.pipeline.studies.played import PlayedStudy
from btopt.progress import Progress
from btopt.simulators.gym.environment import Environment, GymWorld
from btopt.simulators.user_errors import in_episode
from btopt.tree.nodes import Tree, tests_in
from btopt.tree.scope import scope_of

BUDGETS = (3, 10)
"""With bins, trees of at most so many more tests than the input are tried too."""


class GymStudy(PlayedStudy):
    most_episodes = 20_000

    def __init__(self, document: Document, world: GymWorld, options: Options, progress: Progress) -> None:
        super().__init__(document, options, progress)
        self.world = world
        self._learning: GymLearning | None = None
        episode = ticket(options.seed, SeedStream.sampling, 0)
        with in_episode(str(episode)), closing(Environment(world)) as environment:
            self._first = plain(environment.reset(episode.seed))

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.document.inputs + self.world.inputs

    def bind(self, document: Document) -> Tree:
        return self._binding(document).bind(document.tree)

    def prepare(self) -> None:
        Agent(self.world.discount, self.options.learner, progress=self.progress)  # Loads the compiled loops.

    def learn(self, earlier: Checkpoint | None) -> tuple[Process, QTable]:
        binding, tree = self._binding(self.document), self.bind(self.document)
        gated = open_gates(tree, binding, scope_of(tree.root, self.options.keep, self.options.only))
        self._learning = GymLearning(self.world, gated, binding, self.options, earlier, self.progress)
        self.trusts_table = not self._learning.observer.is_coarse
        self._learning.run()
        if (learned := self.learned()) is None:
            raise InputError(
                "nothing can be learned of an environment without steps. Allow some with --steps."
            )
        return self._learning.on_model(learned)

    def learned(self) -> Checkpoint | None:
        return self._learning.learned() if self._learning else None

    def posed(self, problem: Problem) -> Problem:
        """Learning may have lost part of the tolerance, so the rewrite is not given all of it."""
        tolerance = problem.options.tolerance
        left = max(tolerance - TOLERANCE, tolerance / 10) if self.trusts_table else tolerance
        return replace(problem, options=replace(problem.options, tolerance=left))

    def choose(self, problem: Problem, proposal: Proposal) -> Proposal:
        """Much of a binned table's detail is an artefact of the bins, so small trees often play better."""
        method, options = self.options.method, problem.options
        if not self.trusts_table and method in ("guards", "rebuild") and options.max_tests is None:
            for more in BUDGETS:
                if (budget := tests_in(problem.tree.root) + more) < tests_in(proposal.root):
                    small = propose(method, replace(problem, options=replace(options, max_tests=budget)))
                    others = (*proposal.alternatives, small.root, *small.alternatives)
                    proposal = replace(proposal, alternatives=others)
        return super().choose(problem, proposal)

    def player(self, document: Document) -> Play:
        return partial(_play, self.world, self.bind(document), self._binding(document))

    def _binding(self, document: Document) -> Binding:
        return binding_for(document.tree, self.world.vocabulary, self._first)


def _play(world: GymWorld, tree: Tree, binding: Binding, tickets: Sequence[EpisodeSeed]) -> list[Episode]:
    player, limit, episodes = Player(tree, binding, world.idle_action), horizon(world.discount), []
    with closing(Environment(world)) as environment:
        for episode in tickets:
            value, total, length, place, over = 0.0, 0.0, 0, player.start, False
            with in_episode(str(episode)):
                variables: Observation | None = environment.reset(episode.seed)
                while variables is not None and not over and length < limit:
                    action, place = player.act(place, plain(variables))
                    variables, reward, over = environment.step(action)
                    value, total, length = value + world.discount**length * reward, total + reward, length + 1
            episodes.append(Episode(value, total, length))
    return episodes
