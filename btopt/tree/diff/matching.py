"""Which node of the new tree each node of the old one became.

The shortest diff with moves is NP-hard to find. So a first guess is made in nearly linear time, and a
search of fixed length then trades partners near the changes, wherever that makes the diff shorter.
"""

from collections.abc import Iterable, Iterator

from btopt.tree.diff.pairing import ALONE, NodeMatching, grouped, in_order
from btopt.tree.nodes import Node

_MAX_WORK = 150_000
"""The length of the search, in nodes looked at."""
_SIDEWAYS_ROUNDS = 2
"""At a dead end, trades that cost nothing may lead to one that gains."""

_Trade = list[tuple[int, int]]
"""Pairs to make, in turn. The partners that each pair leaves are paired with each other."""


def match(old: Node | None, new: Node | None) -> NodeMatching:
    """A pairing of the two trees' nodes that implies few changes."""
    pairing = NodeMatching(old, new)
    _guess(pairing)
    costs = [pairing.cost(u) for u in range(len(pairing.old.nodes))]
    pairing.work = dead_ends = 0
    while any(costs) and dead_ends <= _SIDEWAYS_ROUNDS:
        before = sum(costs)
        for trade in _trades(pairing, costs):
            if pairing.work > _MAX_WORK:
                return pairing
            _attempt(pairing, costs, trade, ties=dead_ends > 0)
        if sum(costs) == before:
            dead_ends += 1
    return pairing


def _guess(pairing: NodeMatching) -> None:
    """Pair what occurs once in each tree, then the parents of pairs, then what lines up beneath them."""
    old, new = pairing.old, pairing.new

    def pair_free(pairs: Iterable[tuple[int, int]]) -> None:
        for u, v in pairs:
            if old.mate[u] == new.mate[v] == ALONE:
                pairing.pair(u, v)

    for u, v in pairing.unique(lambda side: side.shape):
        if old.mate[u] == ALONE:
            pair_free(_aligned(pairing, u, v))
    pair_free(pairing.landmarks)
    for u in reversed(range(len(old.nodes))):
        if (v := old.mate[u]) != ALONE and old.family[old.parent[u]] == new.family[new.parent[v]]:
            pair_free([(old.parent[u], new.parent[v])])
    for u, v in pairing.pairs():
        us = [a for a in old.children[u] if old.mate[a] == ALONE]
        pair_free(_aligned_among(pairing, us, [b for b in new.children[v] if new.mate[b] == ALONE]))


def _trades(pairing: NodeMatching, costs: list[int]) -> Iterator[_Trade]:
    old, new = pairing.old, pairing.new
    us, vs = _suspects(pairing, costs)
    alike = grouped(vs, new.title)
    for u in us:
        for v in alike.get(old.title[u], ()):
            yield from _ways_to_pair(pairing, u, v)
    for u in us:
        if _may_part(pairing, u):
            inside = [new.mate[b] for b in new.subtree(old.mate[u]) if new.mate[b] != ALONE]
            for parted in ([u], old.subtree(u), inside):
                yield [(a, ALONE) for a in parted]
        for v in vs:
            pairing.work += 1
            if old.title[u] != new.title[v] and old.is_leaf[u] == new.is_leaf[v]:
                yield from _ways_to_pair(pairing, u, v)


def _suspects(pairing: NodeMatching, costs: list[int]) -> tuple[list[int], list[int]]:
    """The nodes at which something changed, those directly beneath them, and their partners."""
    us: set[int] = set()
    vs: set[int] = set()
    for u, cost in enumerate(costs):
        if cost:
            v = pairing.old.mate[u]
            us.update([u], *pairing.old.below(u))
            vs.update([v], *pairing.new.below(v))
    us.update([pairing.new.mate[v] for v in vs])
    vs.update([pairing.old.mate[u] for u in us - {ALONE}])
    return sorted(us - {0, ALONE}), sorted(vs - {0, ALONE})


def _may_part(pairing: NodeMatching, u: int) -> bool:
    """Removing a subtree and adding it again is always short, so it is not tried on one that stayed."""
    old, new, v = pairing.old, pairing.new, pairing.old.mate[u]
    if v == ALONE:
        return False
    pairing.work += old.size[u]
    retyped = any(old.mate[a] != ALONE and old.family[a] != new.family[old.mate[a]] for a in old.subtree(u))
    return retyped or v in pairing.arrivals(new.mate[new.paired_ancestor(v)])


def _ways_to_pair(pairing: NodeMatching, u: int, v: int) -> Iterator[_Trade]:
    old, new = pairing.old, pairing.new
    if old.mate[u] != v:
        yield [(u, v)]
    if old.children[u] and new.children[v]:
        yield (trade := list(_aligned(pairing, u, v)))
        if ALONE not in (old.mate[u], new.mate[v]) and old.mate[u] != v:
            yield [*_aligned(pairing, new.mate[v], old.mate[u]), *trade]


def _aligned(pairing: NodeMatching, u: int, v: int) -> Iterator[tuple[int, int]]:
    """The two nodes, and whatever lines up beneath them."""
    old, new = pairing.old, pairing.new
    if old.shape[u] == new.shape[v]:
        pairing.work += old.size[u]
        yield from zip(old.subtree(u), new.subtree(v), strict=True)
        return
    yield u, v
    yield from _aligned_among(pairing, old.children[u], new.children[v])


def _aligned_among(pairing: NodeMatching, us: list[int], vs: list[int]) -> Iterator[tuple[int, int]]:
    """The siblings that are the same throughout, then those ever less alike, with what is beneath them."""
    old, new = pairing.old, pairing.new
    for old_keys, new_keys in ((old.shape, new.shape), (old.title, new.title), (old.is_leaf, new.is_leaf)):
        if us and vs:
            pairing.work += 4 + len(us) + len(vs)
            pairs = dict(in_order(us, vs, old_keys, new_keys))
            taken = set(pairs.values())
            us, vs = [a for a in us if a not in pairs], [b for b in vs if b not in taken]
            for a, b in pairs.items():
                yield from _aligned(pairing, a, b)


def _attempt(pairing: NodeMatching, costs: list[int], trade: _Trade, *, ties: bool) -> None:
    """Make the trade, and take it back unless the diff is the better for it."""
    old, new = pairing.old, pairing.new
    old_mates: dict[int, int] = {}
    new_mates: dict[int, int] = {}
    for u, v in trade:
        left = (ALONE if v == ALONE else new.mate[v], old.mate[u])
        if left[1] != v:
            for a, b in (left, (u, v)):
                if a != ALONE:
                    old_mates.setdefault(a, old.mate[a])
                if b != ALONE:
                    new_mates.setdefault(b, new.mate[b])
                pairing.pair(a, b)
    affected = {
        *old_mates,
        *map(old.paired_ancestor, old_mates),
        *(new.mate[new.paired_ancestor(v)] for v in new_mates),
    }
    fresh = {u: pairing.cost(u) for u in affected}
    rise = sum(cost - costs[u] for u, cost in fresh.items())
    if rise < 0 or (ties and rise == 0):
        for u, cost in fresh.items():
            costs[u] = cost
        return
    for side, mates in ((old, old_mates), (new, new_mates)):
        for i, mate in mates.items():
            side.mate[i] = mate
