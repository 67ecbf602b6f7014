"""What every learner does after a step: Peng and Williams' Q(λ), cut at n steps, and then its planning.

With V the best Q, the pair just taken moves by αe′, where e′ = r + γV(s′) − Q(s, a), and the pair i steps
back by α(γλ)ⁱe, where e = r + γV(s′) − V(s). A learner with a model takes expectations in place of the
sample: e is then the change in V(s), and it is passed back weighted by the chance of each step.
"""

from math import isnan
from typing import Any

from btopt.learn.choice import cool
from btopt.learn.compiled import part
from btopt.learn.memory import END, NO_PLANNING, Memory, revalue
from btopt.learn.model import backup
from btopt.learn.planning import enqueue, plan


@part
def count_step(memory: Memory, pair: Any, reward: float, duration: int) -> None:
    run = memory.run[0]
    run.steps += duration
    run.length += duration
    run.earned += abs(reward)
    run.largest_reward = max(run.largest_reward, abs(reward))
    run.untried -= pair.visits == 0
    pair.visits += 1
    memory.decisions[pair.owner].visits += 1
    pair.last_tried = run.steps


@part
def update(memory: Memory, taken: int, reward: float, after: int, discount: float, chance: float) -> None:
    """Learn from a step that has been counted. The model gave its outcome this `chance`."""
    run, pair = memory.run[0], memory.pairs[taken]
    decision, modelled = memory.decisions[pair.owner], run.planning != NO_PLANNING
    value, greedy = decision.value, pair.q >= decision.value
    if modelled:
        target = backup(memory, pair)
    else:
        target = reward if after == END else reward + discount * memory.decisions[after].value
    own_error = target - pair.q
    pair.q += _step_size(run, pair) * own_error
    revalue(memory, decision)
    if len(memory.trace):
        error = decision.value - value if modelled else target - value
        if run.cut_trace and not (greedy or (modelled and error > 0)):
            run.traced = 0
        _pass_back(memory, error)
        _remember(memory, taken, run.trace_decay * (run.discount * chance if modelled else discount))
    if modelled:
        if abs(own_error) > run.threshold:
            enqueue(memory, pair.owner, abs(own_error))
        plan(memory)


@part
def end_episode(run: Any) -> None:
    run.episodes += 1
    run.length = run.traced = 0
    cool(run)


@part
def _step_size(run: Any, pair: Any) -> float:
    """Unless it is given, α is 1 for an expectation, and for a sample falls once the horizon is passed."""
    if not isnan(run.alpha):
        return float(run.alpha)
    return 1.0 if run.planning != NO_PLANNING else float(1 / (1 + (1 - run.discount) * (pair.visits - 1)))


@part
def _pass_back(memory: Memory, error: float) -> None:
    run = memory.run[0]
    for age in range(run.traced):
        entry = memory.trace[run.newest - age]  # A ring: below 0, indices count from the end.
        pair = memory.pairs[entry.pair]
        error *= entry.carry
        if abs(error) <= run.threshold:
            break
        pair.q += _step_size(run, pair) * error
        revalue(memory, memory.decisions[pair.owner])
        enqueue(memory, pair.owner, abs(error))


@part
def _remember(memory: Memory, pair: int, carry: float) -> None:
    run = memory.run[0]
    run.newest = run.newest + 1 if run.newest + 1 < len(memory.trace) else 0
    run.traced = min(run.traced + 1, len(memory.trace))
    memory.trace[run.newest].pair, memory.trace[run.newest].carry = pair, carry
