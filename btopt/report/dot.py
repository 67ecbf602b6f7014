"""Trees as Graphviz source, drawn top down as py_trees draws them."""

from collections.abc import Iterator, Sequence

from btopt.report.cards import LOOKS, Figure, card, fitted
from btopt.report.diagram import position_key
from btopt.tree.wording import printable, role, shortened


def dot(figures: Sequence[Figure]) -> str:
    lines = ["digraph trees {", "  ordering=out", '  node [fontname="Helvetica"]']
    for number, figure in enumerate(figures):
        lines += [f"  subgraph cluster_{number} {{", f"    label={_quoted(figure.title)}"]
        lines += [f"    {statement}" for statement in _statements(figure, f"{number}/")]
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def _statements(figure: Figure, prefix: str) -> Iterator[str]:
    for position, node in figure.tree.root.walk() if figure.tree else ():
        name, look = f'"{prefix}{position_key(position)}"', LOOKS[node.kind]
        label = _quoted(*(line.text for line in fitted(card(figure, position, node))))
        style = "filled,dashed" if figure.is_opaque(node) else "filled"
        yield f'{name} [label={label}, shape={look.shape}, style="{style}", fillcolor="{look.fill}"]'
        for i in range(len(node.children)):
            yield f'{name} -> "{prefix}{position_key((*position, i))}" [label={_quoted(role(node, i))}]'


def _quoted(*rows: str) -> str:
    """Graphviz reads backslashes and entities even inside quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(shortened(printable(row), 120).translate(escapes) for row in rows) + '"'
