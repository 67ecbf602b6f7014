import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import btopt
from btopt.commands.check import check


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


def test_deep_nesting_is_an_error_and_no_crash(project):
    (project.folder / "play.jsonl").write_text('{"a":' + "[" * 200_000 + "]" * 200_000 + "}\n")
    assert "play.jsonl:1" in refusal(project.tree())


CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just([1])


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.data(), st.sampled_from(["play.csv", "play.jsonl"]))
def test_any_cell_gives_finite_figures_or_a_clear_error(project, data, name):
    rows = project.play(steps=6)
    for key in data.draw(st.sets(st.sampled_from(list(rows[0])), max_size=3)):
        cell = data.draw(CELLS)
        for number in data.draw(st.just(range(6)) | st.sets(st.integers(0, 5))):
            rows[number][key] = cell
    project.log(rows, name)
    with suppress(btopt.InputError):
        json.dumps(btopt.optimize(project.tree(logs=name)).summary(), allow_nan=False)


def test_a_name_typed_in_two_ways_is_refused(project, rows):
    assert "elsewhere written" in refusal(project.tree([*rows, rows[0] | {"ore": "poor."}]))


def test_a_leaf_that_takes_no_step_is_not_an_untried_action(project, rows):
    plain = btopt.score(project.tree(rows))
    waving = btopt.score(project.tree(rows, "instant = ['Wave']", "<Sequence><Rest/><Wave/></Sequence>"))
    assert waving.value == pytest.approx(plain.value)


def test_a_reward_too_large_to_square_is_refused(project, rows):
    assert "over the limit of 1e100" in refusal(project.tree([*rows, rows[0] | {"reward": 1e189}]))
