"""`btopt optimize` and `btopt evaluate`, on good input and bad."""

import errno
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import forager
from tests.support.outside import missing

OUTPUTS = {"forager.xml", "before.svg", "after.svg", "qtable.npz", "summary.json"}


def test_optimize_writes_what_it_prints(btopt_command, tmp_path):
    forager.write(tmp_path)
    summary = json.loads(btopt_command("optimize", "forager.xml", "--json").out)
    folder = tmp_path / "forager-optimized"
    assert {path.name for path in folder.iterdir()} >= OUTPUTS
    assert summary == json.loads((folder / "summary.json").read_text())
    assert summary["changed"] and summary["steps"] > 0 and summary["seconds"]["learn"] > 0
    assert "max Q" in (folder / "before.svg").read_text() and "max Q" in (folder / "after.svg").read_text()
    for tree, key in (("forager.xml", "before"), (summary["tree"], "after")):
        worth = json.loads(btopt_command("evaluate", tree, "--world", "forager.toml", "--json").out)
        assert worth["return"] == pytest.approx(summary[key])


def test_the_summary_names_the_variables_that_the_game_must_now_give(btopt_command, tmp_path):
    forager.write(tmp_path)
    text = btopt_command("optimize", "forager.xml", "--tolerance", "0").out
    needed = text.split("blackboard:")[1]
    assert text.startswith("Improved") and "energy" in needed and "berries (" not in needed


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("toml", 'needs = "berries', 'needs = "beries', ["forager.toml:19", "Did you mean 'berries'?"]),
        ("xml", 'code="berries', 'code="beries', ["forager.xml:10", "Did you mean 'berries'?"]),
        ("xml", "<Pick/>", "<Pik/>", ["forager.xml:17", "Did you mean 'Pick'?"]),
        ("xml", "<Tired/>", '<Condition ID="Cold"/>', ["forager.xml:14", "'Cold'", "[conditions]"]),
        ("toml", "chance = 0.25", "chance = 1.25", ["forager.toml:", "1.25"]),
        ("xml", "</ReactiveFallback>", "", ["forager.xml:", "ReactiveFallback"]),
        ("xml", "<Pick/>", '<SubTree ID="FromGame"/>', ["forager.xml:17", "FromGame", "not defined"]),
        (
            "xml",
            "<Pick/>",
            "<Shuffle><Pick/><Nap/></Shuffle>",
            ["forager.xml:17", "Shuffle", "as one action"],
        ),
        ("xml", "<Pick/>", '<Script code="energy := 6"/>', ["forager.xml:17", "sets 'energy'"]),
    ],
)
def test_bad_input_gets_one_message_and_no_output(btopt_command, tmp_path, file, old, new, expected):
    path = forager.write(tmp_path).with_suffix(f".{file}")
    path.write_text(path.read_text().replace(old, new))
    code, out, err = btopt_command("optimize", "forager.xml")
    assert (code, out) == (2, "") and all(part in err for part in expected), err
    assert not (tmp_path / "forager-optimized").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--world", "none.toml"], "none.toml"),
        (["--learner", "dpsamq"], "Did you mean 'dp-samq'?"),
        (["--method", "gaurds"], "Did you mean 'guards'?"),
        (["--keep", "escap"], "Did you mean 'escape'?"),
        (["--tolerance", "5"], "from 0 to 1"),
        (["--tolerance", "nan"], "from 0 to 1"),
        (["--steps", "-1"], "0 or more"),
        (["--resume", "forager.xml"], "not a whole Q-table"),
        (["-o", "."], "never overwritten"),
        (["-o", "forager.toml"], "not a folder"),
    ],
)
def test_bad_options(btopt_command, tmp_path, arguments, expected):
    forager.write(tmp_path)
    code, _, err = btopt_command("optimize", "forager.xml", *arguments)
    assert code == 2 and expected in err, err
    assert (tmp_path / "forager.xml").read_text() == forager.TREE


