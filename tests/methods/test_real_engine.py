"""Interruptions, writers and spelling, which no return shows. Each is checked in BehaviorTree.CPP."""

import random
from itertools import product

import pytest

from btopt.methods.registry import METHODS
from tests.support.quiz import Engine, branch, optimize, output_of, quiz, script

SMALL = "x = { min = 0, max = 3 }\ny = { min = 0, max = 2 }"
STATES = [{"x": x, "y": y} for x, y in product(range(4), range(3))]


def rewritten(tree, method):
    limits = {"rebuild": {"max_tests": 6}, "edits": {"max_edits": 2}}.get(method, {})
    return optimize(tree, method=method, force=True, **limits)


def random_case(rng, folder, leading=lambda: ""):
    """Nested selectors over distinct actions. `leading()` gives what a sequence begins with."""
    rewards = {}

    def test(names="xy"):
        return f"{rng.choice(names)} {rng.choice(['<', '>', '==', '!='])} {rng.choice([1, 2])}"

    def body(depth):
        if depth and rng.random() < 0.4:
            tag = rng.choice(["Fallback", "ReactiveFallback"])
            return f"<{tag}>{option(depth - 1)}{option(depth - 1)}</{tag}>"
        rewards[name := f"A{len(rewards)}"] = f"({rng.randint(1, 4)} * x + {rng.randint(1, 4)} * y) % 5"
        return f"<{name}/>"

    def option(depth):
        tag, first = rng.choice(["Sequence", "ReactiveSequence"]), leading()
        guard = test("x" if first is None else "xy")
        if first is not None and not first and rng.random() < 0.2:
            escaped = guard.replace("<", "&lt;")
            return f'<Sequence {rng.choice(["_while", "_skipIf"])}="{escaped}">{body(depth)}</Sequence>'
        return f"<{tag}>{first or ''}{script(guard)}{body(depth)}</{tag}>"

    text = option(2) + option(2) + body(1)
    top = rng.choice(["Fallback", "ReactiveFallback", "ReactiveFallback"])
    return quiz(folder, text, rewards, SMALL, more='instant = ["Scan"]', top=top), rewards


def lost_interruptions(before, after):
    """Where the input stops a RUNNING action and the output does not, though it would not start it there."""
    starts = [
        {engine.afresh(**state)[0]: state for state in STATES if engine.afresh(**state)}
        for engine in (before, after)
    ]
    for action, state in product(starts[0].keys() & starts[1].keys(), STATES):
        before.afresh(**starts[0][action])
        after.afresh(**starts[1][action])
        old, new, fresh = before.tick(**state), after.tick(**state), after.afresh(**state)
        gave_way = bool(old) and int(old[0][1:]) < int(action[1:])  # Then only while that branch still fires.
        if old != [action] and new == [action] and fresh != [action] and (fresh == old or not gave_way):
            yield action, state


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_whatever_interrupted_a_running_action_still_does(seed, method, tmp_path):
    tree, rewards = random_case(random.Random(seed), tmp_path)
    texts = tree.read_text(), output_of(rewritten(tree, method))
    assert not list(lost_interruptions(*(Engine(text, rewards, "RUNNING") for text in texts)))


@pytest.mark.parametrize("method", ["guards", "edits", "reorder", "rebuild"])
@pytest.mark.parametrize("inner", ["Fallback", "ReactiveFallback"])
def test_a_branch_still_interrupts_the_inner_branches_of_one_that_is_better(inner, method, tmp_path):
    fight = f"<{inner}>{branch('y == 1', 'A1')}{branch('y == 2', 'A2')}</{inner}>"
    body = f"{branch('x < 2', 'A0', 'ReactiveSequence')}{fight}<A3/>"
    rewards = {"A0": "x < 2 ? 1 : -1", "A1": "y == 1 ? 5 : -5", "A2": "y == 2 ? 5 : -5", "A3": "0"}
    result = rewritten(quiz(tmp_path, body, rewards, SMALL, top="ReactiveFallback"), method)
    engine = Engine(output_of(result), rewards, "RUNNING")
    assert [engine.tick(x=3, y=1), engine.tick(x=1, y=0)] == [["A1"], ["A0"]]
    assert result.after > result.before or (inner, method) == ("Fallback", "reorder")


