"""Which node of the new tree each node of the old one became.

The shortest diff with moves is NP-hard to find. So a first guess is made in nearly linear time, and a
search of fixed length then trades partners wherever that makes the diff shorter.
"""

from collections import Counter
from collections.abc import Iterable

from btopt.tree.diff.pairing import ALONE, CHANGE, Key, Pairing, Side, grouped, in_order
from btopt.tree.diff.refine import improve
from btopt.tree.nodes import Node

_WORK = 150_000
"""The length of the search, in nodes looked at."""


def match(old: Node | None, new: Node | None) -> Pairing:
    pairing = Pairing(old, new)
    results = []
    for guess in (_from_landmarks, _from_the_top):
        guess(pairing)
        results.append((improve(pairing, _WORK), pairing.pairs()))
        if pairing.work > _WORK or results[-1][0] < 2 * CHANGE:
            break
        _reset(pairing, [(0, 0)])
    _reset(pairing, min(results)[1])
    return pairing


def _reset(pairing: Pairing, pairs: Iterable[tuple[int, int]]) -> None:
    for side in (pairing.old, pairing.new):
        side.mate = [ALONE] * len(side.mate)
    for u, v in pairs:
        pairing.pair(u, v)


def _from_landmarks(pairing: Pairing) -> None:
    """Start from what occurs once in each tree, and pair parents by their children."""
    for u, v in pairing.unique(lambda side: side.shape):
        _pair_whole(pairing, u, v)
    for u, v in pairing.landmarks:
        if pairing.old.mate[u] == pairing.new.mate[v] == ALONE:
            pairing.pair(u, v)
    _pair_parents(pairing)
    _from_the_top(pairing)


def _from_the_top(pairing: Pairing) -> None:
    """Pair what stayed under its parent, then what moved whole, then what changed in place."""
    old, new = pairing.old, pairing.new
    _pair_children(pairing, loosely=False)
    spare = grouped(reversed(_alone(new)), new.shape)
    for u in sorted(_alone(old), key=lambda u: -old.size[u]):
        while spare.get(old.shape[u]) and old.mate[u] == ALONE:
            _pair_whole(pairing, u, spare[old.shape[u]].pop())
    _pair_parents(pairing)
    _pair_children(pairing, loosely=True)


def _alone(side: Side) -> list[int]:
    return [i for i, mate in enumerate(side.mate) if mate == ALONE]


def _pair_whole(pairing: Pairing, u: int, v: int) -> None:
    old, new = pairing.old, pairing.new
    if old.mate[u] == new.mate[v] == ALONE:
        for a, b in zip(old.subtree(u), new.subtree(v), strict=True):
            if old.mate[a] == new.mate[b] == ALONE:
                pairing.pair(a, b)


def _pair_parents(pairing: Pairing) -> None:
    """Children vote for their parents to be partners, the strongest votes counting first."""
    old, new = pairing.old, pairing.new
    voters = pairing.pairs()
    while voters:
        votes = Counter((old.parent[u], new.parent[v]) for u, v in voters)
        voters = []
        for u, v in sorted(votes, key=lambda p: (-votes[p], old.label[p[0]] != new.label[p[1]])):
            alike = old.family[u] == new.family[v] or votes[u, v] > 1
            if alike and old.mate[u] == new.mate[v] == ALONE:
                pairing.pair(u, v)
                voters.append((u, v))


def _pair_children(pairing: Pairing, *, loosely: bool) -> None:
    old, new = pairing.old, pairing.new
    keys: list[Key] = [lambda side: side.shape, lambda side: side.label]
    if loosely:
        keys += [lambda side: side.title, lambda side: side.is_leaf]
    for u in range(len(old.nodes)):
        if old.mate[u] == ALONE or not old.children[u]:
            continue
        us, vs = old.children[u], new.children[old.mate[u]]
        for key in keys:
            us, vs = [a for a in us if old.mate[a] == ALONE], [b for b in vs if new.mate[b] == ALONE]
            if not (us and vs):
                break
            for a, b in in_order(us, vs, key(old), key(new)):
                if old.shape[a] == new.shape[b]:
                    _pair_whole(pairing, a, b)
                elif loosely or _overlap(pairing, a, b):
                    pairing.pair(a, b)


def _overlap(pairing: Pairing, u: int, v: int) -> bool:
    """Whether two subtrees are mostly made of the same nodes."""
    olds = Counter(pairing.old.label[u : u + pairing.old.size[u]])
    news = Counter(pairing.new.label[v : v + pairing.new.size[v]])
    return 3 * (olds & news).total() > olds.total() + news.total()
