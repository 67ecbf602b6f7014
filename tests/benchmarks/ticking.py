"""Decisions a second for one tree of 8 guarded branches: python tests/benchmarks/ticking.py

Every runner meets the same random states. Times are CPU time, the best of several rounds in turn.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bonsai_bt
import numpy as np
import py_trees
from py_trees.common import Status

import btopt
from btopt.export.source import source
from btopt.runtime import Crowd, load

AGENTS, TICKED, ROUNDS = 100_000, 2_000, 15
GUARDS = {
    "Flee": ("hp <= 1", lambda s: s["hp"] <= 1),
    "Heal": ("hp <= 3 && covered", lambda s: s["hp"] <= 3 and s["covered"]),
    "Reload": ("ammo == 0 && covered", lambda s: s["ammo"] == 0 and s["covered"]),
    "Shoot": ("enemy == 'near' && ammo > 2", lambda s: s["enemy"] == "near" and s["ammo"] > 2),
    "Hide": ("enemy == 'near' && !covered", lambda s: s["enemy"] == "near" and not s["covered"]),
    "Chase": ("enemy == 'far' && hp > 6", lambda s: s["enemy"] == "far" and s["hp"] > 6),
    "Loot": ("ammo < 2", lambda s: s["ammo"] < 2),
    "Patrol": ("hp > 0", lambda s: s["hp"] > 0),
}
ENEMY = ["none", "far", "near"]
WORLD = f"""discount = 0.9
replace = true
[variables]
hp = {{ min = 0, max = 10 }}
ammo = {{ min = 0, max = 4 }}
enemy = {ENEMY}
covered = "bool"
"""
WORLD += "".join(
    f'[actions.{name}]\neffects = [{{ when = "{guard}", reward = {rank} }}]\n'
    for rank, (name, (guard, _)) in enumerate(GUARDS.items(), 1)
)
WORLD += "[conditions]\n" + "".join(f'Should{name} = "{guard}"\n' for name, (guard, _) in GUARDS.items())
TREE = f"""<root BTCPP_format="4"><BehaviorTree ID="Npc"><ReactiveFallback>
{"".join(f"<Sequence><Should{name}/><{name}/></Sequence>" for name in GUARDS)}
</ReactiveFallback></BehaviorTree></root>"""


class Scene:
    state = action = None


class Condition(py_trees.behaviour.Behaviour):
    def __init__(self, name, test):
        super().__init__(name)
        self.test = test

    def update(self):
        return Status.SUCCESS if self.test(Scene.state) else Status.FAILURE


class Action(py_trees.behaviour.Behaviour):
    def update(self):
        Scene.action = self.name
        return Status.SUCCESS


def hand_written():
    branches = [
        py_trees.composites.Sequence(name, True, [Condition(name, test), Action(name)])
        for name, (_, test) in GUARDS.items()
    ]
    return py_trees.composites.Selector("npc", False, branches).tick_once


def bonsai():
    success, failure = (bonsai_bt.Status.Success, 0.0), (bonsai_bt.Status.Failure, 0.0)
    leaf = bonsai_bt.Action
    branches = [bonsai_bt.Sequence([leaf(test), leaf(name)]) for name, (_, test) in GUARDS.items()]
    tree = bonsai_bt.BT(bonsai_bt.Select(branches), None)

    def run(arguments, _):
        if type(action := arguments.action) is not str:
            return success if action(Scene.state) else failure
        Scene.action = action
        return success

    def tick():
        tree.tick(0.0, run)
        tree.reset_bt()

    return tick


def ticking(tick, states):
    def run():
        chosen = []
        for Scene.state in states:
            tick()
            chosen.append(Scene.action)
        return chosen

    return run


def added_import_ms():
    script = (
        "import time, py_trees; t = time.process_time(); import btopt.runtime; print(time.process_time() - t)"
    )
    return 1000 * statistics.median(
        float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)
    )


def main(folder):
    (tree := folder / "npc.xml").write_text(TREE)
    (folder / "npc.toml").write_text(WORLD)
    (folder / "npc.py").write_text(source(tree, "python"))
    (folder / "npc.json").write_text(source(tree, "crowd"))
    decide, crowd = runpy.run_path(str(folder / "npc.py"))["decide"], Crowd(folder / "npc.json")
    result = btopt.optimize(tree, learner="exact")
    assert result.changed
    leaves = {name: Action(name) for name in GUARDS}
    leaves |= {f"Should{name}": Condition(name, test) for name, (_, test) in GUARDS.items()}
    optimised = load(result.save(folder / "out")["tree"], leaves, lambda: Scene.state)

    rng = np.random.default_rng(0)
    coded = {
        name: rng.integers(count, size=AGENTS) for name, count in {"hp": 11, "ammo": 5, "enemy": 3}.items()
    }
    coded["covered"] = rng.random(AGENTS) < 0.5
    texts = coded | {"enemy": np.array(ENEMY)[coded["enemy"]]}
    rows = list(zip(*(column.tolist() for column in texts.values()), strict=True))
    states = [dict(zip(texts, row, strict=True)) for row in rows[:TICKED]]
    runners = {
        "py_trees": ticking(hand_written(), states),
        "py_trees, optimised": ticking(optimised.tick_once, states),
        "bonsai-bt": ticking(bonsai(), states),
        "exported Python": lambda: [decide(hp=h, ammo=a, enemy=e, covered=c) for h, a, e, c in rows],
        "crowd, texts to names": lambda: crowd.decide(**texts),
        "crowd, codes to indices": lambda: crowd.choose(**coded),
    }
    rates, chosen = dict.fromkeys(runners, 0.0), {}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            start = time.process_time()
            chosen[name] = run()
            rates[name] = max(rates[name], len(chosen[name]) / (time.process_time() - start))
    for name in ("bonsai-bt", "exported Python", "crowd, texts to names"):
        assert list(chosen[name][:TICKED]) == chosen["py_trees"], name
    for name, rate in rates.items():
        print(f"{name:26}{rate:14,.0f} a second {rate / rates['py_trees']:10,.2f} x")
    print(f"importing btopt.runtime adds {added_import_ms():.1f} ms to py_trees")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
