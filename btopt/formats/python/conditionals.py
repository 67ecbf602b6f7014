"""BehaviorTree.CPP's conditionals, which py_trees lacks. The children are a test, then and else."""

from collections.abc import Iterator

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Composite


class WhileDoElse(Composite):
    """A conditional that tests on every tick, and interrupts the other branch when the answer changes."""

    def tick(self) -> Iterator[Behaviour]:
        test, *branches = self.children
        if not self._resumes():
            yield from test.tick()
        self.current_child = test
        if test.status is not Status.RUNNING:
            chosen = branches[:1] if test.status is Status.SUCCESS else branches[1:]
            for branch in branches:
                if branch not in chosen and branch.status is not Status.INVALID:
                    branch.stop(Status.INVALID)
            for branch in chosen:
                yield from branch.tick()
                self.current_child = branch
        status = self.current_child.status
        if status is not Status.RUNNING:
            self.stop(status)
        self.status = status
        yield self

    def _resumes(self) -> bool:
        return False


class IfThenElse(WhileDoElse):
    """A conditional that does not test again while the chosen branch is running."""

    def _resumes(self) -> bool:
        return self.status is Status.RUNNING and self.current_child is not self.children[0]
