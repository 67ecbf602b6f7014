"""The spellings of the three dialects of tree XML, and how to tell the dialects apart."""

import re
from collections.abc import Sequence

from btopt.formats.xml.markup import NAME, Element
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import GUARD_ATTRIBUTES, Kind
from btopt.tree.specs import CUSTOM, NodeSpec, specs_in

BTCPP_SPECS = specs_in(Dialect.BTCPP_3, Dialect.BTCPP_4)
_PY_TREES_SPECS = {name.lower(): spec for name, spec in specs_in(Dialect.PY_TREES).items()}
_PY_TREES_SPECS["fallback"] = _PY_TREES_SPECS["selector"]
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
TREE_TAG = "BehaviorTree"
MODELS_TAG = "TreeNodesModel"
MAIN_ATTRIBUTE = "main_tree_to_execute"
CALL_TAG = "SubTree"
FORMAT_3_CALL_TAG = "SubTreePlus"
CALL_TAGS = (CALL_TAG, FORMAT_3_CALL_TAG)
SHARING_ATTRIBUTES = {
    (Dialect.BTCPP_4, CALL_TAG): "_autoremap",
    (Dialect.BTCPP_4, FORMAT_3_CALL_TAG): "__autoremap",
    (Dialect.BTCPP_3, FORMAT_3_CALL_TAG): "__autoremap",
    (Dialect.BTCPP_3, CALL_TAG): "__shared_blackboard",
}
"""The attribute by which a call gives a subtree all the keys of its caller."""
FORBIDDEN_IN_NAMES = re.compile(r"""[\0- \x7f<>&"'/\\:*?|.]""")
"""The characters that 4.10 refuses in the name of a tree, a node type or a port."""
CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
"""Those that it refuses in the `name` of a node."""

_STRUCTURAL_TAGS = {*LONG_FORMS, *CALL_TAGS, TREE_TAG, "root", "Root"}
_FORMAT_3_WORDS = {FORMAT_3_CALL_TAG, "__autoremap", "__shared_blackboard", *FORMAT_3_SPELLINGS}
_CONTROLS = (Kind.SELECTOR, Kind.SEQUENCE, Kind.PARALLEL)


def type_of(element: Element) -> str:
    """A BehaviorTree.CPP node's type, in the long form or the short."""
    return element.attributes.get("ID", element.tag) if element.tag in LONG_FORMS else element.tag


def btcpp_spec(element: Element) -> NodeSpec:
    """The spec of the BehaviorTree.CPP node that has the element's type, in either format."""
    node_type = type_of(element)
    return BTCPP_SPECS.get(FORMAT_3_SPELLINGS.get(node_type, node_type), CUSTOM)


def py_trees_spec(element: Element) -> NodeSpec:
    """The spec of py_trees' node that has the element's tag, in any case of letters."""
    return _PY_TREES_SPECS.get(element.tag.lower(), CUSTOM)


def is_include(element: Element) -> bool:
    """Whether a child of <root> includes a file, in any dialect."""
    return element.tag.lower() in ("include", "import")


def is_call_tag(tag: str) -> bool:
    """Whether a tag calls a subtree, in any case of letters, as py_trees allows."""
    return tag.lower() in map(str.lower, CALL_TAGS)


def is_short_form(node_type: str) -> bool:
    """Whether every version of BehaviorTree.CPP takes a node's type as its tag."""
    is_refused = FORBIDDEN_IN_NAMES.search(node_type) or node_type in _STRUCTURAL_TAGS
    return re.fullmatch(NAME, node_type) is not None and not is_refused


def dialect_of(roots: Sequence[Element]) -> Dialect | None:
    """The dialect of a file and its includes, or None if it may be either format of BehaviorTree.CPP."""
    stated = next(filter(None, (root.attributes.get("BTCPP_format", "").strip() for root in roots)), "")
    parts = [part for root in roots for part in root.children]
    nodes = [node for part in parts if part.tag == TREE_TAG for node in part.descendants()]
    is_py_trees = any(is_include(part) and "path" not in part.attributes for part in parts)
    is_py_trees = is_py_trees or any(_is_py_trees(node, has_format=bool(stated)) for node in nodes)
    if is_py_trees and not any(map(_is_btcpp, nodes)):
        return Dialect.PY_TREES
    if stated and not stated.startswith("3"):
        return Dialect.BTCPP_4
    formats = set(map(_format_shown, nodes))
    if Dialect.BTCPP_4 in formats:
        return Dialect.BTCPP_4
    return Dialect.BTCPP_3 if stated or Dialect.BTCPP_3 in formats else None


def _is_py_trees(element: Element, has_format: bool) -> bool:
    spec = py_trees_spec(element)
    if spec is CUSTOM or (spec.kind is Kind.DECORATOR and not element.children):
        return False
    is_foreign = not has_format and bool(element.children) and element.tag not in BTCPP_SPECS
    return is_foreign or not spec.ports_in(Dialect.PY_TREES).keys().isdisjoint(element.attributes)


def _is_btcpp(element: Element) -> bool:
    spec = btcpp_spec(element)
    is_long = element.tag in LONG_FORMS and "ID" in element.attributes
    is_builtin = spec is not CUSTOM and bool(element.children or spec.script_port)
    return is_long or (is_builtin and py_trees_spec(element) is CUSTOM)


def _format_shown(element: Element) -> Dialect | None:
    """The latest format whose spellings a node has. A name that a user's node may well have shows none."""
    spec = btcpp_spec(element)
    for key, value in element.attributes.items():
        if key in SCRIPT_ATTRIBUTES or key == "_autoremap" or value == "{=}" or value.startswith("{@"):
            return Dialect.BTCPP_4
        if any(port.name == key and port.dialects == (Dialect.BTCPP_4,) for port in spec.ports):
            return Dialect.BTCPP_4
    is_telling = spec.kind in _CONTROLS or spec.compared_ports or spec.script_port in element.attributes
    if len(spec.dialects) == 1 and is_telling:
        return spec.dialects[0]
    return None if _FORMAT_3_WORDS.isdisjoint([type_of(element), *element.attributes]) else Dialect.BTCPP_3
