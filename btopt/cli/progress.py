"""Progress on standard error: a bar in a terminal, and elsewhere only why a first run is slow."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from btopt.progress import COMPILING, Progress


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A function to report progress to, while the block runs."""
    announced = False

    def announce(task: str, share: float | None) -> None:
        nonlocal announced
        if task == COMPILING and not announced:
            announced = True
            print(
                "Compiling btopt's inner loops. This happens once, and later runs start at once.",
                file=sys.stderr,
            )

    if not sys.stderr.isatty():
        yield announce
        return

    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        bar = bars.add_task("Starting", total=None)

        def show(task: str, share: float | None) -> None:
            announce(task, share)
            bars.tasks[0].total = None if share is None else 1
            bars.update(bar, description=task, completed=share or 0)

        yield show
