import random
from functools import partial

import pytest
from py_trees import behaviours
from py_trees.behaviour import Behaviour
from py_trees.common import Status

from btopt import runtime
from btopt.errors import InputError
from tests.support.outside import behaviortreepy
from tests.support.xml_trees import in_root, load_text

ACTIONS, FLAGS = "ABCD", "pqr"
ONE_CHILD = [
    "Inverter",
    "ForceSuccess",
    "ForceFailure",
    "KeepRunningUntilFailure",
    'RunOnce then_skip="false"',
]
COMPOSITES = ["Sequence", "ReactiveSequence", "Fallback", "ReactiveFallback"] * 2
COMPOSITES += ["IfThenElse", "WhileDoElse", 'Switch2 variable="{mode}" case_1="1" case_2="2"']


def random_xml(rng, depth):
    attribute = rng.choice(["_while", "_skipIf", "_failureIf", "_successIf"])
    test = f"{rng.choice(FLAGS)} == 1"
    guard = f' {attribute}="{test}"' if rng.random() < 0.15 else ""
    if depth == 0 or rng.random() < 0.2:
        return f"<{rng.choice([*ACTIONS, f'ScriptCondition code={test!r}'])}{guard}/>"
    tag, count = (rng.choice(ONE_CHILD), 1) if rng.random() < 0.25 else (rng.choice(COMPOSITES), 3)
    children = [random_xml(rng, depth - 1) for _ in range(count)]
    if tag.endswith("Else"):
        children[0] = f'<ScriptCondition code="{rng.choice(FLAGS)} == 0"/>'
    return f"<{tag}{guard}>{''.join(children)}</{tag.split()[0]}>"


def test_random_trees_tick_as_in_the_real_engine(tmp_path):
    bt = behaviortreepy()
    rng, state, statuses, ours, theirs, compared = random.Random(1), {}, {}, [], [], 0

    def act(log, status_type, name, *_):
        log.append(name)
        return getattr(status_type, statuses[name])

    for _ in range(200):
        xml = in_root(random_xml(rng, 3))
        path = load_text(tmp_path, xml).path
        try:
            root = runtime.load(
                path, {name: partial(act, ours, Status, name) for name in ACTIONS}, lambda: state
            )
        except InputError as error:
            assert "skipping" in error.message
            continue
        factory, board = bt.BehaviorTreeFactory(), bt.Blackboard.create()
        for name in ACTIONS:
            run = partial(act, theirs, bt.NodeStatus, name)
            factory.register_simple_stateful_action(name, run, run, lambda *_: None)
        real, compared = factory.create_tree_from_file(str(path), board), compared + 1
        for _ in range(12):
            state.update({flag: rng.randrange(3) for flag in FLAGS})
            statuses.update({name: rng.choice(["SUCCESS", "FAILURE", "RUNNING"]) for name in ACTIONS})
            state["mode"] = rng.randrange(3)
            board.set_string("mode", str(state["mode"]))
            for flag in FLAGS:
                board.set_int(flag, state[flag])
            root.tick_once()
            assert real.tick_exactly_once().name in (root.status.name, "SKIPPED"), xml
            assert ours == theirs, xml
            ours.clear(), theirs.clear()
    assert compared > 80


def test_leaves_are_bound_to_classes_objects_and_functions(tmp_path):
    log = []

    class Go(Behaviour):
        def __init__(self, name, to, log):
            super().__init__(name)
            self.note = partial(log.append, to)

        def update(self):
            self.note()
            return Status.SUCCESS

    text = """<root main_tree_to_execute="M"><BehaviorTree ID="S"><Go to="{x}"/></BehaviorTree>
    <BehaviorTree ID="M"><Sequence><Ok/><SubTree ID="S" x="door"/><Say text="hi"/><Ok/></Sequence>
    </BehaviorTree></root>"""
    bound = {"Go": partial(Go, log=log), "Ok": behaviours.Success("ok"), "Say": lambda text: log.append(text)}
    root = runtime.load(load_text(tmp_path, text).path, bound)
    root.tick_once()
    assert (root.status, log) == (Status.SUCCESS, ["door", "hi"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<Shot/>", "no behaviour is given for 'Shot'. Did you mean 'Shoot'"),
        ("\n<Parallel><Shoot/></Parallel>", ":2: Parallel has no equivalent"),
        ("<RoundRobin><Shoot/></RoundRobin>", "RoundRobin has no equivalent"),
        ('<Shoot _post="n := 1"/>', "the _post script of Shoot"),
        ('<SubTree ID="Gone"/>', "'Gone' is not defined"),
    ],
)
def test_what_py_trees_cannot_mean_is_refused_by_name(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        runtime.load(load_text(tmp_path, in_root(body)).path, {"Shoot": behaviours.Success})


SWITCH = '<Switch2 variable="{job}" case_1="1" case_2="dock"><A/><B/><C/></Switch2>'


def ran(path, state, **options):
    log = []
    leaves = {name: partial(log.append, name) for name in ACTIONS}
    runtime.load(path, leaves, lambda: state, **options).tick_once()
    return "".join(log)


@pytest.mark.parametrize(
    ("state", "action"),
    [({"job": "1"}, "A"), ({"job": 1}, "A"), ({"job": "dock"}, "B"), ({"job": None}, "C"), ({}, "C")],
)
def test_a_switch_converts_its_variable_and_takes_the_default_without_it(tmp_path, state, action):
    assert ran(load_text(tmp_path, in_root(SWITCH)).path, state) == action


@pytest.mark.parametrize(("btcpp", "action"), [(3, "B"), (4, "C")])
def test_subtrees_come_from_a_folder_and_are_remapped_as_the_format_says(tmp_path, btcpp, action):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/act.xml").write_text(f'<root><BehaviorTree ID="Act">{SWITCH}</BehaviorTree></root>')
    (tmp_path / "main.xml").write_text(
        '<root><BehaviorTree ID="M"><SubTree ID="Act" job="task"/></BehaviorTree></root>'
    )
    assert ran(tmp_path / "main.xml", {"task": "dock"}, subtrees=tmp_path / "parts", btcpp=btcpp) == action
