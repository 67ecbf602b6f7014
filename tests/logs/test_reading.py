import csv
import json
import math
import random

import py_trees
import pytest

import btopt
from btopt.commands.check import check
from btopt.commands.compare import contrast
from btopt.options import Options
from btopt.worlds.load import load_world


@pytest.fixture
def rows(project):
    return project.play(steps=300, longest=8)


@pytest.fixture
def same(project, rows):
    """Whether the logs that are there now give what the clean file gave."""
    clean = btopt.score(project.tree(rows))
    (project.folder / "play.csv").unlink()

    def figures(score):
        return score.value, score.episode_length

    return lambda: figures(btopt.score(project.tree())) == pytest.approx(figures(clean))


def refusal(tree):
    with pytest.raises(btopt.InputError) as caught:
        btopt.score(tree)
    return str(caught.value)


def test_json_lines(project, rows, same):
    project.log(rows, "play.jsonl")
    assert same()


def test_json_with_mixed_types_missing_flags_and_nested_extras(project, rows, same):
    for number, row in enumerate(rows):
        row |= {
            "debug": {"path": [1, 2]} if number % 2 else "none",
            "done": row["done"] and (number % 2 or True),
        }
    project.log([{k: v for k, v in row.items() if v is not False} for row in rows], "play.jsonl")
    assert same()


def test_json_that_writes_every_value_as_a_text(project, rows, same):
    project.log([{key: str(value) for key, value in row.items()} for row in rows], "play.jsonl")
    assert same()
    steps = [
        {"hp": hp, "id": "01", "next_hp": "1", "next_id": "01"} | rows[0] | {"reward": "1"} for hp in "12"
    ]
    project.log(steps, "play.jsonl")
    hp, id_, _ = load_world(project.folder / "npc.toml", Options()).variables
    assert (hp.values.tolist(), id_.values.tolist()) == ([1, 2], ["01"])


def test_several_files_whose_episode_ids_repeat(project, rows, same):
    for episode in {row["episode"] for row in rows}:
        part = [row | {"episode": 1} for row in rows if row["episode"] == episode]
        project.log(part, f"play{episode}.{'csv' if episode % 2 else 'jsonl'}")
    (project.folder / "play-empty.csv").write_text(",".join(rows[0]) + "\n")
    assert same()


def test_a_log_that_was_appended_to_with_its_header(project, rows, same):
    parts = (
        [row | {"episode": 1} for row in rows if row["episode"] == n]
        for n in range(1, rows[-1]["episode"] + 1)
    )
    (project.folder / "play.csv").write_text("".join([project.log(part).read_text() for part in parts]))
    assert same()


def test_interleaved_episodes_with_a_timestamp(project, rows, same):
    first = {row["episode"]: number for number, row in reversed(list(enumerate(rows)))}
    timed = [row | {"time": f"0:{number - first[row['episode']]:02}"} for number, row in enumerate(rows)]
    project.log(sorted(timed, key=lambda row: row["time"]))
    assert same()
    assert "time" in btopt.optimize(project.tree()).findings.advice.notes[-1]


def test_done_alone_delimits_episodes(project):
    rows = project.play(steps=300)
    numbered = btopt.score(project.tree(rows))
    assert (
        btopt.score(project.tree([{k: v for k, v in r.items() if k != "episode"} for r in rows])) == numbered
    )


@pytest.mark.parametrize(("name", "line"), [("play.csv", 302), ("play.jsonl", 301)])
@pytest.mark.parametrize("lost", [4, 15])
def test_a_last_line_that_a_crash_cut_off(project, rows, name, line, lost):
    path = project.log([*rows, rows[0]], name)
    path.write_bytes(path.read_bytes()[:-lost])
    assert f"{name}:{line}: the file ends inside this line" in refusal(project.tree())


def test_a_bad_cell_is_placed_in_its_own_file(project, rows):
    project.log(rows, "play1.csv")
    project.log([*rows[:4], rows[4] | {"reward": "lots"}], "play2.jsonl")
    assert "play2.jsonl:5: 'lots' under 'reward'" in refusal(project.tree())


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ({"branches": "<Rset/><Dig/>"}, "Did you mean 'Rest'?"),
        ({"branches": "<Sequence><IsRich/><Dig/></Sequence><Rest/>"}, "does not describe 'IsRich'"),
        ({"world": "conditions.Rich = \"ore == 'ritch'\""}, "Did you mean 'rich'?"),
        ({"world": "idle = 'rest'"}, "Did you mean 'Rest'?"),
        ({"world": "bins.ore = 3"}, "npc.toml:3: 'ore' is not a number"),
        ({"world": "actions.Dig.effects = []"}, "'logs' replaces the rules"),
        ({"world": "actions.Dig.need = true"}, "Did you mean 'needs'?"),
        ({"logs": "other/*.csv"}, "npc.toml:2: no file matches"),
    ],
)
def test_mistakes_are_named(project, rows, setup, message):
    assert message in refusal(project.tree(rows, **setup))


def test_an_ending_under_another_name_is_not_passed_over(project, rows):
    renamed = [{key.replace("done", "terminated"): value for key, value in row.items()} for row in rows]
    assert "'terminated', but no 'done'" in refusal(project.tree(renamed))


def test_check_reads_a_world_of_logs(project, rows):
    found = check(project.tree(rows, branches="<Sequence><IsRich/><Dig/></Sequence><Rest/>"))
    assert any("IsRich" in finding.message for finding in found)


