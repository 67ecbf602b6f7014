"""A tree in a world that is known only from logs: learned on some episodes, and judged on the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from btopt.decisions.gates import open_gates
from btopt.decisions.index import QTableIndex
from btopt.decisions.mdp import Floats
from btopt.decisions.playing import meanings_in
from btopt.decisions.process import Process
from btopt.domain.binding import Binding
from btopt.errors import InputError, Location
from btopt.evaluate.exact import PolicyValue
from btopt.evaluate.off_policy import MOST_GAPS, LoggedEvaluator, OffPolicyEstimate
from btopt.evaluate.rollouts import ALPHA
from btopt.evaluate.verdict import Score, Verdict
from btopt.formats.document import Document
from btopt.learn.qtable import QTable
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.findings import Advice
from btopt.pipeline.options import Options
from btopt.pipeline.studies.logs.advice import explores, shortages, situation
from btopt.pipeline.studies.logs.learning import learn_safely
from btopt.pipeline.studies.study import Study
from btopt.progress import Progress
from btopt.tree.nodes import Kind, Node, Tree, tests_in
from btopt.tree.scope import scope_of
from btopt.tree.semantics import case_tests
from btopt.worlds.logs.dataset import dataset_of
from btopt.worlds.logs.logs import Logs, likely_meant

HELD_OUT = 0.5
"""The share of the episodes that only the verdict sees."""
_EXPLORE = "Log play that takes a random action on about one step in five."


class LogStudy(Study):
    def __init__(self, document: Document, logs: Logs, options: Options, progress: Progress) -> None:
        super().__init__(document, options, progress)
        nodes = [node for _, node in document.tree.root.walk()]
        tests = [test for node in nodes for test in node.expressions()]
        tests += [test for node in nodes if node.builtin.startswith("Switch") for test in case_tests(node)]
        self.world = logs.naming(_unlogged_actions(document.tree.root, logs), tests)
        self.binding = Binding(self.world.vocabulary, self.world.steps.states.variables)
        self.tree = self.bind(document)
        self.play = dataset_of(self.world, meanings_in(self.tree, self.binding))
        self._all = LoggedEvaluator(self.play)
        self._learned: Checkpoint | None = None

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.document.inputs + self.world.inputs

    def bind(self, document: Document) -> Tree:
        return self.binding.bind(document.tree)

    def score(self) -> Score:
        self.prepare()
        if self._blindness:
            raise InputError(f"the logs cannot tell what the tree is worth. {self._blindness}", self._where)
        return self._all.score(self._input)

    def prepare(self) -> None:
        self._input.process.require_an_action()

    def learn(self, earlier: Checkpoint | None) -> tuple[Process, QTable]:
        if earlier:
            raise InputError(
                "logs are always learned afresh. Leave out --resume, and add the new logs to the old."
            )
        options, tree = self.options, self.tree
        training, self._held_out = self.play.split(HELD_OUT, options.seed)
        self._training = training.subset(slice(options.steps))
        gated = open_gates(tree, self.binding, scope_of(tree.root, options.keep, options.only))
        self._process, table = learn_safely(gated, self._training)
        self._learned = Checkpoint(QTableIndex.of(self._process), table)
        return self._process, table

    def learned(self) -> Checkpoint | None:
        return self._learned

    def choose(self, problem: Problem, proposal: Proposal) -> Proposal:
        """A smaller tree may rest on firmer rows: the one with the surest gain on the training episodes."""
        smaller = [root for root in proposal.alternatives if tests_in(root) < tests_in(proposal.root)]
        if not smaller:
            return proposal
        evaluator = LoggedEvaluator(self._training)
        before = evaluator.appraise(evaluator.worth(self.tree))

        def sure_gain(root: Node) -> float:
            gain = evaluator.appraise(evaluator.worth(self.tree.with_root(root))) - before
            return gain.bounds(1 - ALPHA)[0]

        return proposal.with_root(max([proposal.root, *smaller], key=sure_gain))

    def judge(self, problem: Problem, proposal: Proposal, candidate: Document) -> Verdict:
        """Nothing was fitted to the input, so all the logs say what it is worth. The gain is held out."""
        tree, evaluator = self.bind(candidate), LoggedEvaluator(self._held_out)
        before, self._candidate = self._all.score(self._input), self._all.worth(tree)
        if np.abs(self._candidate.by_state - self._input.by_state).max() <= problem.noise:
            return Verdict(before, before, False, self._why_no_proposal(problem), (0, 0))
        after = evaluator.appraise(evaluator.worth(tree))
        gain = after - evaluator.appraise(evaluator.worth(self.tree))
        better, reason = self._weigh(gain, self._candidate, problem.noise)
        value, (low, high) = before.value + gain.value, after.bounds(0.975)
        interval = (value + low - after.value, value + high - after.value)
        score = replace(self._candidate.score, value=value, interval=interval)
        return Verdict(before, score, better, reason, gain.bounds(0.975))

    def advice(self) -> Advice:
        visits = self._visits(self._input) + self._visits(self._candidate)
        return Advice(self._remarks(), shortages(self.play, self._process, visits))

    def _remarks(self) -> tuple[str, ...]:
        actions = self.world.steps.actions
        counts = np.bincount(self.world.steps.action, minlength=len(actions))
        untried = [name for name, count in zip(actions, counts, strict=True) if not count]
        used = {self.binding.action(node) for _, node in self.tree.root.walk() if node.kind is Kind.ACTION}
        spare = [name for n, name in enumerate(actions) if counts[n] and n not in {*used, self.world.idle}]
        binned = [v.name for v in self.play.setting.states.variables if v.edges is not None]
        remarks = {
            f"Never in the logs, and so untried: {', '.join(untried)}.": untried,
            f"In the logs, but not in the tree: {', '.join(spare[:12])}.": spare,
            f"Cut into bins: {', '.join(binned)}. Estimates assume that a bin is uniform.": binned,
            "Logs are solved exactly, so --learner has no effect.": self.options.learner
            not in (Options.learner, "exact"),
        }
        return (*(remark for remark, applies in remarks.items() if applies), *self.play.setting.remarks)

    @property
    def _where(self) -> Location:
        return self.world.file["logs"].location

    @cached_property
    def _input(self) -> PolicyValue:
        return self._all.worth(self.tree)

    @cached_property
    def _blindness(self) -> str:
        """Why the logs say too little of the input, if they do."""
        appraisal, world = self._all.appraise(self._input), self.play.world
        if appraisal.gaps <= MOST_GAPS:
            return ""
        row = np.where(self.play.tries == 0, appraisal.visits, 0).argmax()
        action, state = np.argwhere(world.rows == row)[0]
        name = world.vocabulary.actions[action]
        return (
            f"With a discounted chance of {appraisal.gaps:.0%}, the tree makes a choice with no rows, "
            f"such as {name} where {situation(world.states, state)}. Log this tree's play or, if {name} "
            f"cannot run there, say so with `needs` under [actions]."
        )

    def _visits(self, worth: PolicyValue) -> Floats:
        return np.bincount(worth.process.state, worth.visits, len(self.play.world.states)).astype(float)

    def _why_no_proposal(self, problem: Problem) -> str:
        process, table = problem.process, problem.table
        if not explores(self.play):
            return f"The logs hold no exploration: each situation shows one action, and no rival. {_EXPLORE}"
        if self._blindness:
            return f"The logs say too little about the tree itself. {self._blindness}"
        if not np.delete(table.known, process.written).any():
            return (
                "The logs hold too little exploration: no rival to the tree's choice has enough rows "
                f"in like situations. {_EXPLORE}"
            )
        return "The logs support no rewrite that is better than the tree."

    def _weigh(self, gain: OffPolicyEstimate, candidate: PolicyValue, noise: float) -> tuple[bool, str]:
        if candidate.stuck_state is not None:
            where = situation(self.play.world.states, candidate.stuck_state)
            return False, f"The best rewrite found would run no action when {where}."
        low, high = gain.bounds(0.975)
        evidence = (
            f"{gain.value:.4g} (95% interval {low:.4g} to {high:.4g}) on {len(gain.play):,} held-out rows"
        )
        if gain.gaps <= MOST_GAPS and gain.bounds(1 - ALPHA)[0] > noise:
            return True, f"The return rises by {evidence}."
        advice = self._blindness or ("More play may show one." if explores(self.play) else _EXPLORE)
        return False, f"The logs show no sure gain: the rewrite's is {evidence}. {advice}"


def _unlogged_actions(root: Node, logs: Logs) -> Iterator[str]:
    """The tree's actions that nothing names. A leaf that stands where a guard would is left to be refused."""
    known = {*logs.steps.actions, *logs.vocabulary.conditions, *logs.vocabulary.instant}
    used = {name for _, node in root.walk() for name in (node.name, node.signature, node.type)}

    def find(node: Node, is_guard: bool) -> Iterator[str]:
        if known & {node.name, node.signature, node.type}:
            return
        if node.kind is Kind.ACTION or (node.kind is Kind.LEAF and not is_guard):
            spare = known - used
            if meant := likely_meant(node.signature, spare) or likely_meant(node.name, spare):
                raise InputError(
                    f"'{node.label}' is not in the logs. Did you mean '{meant}'? If it is an action "
                    f'that was never tried, add [actions."{node.signature}"] to the world.',
                    node.location,
                )
            yield node.signature
        for index, child in enumerate(node.children):
            leads = node.kind is Kind.SEQUENCE and index < len(node.children) - 1
            yield from find(child, is_guard or leads or (node.kind is Kind.CONDITIONAL and index == 0))

    return find(root, False)
