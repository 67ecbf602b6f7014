"""btopt's learners beside table-rl, bettermdptools and quantecon. docs/learning.md gives the method.

python -m tests.benchmarks.learning [steps] [stop] [speed] [solve]
"""

import argparse
import tracemalloc
from itertools import product
from statistics import median
from time import process_time

import gymnasium
import numpy as np
from scipy.sparse import csr_matrix

from btopt.learn.learners import learn
from tests.benchmarks.racers import DISCOUNT, RACERS, Result, Track, race
from tests.support.processes import from_gymnasium, slippery_grid

WORLDS = ("Taxi-v4", "FrozenLake8x8-v1")
MOST_STEPS = 400_000
TUNING_SEEDS = (100, 101, 102)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def races(world, racer, seeds, most_steps, options):
    """The median of each result. The runs end once most have failed, which settles the median."""
    runs = []
    for seed in seeds:
        if 2 * sum(run.steps == np.inf for run in runs) < len(seeds):
            runs.append(race(world, racer, seed, most_steps, options))
    return Result(*map(median, zip(*runs, strict=True)))


def tuned(world, racer, grid):
    """The options that need the fewest steps, on seeds of their own. A run ends once it cannot win."""
    best, fewest = grid[0], MOST_STEPS
    for options in grid if len(grid) > 1 else ():
        if (needed := races(world, racer, TUNING_SEEDS, fewest, options).steps) < fewest:
            best, fewest = options, needed
    return best


def steps(arguments):
    """Steps and seconds to 99% of the optimal return, through Gymnasium."""
    head("world", "learner", "steps", "seconds", "steps a second", "tuned to")
    for world, name in product(arguments.world or WORLDS, arguments.learner or RACERS):
        racer, grid = RACERS[name]
        race(world, racer, 0, 1000, grid[0])  # Compile first.
        options = tuned(world, racer, grid)
        needed, seconds, rate = races(world, racer, range(arguments.seeds), MOST_STEPS, options)
        reached = (f"{needed:,.0f}", f"{seconds:.2f}") if needed < np.inf else (f"over {MOST_STEPS:,}", "")
        row(
            world,
            name,
            *reached,
            f"{rate:,.0f}",
            ", ".join(f"{key} {value}" for key, value in options.items()),
        )


def stop(arguments):
    """Where DP-SAMQ's stop rule ends it, and with how good a policy."""
    head("world", "dp-samq stops by itself after", "median share of the optimum", "worst seed")
    for world in arguments.world or WORLDS:
        ends = []
        for seed in range(arguments.seeds):
            track = Track(world, goal=None)
            RACERS["dp-samq"][0](track, seed)
            ends.append((track.steps, track.share()))
        taken, shares = zip(*ends, strict=True)
        row(world, f"{median(taken):,.0f}", f"{median(shares):.1%}", f"{min(shares):.1%}")


def speed(arguments):
    """Steps a second in a known table, over whole calls of `learn`."""
    head("world", "learner", "steps a second")
    for world, learner in product(WORLDS, ("gq", "saq", "samq", "dp-samq")):
        mdp, rates = from_gymnasium(gymnasium.make(world), DISCOUNT), []
        learn(mdp, learner, steps=10)
        for seed in range(arguments.seeds):
            began = process_time()
            table = learn(mdp, learner, seed=seed, steps=2_000_000)
            rates.append(table.steps / (process_time() - began))
        row(world, learner, f"{median(rates):,.0f}")


def solve(arguments):
    """Seconds to solve a slippery grid, and the error that the answer's residual proves."""
    from quantecon.markov import DiscreteDP

    def quantecon(mdp, epsilon):
        choices = np.arange(len(mdp.rewards)) - mdp.first[mdp.owners]
        problem = DiscreteDP(mdp.rewards, csr_matrix(mdp.transitions), mdp.discount, mdp.owners, choices)
        return problem.solve("modified_policy_iteration", epsilon=epsilon, max_iter=10**6).v

    solvers = {
        "exact": lambda mdp: mdp.best(learn(mdp, "exact").q),
        "dp-samq": lambda mdp: mdp.best(learn(mdp).q),
        "quantecon, ε 1e-8": lambda mdp: quantecon(mdp, 1e-8),
        "quantecon, ε 1e-3": lambda mdp: quantecon(mdp, 1e-3),
    }
    head("solver", "seconds", "error at most")
    for name, solver in solvers.items():
        solver(slippery_grid(40))
        mdp, began = slippery_grid(arguments.side), process_time()
        values = solver(mdp)
        seconds, residual = process_time() - began, np.abs(mdp.best(mdp.backup(values)) - values).max()
        row(name, f"{seconds:.1f}", f"{residual / (1 - mdp.discount):.0e}")

    head("states", "learner", "most memory beside the table, MB")
    for side, learner in product((round(arguments.side / 10**0.5), arguments.side), ("exact", "dp-samq")):
        mdp = slippery_grid(side)
        tracemalloc.start()
        learn(mdp, learner)
        row(f"{len(mdp):,}", learner, f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, stop, speed, solve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument(
        "--world", action="append", help="a toy-text environment whose best return is positive"
    )
    parser.add_argument("--learner", action="append", choices=RACERS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--side", type=int, default=1000, help="of the grid")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        parts[name](arguments)
