"""A tree's alternatives, and the states in which each action comes first."""

from btopt.analysis.logic import Logic, StateSet
from btopt.tree.flow import Act, Flow, Fork, Vertex
from btopt.tree.nodes import Position, Tree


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
