"""The work around a search grows with what is open in each state, and with what a rewrite changes."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from btopt.decisions.index import QTableIndex
from btopt.expressions.syntax import compare
from btopt.methods.interruption import Interruptions
from btopt.options import Options
from btopt.tree.nodes import Engine, check
from btopt.worlds.load import load_both
from tests.support.quiz import script


def opened(folder, body, world):
    root = f"<ReactiveFallback>{body}</ReactiveFallback>"
    (folder / "t.xml").write_text(f'<root BTCPP_format="4"><BehaviorTree ID="T">{root}</BehaviorTree></root>')
    (folder / "t.toml").write_text(f"discount = 0.5\n{world}")
    return load_both(folder / "t.xml", None, Options())


def garrison(folder, posts, heights, resting="<Rest{post}/>"):
    """A tree in which each post has two actions of its own."""
    climbing = f"<Sequence>{script('x < 3')}<Climb{{post}}/></Sequence>"
    duties = f"<ReactiveFallback>{climbing}<Sequence>{resting}</Sequence></ReactiveFallback>"
    branch = f"<ReactiveSequence>{script('post == {post}')}{duties}</ReactiveSequence>"
    world = f"[variables]\npost = {{ min = 1, max = {posts} }}\nx = {{ min = 1, max = {heights} }}\n"
    numbers = range(1, posts + 1)
    for post in numbers:
        for name, step in (("Climb", 1), ("Rest", -1)):
            world += f'[actions.{name}{post}]\nneeds = "post == {post}"\n'
            world += f'effects = [{{ set.x = "x + ({step})", reward = "x" }}]\n'
    return opened(folder, "".join(branch.format(post=post) for post in numbers), world)


@pytest.mark.parametrize("resting", ["<Rest{post}/>", "<Rest{post}/><Climb{post}/>"])
def test_memory_does_not_grow_with_actions_times_states(resting, tmp_path):
    def peak(posts):
        tracemalloc.start()
        try:
            document, world = garrison(tmp_path, posts, 30_000 // posts, resting)
            process = world.process(document)
            assert len(process.choice) <= 3 * len(world.table.states) == 90_000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    garrison(tmp_path, 2, 5)  # The modules load first.
    assert peak(40) < 1.5 * peak(4)


@pytest.fixture
def namesakes(tmp_path):
    """The process of a tree whose six branches run two actions."""
    body = "".join(f"<Sequence>{script(f'x <= {x}')}<{'AB'[x % 2]}/></Sequence>" for x in range(6))
    actions = '[actions.A]\neffects = [{ reward = "x" }]\n[actions.B]\neffects = [{ reward = 2 }]'
    document, world = opened(tmp_path, body, f"[variables]\nx = {{ min = 0, max = 5 }}\n{actions}")
    return world.process(document)


def test_leaves_that_run_one_action_share_a_pair(namesakes):
    process, states = namesakes, np.arange(6)
    assert len(process.choices) == 6 and len(process.choice) == 2 * 6
    assert [process.choices[number].leaf[0] for number in process.choice[process.written]] == list(states)
    for choice, pairs in process.pairs_of(start := process.gated.open_flow.start):
        assert (process.pairs_for(start, choice, states) == pairs).all()
        assert (process.mdp.rewards[pairs] == (states, 2)[choice.action]).all()
    choices, pairs = process.fresh_choices(np.array([1, 4]))
    assert choices.tolist() == 2 * list(range(6)) and process.states_of(pairs).tolist() == 6 * [1] + 6 * [4]


def test_a_table_with_a_pair_for_each_leaf_gives_the_most_visited(namesakes):
    index = QTableIndex.of(namesakes)
    choices, pairs = namesakes.fresh_choices(np.arange(6))
    by_leaf = replace(index, first=np.arange(0, 37, 6), choice=choices)
    taken = index.pairs_in(by_leaf, visits=np.isin(choices, (2, 5)).astype(int))
    assert pairs[taken].tolist() == list(range(12)) and set(choices[taken]) == {2, 5}


def test_interruptions_are_checked_in_a_tree_too_large_to_explore_for_every_action(tmp_path):
    document, world = garrison(tmp_path, 200, 4)
    process = world.process(document)
    root, at = process.gated.source.root, (150, 1)
    climbing, resting = root.at(at).children
    interruptions = Interruptions(process)
    assert not interruptions.lost(root)
    guarded = resting.with_children([check(Engine.BTCPP, compare("x", ">=", 3)), *resting.children])
    swapped = root.replaced(at, root.at(at).with_children([guarded, climbing]))
    (position, lost), *others = interruptions.lost(swapped).items()
    assert position == (*at, 0) and not others
    barred = map(world.table.states.values, np.flatnonzero(lost.barred))
    assert list(barred) == [{"post": 151, "x": 1}, {"post": 151, "x": 2}]