@pytest.mark.parametrize("method", ["guards", "rebuild"])
def test_a_guard_under_memory_keeps_the_test_that_an_earlier_branch_also_makes(method, tmp_path):
    body = branch("x == 0", "A0") + branch("x > 0 && y > 1", "A1", "ReactiveSequence") + "<A2/>"
    rewards = {"A0": "x == 0 ? 9 : -9", "A1": "y > 0 ? 1 : -1", "A2": "0"}
    result = rewritten(quiz(tmp_path, body, rewards, SMALL), method)
    engine = Engine(output_of(result), rewards, "RUNNING")
    assert result.after == pytest.approx(result.optimal)
    assert engine.tick(x=3, y=2) == ["A1"] and engine.tick(x=0, y=2) != ["A1"]


LATCHES = {
    "IfThenElse": f"<IfThenElse>{script('y == 0')}<A0/><A1/></IfThenElse>",
    "decorated arm": f'<IfThenElse>{script("y == 0")}<Timeout msec="90000"><A0/></Timeout><A1/></IfThenElse>',
    "skips": '<Sequence><A0 _skipIf="y != 0"/><A1 _skipIf="y == 0"/></Sequence>',
}


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild", "paper"])
@pytest.mark.parametrize("latch", LATCHES)
def test_an_action_still_stops_where_its_branch_would_now_start_another(latch, method, tmp_path):
    body = f"<ReactiveSequence>{script('x < 2')}{LATCHES[latch]}</ReactiveSequence><A2/>"
    rewards = {"A0": "y == 0 && x < 3 ? 5 : -5", "A1": "y > 0 && x < 3 ? 5 : -5", "A2": "1"}
    limits = {"paper": {"share": 1}}.get(method, {})
    result = optimize(quiz(tmp_path, body, rewards, SMALL), method=method, **limits)
    engine = Engine(output_of(result), rewards, "RUNNING")
    assert engine.tick(x=0, y=0) == ["A0"] and engine.tick(x=2, y=1) != ["A0"]
    assert method == "edits" or result.after == pytest.approx(result.optimal)


def test_a_timer_ahead_of_a_guard_is_not_restarted(tmp_path):
    body = f'<A0/><Sequence><Sleep msec="5"/>{script("x > 1")}<A1/></Sequence>'
    tree = quiz(tmp_path, body, {"A0": "0", "A1": "x - 1"}, SMALL, top="ReactiveFallback")
    result = optimize(tree)
    assert result.after == pytest.approx(result.optimal) and "<Sequence><Sleep" in output_of(result)


SCANS = ['<Scan out="{y}"/>', '<Scan _onSuccess="y := y"/>', f'{script("x != 1")}<Scan out="{{y}}"/>']
MODEL = '<TreeNodesModel><Action ID="Scan"><output_port name="out"/></Action></TreeNodesModel>'


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_a_variable_is_read_only_behind_the_leaf_that_writes_it(seed, method, tmp_path):
    """The engine throws on a test of `y` that comes before any Scan."""
    rng = random.Random(seed)
    tree, rewards = random_case(rng, tmp_path, lambda: rng.choice([None, None, *SCANS]))
    text = tree.read_text().replace("<Sequence>", f"<Sequence>{SCANS[0]}", 1)
    tree.write_text(text.replace("</root>", f"{MODEL}</root>") if seed % 2 else text)
    result = rewritten(tree, method)
    total = 0
    for state in STATES:
        ran = Engine(output_of(result), rewards, sensors={"Scan": "y"} if "<Scan" in text else {}).tick(
            **state
        )
        total += sum(eval(rewards[action], {}, state) for action in ran)
    assert result.after == pytest.approx(2 * total / len(STATES))


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild"])
def test_later_branches_read_what_the_first_one_senses(method, tmp_path):
    body = f"<ReactiveSequence>{SCANS[0]}{script('x == 0')}<A0/></ReactiveSequence><A1/><A2/>"
    rewards = {"A0": "x == 0 ? 9 : -9", "A1": "y - 1", "A2": "0"}
    result = rewritten(
        quiz(tmp_path, body, rewards, SMALL, 'instant = ["Scan"]', top="ReactiveFallback"), method
    )
    engine = Engine(output_of(result), rewards, "RUNNING", sensors={"Scan": "y"})
    assert [engine.tick(x=1, y=y) for y in (0, 2, 0)] == [["A2"], ["A1"], ["A2"]]
    assert "y" not in result.findings.variables


