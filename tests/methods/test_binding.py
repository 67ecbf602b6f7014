"""Which nodes the world takes as one leaf, and how its entries find them."""

import pytest

import btopt
from btopt.domain.binding import entry_for
from btopt.errors import InputError
from btopt.methods.registry import METHODS
from btopt.tree.nodes import Kind, Node
from tests.support.quiz import Engine, branch, optimize, output_of, quiz, script

REWARDS = {"Attack": "x <= 4 ? 5 : -5", "Chase": "x == 0 ? -10 : 4"}
WHOLES = [
    '<Sequence name="Attack"><Aim/><Fire/></Sequence>',
    '<Timeout name="Attack" msec="900"><Sequence><Aim/><Fire/></Sequence></Timeout>',
    f'<Sequence name="Attack"><Aim/><ForceSuccess>{script("x > 20")}</ForceSuccess><Fire/></Sequence>',
]
PART = '<BehaviorTree ID="Attack"><Sequence>{}<Fire/></Sequence></BehaviorTree>'


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("whole", WHOLES)
def test_nothing_changes_inside_a_composite_that_is_one_action(whole, method, tmp_path):
    tree = quiz(tmp_path, whole + branch("x >= 1", "Chase"), REWARDS, "x = { min = 0, max = 9 }")
    result = (
        optimize(tree, method=method, max_tests=2) if method == "rebuild" else optimize(tree, method=method)
    )
    assert result.changed and whole in output_of(result)
    engine = Engine(output_of(result), ["Aim", "Fire", "Chase"])
    rewards = [(5 if x <= 4 else -5, 4 if x else -10)[engine.tick(x=x) == ["Chase"]] for x in range(10)]
    assert all(engine.tick(x=x) in (["Chase"], ["Aim", "Fire"]) for x in range(10))
    assert result.after == pytest.approx(2 * sum(rewards) / 10)


def test_a_branch_named_after_its_action_hides_no_condition(tmp_path):
    tree = quiz(tmp_path, '<Sequence name="Attack"><InRange/><Attack/></Sequence><Chase/>', REWARDS)
    with pytest.raises(InputError, match="does not describe 'InRange'"):
        btopt.score(tree)


def test_a_branch_named_after_an_instant_leaf_still_acts(tmp_path):
    body = f'<Sequence name="Scan"><Scan/>{script("x > 4")}<A/></Sequence><B/>'
    tree = quiz(tmp_path, body, {"A": "3", "B": "1"}, more='instant = ["Scan"]')
    assert btopt.score(tree).value == pytest.approx(4)


def test_a_whole_and_some_of_its_parts_are_refused_with_both_ways_out(tmp_path):
    tree = quiz(tmp_path, '<Sequence name="Attack"><Aim/><Chase/></Sequence>', REWARDS)
    with pytest.raises(InputError, match=r"does not describe 'Aim'.*also describes 'Chase' inside it"):
        btopt.score(tree)


def test_a_subtree_is_one_action_though_it_shares_a_leaf_with_the_tree(tmp_path):
    tree = quiz(tmp_path, '<SubTree ID="Attack"/><Chase/>', REWARDS, rest=PART.format("<Chase/>"))
    assert btopt.score(tree).value == pytest.approx(0)


def test_an_instant_subtree_hides_no_action(tmp_path):
    rest = PART.format("<Chase/>")
    tree = quiz(tmp_path, '<SubTree ID="Attack"/>', {"Chase": "1"}, more='instant = ["Attack"]', rest=rest)
    with pytest.raises(InputError, match="does not describe 'Fire'"):
        btopt.score(tree)


def test_a_guard_inside_one_action_must_be_among_its_needs(tmp_path):
    call = '<SubTree ID="Attack" _autoremap="true"/><Chase/>'
    tree = quiz(tmp_path, call, REWARDS, rest=PART.format(script("x <= 4")))
    with pytest.raises(InputError, match="not that it fails unless x <= 4"):
        btopt.score(tree)
    world = tree.with_suffix(".toml")
    world.write_text(world.read_text().replace('"Attack"]', '"Attack"]\nneeds = "x <= 4"'))
    assert btopt.score(tree).value == pytest.approx(9)


@pytest.mark.parametrize("keys", [("{left}", "{right}"), ("{left}", "{goal}")])
def test_two_calls_of_a_subtree_hold_two_leaves(keys, tmp_path):
    calls = '<Sequence><SubTree ID="Near" goal="{{{}}}"/><{}/></Sequence>'
    more = '[conditions]\n"At(goal={})" = "x < 2"\n"At(goal={})" = "x < 7"'.format(*keys)
    body = calls.format("left", "A") + calls.format("right", "B") + "<C/>"
    rest = '<BehaviorTree ID="Near"><At goal="{goal}"/></BehaviorTree>'
    tree = quiz(tmp_path, body, {"A": "100", "B": "10", "C": "0"}, more=more, rest=rest)
    assert btopt.score(tree).value == pytest.approx(2 * (20 + 5))


def test_different_conditions_are_not_one_by_their_name(tmp_path):
    body = "".join(f'<Sequence><At name="ok" goal="{leaf}"/><{leaf}/></Sequence>' for leaf in "AB")
    with pytest.raises(InputError, match=r"'At\(goal=A\)' and 'At\(goal=B\)'"):
        btopt.score(quiz(tmp_path, body, {"A": "1", "B": "0"}, more='[conditions]\nok = "x > 1"'))


def test_ports_win_over_a_name_that_only_repeats_the_type():
    node = Node(Kind.ACTION, "Go", "Go", ports=(("to", "1,2"), ("topic", "a")))
    assert entry_for(node, ["Go", "Go(to=1,2)", "Go(to=3)"]) == "Go(to=1,2)"


def test_edits_change_a_port_where_the_world_names_only_some(tmp_path):
    more = '[conditions]\n"Far(over=7)" = "x > 7"\n"Far(over=4)" = "x > 4"'
    body = '<Sequence><Far over="7" topic="status"/><A/></Sequence><B/>'
    result = optimize(quiz(tmp_path, body, {"A": "x", "B": "4.5"}, more=more), method="edits")
    assert [sentence for sentence, _ in result.edits] == ["Change over of Far from 7 to 4"]
    assert '<Far over="4" topic="status"/>' in output_of(result)
    assert result.optimal >= result.after > result.before


@pytest.mark.parametrize(
    "body", ['<Sequence><Near name="Attack"/><Attack/></Sequence>', '<Chase name="Attack"/><Attack/>']
)
def test_a_described_leaf_is_not_taken_for_the_leaf_that_it_is_named_after(body, tmp_path):
    with pytest.raises(InputError, match="is named 'Attack', like another leaf"):
        btopt.score(quiz(tmp_path, body, REWARDS, more='[conditions]\nNear = "x > 1"'))