def test_a_missing_world_is_named(btopt_command, tmp_path):
    forager.write(tmp_path).with_suffix(".toml").unlink()
    code, _, err = btopt_command("optimize", "forager.xml")
    assert code == 2 and "forager.toml" in err and "--world" in err


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("failing", [0, 2, 4])
def test_a_full_disk_leaves_earlier_results_whole(btopt_command, tmp_path, monkeypatch, failing):
    forager.write(tmp_path)
    btopt_command("optimize", "forager.xml", "-o", "out")
    earlier, calls = contents(tmp_path / "out"), iter(range(100))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    code, _, err = btopt_command("optimize", "forager.xml", "-o", "out", "--method", "reorder")
    assert code == 2 and "No space left" in err
    assert contents(tmp_path / "out") == earlier


def test_a_kill_during_writing_leaves_earlier_results_whole(btopt_command, tmp_path):
    forager.write(tmp_path)
    btopt_command("optimize", "forager.xml", "-o", "out")
    earlier = contents(tmp_path / "out")
    program = (
        "import btopt, os; calls = iter(range(9)); os.fsync = lambda _: next(calls) == 3 and os._exit(9)\n"
        "btopt.optimize('forager.xml', method='reorder').save('out')"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert contents(tmp_path / "out").items() >= earlier.items()
    btopt_command("optimize", "forager.xml", "-o", "out")
    assert contents(tmp_path / "out").keys() == earlier.keys()


def test_graphviz_draws_both_trees(btopt_command, tmp_path):
    if not shutil.which("dot"):
        missing("needs Graphviz's dot")
    forager.write(tmp_path)
    btopt_command("optimize", "forager.xml", "-o", "out")
    before, after = (
        subprocess.check_output(["dot", "-Tsvg", f"out/{n}.dot"], text=True) for n in ("before", "after")
    )
    assert "Before: discounted return" in before and "After: discounted return" in after
    assert all("max Q" in picture and "Pick" in picture for picture in (before, after))


CHORES = """discount = 0.5
[variables]
busy = "bool"
[actions.Rest]
effects = []
[actions.Work]
effects = [{ reward = "busy ? 3 : -1" }]
"""


def write_chores(folder, body, version=' BTCPP_format="4"'):
    (folder / "t.xml").write_text(f'<root{version}><BehaviorTree ID="T">{body}</BehaviorTree></root>')
    (folder / "t.toml").write_text(CHORES)


@pytest.mark.parametrize("command", ["optimize", "evaluate"])
def test_nodes_and_subtrees_can_be_given_on_the_command_line(btopt_command, tmp_path, command):
    write_chores(tmp_path, '<Choose><SubTree ID="Job"/><Rest/></Choose>')
    (tmp_path / "more").mkdir()
    (tmp_path / "more/job.xml").write_text(
        '<root BTCPP_format="4"><BehaviorTree ID="Job"><Work/></BehaviorTree></root>'
    )
    (tmp_path / "model.xml").write_text('<root><TreeNodesModel><Action ID="Work"/></TreeNodesModel></root>')
    flags = ["--subtrees", "more", "--model", "model.xml", "--json"]
    assert "does not know how 'Choose' ticks" in btopt_command(command, "t.xml", *flags).err
    figures = json.loads(btopt_command(command, "t.xml", *flags, "--node", "Choose=selector").out)
    assert figures.get("before", figures.get("return")) == pytest.approx(2)
    assert "contradicts the world" in btopt_command(command, "t.xml", "--node", "Rest=condition").err


def test_a_file_with_no_format_gets_a_script_only_if_the_user_says_4(btopt_command, tmp_path):
    write_chores(tmp_path, "<Fallback><Rest/><Work/></Fallback>", version="")
    moved = json.loads(btopt_command("optimize", "t.xml", "--json").out)
    assert (moved["after"], moved["tests"]) == (pytest.approx(2), 0) and "--btcpp 4" in moved["notes"][0]
    assert "--btcpp 4" in btopt_command("optimize", "t.xml", "--method", "rebuild").err
    guarded = json.loads(btopt_command("optimize", "t.xml", "--btcpp", "4", "--json").out)
    assert (guarded["after"], guarded["tests"]) == (pytest.approx(3), 1)


def test_the_command_says_what_to_install_when_only_the_runtime_is():
    code = "import sys; sys.modules['typer'] = None; from btopt.cli.main import main; main()"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 2 and run.stderr.startswith("Only btopt's runtime is installed: 'typer'")