def test_rebuild_lifts_no_test_above_the_sensors_of_its_branches(tmp_path):
    body = "".join(f"<Sequence>{SCANS[2]}{script('y > 0')}<A{n}/></Sequence>" for n in range(3)) + "<A3/>"
    rewards = {f"A{n}": f"y > 1 && x == {x} ? 9 : 0" for n, x in enumerate([0, 2, 3])} | {"A3": "1"}
    result = optimize(
        quiz(tmp_path, body, rewards, SMALL, 'instant = ["Scan"]', rest=MODEL), method="rebuild"
    )
    ran = [Engine(output_of(result), rewards, sensors={"Scan": "y"}).tick(x=x, y=2) for x in range(4)]
    assert ran == [["A0"], ["A3"], ["A1"], ["A2"]]


@pytest.mark.parametrize("method", METHODS)
def test_a_key_is_still_set_before_another_branch_reads_it(method, tmp_path):
    first = f'<Sequence><SetBlackboard output_key="goal" value="dock"/>{script("x == 0")}<A0/></Sequence>'
    tree = quiz(tmp_path, first + '<A1 to="{goal}"/><A2/>', {"A0": "0", "A1": "2", "A2": "y"}, SMALL)
    text = output_of(rewritten(tree, method))
    assert text.index("SetBlackboard") < min(text.index("<A1"), text.index("ScriptCondition"))


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild", "paper"])
def test_new_guards_hold_only_what_the_engine_can_spell(method, tmp_path):
    moods = ["calm", "can't", "won't"]
    rewards = {"A": "mood == 'calm' ? 2 : x", "B": "1.5"}
    result = rewritten(
        quiz(tmp_path, "<A/><B/>", rewards, f"x = {{ min = 0, max = 3 }}\nmood = {moods}"), method
    )
    engine = Engine(output_of(result), rewards)
    ticks = [(mood, x, engine.tick(mood=mood, x=x)) for mood in moods for x in range(4)]
    total = sum(1.5 if ran == ["B"] else 2 if mood == "calm" else x for mood, x, ran in ticks)
    assert result.changed and result.after == pytest.approx(2 * total / len(ticks))
    assert any("'mood'" in note for note in result.findings.advice.notes)


@pytest.mark.parametrize("method", ["edits", "reorder"])
def test_format_3_gets_no_script_and_nav2_keeps_its_order(method, tmp_path):
    recovery = '<RecoveryNode number_of_retries="1"><A/><B/></RecoveryNode>'
    body = f"{recovery}<Sequence><Far/><C/></Sequence>"
    rewards, more = {"A": "4.5", "B": "9", "C": "x"}, '[conditions]\nFar = "x > 3"'
    result = optimize(
        quiz(tmp_path, body, rewards, more=more, version="", top="ReactiveFallback"), method=method
    )
    text = "".join(output_of(result).split("\n"))
    assert result.changed and recovery in text and "Script" not in text and "If=" not in text


