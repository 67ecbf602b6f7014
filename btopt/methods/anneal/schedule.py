"""How the search spends its effort: it grows plans until they are good enough, and then shrinks them."""

from __future__ import annotations

from typing import NamedTuple

from btopt.methods.anneal.annealer import Annealer, Point
from btopt.progress import Progress

HOT, COLD, FROZEN = 0.55, 0.14, 0.05
"""Temperatures, as shares of what a test is worth."""
CYCLES = 4
_LAST = 0.12
"""The share of the effort that goes to the best plans found, at their own size."""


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

    def done(size: int | None) -> float:
        share = annealer.work / effort.work
        if size is not None and not annealer.is_large:
            share = max(share, annealer.steps / (effort.moves * (max(size, 0) + 2) ** 2))
        progress("Searching for a small tree", min(share, 1))
        return share

    now, (size, pace) = start, (min(start.size, 3), 0.4) if annealer.is_large else (0, 0.08)
    heat = COLD
    while ((goal := aim()) is None or size < goal) and done(None) < (1 if annealer.is_large else 0.7):
        if size > 2 * now.size + 200:  # More tests are of no use to these plans, so cut them back.
            if goal is None:
                break
            size, heat = now.size // 3, HOT / 2
        now = annealer.walk(now, size, heat)
        size += 1 + int(size * pace)
    grown, begun = now.size, min(done(aim()), 0.7)
    while (share := done(size := grown if (goal := aim()) is None else goal)) < 1:
        phase = max(share - begun, 0) / (1 - begun) / (1 - _LAST)
        if phase < 1:
            now = annealer.walk(now, max(size, 0), HOT * (COLD / HOT) ** (phase * CYCLES % 1))
            continue
        found = [point for point in annealer.best.values() if point.size <= min(size + 1, most or size + 1)]
        best = min(found, key=lambda point: point.measure.loss, default=now)
        annealer.walk(best, best.size, FROZEN)
