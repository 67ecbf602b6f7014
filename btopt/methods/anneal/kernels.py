"""The search's hot loops: running a plan in every decision, choosing a test, and following a policy.

`outcomes[decision, unit]` is the pair that the unit leads to, FAILS or BARRED. The matrix `bounds`,
`columns`, `weights` has a row for each pair: its discounted moves, with the loop to itself folded in.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.compiled import inline_kernel, kernel
from btopt.methods.anneal.plans import BLANK, ROW, UNIT

Codes = NDArray[np.int32]
Unsigned = NDArray[np.uint32]

FAILS, BARRED = -1, -2
AT_HOLE = -3
NOWHERE = -1
"""In place of a decision."""
SEED_BITS = 62
TINY = 1e-300
"""Keeps a sum above zero."""
ORDERED, EXACT, RARE = 1, 2, 4
"""A feature's traits: it has thresholds, it has equalities, and it is seldom worth a look."""

_BARRED_GAIN, _FOCUS_GAIN = 1e3, 1e2
"""What a test earns for mending a barred decision, and the one in focus. All other gains sum to about 1."""
_BARRED_HARM = 1e100
_TIE_BREAK = 1e-10
_LEAST_BREADTH, _RARE_BREADTH = 0.3, 0.3
"""A scan looks at this share of the features or more, and at so much less of the rare ones."""
_MOST_SPREADS, _SPREAD_PRECISION, _STEADY_DRIFT = 60, 1e-3, 0.05


@inline_kernel
def _run(rows: Codes, start: Any, codes: Codes, outcomes: Codes, decision: int) -> int:
    base = np.int64(start) * ROW
    found = FAILS
    while found == FAILS:
        feature, low = rows[np.uint64(base)], rows[np.uint64(base + 1)]
        is_no = True
        if feature >= 0:
            code = codes[decision, np.uint64(feature)]
            is_no = (code < low) | (code > rows[np.uint64(base + 2)])
        else:
            found = outcomes[decision, np.uint64(low)] if feature == UNIT else AT_HOLE
        base = np.int64(rows[np.uint64(base + 3 + is_no)]) * ROW
    return found


@inline_kernel
def _draw(seed: Any) -> tuple[Any, float]:
    seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return seed, (seed >> np.uint64(11)) / 2.0**53


