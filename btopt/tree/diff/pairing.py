"""A pairing of two trees' nodes, and the changes that it implies.

An unpaired node is added or removed, and a connected group of them is one change. A paired node has
moved if its nearest paired ancestors are not partners, or if it is out of order beneath them. So
wrapping a node does not move it.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence

from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.wording import compared_settings, memory, normalised_setting

ALONE = -1
"""The partner of a node that has none."""
_CHANGE = 100
"""The cost of one change. The smaller costs below choose the more natural of two equally short diffs."""
_UNPAIRED = 12
_RETYPED = 26
_RENAMED = 10
_NEW_PARENT = 6
_UNPAIRED_LANDMARK = 90
"""So a branch that moved and was much edited is still not told as one removed and another added."""
_NEAR = 8
"""The nth node with a key is tried only against those this near to the nth in the other tree."""
_LEAVES = {Kind.CHECK, Kind.CONSTANT, Kind.SCRIPT, Kind.CONDITION, Kind.ACTION, Kind.LEAF}


class IndexedTree:
    """A tree as arrays, numbered depth first from 1. Node 0 holds the root, so that it too can move."""

    def __init__(self, root: Node | None, numbers: dict[Hashable, int]) -> None:
        self.nodes = [Node(Kind.UNKNOWN, "")]
        self.positions: list[Position] = [()]
        self.parent = [0]
        self.children: list[list[int]] = [[]]
        path = [0]
        for i, (position, node) in enumerate(root.walk() if root else (), 1):
            path[len(position) + 1 :] = [i]
            self.nodes.append(node)
            self.positions.append(position)
            self.parent.append(path[-2])
            self.children.append([])
            self.children[path[-2]].append(i)
        self.label = [numbers.setdefault(_label(node), len(numbers)) for node in self.nodes]
        """Equal for nodes that are the same but for their children."""
        self.shape = self.label.copy()
        """Equal for subtrees that are the same throughout."""
        self.size = [1] * len(self.nodes)
        for i in reversed(range(len(self.nodes))):
            if children := self.children[i]:
                whole = (self.label[i], *(self.shape[child] for child in children))
                self.shape[i] = numbers.setdefault(whole, len(numbers))
                self.size[i] += sum(self.size[child] for child in children)
        self.title = [(node.type, node.name) for node in self.nodes]
        self.family = [node.kind if memory(node) else node.type for node in self.nodes]
        """The type, but with a sequence or selector the same whatever its memory."""
        self.is_leaf = [node.kind in _LEAVES for node in self.nodes]
        self.loss = [_UNPAIRED] * len(self.nodes)
        """The cost of leaving each node unpaired."""
        self.mate = [0] + [ALONE] * (len(self.nodes) - 1)

    def subtree(self, i: int) -> range:
        """The node and all below it."""
        return range(i, i + self.size[i])

    def below(self, i: int) -> tuple[list[int], list[int]]:
        """The nearest paired nodes under `i`, in order, and the unpaired ones on the way to them."""
        paired, alone = [], []
        j, end, mate, size = i + 1, i + self.size[i], self.mate, self.size
        while j < end:
            if mate[j] == ALONE:
                alone.append(j)
                j += 1
            else:
                paired.append(j)
                j += size[j]
        return paired, alone

    def paired_ancestor(self, i: int) -> int:
        """The nearest ancestor that has a partner."""
        i = self.parent[i]
        while self.mate[i] == ALONE:
            i = self.parent[i]
        return i


def _label(node: Node) -> Hashable:
    return frozenset(
        (key, normalised_setting(node, key, text)) for key, text in compared_settings(node).items()
    )


class NodeMatching:
    """Partners among two trees' nodes. Throughout, `u` is a node of the old tree and `v` one of the new."""

    def __init__(self, old: Node | None, new: Node | None) -> None:
        numbers: dict[Hashable, int] = {}
        self.old, self.new = IndexedTree(old, numbers), IndexedTree(new, numbers)
        self.work = 0
        """Nodes looked at so far, by which a search limits itself."""
        names = self.unique(lambda side: [node.name for node in side.nodes])
        self.landmarks = self.unique(lambda side: side.label) + self.unique(lambda side: side.title)
        """Nodes that are very likely the same, since no other is like them."""
        self.landmarks += [(u, v) for u, v in names if self.old.nodes[u].name]
        for u, v in self.landmarks:
            is_other_test = self.old.nodes[u].kind is Kind.CHECK and self.old.label[u] != self.new.label[v]
            if self.old.nodes[u].name or (self.old.is_leaf[u] and not is_other_test):
                self.old.loss[u] = self.new.loss[v] = _UNPAIRED_LANDMARK

    def unique(self, key: Callable[[IndexedTree], Sequence[Hashable]]) -> list[tuple[int, int]]:
        """The nodes whose key occurs once in each tree."""
        olds, news = (grouped(range(1, len(side.nodes)), key(side)) for side in (self.old, self.new))
        return [(us[0], news[k][0]) for k, us in olds.items() if len(us) == len(news.get(k, ())) == 1]

    def pairs(self) -> list[tuple[int, int]]:
        """The partners, in the old tree's order."""
        return [(u, v) for u, v in enumerate(self.old.mate) if v != ALONE]

    def pair(self, u: int, v: int) -> None:
        """Make partners of the two. If either is ALONE, the other is left alone."""
        if u != ALONE:
            self.old.mate[u] = v
        if v != ALONE:
            self.new.mate[v] = u

    def arrivals(self, u: int) -> list[int]:
        """The new nodes that have moved to their place beneath u's partner."""
        return self._arrivals(self.old.below(u)[0], self.new.below(self.old.mate[u])[0])

    def _arrivals(self, were: list[int], are: list[int]) -> list[int]:
        self.work += 4 + len(were)
        mates = [self.new.mate[v] for v in are]
        if mates == were:
            return []
        here = set(were)
        stayed = set(longest_rise([u for u in mates if u in here]))
        return [v for v, u in zip(are, mates, strict=True) if u not in stayed]

    def cost(self, u: int) -> int:
        """The cost of the changes to `u` and directly beneath it. These add up to the diff's cost."""
        old, new, v = self.old, self.new, self.old.mate[u]
        if v == ALONE:
            return 0
        (were, removed), (are, added) = old.below(u), new.below(v)
        self.work += len(removed) + len(added)
        arrivals = self._arrivals(were, are)
        cost = sum(_CHANGE + (_NEW_PARENT if old.paired_ancestor(new.mate[i]) != u else 0) for i in arrivals)
        if removed or added:
            groups = sum(old.parent[i] == u for i in removed) + sum(new.parent[i] == v for i in added)
            cost += _CHANGE * groups + sum(old.loss[i] for i in removed) + sum(new.loss[i] for i in added)
        if old.label[u] != new.label[v]:
            cost += _CHANGE + (_RETYPED if old.family[u] != new.family[v] else 0)
            cost += _RENAMED if old.nodes[u].name != new.nodes[v].name else 0
        return cost


