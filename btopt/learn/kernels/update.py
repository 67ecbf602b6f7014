"""What every learner does after a step: Peng and Williams' Q(λ), cut at n steps, and then its planning.

With V the best Q, the pair just taken moves by αe′, where e′ = r + γV(s′) − Q(s, a), and the pair i steps
back by α(γλ)ⁱe, where e = r + γV(s′) − V(s). A learner with a model takes expectations in place of the
sample: e is then the change in V(s), and it is passed back weighted by the chance of each step.
"""

from math import isnan

from btopt.learn.compiled import inline_kernel
from btopt.learn.kernels.choice import cool
from btopt.learn.kernels.planning import backup, enqueue, plan
from btopt.learn.kernels.state import (
    END,
    NO_PLANNING,
    LearnerState,
    PairStatistics,
    SettingsAndCounters,
    revalue,
)


@inline_kernel
def count_step(state: LearnerState, pair: PairStatistics, reward: float, duration: int) -> None:
    """Count a try of the pair that lasted `duration` steps."""
    run = state.run[0]
    run.steps += duration
    run.length += duration
    run.earned += abs(reward)
    run.largest_reward = max(run.largest_reward, abs(reward))
    run.untried -= pair.visits == 0
    pair.visits += 1
    state.decisions[pair.owner].visits += 1
    pair.last_tried = run.steps


@inline_kernel
def update(
    state: LearnerState, taken: int, reward: float, after: int, discount: float, chance: float
) -> None:
    """Learn from a step that has been counted. The model gave its outcome this `chance`."""
    run, pair = state.run[0], state.pairs[taken]
    decision = state.decisions[pair.owner]
    modelled = run.planning != NO_PLANNING
    value = decision.value
    greedy = pair.q >= value
    if modelled:
        target = backup(state, pair)
    else:
        target = reward if after == END else reward + discount * state.decisions[after].value
    own_error = target - pair.q
    pair.q += _step_size(run, pair) * own_error
    revalue(state, decision)
    if len(state.trace):
        error = decision.value - value if modelled else target - value
        if run.cut_trace and not (greedy or (modelled and error > 0)):
            run.traced = 0
        _pass_back(state, error)
        _remember(state, taken, run.trace_decay * (run.discount * chance if modelled else discount))
    if modelled:
        if abs(own_error) > run.threshold:
            enqueue(state, pair.owner, abs(own_error))
        plan(state)


@inline_kernel
def end_episode(run: SettingsAndCounters) -> None:
    """Count the episode, empty the trace, and cool."""
    run.episodes += 1
    run.length = run.traced = 0
    cool(run)


@inline_kernel
def _step_size(run: SettingsAndCounters, pair: PairStatistics) -> float:
    """Unless it is given, α is 1 for an expectation, and for a sample falls once the horizon is passed."""
    if not isnan(run.alpha):
        return run.alpha
    return 1.0 if run.planning != NO_PLANNING else 1 / (1 + (1 - run.discount) * (pair.visits - 1))


@inline_kernel
def _pass_back(state: LearnerState, error: float) -> None:
    run = state.run[0]
    for age in range(run.traced):
        entry = state.trace[run.newest - age]  # A ring: below 0, indices count from the end.
        pair = state.pairs[entry.pair]
        error *= entry.carry
        if abs(error) <= run.threshold:
            break
        pair.q += _step_size(run, pair) * error
        revalue(state, state.decisions[pair.owner])
        enqueue(state, pair.owner, abs(error))


@inline_kernel
def _remember(state: LearnerState, pair: int, carry: float) -> None:
    run = state.run[0]
    run.newest = run.newest + 1 if run.newest + 1 < len(state.trace) else 0
    run.traced = min(run.traced + 1, len(state.trace))
    state.trace[run.newest].pair = pair
    state.trace[run.newest].carry = carry