@pytest.mark.parametrize("content", [b"BTCPP4-FileLogger2\x01\x09\0\0\0<root/>", b"\x03\0\0\0\xff\n\0"])
def test_a_log_of_groot_is_named_for_what_it_is(project, content):
    (project.folder / "play.btlog").write_bytes(content)
    assert "play.btlog: is a Groot2 log" in refusal(project.tree())


def test_deep_nesting_is_an_error_and_no_crash(project):
    (project.folder / "play.jsonl").write_text('{"a":' + "[" * 200_000 + "]" * 200_000 + "}\n")
    assert "play.jsonl:1" in refusal(project.tree())


CELLS = [
    None,
    True,
    False,
    0,
    1,
    -7,
    2**70,
    0.5,
    1e-300,
    1e300,
    math.nan,
    math.inf,
    "",
    "x",
    "1",
    '"',
    "\n",
    [1],
]


@pytest.mark.parametrize("name", ["play.csv", "play.jsonl"])
def test_any_cell_gives_finite_figures_or_a_clear_error(project, name):
    rng, refused = random.Random(0), 0
    for _ in range(30):
        rows = project.play(steps=6)
        key, cell = rng.choice(list(rows[0])), rng.choice(CELLS)
        for row in rng.sample(rows, rng.choice([1, 3, 6])):
            row[key] = cell
        project.log(rows, name)
        try:
            json.dumps(btopt.optimize(project.tree(logs=name)).summary(), allow_nan=False)
        except btopt.InputError:
            refused += 1
    assert 5 <= refused <= 25


def values_read(project, values, name, quoting=csv.QUOTE_NONNUMERIC, first=None):
    """What a variable's values are once they have been logged."""
    rows = [{"v": v, "action": "Dig", "next_v": v, "reward": 1.5, "done": False} for v in values]
    rows[0] |= first or {}
    path = project.log(rows, name)
    if name.endswith(".csv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=quoting).writerows([rows[0], *(row.values() for row in rows)] * 2)
    world = load_world(project.tree(logs=name).with_suffix(".toml"), Options())
    return world.variables[0].values.tolist()


TEXTS = [
    *(["2031-03-01", "2031-03-02"], ["2031-03-01T10:00:00Z", "2031-03-01 11:00"], ["01", "02", "1"]),
    *(["true", "false"], ["1e5", "2e5"], ["NaN", "7"], ["1/2", "50%"], ["'a'", "e\u0301"], ["WAHR"]),
]


@pytest.mark.parametrize("name", ["play.csv", "play.jsonl"])
@pytest.mark.parametrize("values", [*TEXTS, [1, 2], [0.5, 1.234], [False, True]], ids=str)
def test_a_text_stays_that_text_and_a_number_a_number(project, values, name):
    assert repr(values_read(project, values, name)) == repr(values)


@pytest.mark.parametrize("first", [{"done": True, "next_v": None}, {"done": 0}], ids=str)
def test_a_date_stays_a_text_whatever_the_first_line_holds(project, first):
    assert values_read(project, TEXTS[0], "play.jsonl", first=first) == TEXTS[0]


@pytest.mark.parametrize("values", [["01", "02"], [1, 2], [False, True]], ids=str)
def test_where_every_cell_is_quoted_only_a_leading_zero_makes_a_text(project, values):
    assert repr(values_read(project, values, "play.csv", csv.QUOTE_ALL)) == repr(values)


def test_a_variable_that_is_a_text_on_some_lines_only_is_refused(project):
    with pytest.raises(btopt.InputError, match=r"play\.jsonl:3: 'v' is a text on some lines"):
        values_read(project, [1, 2, "01"], "play.jsonl")


def test_a_name_typed_in_two_ways_is_refused(project, rows):
    assert "elsewhere written" in refusal(project.tree([*rows, rows[0] | {"ore": "poor."}]))


def test_a_leaf_that_takes_no_step_is_not_an_untried_action(project, rows):
    plain = btopt.score(project.tree(rows))
    waving = btopt.score(project.tree(rows, "instant = ['Wave']", "<Sequence><Rest/><Wave/></Sequence>"))
    assert waving.value == pytest.approx(plain.value)


def test_a_reward_too_large_to_square_is_refused(project, rows):
    assert "over the limit of 1e100" in refusal(project.tree([*rows, rows[0] | {"reward": 1e189}]))


def test_an_untried_py_trees_leaf_is_called_by_its_name(project, rows):
    class Do(py_trees.behaviour.Behaviour):
        def __init__(self, name):
            super().__init__(name)
            self.cost = 1

        def update(self):
            return py_trees.common.Status.SUCCESS

    root = py_trees.composites.Selector("top", False, [Do("Rest"), Do("Dig"), Do("Melee")])
    result = btopt.optimize(root, project.tree(rows).with_suffix(".toml"))
    assert "Never in the logs, and so untried: Melee." in result.findings.advice.notes


def test_a_diff_knows_the_tests_and_actions_of_both_trees(project):
    rows = project.play(lambda _, __, rng: ({"hp": rng.uniform(0, 9)}, 1, False), {"hp": 1.5}, longest=8)

    def diff(branches):
        new = project.tree(rows, branches=branches).replace(project.folder / "new.xml")
        return contrast(project.tree(branches='<Rest _failureIf="hp > 4"/><Dig/>'), new, None, Options())

    assert {each.new for each in diff('<Rest _failureIf="hp > 4.37"/><Dig/>').situations} == {"Rest"}
    with pytest.raises(btopt.InputError, match="a choice with no rows, such as Flee"):
        diff("<Flee/>")
