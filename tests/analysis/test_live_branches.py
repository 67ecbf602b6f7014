"""No action that a real engine runs is said never to run, whatever its leaves return."""

import operator
import random

import pytest
from py_trees import behaviours, blackboard, common, composites, decorators, idioms
from py_trees.behaviour import Behaviour

from btopt.analysis.flaws import LogicChecker
from btopt.analysis.logic import SymbolicLogic
from btopt.analysis.meanings import LeafMeanings
from btopt.analysis.reach import Reachability
from btopt.expressions.evaluator import scalar_evaluator
from btopt.formats.load import load_tree
from btopt.tree.kinds import FAILURE, RUNNING, SUCCESS, Kind
from btopt.tree.nodes import Engine, Tree
from btopt.tree.ticking import Ticker
from tests.support.outside import behaviortreepy

TREES, TICKS = 100, 80
TESTS = ["a < 1", "a >= 1", "a == 2", "a != 0", "b", "!b", "a > 0 && b", "a < 2 || b", "2 <= a"]
CHAINS = ["Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback"] * 4


def logic_of(root):
    return SymbolicLogic([root], LeafMeanings())


def findings(root):
    return list(LogicChecker(Tree(root, Engine.BTCPP), logic_of(root)).in_branches())


def random_xml(rng, names, depth, others=()):
    """One node a line, so that a finding's line says which node it is about."""

    def test():
        return rng.choice(TESTS).replace("&", "&amp;").replace("<", "&lt;")

    guard = ""
    if rng.random() < 0.2:
        guard = f' {rng.choice(["_skipIf", "_while", "_failureIf", "_successIf"])}="{test()}"'
    elif rng.random() < 0.05:
        guard = f' {rng.choice(["_onSuccess", "_onHalted", "_post"])}="a := {rng.randrange(3)}"'
    if not depth or rng.random() < 0.2:
        leaves = [f'ScriptCondition code="{test()}"'] * 4 + ["AlwaysSuccess", "AlwaysFailure", "IsSet"]
        if rng.random() < 0.45:
            names.append(f"Go{len(names)}")
            leaves = names[-1:]
        return f"<{rng.choice(leaves)}{guard}/>\n"
    counts = dict.fromkeys([*CHAINS, "SequenceWithMemory", "AsyncFallback", "Parallel", "ParallelAll"], 3)
    counts |= {'Switch2 variable="{m}" case_1="0" case_2="1"': 3, "IfThenElse": 2, "WhileDoElse": 2}
    wrappers = ["Inverter", "ForceSuccess", "ForceFailure", "KeepRunningUntilFailure", "RunOnce"]
    wrappers += ['Repeat num_cycles="2"', 'RetryUntilSuccessful num_attempts="900"']
    counts |= dict.fromkeys([*wrappers, f'Precondition if="{test()}" else="SKIPPED"'], 1)
    counts |= dict(others)
    tag = rng.choice([*CHAINS, *counts, *list(others) * 4])
    first = f'<ScriptCondition code="{test()}"/>\n' if tag.endswith("Else") else ""
    children = "".join(random_xml(rng, names, depth - 1, others) for _ in range(counts[tag]))
    return f"<{tag}{guard}>\n{first}{children}</{tag.split()[0]}>\n"


def run_in_btcpp(text, names, rng, statuses):
    """The actions that run, when the state changes between ticks and with each action."""
    bt, ran, facts = behaviortreepy(), set(), {}
    factory, board = bt.BehaviorTreeFactory(), bt.Blackboard.create()

    def shuffle():
        board.set_int("a", rng.randrange(3))
        board.set_bool("b", rng.random() < 0.5)
        board.set_string("m", rng.choice("012"))
        facts["set"] = rng.choice([bt.NodeStatus.SUCCESS, bt.NodeStatus.FAILURE])

    for name in names:

        def act(*_, name=name):
            ran.add(name)
            shuffle()
            return getattr(bt.NodeStatus, rng.choice(statuses))

        factory.register_simple_stateful_action(name, act, act, lambda *_: None)
    factory.register_simple_condition("IsSet", lambda *_: facts["set"])
    shuffle()
    tree = factory.create_tree_from_text(text, board)
    for _ in range(TICKS):
        shuffle()
        tree.tick_exactly_once()
    return ran


@pytest.mark.parametrize("declared", [True, False])
def test_in_behaviortree_cpp(tmp_path, declared):
    called_dead = 0
    for seed in range(TREES):
        rng, names = random.Random(2 * seed + declared), []
        text = (
            f'<root BTCPP_format="4"><BehaviorTree ID="M">\n{random_xml(rng, names, 3)}</BehaviorTree></root>'
        )
        (tmp_path / "tree.xml").write_text(text)
        kinds = dict.fromkeys(names, "action") | {"IsSet": "condition"} if declared else None
        root = load_tree(tmp_path / "tree.xml", kinds=kinds).tree.root
        at_line = {node.location.line: node for _, node in root.walk()}
        ran = run_in_btcpp(text, names, rng, ["SUCCESS", "FAILURE", "RUNNING"])
        ran_unfailing = run_in_btcpp(text, names, rng, ["SUCCESS", "RUNNING"])
        for finding in findings(root):
            inside = {node.type for _, node in at_line[finding.location.line].walk()}
            if "never runs" in finding.message:
                called_dead += 1
                assert inside.isdisjoint(ran | ran_unfailing), text
            elif "runs only if an action fails" in finding.message:
                assert inside.isdisjoint(ran_unfailing), text
    assert called_dead > TREES / 4


