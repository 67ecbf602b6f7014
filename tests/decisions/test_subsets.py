import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from btopt.decisions import subsets

SETS = st.one_of(
    st.sets(st.integers(0, 12)),
    st.sets(st.integers(0, 12) | st.integers(5000, 5003)),
    st.integers(0, 12).map(lambda count: set(range(count))),
)


def indices(members):
    return np.array(sorted(members), np.int64)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(SETS, SETS)
def test_agrees_with_pythons_sets(first, second):
    a, b = indices(first), indices(second)
    assert subsets.union(a, b).tolist() == sorted(first | second)
    assert subsets.common(a, b).tolist() == sorted(first & second)
    assert subsets.without(a, b).tolist() == sorted(first - second)
    assert subsets.looked_up(a, b, 2 * b).tolist() == [2 * n if n in second else -1 for n in sorted(first)]
    numbers = np.concatenate([b, a])
    members, ranks = subsets.distinct(numbers, max(first | second, default=0) + 1)
    assert members.tolist() == sorted(first | second) and (members[ranks] == numbers).all()
