"""Scripts and small trees, run once in BehaviorTree.CPP 4.8.2."""

from xml.sax.saxutils import quoteattr

from tests.support.outside import behaviortreepy

REFUSED, THROWS = "refused", "throws"


def run_xml(text, values, leaves=()):
    """The status of one tick and the leaves that ran, or else REFUSED or THROWS, and the error."""
    bt = behaviortreepy()
    factory, board, ran = bt.BehaviorTreeFactory(), bt.Blackboard.create(), []
    for leaf in leaves:
        factory.register_simple_action(leaf, lambda *_, leaf=leaf: ran.append(leaf) or bt.NodeStatus.SUCCESS)
    setters = {bool: board.set_bool, int: board.set_int, float: board.set_double, str: board.set_string}
    for key, value in values.items():
        setters[type(value)](key, value)
    outcome = REFUSED
    try:
        tree = factory.create_tree_from_text(text, board)
        outcome = THROWS
        return tree.tick_once() == bt.NodeStatus.SUCCESS, ran
    except (RuntimeError, ValueError, IndexError) as error:
        return outcome, error


def run_script(script, values):
    """True or False, or else REFUSED or THROWS."""
    check = f"<ScriptCondition code={quoteattr(script)}/>"
    return run_xml(f'<root BTCPP_format="4"><BehaviorTree ID="M">{check}</BehaviorTree></root>', values)[0]
