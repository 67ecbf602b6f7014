"""A null in recorded play means "nothing seen"."""

import math

import pytest

import btopt
from btopt import runtime
from btopt.options import Options
from btopt.worlds.load import load_world


def lookout(state, action, rng):
    """Digging pays only while no enemy is in sight, however far off."""
    pay = {"Rest": 1, "Dig": 3 if state["dist"] is None else -2}[action]
    dist = None if rng.random() < 0.4 else round(rng.uniform(1, 50), 2)
    return {"dist": dist}, pay + rng.gauss(0, 0.3), rng.random() < 0.1


def steps(values):
    return [{"v": v, "action": "Dig", "next_v": v, "reward": 1.5, "done": None} for v in values]


def values_read(project, rows, world=""):
    project.log(rows, "play.jsonl")
    return load_world(project.tree(world=world).with_suffix(".toml"), Options()).variables[0].values.tolist()


def action_of(xml, dist):
    ran = []
    leaves = {name: lambda name=name: ran.append(name) or True for name in ("Rest", "Dig")}
    runtime.load(xml, leaves, lambda: {"dist": dist}).tick_once()
    return ran[0]


@pytest.mark.parametrize("world", ["", "bins.dist = [10, 20]"])
def test_the_written_guard_tells_nothing_seen_from_far_away(project, world):
    project.log(project.play(lookout, {"dist": 5.0}, exploring=0.5), "play.jsonl")
    result = btopt.optimize(project.tree(world=world), force=True)
    result.save(project.folder / "out")
    actions = [action_of(project.folder / "out" / "npc.xml", dist) for dist in (None, 2.0, 49.9)]
    assert actions == ["Dig", "Rest", "Rest"]


@pytest.mark.parametrize("guard", ["!dist", "dist == false", "!dist || dist > 100"])
def test_nothing_seen_is_false_as_a_truth_value(project, guard):
    project.log(project.play(lookout, {"dist": 5.0}, exploring=0.5), "play.jsonl")

    def value(test):
        return btopt.score(project.tree(branches=f'<Dig _failureIf="!({test})"/><Rest/>')).value

    assert value(guard) == pytest.approx(value("dist > 100"), rel=0.02)


@pytest.mark.parametrize("extra", [{}, {"done": 0}], ids=["quick", "by line"])
@pytest.mark.parametrize(
    ("logged", "read"),
    [([None, 2, 1], [1, 2, math.inf]), ([None, True], [False, True]), (["near", None], ["near", "None"])],
    ids=str,
)
def test_a_null_is_infinite_false_or_a_text(project, logged, read, extra):
    rows = steps(logged)
    assert values_read(project, [rows[0] | extra, rows[1] | {"done": False}, *rows]) == read


def test_needs_reads_nothing_seen_as_false(project):
    project.log(steps([None, 0, 4]), "play.jsonl")
    notes = btopt.optimize(
        project.tree(world='actions.Dig.needs = "!v"', branches="<Dig/>")
    ).findings.advice.notes
    assert any(note.startswith("1 rows have Dig where its `needs` fails") for note in notes)


def test_a_declared_number_may_be_null(project):
    assert values_read(project, steps([1, None]), "variables.v = [1, 2]") == [1, 2, math.inf]


def test_the_tests_give_the_type_of_a_variable_that_was_never_seen(project):
    project.log(steps([None, None]), "play.jsonl")
    tree = project.tree(branches='<Rest _failureIf="v > 3"/><Dig/>')
    assert btopt.score(tree).value == pytest.approx(15)


def test_a_variable_that_is_left_out_is_still_refused(project):
    rows = steps([1, None, 2])
    del rows[2]["v"]
    with pytest.raises(btopt.InputError, match=r"play\.jsonl:3: an empty cell under 'v'"):
        values_read(project, rows)
