"""All that a learner holds, as a few arrays of records, which the compiled parts share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from btopt.learn.compiled import part
from btopt.learn.settings import CHOICES, PLANNINGS, Settings

Records = NDArray[Any]
END = -1
"""In place of the next decision, when the episode has ended."""
METROPOLIS = CHOICES.index("metropolis")
NO_PLANNING, BACKWARD, PRIORITY, REPLAY = range(len(PLANNINGS))


def _record(**names_by_type: str) -> np.dtype[np.void]:
    return np.dtype(
        [(name, kind) for kind, names in names_by_type.items() for name in names.split()], align=True
    )


RUN = _record(
    f8="discount alpha trace_decay epsilon first_temperature cooling cooling_power optimism curiosity recency"
    " temperature earned largest_reward ceiling threshold",
    i8="choice planning effort cut_trace exploring_starts episode_steps"
    " steps episodes length credit untried traced newest queued head tail at cursor"
    " decisions pairs outcomes links",
    u8="random",
)
"""The settings (NaN if automatic), then the counters, then how much of each array is in use."""

DECISION = _record(f8="value announced priority", i8="visits", u4="first choices begin size place slot")
"""`value` is its best Q, and `announced` what its predecessors last heard. They are `links[begin:][:size]`.
`place` is 0 unless the decision is queued; `slot` is the queue's own storage."""

PAIR = _record(f8="q reward total doubt bonus squares noise", i8="visits last_tried", u4="owner begin size")
"""Its outcomes are `outcomes[begin:][:size]`. Their weights, `reward` and its `squares` are sums over `total`
tries. `doubt`, `bonus` and `noise` serve an optimist who has only counts."""

OUTCOME = np.dtype([("weight", "f8"), ("target", "u4")])
TRACE = _record(f8="carry", u4="pair")


class Memory(NamedTuple):
    run: Records
    decisions: Records
    pairs: Records
    outcomes: Records
    links: NDArray[np.uint32]
    trace: Records


def new_run(seed: int) -> Records:
    run = np.zeros(1, RUN)
    run["random"], run["at"] = np.random.SeedSequence(seed).generate_state(1, np.uint64), END
    return run


def configure(run: Records, settings: Settings, discount: float, effort: int) -> Records:
    """Write the settings into `run`. Returns an empty trace of the length that they ask for."""
    for name in ("alpha", "trace_decay", "epsilon", "cooling", "cooling_power", "curiosity", "recency"):
        run[name] = np.nan if (value := getattr(settings, name)) is None else value
    run["first_temperature"] = np.nan if settings.temperature is None else settings.temperature
    run["temperature"] = settings.temperature or 0
    run["choice"], run["planning"] = CHOICES.index(settings.choice), PLANNINGS.index(settings.planning)
    run["optimism"] = settings.optimism if settings.planning != "none" else 0
    run["discount"], run["effort"] = discount, settings.effort or effort
    run["cut_trace"], run["exploring_starts"] = settings.cut_trace, settings.exploring_starts
    run["traced"] = run["newest"] = run["length"] = 0
    return np.zeros(int(settings.trace or 1) - 1, TRACE)


@part
def uniform(run: Any) -> float:
    """A random number from 0 up to 1, by SplitMix64."""
    run.random += np.uint64(0x9E3779B97F4A7C15)
    bits = (run.random ^ (run.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11)) * 2.0**-53)


@part
def revalue(memory: Memory, decision: Any) -> None:
    """Make a decision's value its best Q."""
    best = -np.inf
    for index in range(decision.first, decision.first + decision.choices):
        q = memory.pairs[index].q
        best = q if q > best else best
    decision.value = best
