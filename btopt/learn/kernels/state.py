"""A learner's whole state, as a few arrays of records.

Each `...Record` class declares the fields of one numpy record type, and is never instantiated.
"""

from collections.abc import Callable
from functools import cache
from math import nan
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar, cast, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

from btopt.learn.compiled import inline_kernel
from btopt.learn.settings import Settings

END = -1
"""In place of the next decision, when the episode has ended."""
NO_PLANNING, BACKWARD, PRIORITY, RANDOM = range(4)
_PLANNING_CODES = {"none": NO_PLANNING, "backward": BACKWARD, "priority": PRIORITY, "replay": RANDOM}

UInt32 = Annotated[int, np.uint32]
# numba takes a mix of signed and unsigned integers for a float, so the loops convert them.
signed = cast(Callable[[float], int], np.int64)
unsigned = cast(Callable[[float], int], np.uint32)

_Record = TypeVar("_Record", covariant=True)


class Records(Protocol[_Record]):
    """A structured array, which gives a record by its index, or a column by its name."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, key: int) -> _Record: ...
    @overload
    def __getitem__(self, key: str | slice | NDArray[Any]) -> NDArray[Any]: ...


class SettingsAndCounters:
    """The settings and counters of a run. A setting that is NaN is automatic."""

    discount: float
    alpha: float
    trace_decay: float
    cut_trace: bool
    metropolis: bool
    epsilon: float
    first_temperature: float
    cooling: float
    cooling_power: float
    planning: int
    effort: int
    optimism: float
    curiosity: float
    recency: float
    exploring_starts: bool
    episode_steps: int

    random: np.uint64  # The random generator's state.
    temperature: float
    ceiling: float  # The value that an optimist hopes for.
    threshold: float  # A smaller change in a value is not passed on.
    earned: float  # The sum of the rewards' sizes.
    largest_reward: float
    steps: int
    episodes: int
    length: int  # The steps of this episode.
    at: int  # The decision that a simulation is in, or END.
    cursor: int  # The pair of its next exploring start.
    untried: int  # How many pairs have no visit.
    credit: int  # The effort that planning has left.
    traced: int  # How many entries the trace holds, and which is the newest.
    newest: int
    queued: int  # How many decisions planning has queued, and the first and last of them.
    head: int
    tail: int
    decisions: int  # How much of each array is in use.
    pairs: int
    outcomes: int
    links: int


class DecisionStatistics:
    """A decision, whose pairs are `pairs[first:][:choices]` and predecessors `links[begin:][:size]`."""

    value: float  # Its best Q.
    announced: float  # Its value when its predecessors were last queued.
    priority: float
    visits: int
    first: UInt32
    choices: UInt32
    begin: UInt32
    size: UInt32
    place: UInt32  # In the planning queue, or 0.
    slot: UInt32  # One cell of that queue's storage.


class PairStatistics:
    """A state-action pair, whose outcomes are `outcomes[begin:][:size]`."""

    q: float
    reward: float  # A sum over `total` tries, as are `squares` and the outcomes' weights.
    total: float
    doubt: float  # The weight of an optimist's imagined try.
    bonus: float  # What an optimist adds for the standard error.
    squares: float  # Of the rewards.
    noise: float  # The standard deviation of one try.
    visits: int
    last_tried: int
    owner: UInt32  # Its decision.
    begin: UInt32
    size: UInt32


class OutcomeRecord:
    """A decision that a pair can lead to, and the weight of that."""

    weight: float
    target: UInt32


class CountedOutcomeRecord(OutcomeRecord):
    """An outcome in the count model. With g a try's discount, `weight` is the sum of g / γ."""

    squares: float  # The sum of g².
    paid: float  # The sum of r·g.


class EligibilityTrace:
    """A recent pair, and the share of an error that passes back to it from the step after."""

    carry: float
    pair: UInt32


class LearnerState(NamedTuple):
    """All that a learner holds. `run` has one record, and only a count model has counted `outcomes`."""

    run: Records[SettingsAndCounters]
    decisions: Records[DecisionStatistics]
    pairs: Records[PairStatistics]
    outcomes: Records[CountedOutcomeRecord]
    links: NDArray[np.uint32]
    trace: Records[EligibilityTrace]

    @property
    def counters(self) -> SettingsAndCounters:
        """The run's record, with the attributes in Python that it has in compiled code."""
        return cast(SettingsAndCounters, np.asarray(self.run).view(np.recarray)[0])


def records(record: type, count: int) -> Any:
    """An array of blank records."""
    return np.zeros(count, _dtype(record))


@cache
def _dtype(record: type) -> np.dtype[np.void]:
    hints = get_type_hints(record, include_extras=True)
    fields = [(name, np.uint32 if hint == UInt32 else hint) for name, hint in hints.items()]
    return np.dtype(fields, align=not issubclass(record, OutcomeRecord))  # Outcomes are too many to pad.


def empty_state(settings: Settings, discount: float, effort: int, seed: int) -> LearnerState:
    """The state of a learner that has met no decision. `effort` serves if the settings give none."""
    state = LearnerState(
        run=records(SettingsAndCounters, 1),
        decisions=records(DecisionStatistics, 0),
        pairs=records(PairStatistics, 0),
        outcomes=records(CountedOutcomeRecord, 0),
        links=np.zeros(0, np.uint32),
        trace=records(EligibilityTrace, int(settings.trace or 1) - 1),
    )
    run = state.counters
    for name in ("alpha", "trace_decay", "epsilon", "cooling", "cooling_power", "curiosity", "recency"):
        setattr(run, name, nan if (value := getattr(settings, name)) is None else value)
    run.discount = discount
    run.cut_trace = bool(settings.cut_trace)
    run.metropolis = settings.choice == "metropolis"
    run.first_temperature = nan if settings.temperature is None else settings.temperature
    run.temperature = settings.temperature or 0
    run.planning = _PLANNING_CODES[settings.planning or "none"]
    run.effort = settings.effort or effort
    run.optimism = (settings.optimism or 0) if settings.plans else 0
    run.exploring_starts = bool(settings.exploring_starts)
    run.random = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    run.at = END
    return state


@inline_kernel
def uniform(run: SettingsAndCounters) -> float:
    """A random number from 0 up to 1, by SplitMix64."""
    run.random += np.uint64(0x9E3779B97F4A7C15)
    bits = (run.random ^ (run.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11)) * 2.0**-53)


@inline_kernel
def revalue(state: LearnerState, decision: DecisionStatistics) -> None:
    """Make a decision's value its best Q."""
    best = -np.inf
    for index in range(decision.first, decision.first + decision.choices):
        q = state.pairs[index].q
        best = q if q > best else best
    decision.value = best
