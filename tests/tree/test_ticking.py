"""Random trees with scripted leaves tick the same leaves, to the same status, as the real engines."""

import random

import py_trees
import pytest
from py_trees import behaviours, common, composites, decorators

from btopt.expressions.evaluator import scalar_evaluator
from btopt.formats.load import load_tree
from btopt.tree.kinds import FAILURE, RUNNING, SUCCESS
from btopt.tree.ticking import Ticker
from tests.support.outside import behaviortreepy

TICKS = 12
LEAVES = 60
FLAGS = "abc"


def scenes(rng):
    """For each tick, every leaf's status and every variable's value."""
    for _ in range(TICKS):
        statuses = {f"L{i}": rng.choice([SUCCESS, FAILURE, RUNNING]) for i in range(LEAVES)}
        yield statuses, {"n": rng.randrange(3), **{flag: rng.random() < 0.5 for flag in FLAGS}}


def our_ticks(tree, script):
    ticker = Ticker(tree, in_steps=False)
    point, history = ticker.start, []
    for statuses, variables in script:
        ticked = []

        def answer(question, statuses=statuses, variables=variables, ticked=ticked):
            if question.test is not None:
                return SUCCESS if scalar_evaluator(question.test)(variables) else FAILURE
            if question.key[1]:
                return SUCCESS if variables[question.node.name] else FAILURE
            ticked.append(question.node.label)
            return statuses[question.node.label]

        end = ticker.tick(point, answer)
        history.append((ticked, end.status.name))
        point = ticker.next_tick(end)
    return history


def random_xml(rng, names, depth):
    def children(low, high):
        return "".join(random_xml(rng, names, depth - 1) for _ in range(rng.randint(low, high)))

    def script():
        return rng.choice([*FLAGS, "!a", "n == 1"])

    guard = rng.choice(["_while", "_skipIf", "_failureIf", "_successIf"])
    ports = f' {guard}="{script()}"' if rng.random() < 0.2 else ""
    shape = rng.choice(
        ["leaf"] if depth == 0 else ["leaf", "chain", "chain", "arms", "parallel", "decorator"]
    )
    if shape == "leaf":
        tag = rng.choice([next(names)] * 6 + ["AlwaysSuccess", "AlwaysFailure", "ScriptCondition"])
        return f"<{tag}{ports}" + (f' code="{script()}"/>' if tag == "ScriptCondition" else "/>")
    if shape == "chain":
        tags = ["Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback"] * 2
        tag, inside = (
            rng.choice([*tags, "AsyncSequence", "AsyncFallback", "SequenceWithMemory"]),
            children(1, 3),
        )
    elif shape == "arms" and rng.random() < 0.3:
        tag, inside = "Switch2", children(3, 3)
        ports += ' variable="{n}" case_1="0" case_2="1"'
    elif shape == "arms":
        # The engine does not reset the test, so a stateful action there would repeat its last status.
        test = f'<ScriptCondition code="{script()}"/>'
        tag, inside = rng.choice(["IfThenElse", "WhileDoElse"]), test + children(1, 2)
    elif shape == "parallel":
        tag, inside = rng.choice(["Parallel", "ParallelAll"]), children(2, 3)
        limits = ["success_count", "failure_count"] if tag == "Parallel" else ["max_failures"]
        ports += "".join(f' {port}="{rng.choice([-1, 1, 2])}"' for port in limits if rng.random() < 0.7)
    else:
        settings = {
            **dict.fromkeys(["Inverter", "ForceSuccess", "ForceFailure", "KeepRunningUntilFailure"], ""),
            "Repeat": f' num_cycles="{rng.choice([-1, 0, 1, 2, 3])}"',
            "RetryUntilSuccessful": f' num_attempts="{rng.choice([-1, 1, 2, 3])}"',
            "RunOnce": f' then_skip="{rng.choice(["true", "false"])}"',
            "Precondition": f' if="{script()}" else="{rng.choice(["FAILURE", "SUCCESS", "SKIPPED"])}"',
        }
        tag, inside = rng.choice(list(settings)), children(1, 1)
        ports += settings[tag]
    return f"<{tag}{ports}>{inside}</{tag}>"


