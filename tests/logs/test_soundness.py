"""Logs whose table misleads, beside sound logs of the same shape. `force` shows what was found."""

import random

import pytest

import btopt
from btopt.options import Options
from btopt.worlds.load import load_both
from tests.logs.conftest import choice


def guarded(test, first, otherwise):
    return f'<Sequence><ScriptCondition code="{test}"/><{first}/></Sequence><{otherwise}/>'


def forced(project, rows, branches, world=""):
    return btopt.optimize(project.tree(rows, world, branches), force=True)


def notes(result):
    return " ".join(result.findings.advice.notes)


def diving(floor, step):
    """Diving pays and goes down. The hull fails below -40, unless a floor stops it first."""

    def game(state, action, rng):
        depth = round(min(max(state["depth"] + step(rng) * (1 if action == "Rise" else -1), floor), 0), 3)
        return {"depth": depth}, -200 if depth < -40 else 3 * (action == "Dive"), depth < -40

    def usual(state):
        return "Rise" if state["depth"] < -15 else "Dive"

    return {"game": game, "start": {"depth": -1}, "usual": usual, "actions": ("Rise", "Dive"), "longest": 150}


@pytest.mark.parametrize("step", [lambda rng: rng.uniform(0.2, 1), lambda rng: 1], ids=["real", "whole"])
@pytest.mark.parametrize("method", [Options.method, "reorder"])
def test_a_proposal_stays_within_the_logged_values(project, step, method):
    rows = project.play(steps=30_000, **diving(floor=-99, step=step))
    tree = project.tree(rows, branches=guarded("depth &lt; -15", "Rise", "Dive"))
    result = btopt.optimize(tree, force=True, method=method)
    assert choice(result, depth=min(row["depth"] for row in rows)) == choice(result, depth=-39) == "Rise"


def test_no_gain_is_made_of_a_wide_bin(project):
    """Rising a little into the wide bin would seem to rise to the middle of it."""
    rows = project.play(steps=30_000, **diving(floor=-99, step=lambda rng: rng.uniform(0.2, 1)))
    world = "bins.depth = [-16, -15, -14.5, -14, -13]"
    tree = project.tree(rows, world, guarded("depth &lt; -15", "Rise", "Dive"), discount=0.99)
    assert not btopt.optimize(tree).has_new_tree


def test_a_proposal_may_go_as_far_as_a_logged_wall(project):
    rows = project.play(steps=30_000, **diving(floor=-15.3, step=lambda rng: rng.uniform(0.2, 1)))
    tree = project.tree(rows, branches=guarded("depth &lt; -15", "Rise", "Dive"))
    assert choice(btopt.optimize(tree, tolerance=0), depth=-15.3) == "Dive"


def test_a_clock_that_runs_to_the_end_of_its_range_holds_nothing_back(project):
    def timed(state, action, rng):
        pay = 1 if action == "Rest" else 3 if state["ore"] == "rich" else -2
        return (
            {"ore": rng.choice(["rich", "poor"]), "time": round(state["time"] + rng.random(), 3)},
            pay,
            False,
        )

    rows = project.play(timed, {"ore": "poor", "time": 0}, 10_000, longest=50)
    assert choice(forced(project, rows, "<Rest/><Dig/>"), ore="rich", time=24) == "Dig"


@pytest.mark.parametrize(
    ("test", "first", "otherwise", "usual_alarm"),
    [
        ("alarm == 2", "Rest", "Dig", 0),
        ("alarm &lt; 2", "Dig", "Rest", 0),
        ("alarm &gt; 0", "Rest", "Dig", 0.4),
    ],
    ids=["guarded", "catch-all", "beside a harmless alarm"],
)
def test_a_safeguard_is_not_overridden_on_few_rows(project, test, first, otherwise, usual_alarm):
    def lucky(state, action, rng):
        """Digging at alarm 2 would be fatal one time in 60, but happens not to be."""
        alarm = 2 if rng.random() < 0.04 else int(rng.random() < usual_alarm)
        return {"alarm": alarm}, 2 * (action == "Dig"), False

    rows = project.play(
        lucky, {"alarm": 0}, 20_000, usual=lambda s: "Rest" if s["alarm"] else "Dig", longest=50
    )
    assert choice(forced(project, rows, guarded(test, first, otherwise)), alarm=2) == "Rest"


def test_a_needless_guard_goes_on_many_rows(project):
    def harmless(state, action, rng):
        return {"alarm": rng.random() < 0.4}, 2 * (action == "Dig"), False

    rows = project.play(
        harmless, {"alarm": False}, 20_000, usual=lambda s: "Rest" if s["alarm"] else "Dig", longest=50
    )
    assert choice(forced(project, rows, guarded("alarm", "Rest", "Dig")), alarm=True) == "Dig"


def tiring(effect):
    """Digging rich ore pays, but for the effect of how many digs came just before. That is not logged."""
    digs = 0

    def game(state, action, rng):
        nonlocal digs
        pay, done = (
            (1, False) if action == "Rest" else effect(digs) if state["ore"] == "rich" else (-2, False)
        )
        digs = 0 if done or action == "Rest" else digs + 1
        ore = rng.choice(["rich", "poor"]) if rng.random() < 0.05 else state["ore"]
        return {"ore": ore}, round(pay + rng.gauss(0, 0.5), 2), done

    return game


