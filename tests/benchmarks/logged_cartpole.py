"""Logs of real numbers, where bins hide part of the state: Gymnasium's CartPole.

python -m tests.benchmarks.logged_cartpole [ROWS [RUNS]]
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import gymnasium

import btopt

FOLDER = Path(__file__).resolve().parents[2] / "trees/cartpole"
NAMES = ("position", "speed", "angle", "spin")
GUARDS = {
    "angle": lambda s: s[2] > 0,
    "spin": lambda s: s[3] > 0,
    "((3 * angle) + spin)": lambda s: 3 * s[2] + s[3] > 0,
}
"""The example's guard, a good one, and one that is all but perfect."""


def play(guard, rows, seed):
    environment, rng, over, episode = gymnasium.make("CartPole-v1"), random.Random(seed), True, 0
    for _ in range(rows):
        if over:
            seen, episode = environment.reset(seed=rng.getrandbits(30))[0].tolist(), episode + 1
        action = rng.randrange(2) if rng.random() < 0.2 else int(guard(seen))
        after, reward, done, cut, _ = environment.step(action)
        yield episode, *seen, ("PushLeft", "PushRight")[action], *after.tolist(), reward, done
        seen, over = after.tolist(), done or cut


def main(folder, rows=100_000, runs=3):
    tree, header = folder / "tree.xml", ["episode", *NAMES, "action", *(f"next_{n}" for n in NAMES)]
    (folder / "tree.toml").write_text("discount = 0.99\nlogs = 'play.csv'")
    for name, guard in GUARDS.items():
        tree.write_text((FOLDER / "cartpole.xml").read_text().replace("angle &gt;", f"{name} &gt;"))
        before = btopt.score(tree, FOLDER / "world.py", episodes=100).value
        for seed in range(runs):
            with (folder / "play.csv").open("w", newline="") as file:
                csv.writer(file).writerows([[*header, "reward", "done"], *play(guard, rows, seed)])
            result = btopt.optimize(tree)
            proposal = result.save(folder / "out")["proposal"] or tree
            after = btopt.score(proposal, FOLDER / "world.py", episodes=100).value
            print(
                f"{name} > 0: played {before:.1f} -> {after:.1f}; "
                f"estimated {result.before:.1f} -> {result.verdict.after.value:.1f}. {result.verdict.reason}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