def longest_rise(values: Sequence[int]) -> list[int]:
    """A longest increasing subsequence of distinct values."""
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for value in values:
        length = bisect_left(ends, value)
        previous[value] = ends[length - 1] if length else None
        ends[length : length + 1] = [value]
    rise, last = [], ends[-1] if ends else None
    while last is not None:
        rise.append(last)
        last = previous[last]
    return rise[::-1]


def grouped(nodes: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    """The nodes by their keys."""
    groups: dict[Hashable, list[int]] = {}
    for i in nodes:
        groups.setdefault(keys[i], []).append(i)
    return groups


def in_order(
    us: list[int], vs: list[int], old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
) -> list[tuple[int, int]]:
    """Pairs with equal keys: as many as can keep their order, and then the rest."""
    groups = grouped(vs, new_keys)
    # Hunt and Szymanski's common subsequence.
    width = len(us) + 1
    seen = dict.fromkeys(groups, 0)
    candidates = []
    for rank, u in enumerate(us):
        if (key := old_keys[u]) in groups:
            near = groups[key][max(0, seen[key] - _NEAR) : seen[key] + _NEAR + 1]
            candidates += [v * width + len(us) - rank for v in reversed(near)]
            seen[key] += 1
    # Coded so that one v twice is a fall, as is one u twice.
    pairs = {us[len(us) - code % width]: code // width for code in longest_rise(candidates)}
    taken = set(pairs.values())
    spare = grouped((v for v in reversed(vs) if v not in taken), new_keys)
    pairs |= {u: spare[old_keys[u]].pop() for u in us if u not in pairs and spare.get(old_keys[u])}
    return list(pairs.items())
