"""A tree in a world: how it is learned and how it is judged there."""

from abc import ABC, abstractmethod
from pathlib import Path

from btopt.decisions.process import Process
from btopt.evaluate.verdict import Score, Verdict
from btopt.formats.document import Document
from btopt.learn.qtable import QTable
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.progress import Progress
from btopt.tree.nodes import Tree


class Study(ABC):
    new_variables = "The game must now put these on its blackboard:"
    """What to say of the variables that only the new guards read."""

    def __init__(self, document: Document, options: Options, progress: Progress) -> None:
        self.document, self.options, self.progress = document, options, progress

    @property
    @abstractmethod
    def inputs(self) -> tuple[Path, ...]:
        """The files that were read, which are never overwritten."""

    @abstractmethod
    def bind(self, document: Document) -> Tree:
        """The document's tree, with its leaves told apart as actions and conditions."""

    @abstractmethod
    def score(self) -> Score:
        """What the input is worth."""

    def close(self) -> None:  # noqa: B027
        """Let go of what was held for the run."""

    def prepare(self) -> None:  # noqa: B027
        """Do what comes before learning, and find what is wrong with the input."""

    @abstractmethod
    def learn(self, earlier: Checkpoint | None) -> tuple[Process, QTable]:
        """The decisions, over the world's table or a learned one, and their Q values."""

    @abstractmethod
    def learned(self) -> Checkpoint | None:
        """What has been learned so far, even if learning was cut short."""

    def posed(self, problem: Problem) -> Problem:
        """The problem as the method is to be given it."""
        return problem

    def choose(self, problem: Problem, proposal: Proposal) -> Proposal:
        """The proposal, or one of its alternatives."""
        return proposal

    def restated(self, problem: Problem) -> Problem:
        """The problem in terms of the input, where the methods were given a model of it."""
        return problem

    @abstractmethod
    def judge(self, problem: Problem, proposal: Proposal, candidate: Document) -> Verdict:
        """Whether the candidate, as it will be written, is better than the input."""

    def optimal(self, problem: Problem) -> float | None:
        """The best that the allowed choices can reach, where that is known."""
        return None

    def worth_of_replacing(self, problem: Problem) -> dict[str, float]:
        """What would be gained if each kept condition could be replaced, where that is known."""
        return {}
