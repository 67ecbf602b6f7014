"""How much return each test buys, beside scikit-learn's CART and figures from earlier runs of other tools.

python -m tests.benchmarks.sizes [7] [15] [smallest] [guards] [sentry] [large] [--worlds NAME ...]

Every tree but the large world's is scored from its written XML by an outside referee, which ticks it in the
real BehaviorTree.CPP. A score is 0 for random play and 1 for optimal play. Seconds are CPU time.
"""

import argparse
import csv
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import btopt
from tests.support import make_cases, referee
from tests.support.outside import outside

PARTS = ("7", "15", "smallest", "guards", "sentry", "large")

LARGE_TREE = """<root BTCPP_format="4"><BehaviorTree ID="Ranger"><ReactiveFallback>
<Sequence name="fight"><ScriptCondition code="distance &lt; 40"/><Shoot/></Sequence>
<Sequence name="rearm"><ScriptCondition code="ammo == 0"/><Reload/></Sequence>
<Sequence name="flee"><ScriptCondition code="hp &lt; 10"/><Run/></Sequence>
<Sequence name="recover"><ScriptCondition code="stamina == 0"/><Rest/></Sequence>
<Gather/>
</ReactiveFallback></BehaviorTree></root>"""

LARGE_WORLD = """discount = 0.95
end = "hp == 0"
[variables]
hp = { min = 0, max = 100 }
distance = { min = 0, max = 49 }
stamina = { min = 0, max = 19 }
ammo = { min = 0, max = 9 }
[actions.Shoot]
needs = "ammo > 0"
effects = [
  { set = { ammo = "ammo - 1" } },
  { chance = "0.8 - distance / 70", set = { distance = 49 }, reward = 5 },
]
[actions.Reload]
effects = [{ set = { ammo = "ammo + 3" }, reward = -0.5 }]
[actions.Run]
effects = [{ when = "stamina >= 3", set = { distance = "distance + 12", stamina = "stamina - 3" } }]
[actions.Rest]
effects = [{ set = { hp = "hp + 6", stamina = "stamina + 4" } }]
[actions.Gather]
effects = [{ set = { stamina = "stamina - 1" }, reward = "stamina > 0 ? 2 : 0.5" }]
[[events]]
chance = 0.7
set = { distance = "distance - 7" }
[[events]]
when = "distance < 10"
set = { hp = "hp - 22" }
[[events]]
when = "hp == 0"
reward = -40
"""


class Case:
    def __init__(self, tree, folder):
        self.tree, self.folder = tree, folder
        self.referee = referee.World(tree.with_suffix(".toml"))
        self.optimal, self.random = self.referee.optimal(), self.referee.random()

    def score(self, value):
        return (value - self.random) / (self.optimal - self.random)

    def ours(self, **options):
        """The return, the tests, and the seconds that the rewrite took, were the processor not shared."""
        started = {}

        def note(task, _):
            started.setdefault(task, time.process_time())

        result = btopt.optimize(self.tree, progress=note, **options)
        written = result.save(self.folder / "out")["tree"]
        seconds = started["Verifying"] - started["Rewriting"]
        return self.referee.tree_return(written), self.referee.tests(written), seconds

    def cart(self, tests=None):
        """The score and the tests of a classifier that imitates an optimal policy."""
        world = self.referee
        features = [list(state.values()) for state in world.states]
        model = DecisionTreeClassifier(max_leaf_nodes=tests and tests + 1, random_state=0)
        actions = model.fit(features, world.q_values().argmax(axis=1)).predict(features)
        return self.score(world.policy_return(np.eye(len(world.actions))[actions])), model.get_n_leaves() - 1


def table(header, rows, formats, averages):
    def show(cells):
        print("| " + " | ".join(cells) + " |", flush=True)

    show(header)
    show(["---"] * len(header))
    shown = []
    for name, *figures in rows:
        shown.append(figures)
        show([name, *map(format, figures, formats)])
    totals = (average(column) for average, column in zip(averages, zip(*shown, strict=True), strict=True))
    show(["all", *(format(total, f.replace(".0f", ".1f")) for total, f in zip(totals, formats, strict=True))])
    print()