@pytest.mark.parametrize("method", ["guards", "edits", "reorder"])
def test_format_3_moves_up_an_action_that_fails_where_it_is_not_available(method, tmp_path):
    tree = quiz(tmp_path, "<A/><C/>", {"A": "1", "C": "3"}, SMALL, version="")
    world = tree.with_suffix(".toml")
    world.write_text(f'{world.read_text()}\nneeds = "x == 0"')
    result = optimize(tree, method=method)
    assert (result.before, result.after) == pytest.approx((2, 3))
    assert "<Fallback><C/><A/></Fallback>" in output_of(result)


ALARM = '_onSuccess="alarm := 1"'


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild", "paper"])
@pytest.mark.parametrize(
    "body",
    [
        f"<Sequence><Inverter {ALARM}>{script('x > 0')}</Inverter><A0/></Sequence><A1/><A2/>",
        f"<Fallback {ALARM}>{branch('x == 0', 'A0')}{branch('x == 1', 'A1')}</Fallback><A2/>",
    ],
)
def test_a_script_on_a_composite_is_kept_for_the_game_to_read(body, method, tmp_path):
    tree = quiz(tmp_path, body, {"A0": "x < 2 ? 5 : 0", "A1": "x == 2 ? 5 : 0", "A2": "1"}, SMALL)
    result = rewritten(tree, method)
    engine = Engine(output_of(result), ["A0", "A1", "A2"])
    assert result.changed and engine.tick(x=0, y=0) == ["A0"] and engine.board.get_int("alarm") == 1


@pytest.mark.parametrize("method", ["guards", "edits", "reorder", "rebuild"])
def test_a_condition_that_counts_is_not_ticked_again_while_its_action_runs(method, tmp_path):
    counted = '<Sequence><ScriptCondition code="x > 1" _onSuccess="starts += 1"/><A1/></Sequence>'
    body = f"{branch('y > 0', 'A0')}{counted}<A2/>"
    rewards = {"A0": "1", "A1": "5", "A2": "0"}
    result = rewritten(quiz(tmp_path, body, rewards, SMALL, top="ReactiveFallback"), method)
    engine = Engine(output_of(result), rewards, "RUNNING")
    engine.board.set_int("starts", 0)
    assert [engine.tick(x=3, y=0) for _ in range(3)] == [["A1"], ["A1"], ["A1"]]
    assert engine.board.get_int("starts") == 1


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild", "paper"])
@pytest.mark.parametrize("guard", ["x < 2", "x < 2 && y >= 0"])
def test_a_guard_that_interrupts_does_not_come_to_rest_on_a_sensor_that_ran_once(guard, method, tmp_path):
    body = f"{SCANS[0]}<ReactiveFallback>{branch(guard, 'A0', 'ReactiveSequence')}<A1/></ReactiveFallback>"
    rewards = {"A0": "x < 3 ? y : -9", "A1": "0.5"}
    result = rewritten(quiz(tmp_path, body, rewards, SMALL, 'instant = ["Scan"]', top="Sequence"), method)
    engine = Engine(output_of(result), rewards, "RUNNING", sensors={"Scan": "y"})
    assert engine.tick(x=0, y=2) == ["A0"]
    for state in STATES:
        fresh = Engine(output_of(result), rewards, "RUNNING", sensors={"Scan": "y"})
        assert engine.tick(**state) == fresh.tick(**state)


@pytest.mark.parametrize("method", ["guards", "edits", "rebuild", "paper"])
def test_an_action_that_reads_what_a_later_one_writes_keeps_its_guard(method, tmp_path):
    body = f'<Sequence>{script("x > 1")}<Follow out="{{path}}"/></Sequence><Plan out="{{path}}"/>'
    rewards = {"Follow": "y", "Plan": "0.5"}
    result = rewritten(quiz(tmp_path, body, rewards, SMALL, rest=MODEL.replace("Scan", "Plan")), method)
    engine = Engine(output_of(result), rewards)
    assert [engine.tick(x=x, y=y) for x, y in [(1, 2), (2, 2), (2, 0)]] == [["Plan"], ["Follow"], ["Plan"]]
