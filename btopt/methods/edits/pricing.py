"""What an edit must gain to be made."""

from typing import NamedTuple

from btopt.methods.problem import Problem

AIM, SHORT_PRICE = 0.955, 0.25
"""Until this share of the possible gain is won, an edit costs only that share of its price."""
LEAST_GAIN = 0.3
"""A gain near 0 counts as this share of a selector's stake, so that a good tree is left in peace."""
_LEAST_RETURN = 0.02
"""A best return near 0 says nothing of scale, so it counts as at least this share of the gain."""
_LEAST_TOLERANCE = 1e-6


class Terms(NamedTuple):
    """What a search must know besides its problem."""

    tolerance: float
    most_edits: float
    is_exact: bool
    """Whether the model is the world itself."""
    is_trusted: bool
    """Whether even its small gains are real."""
    is_bare: bool
    """Whether the user's tree has no test at all."""


class Pricing(NamedTuple):
    """The return that an edit costs: `low` for what is won below the `aim`, and `full` above it."""

    low: float
    full: float
    aim: float

    def in_edits(self, value: float) -> float:
        """How many edits a return would pay for, counted from the aim."""
        return (value - self.aim) / self.at(value)

    def at(self, value: float) -> float:
        return self.low if value < self.aim else self.full


def pricing(problem: Problem, terms: Terms, stake: float, selectors: int) -> Pricing:
    """The tolerance's share of the possible gain, or of the best return if that is smaller.

    `stake` is what the best policy would lose by making its second-best choices.
    """
    gain = max(problem.best - problem.before.value, 0)
    size = max(abs(problem.best), _LEAST_RETURN * gain)
    scale, least = min(gain, size), LEAST_GAIN * min(stake, size) / max(selectors, 1)
    # That floor fades as the gain grows to a good part of the return.
    least *= max(1 - 2 * scale / (LEAST_GAIN * size + problem.noise), 0)
    low, full = (
        max(terms.tolerance, _LEAST_TOLERANCE) * max(share * scale, least) + 100 * problem.noise
        for share in (SHORT_PRICE if terms.is_trusted else 1, 1)
    )
    return Pricing(low, full, aim=problem.best - (1 - AIM) * scale)