@pytest.mark.parametrize(
    "effect",
    [lambda digs: (-1 if digs else 3, False), lambda digs: (0, True) if digs > 2 else (3, False)],
    ids=["cooldown", "rare collapse"],
)
def test_a_rival_whose_outcome_depends_on_history_is_withheld(project, effect):
    result = forced(project, project.play(tiring(effect), steps=30_000, exploring=0.25), "<Rest/><Dig/>")
    assert not result.changed
    assert "Dig depends on how often" in result.verdict.reason


def test_a_binned_variable_does_not_hide_history(project):
    rng = random.Random(0)
    rows = project.play(tiring(lambda digs: (-1 if digs else 3, False)), steps=20_000)
    winds = [round(rng.random(), 4) for _ in range(len(rows) + 1)]
    rows = [row | {"wind": winds[n], "next_wind": winds[n + 1]} for n, row in enumerate(rows)]
    assert "Dig depends on how often" in forced(project, rows, "<Rest/><Dig/>").verdict.reason


def test_history_that_favours_the_proposal_holds_nothing_back(project):
    rows = project.play(tiring(lambda digs: (4 if digs else 3, False)), steps=10_000)
    assert choice(forced(project, rows, "<Rest/><Dig/>"), ore="rich") == "Dig"


def test_a_previous_state_that_predicts_is_reported(project):
    was = "poor"

    def fresh(state, action, rng):
        nonlocal was
        pay = 1 if action == "Rest" else -2 if state["ore"] == "poor" else 5 if was == "poor" else 1.5
        was = state["ore"]
        return {"ore": rng.choice(["rich", "poor"])}, pay, False

    result = forced(project, project.play(fresh, steps=6000), "<Rest/><Dig/>")
    assert "the last change in 'ore'" in notes(result)
    assert choice(result, ore="rich") == "Dig"


def test_a_rationed_action_is_not_run_for_ever_on_short_runs(project):
    def game(state, action, rng):
        return {"vein": rng.random() < 0.05}, 1 + 2 * (action == "Dig"), False

    rows = project.play(game, {"vein": False}, 20_000, usual=lambda s: "Dig" if s["vein"] else "Rest")
    result = forced(project, rows, guarded("vein", "Dig", "Rest"))
    assert not result.changed
    assert "would run Dig all the time" in result.verdict.reason


def markov(seed):
    """A random world of two variables, one of them real in every other world, with rare disasters."""
    rng = random.Random(seed)
    effects = {
        (zone, action): (rng.gauss(1, 1), rng.randrange(4), rng.uniform(-1, 1))
        for zone in range(4)
        for action in ("Rest", "Dig", "Sing")
    }

    def game(state, action, rng):
        pay, zone, push = effects[state["zone"], action]
        level = round(0.7 * state["level"] + push + rng.gauss(0, 1), 3 * (seed % 2))
        after = {"zone": zone if rng.random() < 0.3 else state["zone"], "level": level}
        done = rng.random() < 0.001
        return after, -30 if done else round(pay + 0.3 * state["level"] + rng.gauss(0, 0.5), 2), done

    return game


def test_markov_logs_with_random_tries_seldom_raise_an_alarm(project):
    alarms = 0
    for seed in range(30):
        start, actions = {"zone": 0, "level": 0}, ("Rest", "Dig", "Sing")
        rows = project.play(markov(seed), start, 6000, 0.3, actions=actions, seed=seed, longest=60)
        document, world = load_both(project.tree(rows, branches="<Rest/><Dig/><Sing/>"), None, Options())
        said = " ".join(world.model(document).advice(world.bind(document)).notes)
        alarms += "depends on" in said or "not look random" in said
    assert alarms <= 1


@pytest.mark.parametrize("exploring", [0, 0.1])
@pytest.mark.parametrize("actions", [("Rest", "Dig"), ("Rest", "Dig", "Sing")])
def test_tries_that_were_chosen_for_a_hidden_reason_are_no_evidence(project, exploring, actions):
    rng = random.Random(1)

    def shrewd(state):
        """In poor ore, the player digs only on seeing a nugget, which is not logged."""
        return "Dig" if state["ore"] == "rich" else rng.choices(actions, [6, 3, 1][: len(actions)])[0]

    def game(state, action, rng):
        return {"ore": rng.choice(["rich", "poor"])}, {"Dig": 4, "Rest": 1, "Sing": 0}[action], False

    rows = project.play(game, None, 20_000, exploring, shrewd, actions, longest=40)
    result = forced(project, rows, guarded("ore == 'rich'", "Dig", "Rest") + "<Sing/>")
    assert not result.changed
    assert "does not look random" in result.verdict.reason


@pytest.mark.parametrize(
    ("gas", "actions", "world"),
    [
        (0.05, ("Rest", "Dig"), ""),
        (0.4, ("Rest", "Dig", "Sing"), ""),
        (0.4, ("Rest", "Dig"), "actions.Dig.needs = \"ore != 'gas'\""),
    ],
    ids=["seldom", "evenly spread", "declared"],
)
def test_exploration_may_spare_a_dangerous_situation(project, gas, actions, world):
    def game(state, action, rng):
        ore = "gas" if rng.random() < gas else rng.choice(["rich", "poor"])
        return (
            {"ore": ore},
            1 if action == "Rest" else 3 if (action, state["ore"]) == ("Dig", "rich") else 0,
            False,
        )

    rows = project.play(game, steps=10_000, actions=actions, longest=40)
    rows = [row | {"action": "Rest", "reward": 1} if row["ore"] == "gas" else row for row in rows]
    result = forced(project, rows, "<Rest/><Dig/>", world)
    assert (choice(result, ore="rich"), choice(result, ore="gas")) == ("Dig", "Rest")
