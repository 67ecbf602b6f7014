"""A tree in the user's own game."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from btopt.decisions.mdp import Indices
from btopt.decisions.playing import binding_for
from btopt.decisions.process import Process
from btopt.domain.observations import Observer, choose_edges
from btopt.domain.vocabulary import Vocabulary
from btopt.errors import InputError, suggest
from btopt.evaluate.exact import PolicyValue
from btopt.evaluate.rollouts import Episode, Play, SeedStream, episodes_needed, gains, horizon, ticket
from btopt.expressions.syntax import Expression
from btopt.formats.document import Document
from btopt.formats.python.document import PythonDocument
from btopt.learn.qtable import QTable
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.pipeline.studies.game.learning import GameLearning
from btopt.pipeline.studies.game.playing import play, watch
from btopt.pipeline.studies.game.racing import SEARCHES, Race
from btopt.pipeline.studies.game.table import GameTable
from btopt.pipeline.studies.played import PlayedStudy
from btopt.progress import Progress
from btopt.simulators.game.episode import checked_game
from btopt.simulators.game.profiler import MOST_INTEGERS, LeafProfile, Roles
from btopt.simulators.game.selectors import SelectorGroup, find_panels
from btopt.simulators.game.surrogate import Surrogate
from btopt.tree.nodes import Kind, Node, Position, Tree, tests_in
from btopt.tree.scope import EditScope, scope_of

MORE_TESTS = 8
"""How many more tests than the input a candidate may have, unless the user says otherwise."""
SURVEY_FRAMES = 2000
"""About how long the input is watched, and then as long again with random choices."""
_TOO_FEW = "no choice was seen through in so few frames. Allow more with --steps."


class GameStudy(PlayedStudy):
    document: PythonDocument
    new_variables = "The new guards read these from observe():"

    def __init__(self, document: PythonDocument, options: Options, progress: Progress) -> None:
        super().__init__(document, options, progress)
        self.game = checked_game(document.source)
        self._root = document.tree.root
        self._roles = Roles(frozenset(), frozenset())
        self._learning: GameLearning | None = None
        self._model: Surrogate
        if options.steps is not None:
            self.trial_steps = min(self.trial_steps, options.steps // 3)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.document.inputs

    def bind(self, document: Document) -> Tree:
        assert isinstance(document, PythonDocument)
        return document.tree.with_root(self._roles.bind(document.tree.root, document.origin))

    def player(self, document: Document) -> Play:
        assert isinstance(document, PythonDocument)
        return partial(play, self.game, None if document is self.document else document.overlay_text())

    def learn(self, earlier: Checkpoint | None) -> tuple[Process, QTable]:
        learning = self._learning = self._resumed(earlier) if earlier else self.surveyed()
        steps = self.options.steps
        learning.run(steps if steps is None or earlier else steps - learning.frames)
        if (learned := self.learned()) is None:
            raise InputError(_TOO_FEW)
        table = GameTable(learning, learned, self.bind(self.document), self._scope())
        self._model = table.model
        return table.solved()

    def learned(self) -> Checkpoint | None:
        roles = json.dumps([sorted(positions) for positions in self._roles])
        return self._learning.learned({"tree": self._signature, "roles": roles}) if self._learning else None

    def posed(self, problem: Problem) -> Problem:
        """A large tree would fit the noise, so there is always a budget. The model has its own size."""
        real, most = tests_in(self._model.source.root), self.options.max_tests
        if most is None and self.options.method not in SEARCHES:
            return problem
        budget = max(tests_in(problem.tree.root) + (MORE_TESTS if most is None else most - real), 0)
        return replace(problem, options=replace(problem.options, max_tests=budget))

    def choose(self, problem: Problem, proposal: Proposal) -> Proposal:
        race = Race(problem, self._model, self._trial, self.options, 3 * self.trial_steps)
        best, before, after = race.winner(proposal)
        most = min(self.affordable(before), self.affordable(after))
        self.verification_episodes = episodes_needed(gains(before, after), most)
        story = proposal if best.modelled == proposal.root else proposal.stories.get(best.modelled)
        values = proposal.values and _in_input(self._model, dict(proposal.values))
        return replace(story or Proposal(best.root), root=best.root, values=values, curve=proposal.curve)

    def restated(self, problem: Problem) -> Problem:
        given = {field.name: getattr(problem, field.name) for field in fields(problem)}
        given["options"] = replace(problem.options, max_tests=self.options.max_tests)
        return _Restated(**given, modelled=problem, model=self._model)

    def _trial(self, root: Node | None, first: int, count: int) -> list[Episode]:
        document = self.document if root is None else self.document.rewritten(root)
        return self.play(document, SeedStream.selection, count, first)

    def surveyed(self) -> GameLearning:
        """Tell the leaves apart and choose the bins. Random choices show what the input never reaches."""
        survey = LeafProfile()
        for stage in range(2):
            self._watch(survey, self._panels() if stage else (), first=stage << 20)
            if not survey.frames:
                raise InputError(_TOO_FEW)
            if not survey.sample:
                cause = f"the tree that reset returns was never ticked in {survey.frames:,} frames"
                raise InputError(f"{cause}. Call its tick_once() in step.", self._root.location)
            self._roles = self._roles_in(survey)
        tests = self._tests()
        edges = choose_edges(survey.evened(), self.game.bins, tests, MOST_INTEGERS)
        return self._new_learning(Observer(list(survey.sample[0]), edges, tests), survey.frames)

    def _watch(self, survey: LeafProfile, panels: tuple[SelectorGroup, ...], first: int) -> None:
        steps, before = self.options.steps, survey.frames
        budget = SURVEY_FRAMES if steps is None else min(SURVEY_FRAMES, steps // 10)
        for number in range(first, first + 100, 4):
            limit = horizon(self.game.discount)
            if steps is not None:
                limit = min(limit, (steps // 5 + before - survey.frames) // 4)
            if survey.frames - before >= budget or not limit:
                break
            tickets = [ticket(self.options.seed, SeedStream.sampling, number + n) for n in range(4)]
            work = partial(watch, self.game, self._root, panels, limit)
            for seen in self.jobs.map(work, tickets, "Watching the tree play"):
                survey.add(seen)

    def _roles_in(self, survey: LeafProfile) -> Roles:
        replaced = () if isinstance(self.game.replace, bool) else self.game.replace
        known = [name for _, node in self._root.walk() for name in (node.type, node.name)]
        for what, words in (("replace", replaced), ("kinds", self.game.kinds)):
            for word in sorted(set(words) - set(known)):
                raise InputError(f"{what} names '{word}', which the tree lacks.{suggest(word, known)}")
        roles = survey.roles(self._root, {**dict.fromkeys(replaced, "condition"), **self.game.kinds})
        binding = binding_for(self.document.tree, Vocabulary(()), survey.sample[0])
        checks = ((position, self._root.at(position)) for position in roles.observed)
        return roles._replace(observed=frozenset(at for at, n in checks if binding.replaces(n, n.test)))

    def _scope(self) -> EditScope:
        return scope_of(self.bind(self.document).root, self.options.keep, self.options.only)

    def _panels(self) -> tuple[SelectorGroup, ...]:
        def replaces(node: Node) -> bool:
            words = self.game.replace
            if node.kind is not Kind.CONDITION:
                return node.origin in self._roles.observed
            return words if isinstance(words, bool) else node.name in words or node.type in words

        return find_panels(self.bind(self.document).root, self._scope(), replaces)

    def _tests(self) -> list[Expression]:
        options = (option for panel in self._panels() for option in panel.options)
        parts = (option.node.children[index] for option in options for index in option.replaced)
        return [test for part in parts for _, node in part.walk() for test in node.expressions()]

    def _new_learning(self, observer: Observer, spent: int) -> GameLearning:
        return GameLearning(self.game, self._root, self._panels(), observer, self.options, self.jobs, spent)

    @cached_property
    def _signature(self) -> str:
        game, options = self.game, self.options
        replaced = game.replace if isinstance(game.replace, bool) else sorted(game.replace)
        settings = [game.discount, dict(game.kinds), replaced, options.keep, options.only]
        return self.document.overlay_text() + json.dumps(settings)

    def _resumed(self, earlier: Checkpoint) -> GameLearning:
        played = earlier.played
        if str(played.get("tree")) != self._signature:
            raise earlier.mismatch("another tree or game, or with other --keep or --only")
        try:
            self._roles = Roles(*(frozenset(map(tuple, found)) for found in json.loads(str(played["roles"]))))
            observer = Observer.from_text(str(played["observer"]), self._tests())
            learning = self._new_learning(observer, earlier.table.steps)
            learning.resume(earlier)
        except (LookupError, TypeError, ValueError):
            raise earlier.mismatch("steps that do not fit its own states and choices") from None
        return learning


def _in_input(model: Surrogate, by_branch: dict[Position, Any]) -> dict[Position, Any]:
    return {option.position: by_branch[at] for at, option in model.branches.items() if at in by_branch}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Restated(Problem):
    """A problem that was solved on the model, told in terms of the user's own tree."""

    modelled: Problem
    model: Surrogate

    @property
    def tree(self) -> Tree:
        return self.model.source

    @cached_property
    def before(self) -> PolicyValue:
        return self.modelled.before

    @cached_property
    def max_q(self) -> dict[Position, float]:
        return _in_input(self.model, self.modelled.max_q)

    @cached_property
    def entries(self) -> dict[Position, Indices]:
        return _in_input(self.model, self.modelled.entries)
