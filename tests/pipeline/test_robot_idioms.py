"""Ways of writing that robot trees favour. Each is worth what the plain forager is, and gains as much."""

from pathlib import Path

import pytest

import btopt
from tests.support import forager

LOOK = '<BehaviorTree ID="Look"><RateController><Blink/></RateController></BehaviorTree>'
IDIOMS = {
    "leaves that take no step": (
        [("<WolfNear/>", '<Scan/><WolfNear/><Sleep msec="5"/>'), ("<Nap/>", '<Nap/><Scan topic="x"/>')],
        [("replace =", 'instant = ["Scan"]\nreplace =')],
    ),
    "a subtree that takes no step": (
        [("<Eat/>", '<SubTree ID="Look"/><Eat/>'), ("</root>", f"{LOOK}</root>")],
        [("replace =", 'instant = ["Look"]\nreplace =')],
    ),
    "a subtree that is one action": (
        [("<Hide/>", '<SubTree ID="Look"/>'), ("</root>", f"{LOOK}</root>")],
        [("actions.Hide", "actions.Look")],
    ),
    "ports that make no difference": (
        [("<Pick/>", '<Go to="bush" topic="a"/>'), ("<Hide/>", '<Go topic="b" to="1,2"/>')],
        [("actions.Pick", 'actions."Go(to=bush)"'), ("actions.Hide", 'actions."Go(to=1,2)"')],
    ),
    "sequences with memory": (
        [("<Sequence", "<SequenceWithMemory"), ("</Sequence", "</SequenceWithMemory")],
        [],
    ),
    "timers": ([("<Pick/>", '<Timeout msec="9"><Delay delay_msec="1"><Pick/></Delay></Timeout>')], []),
}


def varied(folder, tree_edits, world_edits):
    folder.mkdir()
    tree, world = forager.TREE.replace("<root", '<root main_tree_to_execute="Forager"'), forager.WORLD
    for old, new in tree_edits:
        tree = tree.replace(old, new)
    for old, new in world_edits:
        world = world.replace(old, new)
    return forager.write(folder, tree, world)


@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom_changes_nothing(idiom, tmp_path):
    plain = btopt.optimize(forager.write(tmp_path), tolerance=0)
    tree = varied(tmp_path / "varied", *IDIOMS[idiom])
    result = btopt.optimize(tree, tolerance=0)
    saved = btopt.score(result.save(tmp_path / "out")["tree"], tree.with_suffix(".toml"))
    assert (result.before, result.after, saved.value) == pytest.approx(
        (plain.before, plain.after, plain.after)
    )


def test_a_custom_decorator_that_is_a_condition_guards_its_child_and_stays(tmp_path):
    tree = varied(tmp_path / "varied", [("<Tired/>\n        <Nap/>", "<Tired><Nap/></Tired>")], [])
    result = btopt.optimize(tree)
    assert result.changed and result.before == pytest.approx(btopt.score(forager.write(tmp_path)).value)
    assert "<Tired><Nap/></Tired>" in Path(result.save(tmp_path / "out")["tree"]).read_text()


def test_a_huge_retry_count_is_taken_for_no_limit(tmp_path):
    wait = '<Nap/><RetryUntilSuccessful num_attempts="{}"><WolfNear/></RetryUntilSuccessful>'
    huge, endless = (
        btopt.score(varied(tmp_path / str(n), [("<Nap/>", wait.format(n))], [])) for n in (10**6, -1)
    )
    assert huge == endless
