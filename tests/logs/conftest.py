"""Small games whose best choices are known, and a way to log them."""

import csv
import json
import random

import pytest

from btopt.decisions.playing import TreePolicy

TREE = """<root BTCPP_format="4"><BehaviorTree ID="Main"><ReactiveFallback>
{}
</ReactiveFallback></BehaviorTree></root>"""


def mine(state, action, rng):
    """Digging pays more than resting where the ore is rich, and less where it is poor."""
    pay = {"Rest": 1, "Dig": 3 if state["ore"] == "rich" else -2}[action]
    return {"ore": rng.choice(["rich", "poor"])}, round(pay + rng.gauss(0, 1), 2), rng.random() < 0.1


def play(game=mine, start=None, steps=3000, exploring=0.2, usual="Rest", actions=("Rest", "Dig"), **how):
    rng, rows, state, episode, length = random.Random(how.get("seed", 0)), [], None, 0, 0
    for _ in range(steps):
        if state is None or length == how.get("longest"):
            state, episode, length = start or {"ore": "poor"}, episode + 1, 0
        action = usual(state) if callable(usual) else usual
        action = rng.choice(actions) if rng.random() < exploring else action
        after, reward, done = game(state, action, rng)
        following = {f"next_{name}": value for name, value in after.items()}
        rows.append(
            {"episode": episode, **state, "action": action, **following, "reward": reward, "done": done}
        )
        state, length = None if done else after, length + 1
    return rows


def choice(result, **variables):
    binding = result.task.evaluator.binding
    return binding.vocabulary.actions[TreePolicy(result.findings.tree, binding, None).act(variables)]


class Project:
    play = staticmethod(play)

    def __init__(self, folder):
        self.folder = folder

    def log(self, rows, name="play.csv"):
        with (self.folder / name).open("w", newline="") as file:
            if name.endswith(".jsonl"):
                file.writelines(json.dumps(row) + "\n" for row in rows)
            else:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        return self.folder / name

    def tree(self, rows=None, world="", branches="<Rest/><Dig/>", logs="play*", discount=0.9):
        if rows:
            self.log(rows)
        (self.folder / "npc.toml").write_text(f"discount = {discount}\nlogs = '{logs}'\n{world}")
        (self.folder / "npc.xml").write_text(TREE.format(branches))
        return self.folder / "npc.xml"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
