"""No evidence, no change: a branch whose situation never came up still fires wherever it did."""

import csv
import random

import pytest

import btopt
from btopt.domain.discretize import choose_edges
from btopt.expressions.parser import parse_rule
from btopt.expressions.printer import to_text
from btopt.methods.anneal.smallest import SizeSearch
from btopt.methods.finishing import Finisher
from btopt.methods.shields import Shields
from btopt.tree.edit import guard_of
from tests.support.emergencies import EMERGENCIES, KINDS, Case
from tests.support.quiz import branch, optimize, quiz, script

METHODS = {
    "default": {},
    "full": {"tolerance": 0},
    "rebuild": {"method": "rebuild", "max_tests": 8},
    "paper": {"method": "paper"},
    "reorder": {"method": "reorder"},
}
HEAT = 'x = { min = 0, max = 9 }\ntemp = { min = 20, max = 60 }\nalarm = "bool"'
CALM = 'start = "!alarm"'


@pytest.fixture(autouse=True)
def brief_annealing(monkeypatch):
    """A short search finds trees that are as dangerous as those of a long one."""
    monkeypatch.setattr(SizeSearch, "_scaled", lambda _, effort: effort._replace(work=1e5))


def assert_stops(case, kind, folder, **options):
    _, tick = case.optimized(kind, folder, **options)
    stops = [seen for seen in case.emergencies() if case.choice(seen) == "Stop"]
    assert [seen for seen in stops if tick(seen) != "Stop"] == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_emergency_that_never_came_up_still_stops(kind, method, tmp_path):
    assert_stops(
        Case(KINDS.index(kind) * len(METHODS) + list(METHODS).index(method)),
        kind,
        tmp_path,
        **METHODS[method],
    )


@pytest.mark.parametrize("seed", range(100, 100 + len(EMERGENCIES)))
def test_an_emergency_that_came_too_seldom_to_judge_still_stops(seed, tmp_path):
    """Stopping earns nothing in these emergencies, so that a few of them seem to speak against it."""
    assert_stops(Case(seed, chance=0.001), KINDS[2 + seed % 3], tmp_path, **list(METHODS.values())[seed % 4])


@pytest.mark.parametrize("seed", range(200, 200 + len(EMERGENCIES)))
def test_the_default_keeps_a_rare_stop_that_is_known_to_be_right(seed, tmp_path):
    assert_stops(Case(seed, chance=1e-5, harm=100), KINDS[seed % 2], tmp_path)


def guards_of(root):
    return [to_text(guard_of(child)) for child in root.children]


def finished(problem, **guards):
    """The guards of the input's top branches, once the named ones have been replaced and it is finished."""
    gated = problem.process.gated
    names = {gate: gated.source.root.at(gate.owner).name for gate in gated.gates}
    root = gated.filled({gate: parse_rule(guards[name]) for gate, name in names.items() if name in guards})
    finisher = Finisher(problem)
    done = finisher.finished(root)
    assert done is None or Shields(problem).are_intact(done)
    return done and guards_of(done), finisher.is_sound(root)


def named(name, test, body):
    return f'<Sequence name="{name}">{script(test)}{body}</Sequence>'


def problem_of(folder, tree, variables=HEAT, more=CALM, **options):
    path = quiz(folder, tree, {"A": "x", "B": "4.5", "Stop": "0"}, variables, more)
    return optimize(path, method="reorder", **options).problem


@pytest.mark.parametrize(
    ("old", "stop", "new", "expected"),
    [
        ("temp > 55", "alarm", "temp > 50", "temp > 55 || (temp > 50 && !alarm)"),
        ("temp > 55", "alarm", "true", "temp > 55 || !alarm"),
        ("x > 5", "temp > 90", "x > 5 || temp > 50", "x > 5 || (temp > 50 && temp <= 90)"),
        ("x > 5", "temp > 90", "x == 2", "x == 2 && temp <= 90"),
        ("x > 5", "temp > 90 && x < 2", "x > 1", "x > 1"),
        ("x > 5", "x == 0 || alarm", "x > 3", "x > 5 || (x > 3 && !alarm)"),
        ("temp < 30", "temp > 90", "temp < 50", "temp < 50"),
        ("x > 5", "alarm", "x >= 7", "x >= 7"),
    ],
)
def test_a_widened_guard_leaves_an_unseen_situation_to_its_branch(old, stop, new, expected, tmp_path):
    problem = problem_of(tmp_path, named("cool", old, "<A/>") + branch(stop, "Stop") + "<B/>")
    assert problem.unjudged == ((1,),)
    assert finished(problem, cool=new) == ([expected, stop, "true"], new == expected)


def test_a_narrowed_guard_still_lets_an_unseen_situation_inside(tmp_path):
    inner = f"<Fallback>{branch('alarm', 'Stop')}<A/></Fallback>"
    problem = problem_of(tmp_path, named("work", "x > 2", inner) + "<B/>")
    assert finished(problem, work="x > 4") == (["x > 2 && (x > 4 || alarm)", "true"], False)


def test_a_tree_is_refused_if_its_shield_cannot_be_written(tmp_path):
    sensed = f'<Sequence><Sense out="{{alarm}}"/>{script("alarm")}<Stop/></Sequence>'
    problem = problem_of(
        tmp_path, named("cool", "x > 5", "<A/>") + sensed + "<B/>", more=f'{CALM}\ninstant = ["Sense"]'
    )
    assert finished(problem, cool="x > 4") == (None, False)
    widened = problem.process.gated.filled({problem.process.gated.gates[0]: parse_rule("x > 4 && x < 9")})
    assert guards_of(Finisher(problem, shields_may_cost=True).finished(widened))[0] == "x < 9 && x > 5"
    assert finished(problem, cool="x > 6") == (["x > 6", "alarm", "true"], True)


