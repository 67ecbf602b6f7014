"""A whole file at a glance: which of its trees to draw, and its trees as JSON."""

from btopt.formats.document import Document
from btopt.report.cards import Figure
from btopt.tree.nodes import Kind, Node, Tree
from btopt.tree.wording import settings


def top_trees(document: Document) -> list[Tree]:
    """The main tree, then the others that nothing calls."""
    nodes = (node for tree in document.trees for _, node in tree.root.walk())
    called = {node.type for node in nodes if node.kind is Kind.SUBTREE and node.children}
    others = [tree for tree in document.trees if tree is not document.main and tree.name not in called]
    return [tree for tree in (document.main, *others) if tree]


def figures(document: Document) -> list[Figure]:
    """The top trees. The rest appear where they are called."""
    return [Figure(tree, tree.name) for tree in top_trees(document)]


def as_json(document: Document) -> dict[str, object]:
    """The file's trees as `show --json` gives them."""
    return {
        "nodes": document.node_count,
        "main": document.main and document.main.name,
        "trees": [{"name": t.name, "engine": t.engine.value, "root": _node(t.root)} for t in document.trees],
    }


def _node(node: Node) -> dict[str, object]:
    return {
        "kind": node.kind.value,
        "type": node.type,
        "name": node.name,
        "memory": node.memory,
        "settings": settings(node),
        "line": node.location and node.location.line,
        "children": [_node(child) for child in node.children],
    }
