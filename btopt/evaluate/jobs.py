"""Playing episodes here, on this machine's cores, or on a cluster. The results are the same."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from btopt.progress import Progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_ROUNDS = 10
"""The work is cut into so many parts a job, so that progress can be shown and jobs end together."""


class Jobs:
    def __init__(self, count: int, progress: Progress) -> None:
        self.count, self.progress = count, progress

    def map(
        self, work: Callable[[Sequence[Task]], list[Outcome]], tasks: Sequence[Task], doing: str
    ) -> list[Outcome]:
        """`work` on all the tasks, in order, a part at a time."""
        size = -(-len(tasks) // (_ROUNDS * self.count)) or 1
        parts = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        if self.count == 1:
            finished = map(work, parts)
        else:
            from joblib import Parallel, delayed

            finished = Parallel(self.count, return_as="generator")(map(delayed(work), parts))
        outcomes: list[Outcome] = []
        for part in finished:
            outcomes += part
            self.progress(doing, len(outcomes) / len(tasks))
        return outcomes
