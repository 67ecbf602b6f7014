"""Calls made in a process of their own, for a Dask worker.

A worker's other threads draw from the global `random`, which would change a game's luck. It is a daemon,
so `multiprocessing` will not give it children.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any

_own = threading.local()


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    """Each thread keeps one process, which ends when the thread's own does."""
    if getattr(_own, "process", None) is None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", __name__]
        _own.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
    process = _own.process
    try:
        pickle.dump((function, arguments), process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _own.process = None
        process.kill()
        process.wait()
        raise BrokenExecutor from None


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # What the game prints must not get among the answers.
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            function, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*arguments), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
