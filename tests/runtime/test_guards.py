"""What a guard makes of a game's raw values."""

import enum
import json
from types import SimpleNamespace

import numpy as np
import pytest
from py_trees.common import Status

from btopt import runtime
from btopt.errors import InputError

Enemy = enum.Enum("Enemy", "NEAR FAR")
Mode = enum.IntEnum("Mode", {"DOCKING": 0, "Visiting": 1})
Door = enum.Enum("Door", {"OPEN": "ajar", "SHUT": "closed"})
SEEN = {
    "enemy": Enemy.NEAR,
    "mode": Mode.Visiting,
    "door": Door.OPEN,
    "dist": None,
    "other": None,
    "count": "5",
    "word": "CLOSE",
    "lane": 2,
    "row": np.int64(2),
    "seen": np.False_,
    "player": SimpleNamespace(hp=2.5),
}


def holds(code, **options):
    return runtime.Guard(code, observe=lambda: SEEN, **options).update() is Status.SUCCESS


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("enemy == 'near'", "enemy == 'FAR'"),
        ("enemy != 'gone'", "enemy == 'gone'"),
        ("door == 'ajar' && door == 'OPEN'", "door == 'closed'"),
        ("mode > 0 && enemy == 1", "mode == 0"),
        ("mode == Visiting", "mode == DOCKING"),
        ("DOCKING < mode", "enemy > FAR"),
        ("word == CLOSE", "word == GONE"),
        ("count == 5 && count > 3", "count < 3"),
        ("lane == '2'", "word == 2.5"),
        ("row == '2' && seen == dist", "row < '1'"),
        ("dist >= 30 && dist != 0", "dist < 30"),
        ("dist - 10 > lane", "lane > dist"),
        ("!dist && dist == false", "dist || dist == true"),
        ("dist == 'None' && dist == 'none'", "dist == 'near' || dist == NEAR"),
        ("dist == other", "dist < other"),
        ("player.hp < 3", "player == 'None'"),
    ],
)
def test_values_compare_as_in_a_script(true, false):
    assert holds(true) and not holds(false)


@pytest.mark.parametrize("code", ["gap < 3", "gap >= 3", "gap != 1", "gap", "!gap", "-gap + 1 < lane"])
def test_every_test_of_an_unset_optional_key_fails(code):
    assert not holds(code, optional=["gap"])
    assert holds(f"{code} || lane == 2", optional=["gap"])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("lan > 1", r"reads 'lan'.*Did you mean 'lane'"),
        ("lane == DOCKING", "reads 'DOCKING'"),
        ("mode == DOKING", "reads 'DOKING'"),
        ("word == wrod", "reads 'wrod'"),
        ("STATE == 'idle'", "reads 'STATE'"),
        ("word > 1", "cannot be worked out"),
    ],
)
def test_what_has_no_meaning_is_an_error(code, message):
    with pytest.raises(InputError, match=message):
        holds(code)


def test_a_crowd_takes_none_for_nothing_seen(tmp_path):
    steps = [
        {"test": ["<", {"variable": "dist"}, 30], "yes": 1, "no": 2},
        {"action": "Melee"},
        {"action": "Shoot"},
    ]
    (tmp_path / "crowd.json").write_text(
        json.dumps({"btopt_crowd": 1, "variables": {"dist": "whole"}, "steps": steps})
    )
    assert runtime.Crowd(tmp_path / "crowd.json").decide(dist=[None, 5]).tolist() == ["Shoot", "Melee"]
