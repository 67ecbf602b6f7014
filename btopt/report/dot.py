"""Trees as Graphviz source, drawn top down as py_trees draws them."""

from collections.abc import Sequence

import pydot

from btopt.report.cards import LOOKS, MARKS, Figure, card, fitted
from btopt.report.diagram import position_key
from btopt.tree.nodes import Node, Position
from btopt.tree.wording import printable, role, shortened


def dot(figures: Sequence[Figure]) -> str:
    """The DOT text of the figures side by side, with their notes and marks."""
    graph = pydot.Dot("trees", ordering="out", fontname="Helvetica")
    graph.set_node_defaults(fontname="Helvetica")
    graph.set_edge_defaults(fontname="Helvetica")
    for number, figure in enumerate(figures):
        cluster = pydot.Subgraph(f"cluster_{number}", label=_label(figure.title))
        for position, node in figure.tree.root.walk() if figure.tree else ():
            name = f"{number}/{position_key(position)}"
            cluster.add_node(_node(name, figure, position, node))
            for index in range(len(node.children)):
                child = f"{number}/{position_key((*position, index))}"
                cluster.add_edge(pydot.Edge(name, child, label=_label(role(node, index))))
        graph.add_subgraph(cluster)
    return graph.to_string(indent=2)


def _node(name: str, figure: Figure, position: Position, node: Node) -> pydot.Node:
    look, kinds = LOOKS[node.kind], figure.marks.get(position, "").split()
    rows = [line.text for line in fitted(card(figure, position, node))]
    return pydot.Node(
        name,
        label=_label(*rows, *(f"{MARKS[kind].sign} {kind}" for kind in kinds)),
        shape=look.shape,
        style="filled,dashed" if figure.is_opaque(node) else "filled",
        fillcolor=look.fill,
        color=MARKS[kinds[0]].colour if kinds else look.outline,
        penwidth=3 if kinds else 1,
    )


def _label(*rows: str) -> str:
    """Plain text. Unless told to quote it, pydot takes `<b>` for HTML.

    Backslashes and entities are Graphviz's own markup within a label, which pydot passes on.
    """
    text = "\n".join(shortened(printable(row), 120) for row in rows)
    return pydot.make_quoted(text.replace("\\", "\\\\").replace("&", "&amp;"))
