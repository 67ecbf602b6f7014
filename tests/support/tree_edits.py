"""Random trees, and random edits that each deserve one change in a diff; and a diff's changes applied."""

import itertools
from collections import deque
from dataclasses import replace

from btopt.tree.nodes import Kind, Node

EDITS = ("move", "reorder", "port", "add", "remove", "wrap")


class Editor:
    """With `kinds`, there are only so many different leaves; else every leaf differs."""

    def __init__(self, rng, kinds=None):
        self.rng, self.kinds, self.serial = rng, kinds, itertools.count()

    def leaf(self):
        return Node(Kind.ACTION, f"Do{self.rng.randrange(self.kinds) if self.kinds else next(self.serial)}")

    def tree(self, size):
        if size == 1:
            return self.leaf()
        cuts = sorted(self.rng.sample(range(1, size - 1), min(size - 2, self.rng.randint(1, 4))))
        children = tuple(self.tree(b - a) for a, b in itertools.pairwise([0, *cuts, size - 1]))
        kind, tag = self.rng.choice([(Kind.SELECTOR, "Fallback"), (Kind.SEQUENCE, "Sequence")])
        return Node(kind, tag, children=children, builtin=tag, memory=True)

    def edited(self, root, count, edits=EDITS):
        for _ in range(count):
            root = self._edit(root, self.rng.choice(edits))
        return root

    def _edit(self, root, edit):
        position, node = self.rng.choice(list(root.walk()))
        if edit == "port":
            return root.replaced(position, replace(node, ports=(("speed", str(next(self.serial))),)))
        if edit == "add":
            return self._insert(root, self.tree(self.rng.choice([1, 1, 3])))
        if not position:
            return root
        if edit == "wrap":
            return root.replaced(position, Node(Kind.DECORATOR, "Inverter", children=(node,)))
        parent = root.at(position[:-1])
        rest = [child for i, child in enumerate(parent.children) if i != position[-1]]
        root = root.replaced(position[:-1], parent.with_children(rest))
        return (
            root
            if edit == "remove"
            else self._insert(root, node, position[:-1] if edit == "reorder" else None)
        )

    def _insert(self, root, node, position=None):
        if position is None:
            position = self.rng.choice([p for p, n in root.walk() if n.builtin])
        children = list(root.at(position).children)
        children.insert(self.rng.randint(0, len(children)), node)
        return root.replaced(position, root.at(position).with_children(children))


def apply(old, changes):
    """The tree that the changes make of `old`."""
    gone = {c.old: c.around for c in changes if c.kind == "removed"}
    leaving = {c.old for c in changes if c.kind == "moved"}
    edited = {c.old: c.node for c in changes if c.kind == "changed"}
    placed = {c.new: c for c in changes if c.kind in ("added", "moved")}

    def staying(positions):
        return deque(p for position in positions for p in gone.get(position, [position]) if p not in leaving)

    def fill(position, queue):
        change = placed.get(position)
        if change is not None and change.kind == "added":
            return insert(change.node, position, set(change.around), queue)
        source = queue.popleft() if change is None else change.old
        assert old is not None and source is not None
        node = old.at(source)
        inner, children = staying([(*source, i) for i in range(len(node.children))]), []
        while inner or (*position, len(children)) in placed:
            children.append(fill((*position, len(children)), inner))
        return edited.get(source, node).with_children(children)

    def insert(node, position, holes, queue):
        if position in holes:
            return fill(position, queue)
        return node.with_children(
            [insert(c, (*position, i), holes, queue) for i, c in enumerate(node.children)]
        )

    roots = staying([()] if old else [])
    return fill((), roots) if roots or () in placed else None
