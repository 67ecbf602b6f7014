"""What a learner hands back."""

from dataclasses import dataclass, field, replace

import numpy as np

from btopt.domain.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class QTable:
    """The Q of each pair of a decision process, and how it was learned."""

    q: Floats
    """The estimated return of each pair, free of any exploration bonus."""
    visits: Indices
    known: Mask
    """The pairs whose estimate rests on enough evidence to act on."""
    learner: str
    steps: int
    converged: bool
    curve: tuple[tuple[int, float], ...] = ()
    """Steps taken, and the estimated return from the start at that time."""
    episodes: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """The steps of each finished episode."""

    def taken(self, pairs: Indices) -> "QTable":
        """The table of some of its pairs."""
        return replace(self, q=self.q[pairs], visits=self.visits[pairs], known=self.known[pairs])


class Interrupted(KeyboardInterrupt):
    """The exception for Ctrl-C, with what had been learned by then."""

    def __init__(self, table: QTable) -> None:
        super().__init__(table)
        self.table = table