@pytest.mark.parametrize(
    ("tree", "unjudged"),
    [
        (branch("x > 2", "A") + branch("x > 5", "Stop") + "<B/>", []),
        ("<A/><Stop/><B/>", []),
        (branch("x > 2 && x < 3", "Stop") + "<B/>", []),
        (branch("x > 5 && (temp < 30 || alarm)", "Stop") + "<B/>", [(0,)]),
        ('<Stop _skipIf="!alarm"/><B/>', [(0,)]),
        (f"<IfThenElse>{script('!alarm')}<A/><Stop/></IfThenElse><B/>", [(0, 2)]),
        (f"<Sequence><Fallback>{script('temp <= 90')}<Stop/></Fallback><A/></Sequence><B/>", [(0, 0, 1)]),
    ],
    ids=["shadowed", "unguarded", "impossible", "an alternative", "skipped", "an arm", "a goal"],
)
def test_which_branches_are_unjudged(tree, unjudged, tmp_path):
    assert list(problem_of(tmp_path, tree).unjudged) == unjudged


def test_a_kept_branch_is_shielded_in_states_that_are_never_reached(tmp_path):
    tree = named("cool", "x > 5", "<A/>") + branch("alarm", "Stop") + "<B/>"
    problem = problem_of(tmp_path, tree, more='start = "!alarm || x < 2"', keep=["Stop"])
    assert not problem.unjudged
    assert finished(problem, cool="x > 3")[0][0] == "x > 5 || (x > 3 && !alarm)"


@pytest.mark.parametrize("method", METHODS)
def test_keeping_a_whole_guard_keeps_its_branch_firing(method, tmp_path):
    tree = quiz(tmp_path, branch("x > 7", "Stop") + "<B/><A/>", {"A": "x", "B": "4.5", "Stop": "0"})
    first = optimize(tree, keep=["x > 7"], force=True, **METHODS[method]).findings.branches[0]
    assert (first.name, first.guard) == ("Stop", "x > 7")


def test_keeping_one_condition_of_two_or_the_guard_of_a_selector_leaves_the_rest_free(tmp_path):
    both = f"<Sequence>{script('y < 9')}{script('x > 1')}<A/></Sequence><B/>"
    result = optimize(quiz(tmp_path, both, {"A": "x", "B": "4.5"}), keep=["y < 9"], tolerance=0)
    assert (
        "y < 9 && x > 4" in [each.guard for each in result.findings.branches]
        or result.after == result.optimal > result.before
    )
    nested = named("work", "y < 9", "<Fallback><B/><A/></Fallback>") + "<Stop/>"
    result = optimize(
        quiz(tmp_path, nested, {"A": "x", "B": "4.5", "Stop": "0"}), keep=["y < 9"], tolerance=0
    )
    assert guards_of(result.findings.tree.root) == ["y < 9", "true"]
    assert result.after == pytest.approx(2 * 0.9 * (5 * 4.5 + 5 + 6 + 7 + 8 + 9) / 10)


@pytest.mark.parametrize(
    ("old", "seen", "new", "expected"),
    [
        ("v > 90", [20, 21, 91], "v == 91", "v > 90"),
        ("v > 90", [20, 91], "v != 20", "v > 90"),
        ("v > 90", [20, 91, 95], "v == 95", "v >= 95"),
        ("v > 90", [20, 91, 93, 95], "v == 93", "v == 93"),
        ("v != 'safe'", ["safe", "hot"], "v == 'hot'", "v != 'safe'"),
        ("v != 'safe'", ["safe", "hot", "wet"], "v == 'hot'", "v != 'safe' && v != 'wet'"),
    ],
)
def test_a_guard_is_not_narrowed_to_the_values_seen(old, seen, new, expected, tmp_path):
    tree = quiz(tmp_path, named("stop", old, "<Stop/>") + "<B/>", {})
    dice = random.Random(0)
    with (tmp_path / "play.csv").open("w", newline="") as file:
        rows = ([dice.choice(seen), dice.choice(["Stop", "B"]), seen[0], 1, True] for _ in range(600))
        csv.writer(file).writerows([["v", "action", "next_v", "reward", "done"], *rows])
    tree.with_suffix(".toml").write_text('discount = 0.5\nlogs = "play.csv"')
    assert finished(btopt.optimize(tree, method="reorder").problem, stop=new)[0] == [expected, "true"]


def test_no_edge_parts_values_that_differ_only_by_rounding():
    sample = [0.1 + 0.2, 0.3, 0.5, sum([0.1] * 10), 1.0]
    assert choose_edges({"energy": sample}, 5, ()) == {"energy": [0.4, 1.0]}


def test_learning_tries_an_unjudged_branch_and_its_table_resumes(tmp_path):
    tree = quiz(
        tmp_path, branch("alarm", "Stop") + "<B/><A/>", {"A": "x", "B": "4.5", "Stop": "0"}, HEAT, CALM
    )
    first = btopt.optimize(tree, method="reorder")
    assert any(label.startswith("Stop") for label in first.learned.layout.choices)
    assert btopt.optimize(tree, method="reorder", resume=first.learned).steps == 0
