"""How much of the possible gain is recovered from recorded play, and how often the proposal is worse.

    python -m tests.benchmarks.logs [--case DIR] [--rows N ...] [--runs N] [--logger L]
    python -m tests.benchmarks.logs --speed

The referee makes the logs and scores the proposals. A case is a folder from `tests.support.make_cases`.
"""

import argparse
import csv
import json
import tempfile
import time
from bisect import bisect
from functools import cache
from pathlib import Path

import numpy as np

import btopt
from btopt.tree.nodes import tests_in
from tests.support.referee import SENTRY, World

LONGEST = 200
"""The steps after which an episode stops being logged."""
LOGGERS = ("tree", "random", "expert", "still", "unbroken")


class Case:
    def __init__(self, folder):
        self.tree = folder / "tree.xml" if folder else SENTRY
        self.world = World(self.tree.with_suffix(".toml"))
        self.before, self.optimal = self.world.tree_return(self.tree), self.world.optimal()
        self.outcomes = cache(self._outcomes)
        self.listed = {}
        for state, action, *outcome in self.world._table(folder) if folder else self.world._rules():
            self.listed.setdefault((self.world.index[state], action), []).append(outcome)

    def _outcomes(self, state, action):
        listed = self.listed[state, self.world.actions[action]]
        steps = [(None if after is None else self.world.index[after], reward) for after, _, reward in listed]
        return steps, np.cumsum([chance for _, chance, _ in listed])[:-1].tolist()

    def play(self, rows, logger, seed):
        """`tree` and `expert` explore on 20% of steps, `still` on none; `unbroken` is never cut off."""
        world, rng = self.world, np.random.default_rng(seed)
        policy = world.q_values().argmax(1) if logger == "expert" else world.decisions(self.tree)
        exploring = {"random": 1, "still": 0}.get(logger, 0.2)
        available, starts = [np.flatnonzero(row) for row in world.available], world.start.cumsum()[:-1]
        episode, state, length = 0, None, 0
        for _ in range(rows):
            if state is None or (length == LONGEST and logger != "unbroken"):
                episode, state, length = episode + 1, bisect(starts, rng.random()), 0
            action = policy[state]
            if rng.random() < exploring:
                action = available[state][int(rng.random() * len(available[state]))]
            steps, chances = self.outcomes(state, action)
            after, reward = steps[bisect(chances, rng.random())]
            now, then = (world.states[s].values() for s in (state, state if after is None else after))
            yield episode, *now, world.actions[action], *then, reward, after is None
            state, length = after, length + 1

    def write(self, folder, rows, name="play.csv"):
        """The logs and their world file, which keeps all that the true one declares but its rules."""
        spec, variables = self.world.spec, self.world.variables
        header = ["episode", *variables, "action", *(f"next_{v}" for v in variables), "reward", "done"]
        with (folder / name).open("w", newline="") as file:
            if name.endswith(".csv"):
                csv.writer(file).writerow(header)
                csv.writer(file).writerows(rows)
            else:
                file.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
        lines = [f"logs = '{name}'", f"discount = {spec['discount']}", f"replace = {spec.get('replace', [])}"]
        lines += [
            f"conditions.{name} = {json.dumps(test)}" for name, test in spec.get("conditions", {}).items()
        ]
        needs = {
            name: action["needs"] for name, action in spec.get("actions", {}).items() if "needs" in action
        }
        lines += [f"actions.{name}.needs = {json.dumps(test)}" for name, test in needs.items()]
        (folder / "world.toml").write_text("\n".join(lines))
        return folder / "world.toml"


def measure(case, folder, rows, logger, runs):
    shares, tests, proposed, covered, started = [], [], 0, 0, time.process_time()
    for seed in range(runs):
        result = btopt.optimize(case.tree, case.write(folder, case.play(rows, logger, seed)))
        files = result.document.rewritten(result.candidate.root).files(folder)
        path, content = next(iter(files.items()))
        path.write_bytes(content)
        gain, (low, high) = case.world.tree_return(path) - case.before, result.verdict.interval
        shares.append(gain * result.has_new_tree / (case.optimal - case.before))
        tests.append(tests_in(result.candidate.root))
        proposed, covered = proposed + result.has_new_tree, covered + (low - 1e-6 <= gain <= high + 1e-6)
    print(
        f"{case.tree.parent.name} {logger} {rows:>7,} rows, {runs} runs: {proposed} proposed, "
        f"{sum(share < -1e-9 for share in shares)} worse; gain recovered {np.mean(shares):.0%} "
        f"(least {min(shares):.0%}); interval held in {covered}; "
        f"{np.mean(tests):.0f} tests (most {max(tests)}); "
        f"{(time.process_time() - started) / runs:.1f} s a run",
        flush=True,
    )


def speed(case, folder):
    for name in ("play.csv", "play.jsonl"):
        world = case.write(folder, case.play(5_000_000, "tree", 0), name)
        started = time.process_time()
        result = btopt.optimize(case.tree, world)
        print(f"5,000,000 rows of {name}: {time.process_time() - started:.1f} s of CPU; {result.seconds}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2_000, 20_000, 100_000])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--logger", choices=LOGGERS, nargs="+", default=["tree"])
    parser.add_argument("--speed", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        case = Case(given.case)
        if given.speed:
            speed(case, Path(scratch))
        for logger in () if given.speed else given.logger:
            for rows in given.rows:
                measure(case, Path(scratch), rows, logger, given.runs)
