"""How the search spends its effort: it grows plans until they are good enough, and then shrinks them."""

from typing import NamedTuple

from btopt.methods.anneal import tuning
from btopt.methods.anneal.annealer import Annealer, AnnealState
from btopt.methods.anneal.tuning import COLD, HOT
from btopt.progress import Progress


class SearchBudget(NamedTuple):
    """The limits of a search: this much work, or enough moves for the size that it seeks."""

    work: float
    moves: float
    """For each test, squared."""


def search(
    annealer: Annealer, start: AnnealState, most: int | None, effort: SearchBudget, progress: Progress
) -> None:
    """Run the annealer, which keeps what it finds. `most` is the largest size of any use."""

    def aim() -> int | None:
        sizes = [most, annealer.smallest and annealer.smallest.size - 1]
        return min((size for size in sizes if size is not None), default=None)

    def done(size: int | None) -> float:
        share = annealer.work / effort.work
        if size is not None and not annealer.is_large:
            share = max(share, annealer.steps / (effort.moves * (max(size, 0) + 2) ** 2))
        progress("Searching for a small tree", min(share, 1))
        return share

    now = start
    temperature = COLD
    size = min(start.size, tuning.LARGE_FIRST_SIZE) if annealer.is_large else 0
    growth = tuning.LARGE_GROWTH if annealer.is_large else tuning.GROWTH
    growing_share = 1 if annealer.is_large else tuning.GROWING_SHARE
    while ((goal := aim()) is None or size < goal) and done(None) < growing_share:
        if size > 2 * now.size + tuning.IDLE_TESTS:  # More tests are of no use to these plans: cut them back.
            if goal is None:
                break
            size = now.size // 3
            temperature = HOT / 2
        now = annealer.walk(now, size, temperature)
        size += 1 + int(size * growth)
    grown = now.size
    begun = min(done(aim()), tuning.GROWING_SHARE)
    while (share := done(size := grown if (goal := aim()) is None else goal)) < 1:
        phase = max(share - begun, 0) / (1 - begun) / (1 - tuning.FINAL_SHARE)
        if phase < 1:
            now = annealer.walk(now, max(size, 0), HOT * (COLD / HOT) ** (phase * tuning.CYCLES % 1))
            continue
        near = [found for found in annealer.best.values() if found.size <= min(size + 1, most or size + 1)]
        best = min(near, key=lambda found: found.loss.value, default=now)
        annealer.walk(best, best.size, tuning.FROZEN)
