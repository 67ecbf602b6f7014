"""How the search spends its effort: it grows plans until they are good enough, and then shrinks them."""

from __future__ import annotations

import os
from typing import NamedTuple

from btopt.progress import Progress
from btopt.rewrite.search.annealer import Annealer, Point

HOT, COLD = float(os.environ.get("HOT", 0.6)), float(os.environ.get("COLD", 0.08))
CYCLES = int(os.environ.get("CYCLES", 4))


class Effort(NamedTuple):
    """The search ends after this much work, or after enough moves for the size that it seeks."""

    work: float
    moves: float
    """For each test, squared."""


def search(annealer: Annealer, start: Point, most: int | None, effort: Effort, progress: Progress) -> None:
    """Leaves its finds in the annealer. `most` is the largest size of any use."""

    def aim() -> int | None:
        sizes = [most, annealer.smallest and annealer.smallest.size - 1]
        return min((size for size in sizes if size is not None), default=None)

    def done(size: int) -> float:
        share = max(annealer.work / effort.work, annealer.steps / (effort.moves * (size + 2) ** 2))
        progress("Searching for a small tree", min(share, 1))
        return share

    now, size = start, 0
    while ((goal := aim()) is None or size < goal) and annealer.work < 0.6 * effort.work:
        now = annealer.walk(now, size, COLD / (size + 3))
        stalls = now.size < size / 2 - 10
        size += 1 + int(size * (0.5 if annealer.is_large else 0.08))
        if stalls and size > 200:
            break
    begun = min(done(size), 0.6)
    while (share := done(size := now.size if (goal := aim()) is None else max(goal, 0))) < 1:
        phase = max(share - begun, 0) / (1 - begun)
        if phase > 0.9 and annealer.smallest and (most is None or annealer.smallest.size <= most):
            size, now = annealer.smallest.size, annealer.smallest  # The best return at the least size.
        cooling = phase * CYCLES % 1
        now = annealer.walk(now, size, HOT * (COLD / HOT) ** cooling / (size + 3))