@kernel
def follow(
    rows: Codes,
    codes: Codes,
    outcomes: Codes,
    occupancy: Floats,
    q: Floats,
    old: Codes,
    new: Codes,
    seed: int,
) -> tuple[int, int, float, int]:
    """Run a program into `new`.

    Returns how many decisions are barred and how many differ from `old`, the rise in occupancy times q, and a
    decision that is barred, or else drawn by how much it was harmed.
    """
    barred = changed = 0
    rise = harm = 0.0
    harmed_decision = NOWHERE
    state = np.uint64(seed)
    for decision in range(len(new)):
        pair = new[decision] = _run(rows, len(rows) // ROW - 1, codes, outcomes, decision)
        was = old[decision]
        more = 0.0
        if pair == BARRED:
            barred += 1
            more = _BARRED_HARM
        elif pair != was:
            changed += 1
            more = occupancy[decision] * (q[pair] - q[was]) if was != BARRED else 0.0
            rise += more
        if more > 0:
            harm += more
            state, chance = _draw(state)
            harmed_decision = decision if chance * harm < more else harmed_decision
    return barred, changed, rise, harmed_decision


@kernel
def fit(
    rows: Codes,
    codes: Codes,
    outcomes: Codes,
    occupancy: Floats,
    q: Floats,
    offsets: Indices,
    traits: Indices,
    bins: Floats,
    focus: int,
    seed: int,
) -> tuple[int, int, int, bool]:
    """Fill the program's hole with the test that most lowers occupancy times q.

    It scans a random share of the features, and sends `focus` the better way. The feature is BLANK if none
    will do.
    """
    hole = len(rows) - ROW
    while rows[hole] != BLANK:
        hole -= ROW
    state = np.uint64(seed)
    total = count = 0.0
    bins[:] = 0
    for decision in range(len(occupancy)):
        if _run(rows, len(rows) // ROW - 1, codes, outcomes, decision) != AT_HOLE:
            continue
        yes = _run(rows, rows[hole + 3], codes, outcomes, decision)
        no = _run(rows, rows[hole + 4], codes, outcomes, decision)
        if yes == no:
            continue
        if yes == BARRED or no == BARRED:
            gain = _BARRED_GAIN if no == BARRED else -_BARRED_GAIN
        else:
            gain = occupancy[decision] * (q[no] - q[yes])
            gain += np.sign(gain) * _FOCUS_GAIN if decision == focus else 0.0
        total += gain
        count += 1
        for feature in range(len(traits)):
            cell = np.uint64(offsets[feature] + codes[decision, feature])
            bins[cell, 0] += gain
            bins[cell, 1] += 1
    best, found = -np.inf, (BLANK, 0, 0, True)
    state, breadth = _draw(state)
    for feature in range(len(traits)):
        state, chance = _draw(state)
        if chance > (_LEAST_BREADTH + breadth) * (_RARE_BREADTH if traits[feature] & RARE else 1.0):
            continue
        gain_below = count_below = 0.0
        for code in range(offsets[feature + 1] - offsets[feature]):
            gain_at, count_at = bins[offsets[feature] + code, 0], bins[offsets[feature] + code, 1]
            gain_below += gain_at
            count_below += count_at
            for trait in range(ORDERED, EXACT + 1):
                gain, number = (gain_below, count_below) if trait == ORDERED else (gain_at, count_at)
                if count_at > 0 and number < count and traits[feature] & trait:
                    state, chance = _draw(state)
                    score = max(gain, total - gain) + _TIE_BREAK * chance
                    if score > best:
                        best = score
                        found = (feature, 0 if trait == ORDERED else code, code, 2 * gain > total)
    rows[hole], rows[hole + 1], rows[hole + 2] = found[0], found[1], found[2]
    if not found[3]:
        rows[hole + 3], rows[hole + 4] = rows[hole + 4], rows[hole + 3]
    return found


@kernel
def explore(
    bounds: Unsigned,
    columns: Unsigned,
    policy: Codes,
    seeds: Indices,
    seen: Mask,
    stack: Unsigned,
    order: Unsigned,
) -> tuple[int, int, int]:
    """List in `order` what the policy reaches from the seeds, successors first.

    Returns their number, that of their moves, and a hash of the policy there.
    """
    seen[:] = False
    count = 0
    moves = np.int64(0)
    digest = np.uint64(0)
    for seed in seeds:
        if seen[seed]:
            continue
        seen[seed] = True
        depth = 0
        stack[0, 0], stack[0, 1] = seed, bounds[policy[seed]]
        while depth >= 0:
            decision, entry = stack[depth, 0], np.int64(stack[depth, 1])
            pair = policy[decision]
            while entry < bounds[pair + 1] and seen[columns[entry]]:
                entry += 1
            if entry < bounds[pair + 1]:
                stack[depth, 1], after = entry, columns[entry]
                depth += 1
                seen[after] = True
                stack[depth, 0], stack[depth, 1] = after, bounds[policy[after]]
            else:
                order[count] = decision
                mixed = _draw(np.uint64(pair))[0]
                mixed = _draw(mixed ^ (mixed >> np.uint64(31)))[0]
                digest += mixed ^ (mixed >> np.uint64(29))
                count += 1
                depth -= 1
                moves += np.int64(bounds[pair + 1] - bounds[pair])
    return count, moves, np.int64(digest)  # type: ignore[return-value]


@kernel
def spread(
    bounds: Unsigned,
    columns: Unsigned,
    weights: Floats,
    policy: Codes,
    order: Unsigned,
    mass: Floats,
    visits: Floats,
    last: Floats,
) -> int:
    """Push `mass` along the policy, adding what passes to `visits`. What is left at the end is taken to
    go on as it last did, so the answer is rough. Returns the number of sweeps."""
    moved, total, ratio = 0.0, 0.0, 0.0
    for sweep in range(1, _MOST_SPREADS):
        before, moved = moved, 0.0
        for rank in range(len(order) - 1, -1, -1):
            decision = order[rank]
            here = last[decision] = mass[decision]
            if here > 0:
                pair = np.uint64(policy[decision])
                mass[decision] = 0.0
                moved += here
                visits[decision] += here
                for entry in range(bounds[pair], bounds[pair + np.uint64(1)]):
                    mass[columns[entry]] += here * weights[entry]
        total += moved
        drift, ratio = ratio, min(moved / before, 0.9999) if before > 0 else 0.0
        if moved <= _SPREAD_PRECISION * total or (
            sweep > 4 and abs(ratio - drift) < _STEADY_DRIFT * (1 - ratio)
        ):
            break
    for decision in order:
        visits[decision] += last[decision] * ratio / (1 - ratio)
    return sweep
