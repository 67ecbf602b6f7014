"""The spellings of the three dialects of tree XML, and how to tell the dialects apart."""

from collections.abc import Iterator, Sequence

from btopt.formats.xml.markup import Element
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import GUARD_ATTRIBUTES, Kind
from btopt.tree.specs import CUSTOM, NodeSpec, specs_in

BTCPP_SPECS = specs_in(Dialect.BTCPP_3, Dialect.BTCPP_4)
PY_TREES_SPECS = {name.lower(): spec for name, spec in specs_in(Dialect.PY_TREES).items()}
"""By their tags in lower case, since py_trees ignores case."""
PY_TREES_SPECS["fallback"] = PY_TREES_SPECS["selector"]
LONG_FORMS = {
    "Action": Kind.ACTION,
    "Condition": Kind.CONDITION,
    "Control": Kind.UNKNOWN,
    "Decorator": Kind.UNKNOWN,
}
"""Tags that give a node's kind, and leave its type to `ID`."""
FORMAT_3_SPELLINGS = {
    "RetryUntilSuccesful": "RetryUntilSuccessful",
    "success_threshold": "success_count",
    "failure_threshold": "failure_count",
}
AFTER_ATTRIBUTES = ("_onSuccess", "_onFailure", "_onHalted", "_post")
SCRIPT_ATTRIBUTES = (*GUARD_ATTRIBUTES, *AFTER_ATTRIBUTES)
"""The scripts that any node may have in format 4."""
CALL_TAG = "SubTree"
FORMAT_3_CALL_TAG = "SubTreePlus"
SHARING_ATTRIBUTES = {
    (Dialect.BTCPP_4, CALL_TAG): "_autoremap",
    (Dialect.BTCPP_4, FORMAT_3_CALL_TAG): "__autoremap",
    (Dialect.BTCPP_3, FORMAT_3_CALL_TAG): "__autoremap",
    (Dialect.BTCPP_3, CALL_TAG): "__shared_blackboard",
}
"""The attribute by which a call gives a subtree all the keys of its caller."""

_FORMAT_3_WORDS = {FORMAT_3_CALL_TAG, "__autoremap", "__shared_blackboard", *FORMAT_3_SPELLINGS}
_CONTROLS = (Kind.SELECTOR, Kind.SEQUENCE, Kind.PARALLEL)


def type_of(element: Element) -> str:
    """A BehaviorTree.CPP node's type, in the long form or the short."""
    return element.attributes.get("ID", element.tag) if element.tag in LONG_FORMS else element.tag


def btcpp_spec(element: Element) -> NodeSpec:
    """The spec of the BehaviorTree.CPP node that has the element's type, in either format."""
    node_type = type_of(element)
    return BTCPP_SPECS.get(FORMAT_3_SPELLINGS.get(node_type, node_type), CUSTOM)


def is_include(element: Element) -> bool:
    """Whether a child of <root> includes a file, in any dialect."""
    return element.tag.lower() in ("include", "import")


def dialect_of(roots: Sequence[Element]) -> Dialect | None:
    """The dialect of a file and its includes, or None if it may be either format of BehaviorTree.CPP."""
    stated = next(filter(None, (root.attributes.get("BTCPP_format", "").strip() for root in roots)), "")
    parts = [part for root in roots for part in root.children]
    nodes = [node for part in parts if part.tag == "BehaviorTree" for node in part.descendants()]
    is_py_trees = any(is_include(part) and "path" not in part.attributes for part in parts)
    is_py_trees = is_py_trees or any(_is_py_trees(node, has_format=bool(stated)) for node in nodes)
    if is_py_trees and not any(map(_is_btcpp, nodes)):
        return Dialect.PY_TREES
    formats = {dialect for node in nodes for dialect in _formats_shown(node)}
    if Dialect.BTCPP_4 in formats or (stated and not stated.startswith("3")):
        return Dialect.BTCPP_4
    return Dialect.BTCPP_3 if stated or formats else None


def _is_py_trees(element: Element, has_format: bool) -> bool:
    spec = PY_TREES_SPECS.get(element.tag.lower())
    if spec is None or not (element.children or spec.kind is not Kind.DECORATOR):
        return False
    is_foreign = not has_format and bool(element.children) and element.tag not in BTCPP_SPECS
    return is_foreign or not spec.ports_in(Dialect.PY_TREES).keys().isdisjoint(element.attributes)


def _is_btcpp(element: Element) -> bool:
    if element.tag in LONG_FORMS and "ID" in element.attributes:
        return True
    spec = btcpp_spec(element)
    is_builtin = spec is not CUSTOM and bool(element.children or spec.script_port)
    return is_builtin and element.tag.lower() not in PY_TREES_SPECS


def _formats_shown(element: Element) -> Iterator[Dialect]:
    """The formats whose spellings a node has. A name that a user's node may well have shows none."""
    spec = btcpp_spec(element)
    attributes = element.attributes
    if not _FORMAT_3_WORDS.isdisjoint([type_of(element), *attributes]):
        yield Dialect.BTCPP_3
    if any(key in SCRIPT_ATTRIBUTES or key == "_autoremap" for key in attributes):
        yield Dialect.BTCPP_4
    if any(value == "{=}" or value.startswith("{@") for value in attributes.values()):
        yield Dialect.BTCPP_4
    if len(spec.dialects) == 1 and (
        spec.kind in _CONTROLS or spec.compared_ports or spec.script_port in attributes
    ):
        yield spec.dialects[0]
    for port in spec.ports:
        if port.name in attributes and port.dialects == (Dialect.BTCPP_4,):
            yield Dialect.BTCPP_4
