"""What btopt reads and writes is what the real engines run.

The engines are BehaviorTree.CPP 4.8.2 and py_trees. No registry has a build of BehaviorTree.CPP 4.10, so
`btcpp_4_10.py` stands in for it: a checker of its script grammar and its rules for names, written from its
source. To run more cases than these, see `differential.py`.
"""

from collections import Counter

import pytest

from tests.engines.btcpp_4_10 import RefusedError, as_read, parenthesised
from tests.engines.differential import FAMILIES, METHODS, run_case
from tests.support.outside import behaviortreepy

CASES = 270


@pytest.mark.parametrize("family", dict.fromkeys(FAMILIES))
def test_btopt_agrees_with_the_engine(family, tmp_path):
    if family in ("btcpp", "mutated"):
        behaviortreepy()
    outcomes = [run_case(seed, tmp_path) for seed in range(CASES) if FAMILIES[seed % len(FAMILIES)] == family]
    assert [outcome for outcome in outcomes if outcome.result == "FAILED"] == []
    counts = Counter(outcome.result for outcome in outcomes)
    if family == "mutated":
        assert min(counts["loads"], counts["does not load"]) >= len(outcomes) / 4
    else:
        assert counts["changed"] >= len(outcomes) / 2
        assert counts["refused"] <= len(outcomes) / 10
        assert sum(outcome.interruptions > 0 for outcome in outcomes) >= len(outcomes) / 10
        assert {outcome.method for outcome in outcomes if outcome.result == "changed"} == set(METHODS)


@pytest.mark.parametrize(
    ("script", "read"),
    [
        ("a || b && c", "(a || (b && c))"),
        ("5-2-1", "((5 - 2) - 1)"),
        ("1 < x <= 3 && !y", "((1 < x <= 3) && (!y))"),
        ("x & 1 + 1", "(x & (1 + 1))"),
        ("a:=1;;true_x", "a := 1; true_x"),
    ],
)
def test_the_stand_in_groups_scripts_as_4_10_does(script, read):
    assert parenthesised(script) == read


@pytest.mark.parametrize(
    "body",
    [
        *(
            f"<A _while='{script}'/>"
            for script in ("", 'x == "a"', "énergie", "a.b", "1.", ".5", "3x", "x % 2")
        ),
        '<SubTree ID="Go Home"/>',
        '<Sequence><SubTree ID="S" name="leg"/><SubTree ID="S" name="leg"/></Sequence>',
    ],
)
def test_the_stand_in_refuses_what_4_10_does(body):
    with pytest.raises(RefusedError):
        as_read(f'<root><BehaviorTree ID="M">{body}</BehaviorTree></root>')
