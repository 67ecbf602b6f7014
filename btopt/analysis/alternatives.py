"""A tree's alternatives, and the states in which each action comes first."""

from collections.abc import Container, Iterator

from btopt.analysis.logic import Logic, StateSet
from btopt.tree.branches import has_action, nodes_in
from btopt.tree.flow import Act, Flow, Fork, Vertex
from btopt.tree.nodes import Kind, Node, Position, Tree


def alternatives(root: Node) -> Iterator[tuple[Position, Node]]:
    """What a reader takes for branches: also a conditional's arms, and children that guard themselves."""
    chooses: dict[Position, bool] = {}
    for position, node in nodes_in(root):
        chooses[position] = node.kind in (Kind.SELECTOR, Kind.CONDITIONAL)
        if position and (chooses[position[:-1]] or node.guards) and has_action(node):
            yield position, node


def enclosing_branch(position: Position, branches: Container[Position]) -> Position | None:
    """The innermost of the branches that holds the node."""
    return next((position[:n] for n in range(len(position), 0, -1) if position[:n] in branches), None)


def first_actions(tree: Tree, logic: Logic) -> dict[Position | None, StateSet]:
    """Where each leaf is the first action of a fresh tick. None stands for no action."""
    flow = Flow(tree)
    routes = flow.routes(flow.start)
    arrivals: dict[Vertex | Position | None, StateSet] = {routes[0]: logic.everything}

    def send(target: Vertex | Position | None, states: StateSet) -> None:
        if states.any():
            arrivals[target] = arrivals[target] | states if target in arrivals else states

    for vertex in filter(arrivals.__contains__, routes):
        here = arrivals.pop(vertex)
        if isinstance(vertex, Fork):
            holds = logic.where(logic.meaning(vertex.node, vertex.test))
            send(vertex.yes, here & holds)
            send(vertex.no, here & ~holds)
        elif isinstance(vertex, Act):
            available = logic.available(vertex.node)
            send(vertex.key[0], here & available)
            send(vertex.refused, here & ~available)
        else:
            send(None, here)
    return {leaf: states for leaf, states in arrivals.items() if leaf is None or isinstance(leaf, tuple)}