def within_budget(tests, cases, peers):
    def row(name):
        case = cases(name)
        value, _, seconds = case.ours(method="rebuild", max_tests=tests)
        paynt = max(float(peers[name][f"dtpaynt_d3_{way}"]) for way in ("plain", "enum"))
        return name, case.score(value), case.cart(tests)[0], paynt, seconds

    header = ["world", f"rebuild, {tests} tests", f"CART, {tests} tests", "dtPAYNT, 7 tests", "seconds"]
    table(header, map(row, peers), [".3f", ".3f", ".3f", ".1f"], [mean, mean, mean, max])


def smallest(method, cases, peers):
    def row(name):
        case = cases(name)
        value, tests, seconds = case.ours(method=method)
        return (
            name,
            tests,
            case.score(value),
            case.cart()[1],
            int(peers[name]["dtcontrol_leaves"]) - 1,
            seconds,
        )

    def typical(sizes):
        return geometric_mean(max(size, 1) for size in sizes)

    header = ["world", f"{method}: tests", "score", "CART: tests", "dtControl: tests", "seconds"]
    table(
        header, map(row, peers), [".0f", ".3f", ".0f", ".0f", ".1f"], [typical, mean, typical, typical, max]
    )
    for name in ("taxi", "cliff"):
        for tolerance in (0.01, 0):
            value, tests, seconds = cases(name).ours(method=method, tolerance=tolerance)
            print(
                f"{name}, {method}, tolerance {tolerance}: {tests} tests (CART {cases(name).cart()[1]}), "
                f"return {value:.5g} of {cases(name).optimal:.5g}, {seconds:.1f} s"
            )


def sentry(folder):
    case = Case(referee.SENTRY, folder)
    before = case.referee.tree_return(case.tree)
    for options in ({}, {"tolerance": 0}, *({"method": m} for m in ("edits", "rebuild", "reorder", "paper"))):
        value, tests, seconds = case.ours(force=True, **options)
        share = (value - before) / (case.optimal - before)
        print(
            f"sentry {options}: return {value:.5g}, {share:.1%} of the gain, {tests} tests, {seconds:.2f} s"
        )


def large(folder):
    (folder / "large.xml").write_text(LARGE_TREE)
    (folder / "large.toml").write_text(LARGE_WORLD)
    for options in ({}, {"method": "rebuild", "max_tests": 15}):
        started, start = {}, time.process_time()
        result = btopt.optimize(
            folder / "large.xml",
            learner="exact",
            progress=lambda task, _, started=started: started.setdefault(task, time.process_time()),
            **options,
        )
        print(
            f"{len(result.problem.process.mdp):,} states {options}: "
            f"{result.before:.5g} -> {result.after:.5g} "
            f"of {result.optimal:.5g}, {result.tests} tests, {time.process_time() - start:.0f} s in all, "
            f"{started['Verifying'] - started['Rewriting']:.0f} s to rewrite",
            flush=True,
        )


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--worlds", nargs="+")
    arguments = parser.parse_args()
    with outside("data/mdps/peers.tsv").open() as file:
        peers = {row["mdp"]: row for row in csv.DictReader(file, delimiter="\t")}
    peers = {name: peers[name] for name in arguments.worlds or peers}

    @cache
    def cases(name):
        gym = {"taxi": make_cases.write_taxi, "cliff": make_cases.write_cliff}
        written = gym[name](folder / name) if name in gym else make_cases.write_mdp(folder / name, name)
        return Case(written / "tree.xml", written)

    btopt.optimize(referee.SENTRY)  # Compiling and loading are not timed.
    for part in arguments.parts or PARTS:
        if part.isdigit():
            within_budget(int(part), cases, peers)
        elif part in ("smallest", "guards"):
            smallest("rebuild" if part == "smallest" else part, cases, peers)
        else:
            {"sentry": sentry, "large": large}[part](folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