def btcpp_ticks(bt, text, script):
    factory, board, history = bt.BehaviorTreeFactory(), bt.Blackboard.create(), []
    for name in script[0][0]:

        def run(*_, name=name):
            ticked.append(name)
            return getattr(bt.NodeStatus, statuses[name].name)

        factory.register_simple_stateful_action(name, run, run, lambda *_: None)
    tree = factory.create_tree_from_text(text, board)
    for scene in script:
        (statuses, variables), ticked = scene, []
        for name, value in variables.items():
            board.set_bool(name, value) if name in FLAGS else board.set_string(name, str(value))
        history.append((ticked, tree.tick_exactly_once().name))
    return history


@pytest.mark.parametrize("batch", range(4))
def test_ticks_agree_with_behaviortree_cpp(batch, tmp_path):
    bt = behaviortreepy()
    for seed in range(250 * batch, 250 * (batch + 1)):
        rng = random.Random(seed)
        body = random_xml(rng, iter([f"L{i}" for i in range(LEAVES)]), depth=1 + seed % 3)
        text = f'<root BTCPP_format="4"><BehaviorTree ID="M">{body}</BehaviorTree></root>'
        (tmp_path / "tree.xml").write_text(text)
        script = list(scenes(rng))
        assert our_ticks(load_tree(tmp_path / "tree.xml").tree, script) == btcpp_ticks(bt, text, script), body


class Scripted(py_trees.behaviour.Behaviour):
    def __init__(self, name, stage):
        super().__init__(name)
        self.stage = stage

    def update(self):
        self.stage["ticked"].append(self.name)
        return common.Status[self.stage["statuses"][self.name].name]


def random_behaviour(rng, names, stage, depth):
    shape = rng.choice(["leaf"] if depth == 0 else ["leaf", "chain", "chain", "parallel", "decorator"])
    if shape == "leaf":
        constant = rng.choice([behaviours.Success, behaviours.Failure, behaviours.Running])
        return constant("constant") if rng.random() < 0.1 else Scripted(next(names), stage)
    count = {"chain": rng.randint(0, 3), "parallel": rng.randint(1, 3), "decorator": 1}[shape]
    children = [random_behaviour(rng, names, stage, depth - 1) for _ in range(count)]
    if shape == "chain":
        return rng.choice([composites.Sequence, composites.Selector])("chain", rng.random() < 0.5, children)
    if shape == "parallel":
        policies, synchronise = common.ParallelPolicy, rng.random() < 0.5
        selected = policies.SuccessOnSelected(children[:2], synchronise)
        policy = rng.choice([policies.SuccessOnAll(synchronise), policies.SuccessOnOne(), selected])
        return composites.Parallel("parallel", policy, children)
    flag = rng.choice(FLAGS)
    relabelling = "Inverter FailureIsSuccess SuccessIsFailure RunningIsFailure RunningIsSuccess "
    arguments = {
        **dict.fromkeys((relabelling + "FailureIsRunning SuccessIsRunning PassThrough Count").split(), ()),
        "Repeat": [rng.choice([-1, 0, 1, 2, 3])],
        "Retry": [rng.choice([-1, 0, 1, 2, 3])],
        "OneShot": [rng.choice(list(common.OneShotPolicy))],
        "Condition": [rng.choice([common.Status.SUCCESS, common.Status.FAILURE, common.Status.RUNNING])],
        "EternalGuard": [lambda: stage["variables"][flag]],
    }
    kind = rng.choice(list(arguments))
    return getattr(decorators, kind)(flag, children[0], *arguments[kind])


@pytest.mark.parametrize("batch", range(4))
def test_ticks_agree_with_py_trees(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        rng, stage, history = random.Random(seed), {}, []
        root = random_behaviour(rng, iter([f"L{i}" for i in range(LEAVES)]), stage, depth=1 + seed % 3)
        script, tree = list(scenes(rng)), load_tree(root).tree
        for statuses, variables in script:
            stage.update(statuses=statuses, variables=variables, ticked=[])
            root.tick_once()
            history.append((stage["ticked"], root.status.name))
        assert our_ticks(tree, script) == history, py_trees.display.ascii_tree(root)
