"""Playing episodes here, on this machine's cores, or on a cluster. The results are the same."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, TypeVar

from btopt.errors import InputError
from btopt.formats.python.modules import import_again, imported_files
from btopt.progress import Progress
from btopt.simulators.subprocess_worker import run_in_subprocess

Input = TypeVar("Input")
Output = TypeVar("Output")
Work = Callable[[Sequence[Input]], Iterable[Output]]
PartResult = tuple[list[Any], InputError | None]
"""The outcomes of a part's tasks, up to the one that raised this error."""

_ROUNDS = 10
"""The work is cut into about so many parts a job, so that progress can be shown and jobs end together."""


class WorkerPool:
    """A pool of processes that play episodes."""

    def __init__(self, count: int, progress: Progress, scheduler: str | None = None) -> None:
        self.count, self.progress, self._scheduler = count, progress, scheduler
        self._client: Any = None

    def close(self) -> None:
        """Leave the cluster, until there is more work."""
        if self._client:
            self._client.close()
            self._client = None

    def map(self, work: Work[Input, Output], tasks: Sequence[Input], doing: str) -> list[Output]:
        """`work` on all the tasks, in order."""
        outcomes: list[Output] = []
        for outcome in self.each(work, tasks):
            outcomes.append(outcome)
            self.progress(doing, len(outcomes) / len(tasks))
        return outcomes

    def each(self, work: Work[Input, Output], tasks: Sequence[Input]) -> Generator[Output]:
        """The outcomes in order. If a task fails, all that come before it are given first."""
        if self._scheduler and not self._client:
            self._client = _connected(self._scheduler)
            self.count = max(sum(self._client.nthreads().values()), 1)
        size = -(-len(tasks) // (_ROUNDS * self.count)) or 1
        parts = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        if self.count == 1 and not self._client:
            for part in parts:
                yield from work(part)
            return
        pickled, finished = _PickledWork(work), 0
        try:
            for outcome in self._elsewhere(pickled, parts):
                finished += 1
                yield outcome
        except BrokenExecutor:
            for task in tasks[finished:]:  # One at a time, to learn which it was.
                try:
                    yield from self._elsewhere(pickled, [[task]])
                except BrokenExecutor:
                    fix = (
                        "Reset with that seed to repeat it, and look for a native crash or a lack of memory."
                    )
                    raise InputError(f"in {task}: the worker's process died. {fix}") from None

    def _elsewhere(self, pickled: _PickledWork, parts: Sequence[Sequence[Any]]) -> Iterator[Any]:
        errors: list[InputError] = []
        for outcomes, error in (self._on_cluster if self._client else self._on_cores)(pickled, parts, errors):
            yield from () if errors else outcomes
            errors += [error] if error else []
        if errors:
            raise errors[0]

    def _on_cores(
        self, pickled: _PickledWork, parts: Sequence[Sequence[Any]], errors: list[Any]
    ) -> Iterator[PartResult]:
        from joblib import Parallel, delayed

        calls = (delayed(pickled.run)(part) for part in parts if not errors)
        yield from Parallel(self.count, backend="loky", batch_size=1, return_as="generator")(calls)

    def _on_cluster(
        self, pickled: _PickledWork, parts: Sequence[Sequence[Any]], errors: list[Any]
    ) -> Iterator[PartResult]:
        from distributed import KilledWorker

        futures = [
            self._client.submit(run_in_subprocess, _PickledWork.run, pickled, part, pure=False)
            for part in parts
        ]
        try:
            yield from (future.result() for future in futures if not errors)
        except KilledWorker:
            raise BrokenExecutor from None
        finally:
            self._client.cancel(futures)


class _PickledWork:
    """Work, packed with what another process needs to find the user's code again."""

    def __init__(self, work: Work[Any, Any]) -> None:
        import cloudpickle

        try:
            self._work = cloudpickle.dumps(work)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            fix = "Define it as a class in a file of its own, or use --jobs 1."
            raise InputError(f"the game cannot be sent to a worker: {error}. {fix}") from None
        self._path = list(sys.path)
        self._files = [file for name, file in imported_files.items() if name.encode() in self._work]

    def run(self, part: Sequence[Any]) -> PartResult:
        outcomes: list[Any] = []
        try:
            outcomes.extend(self._unpacked()(part))
        except InputError as error:
            return outcomes, error
        return outcomes, None

    def _unpacked(self) -> Any:
        sys.path += [folder for folder in self._path if folder not in sys.path]
        for file in self._files:
            import_again(file)
        try:
            return pickle.loads(self._work)
        except (ImportError, AttributeError) as error:
            fix = "Give the workers the same files and packages, or use --jobs 1."
            raise InputError(f"a worker cannot load the game: {error}. {fix}") from None


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it: pip install 'btopt[dask]'.") from None
    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}. Check the address.") from None