def test_under_nav2s_controls_and_the_timers(tmp_path):
    """No engine at hand has these, so the ticks are btopt's own."""
    others = {"RecoveryNode": 2, "PipelineSequence": 2, "RoundRobin": 2, 'RoundRobin wrap_around="1"': 3}
    others |= {"RateController": 1, 'Timeout msec="9"': 1, 'Delay delay_msec="9"': 1}
    unreached = 0
    for seed in range(TREES):
        rng, names = random.Random(seed), []
        body = random_xml(rng, names, 3, others)
        (tmp_path / "t.xml").write_text(
            f'<root BTCPP_format="4"><BehaviorTree ID="M">{body}</BehaviorTree></root>'
        )
        tree = load_tree(tmp_path / "t.xml", kinds=dict.fromkeys(names, "action")).tree
        reached = Reachability(tree.root, logic_of(tree.root), cautious=True).reached
        unreached += sum(node.kind is Kind.ACTION and at not in reached for at, node in tree.root.walk())
        state, ticker = {}, Ticker(tree, in_steps=False)

        def answer(question, rng=rng, state=state, reached=reached, body=body):
            if question.test is not None:
                return SUCCESS if scalar_evaluator(question.test)(state) else FAILURE
            if not question.acts():
                return rng.choice([SUCCESS, FAILURE])
            assert question.key[0] in reached, body
            state.update(a=rng.randrange(3), b=rng.random() < 0.5)
            return rng.choice([SUCCESS, FAILURE, RUNNING])

        point = ticker.start
        for _ in range(TICKS):
            state.update(a=rng.randrange(3), b=rng.random() < 0.5, m=rng.randrange(3))
            point = ticker.next_tick(ticker.tick(point, answer))
    assert unreached > TREES / 4


KEY_TESTS = [
    ("gap", 3, operator.lt),
    ("gap", 3, operator.ge),
    ("gap", 1, operator.eq),
    ("on", True, operator.eq),
]


def key_test(*comparison):
    return behaviours.CheckBlackboardVariableValue("test", common.ComparisonExpression(*comparison))


class Act(Behaviour):
    def __init__(self, act=None):
        super().__init__("act")
        self.act = act

    def update(self):
        return self.act(self)


def random_behaviour(rng, act, depth):
    if not depth or rng.random() < 0.2:
        constant = rng.choice([behaviours.Success, behaviours.Failure, behaviours.Running])
        return rng.choice([Act(act)] * 4 + [key_test(*rng.choice(KEY_TESTS))] * 4 + [constant("constant")])
    if rng.random() < 0.3:
        plain = "Inverter Inverter FailureIsSuccess SuccessIsFailure RunningIsSuccess SuccessIsRunning"
        arguments = dict.fromkeys(plain.split(), ()) | {
            "Retry": [2],
            "OneShot": [common.OneShotPolicy.ON_COMPLETION],
        }
        name = rng.choice(list(arguments))
        return getattr(decorators, name)(name, random_behaviour(rng, act, depth - 1), *arguments[name])
    children = [random_behaviour(rng, act, depth - 1) for _ in range(3)]
    if rng.random() < 0.1:
        return composites.Parallel("parallel", common.ParallelPolicy.SuccessOnAll(), children)
    return rng.choice([composites.Sequence, composites.Selector])("chain", rng.random() < 0.5, children)


def test_in_py_trees_with_keys_that_may_be_unset(monkeypatch):
    monkeypatch.setattr(blackboard.Blackboard, "storage", storage := {})
    rng, unreached = random.Random(0), 0

    def shuffle():
        storage.clear()
        values = {"/gap": rng.randrange(5), "/on": rng.random() < 0.5}
        storage.update(item for item in values.items() if rng.random() < 0.7)

    def act(behaviour):
        behaviour.has_run = True
        shuffle()
        return common.Status[rng.choice(["SUCCESS", "FAILURE", "RUNNING"])]

    for _ in range(TREES):
        top = random_behaviour(rng, act, 3)
        root = load_tree(top, kinds={"Act": "action"}).tree.root
        reached = Reachability(root, logic_of(root), cautious=True).reached
        for _ in range(TICKS):
            shuffle()
            top.tick_once()
        for position, node in root.walk():
            if node.kind is Kind.ACTION and position not in reached:
                behaviour = top
                for index in position:
                    behaviour = behaviour.children[index]
                assert not hasattr(behaviour, "has_run")
                unreached += 1
    assert unreached > TREES / 2


def test_an_unset_key_fails_a_test_and_its_opposite():
    neither = [decorators.Inverter("not", key_test(*comparison)) for comparison in KEY_TESTS[:2]]
    assert findings(load_tree(composites.Sequence("top", False, [*neither, Act()])).tree.root) == []
    both = [key_test(*comparison) for comparison in KEY_TESTS[:2]]
    assert findings(load_tree(composites.Sequence("top", False, [*both, Act()])).tree.root)[0].is_fault


def test_checks_that_share_a_name_are_told_apart():
    conditions = [common.ComparisonExpression(key, True, operator.eq) for key in "ab"]
    assert findings(load_tree(idioms.either_or(conditions, [Act(), Act()])).tree.root) == []


def test_a_goal_that_is_met_first_hides_no_branch():
    def leaf(name):
        return type(name, (Act,), {})()

    key = composites.Selector("key", False, [leaf("HasKey"), leaf("GetKey")])
    get_in = composites.Sequence("get in", False, [key, leaf("Unlock")])
    door = composites.Selector("door", False, [leaf("AllDoorsOpen"), get_in])
    assert findings(load_tree(composites.Sequence("root", False, [door, leaf("Leave")])).tree.root) == []
