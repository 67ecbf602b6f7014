"""A local search that shortens a diff by trading partners near its changes."""

from collections.abc import Iterator

from btopt.tree.diff.pairing import ALONE, Pairing, grouped, in_order

_Trade = list[tuple[int, int]]
"""Pairs to make, in turn. The partners that each pair leaves are paired with each other."""


def improve(pairing: Pairing, work: int) -> int:
    """Trade until nothing helps, or `pairing.work` reaches `work`. Returns the diff's cost."""
    costs = [pairing.cost(u) for u in range(len(pairing.old.nodes))]
    sideways = 2
    while any(costs):
        before = sum(costs)
        for trade in _trades(pairing, costs):
            if pairing.work > work:
                return sum(costs)
            _attempt(pairing, costs, trade, ties=sideways < 2)
        if sum(costs) == before:
            # At a dead end, trades that cost nothing may lead to one that gains.
            if not sideways:
                break
            sideways -= 1
    return sum(costs)


def _trades(pairing: Pairing, costs: list[int]) -> Iterator[_Trade]:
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


def _suspects(pairing: Pairing, costs: list[int]) -> tuple[list[int], list[int]]:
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


def _may_part(pairing: Pairing, u: int) -> bool:
    """Removing a subtree and adding it again is always short, so it is not tried on one that stayed."""
    old, new, v = pairing.old, pairing.new, pairing.old.mate[u]
    if v == ALONE:
        return False
    pairing.work += old.size[u]
    retyped = any(old.mate[a] != ALONE and old.family[a] != new.family[old.mate[a]] for a in old.subtree(u))
    return retyped or v in pairing.arrivals(new.mate[new.holder(v)])


def _ways_to_pair(pairing: Pairing, u: int, v: int) -> Iterator[_Trade]:
    old, new = pairing.old, pairing.new
    if old.mate[u] != v:
        yield [(u, v)]
    if old.children[u] and new.children[v]:
        yield (trade := list(_aligned(pairing, u, v)))
        if ALONE not in (old.mate[u], new.mate[v]) and old.mate[u] != v:
            yield [*_aligned(pairing, new.mate[v], old.mate[u]), *trade]


def _aligned(pairing: Pairing, u: int, v: int) -> Iterator[tuple[int, int]]:
    """The two nodes, and whatever lines up beneath them."""
    old, new = pairing.old, pairing.new
    if old.shape[u] == new.shape[v]:
        pairing.work += old.size[u]
        yield from zip(old.subtree(u), new.subtree(v), strict=True)
        return
    yield u, v
    us, vs = old.children[u], new.children[v]
    for old_keys, new_keys in ((old.shape, new.shape), (old.title, new.title)):
        if us and vs:
            pairing.work += 4 + len(us) + len(vs)
            pairs = dict(in_order(us, vs, old_keys, new_keys))
            taken = set(pairs.values())
            us, vs = [a for a in us if a not in pairs], [b for b in vs if b not in taken]
            for a, b in pairs.items():
                yield from _aligned(pairing, a, b)


def _attempt(pairing: Pairing, costs: list[int], trade: _Trade, *, ties: bool) -> None:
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
    affected = {*old_mates, *map(old.holder, old_mates), *(new.mate[new.holder(v)] for v in new_mates)}
    fresh = {u: pairing.cost(u) for u in affected}
    if sum(cost - costs[u] for u, cost in fresh.items()) < ties:
        for u, cost in fresh.items():
            costs[u] = cost
        return
    for side, mates in ((old, old_mates), (new, new_mates)):
        for i, mate in mates.items():
            side.mate[i] = mate
