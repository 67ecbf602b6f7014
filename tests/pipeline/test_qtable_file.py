"""Q-tables are reused, refused when they do not fit, and safe to open."""

import io
import os
import random

import numpy as np
import pytest

import btopt
from tests.support import forager

ROUNDS = int(os.environ.get("FUZZ_EXAMPLES", 60))


def table_file(result, folder):
    return folder / "out" / result.save(folder / "out")["qtable"]


@pytest.fixture
def saved(tmp_path):
    tree = forager.write(tmp_path)
    return tree, btopt.optimize(tree).save(tmp_path / "out") | {"qtable": tmp_path / "out/qtable.npz"}


def test_another_method_needs_no_more_learning(saved):
    tree, summary = saved
    reused, fresh = (btopt.optimize(tree, method="reorder", resume=r) for r in (summary["qtable"], None))
    assert reused.steps == 0 < fresh.steps and reused.after == pytest.approx(fresh.after)


def test_a_table_that_was_cut_short_goes_on(tmp_path):
    tree = forager.write(tmp_path)
    short = btopt.optimize(tree, steps=50)
    resumed = btopt.optimize(tree, resume=table_file(short, tmp_path), tolerance=0)
    assert short.after < resumed.after == pytest.approx(resumed.optimal)
    assert resumed.learned.table.steps == resumed.steps + 50


def test_new_rewards_are_not_answered_from_an_old_table(saved):
    tree, summary = saved
    forager.write(tree.parent, world=forager.WORLD.replace('"berries * berries"', "1"))
    result = btopt.optimize(tree, resume=summary["qtable"], tolerance=0)
    assert result.after == pytest.approx(result.optimal) and result.optimal < summary["optimal"]


def test_a_table_of_another_world_is_refused(saved):
    tree, summary = saved
    forager.write(tree.parent, world=forager.WORLD.replace("max = 3", "max = 4"))
    with pytest.raises(btopt.InputError, match=r"qtable\.npz: .* other states"):
        btopt.optimize(tree, resume=summary["qtable"])


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"version": 2}, "newer btopt"), ({"q": np.array([print], object)}, "not a whole Q-table")],
)
def test_newer_tables_and_pickles_are_refused(saved, tmp_path, change, expected):
    tree, summary = saved
    np.savez(tmp_path / "other.npz", **dict(np.load(summary["qtable"])) | change)
    with pytest.raises(btopt.InputError, match=expected):
        btopt.optimize(tree, resume=tmp_path / "other.npz")


def damaged(arrays, rng):
    name, file = rng.choice(sorted(arrays)), io.BytesIO()
    array = np.atleast_1d(arrays[name])
    others = [
        array[1:],
        array[::-1],
        np.stack([array, array]),
        np.array("x"),
        np.array(-1),
        np.full(array.shape, np.nan),
    ]
    np.savez(
        file,
        **arrays | {name: rng.choice([*others, np.full(array.shape, 2**40), np.zeros(array.shape, int)])},
    )
    content = bytearray(file.getvalue())
    if rng.random() < 0.3:
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    return content[: rng.randrange(len(content))] if rng.random() < 0.1 else content


def lake(folder):
    gymnasium = pytest.importorskip("gymnasium")
    world = btopt.GymWorld(
        lambda: gymnasium.make("FrozenLake-v1", is_slippery=False), ["Hide", "Eat", "Nap", "Pick"]
    )
    body = "<Fallback><Hide/><Eat/><Nap/><Pick/></Fallback>"
    return forager.write(
        folder, f'<root BTCPP_format="4"><BehaviorTree ID="M">{body}</BehaviorTree></root>'
    ), world


@pytest.mark.parametrize("played", [False, True])
def test_a_damaged_table_gives_a_clear_error_or_a_sound_result(played, tmp_path):
    tree, world = lake(tmp_path) if played else (forager.write(tmp_path), None)
    arrays, refused = (
        dict(np.load(table_file(btopt.optimize(tree, world, steps=300), tmp_path))),
        0,
    )
    for seed in range(ROUNDS):
        (tmp_path / "damaged.npz").write_bytes(damaged(arrays, random.Random(seed)))
        try:
            result = btopt.optimize(tree, world, resume=tmp_path / "damaged.npz", steps=0, method="paper")
            assert result.after >= result.before
        except btopt.InputError:
            refused += 1
    assert refused > ROUNDS / 4
