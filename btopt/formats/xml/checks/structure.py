"""What BehaviorTree.CPP verifies in every file that it reads: tags, IDs and numbers of children."""

import re
from collections.abc import Iterator

from btopt.formats.xml.calls import PORT_TAGS
from btopt.formats.xml.checks.objections import V3, V4, V4_8, V4_10, Objection
from btopt.formats.xml.dialects import CALL_TAG, FORMAT_3_CALL_TAG, FORMAT_3_SPELLINGS, LONG_FORMS
from btopt.formats.xml.library import XmlFile, tree_id
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.specs import CUSTOM, NodeSpec, specs_in

FORBIDDEN_IN_NAMES = re.compile(r"""[\0- \x7f<>&"'/\\:*?|.]""")
"""The characters that 4.10 refuses in the name of a tree, a node type or a port."""
CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
"""Those that it refuses in the `name` of a node."""

_BUILT_IN = {name for name, spec in specs_in(Dialect.BTCPP_4).items() if not spec.provider} | {CALL_TAG}
_NEEDS_ID = (*LONG_FORMS, CALL_TAG)
_DECLARED_COUNTS = {"Action": (0, 0), "Condition": (0, 0), "Decorator": (1, 1), "Control": (1, float("inf"))}


def in_file(file: XmlFile) -> Iterator[Objection]:
    """The objections to a file outside its trees."""
    yield from file.misplaced
    models = file.parts("TreeNodesModel")
    for extra in models[1:]:
        yield Objection(extra.location, "a file may have only one <TreeNodesModel>. Merge them.")
    for part in file.root.children:
        if part.tag == "include" and "path" not in part.attributes:
            yield Objection(part.location, 'an <include> names its file with path="other.xml".')
        if part.tag == "BehaviorTree" and not tree_id(part) and file.root.children[1:]:
            yield Objection(
                part.location, 'a tree that is not alone in <root> needs an ID. Add ID="Main".', V4
            )
        if models and part.tag in _NEEDS_ID and "ID" not in part.attributes:
            yield Objection(part.location, f"<{part.tag}> stands outside every tree. Move it, or remove it.")
    for model in (model for part in models for model in part.children if model.tag == CALL_TAG):
        if "ID" not in model.attributes:
            yield Objection(model.location, "the model of a subtree needs an ID. Add one.", V4)
        for port in (port for port in model.children if port.tag in PORT_TAGS):
            if (name := port.attributes.get("name")) is None:
                yield Objection(port.location, "the port has no name. Add one.", V4)
            elif name in ("", "name", "ID") or name[0].isdigit() or FORBIDDEN_IN_NAMES.search(name):
                yield Objection(port.location, f"'{name}' cannot be the name of a port. Rename it.", V4_10)


def in_tree(definition: Element, reader: Reader) -> Iterator[Objection]:
    """The objections to the shape of a tree."""
    name = tree_id(definition)
    yield from _in_count(definition, f"the tree '{name}'", 1, 1)
    yield from _in_name(definition, name)
    yield from _in_tree_id(definition, name, reader)
    for element in definition.descendants():
        kind, node_type, spec = reader.identify(element)
        yield from _in_children(element, kind, node_type, spec, reader)
        yield from _in_name(element, node_type)
        if kind is Kind.SUBTREE and node_type not in reader.library.trees:
            yield from _in_tree_id(element, node_type, reader)
        yield from _in_tag(element, kind, node_type, spec, reader)


def _in_tree_id(element: Element, name: str, reader: Reader) -> Iterator[Objection]:
    model = reader.library.models.get(name)
    if name in _BUILT_IN or (model and model.tag in LONG_FORMS):
        yield Objection(element.location, f"the tree '{name}' has the name of a node. Rename it.", V4)


def _in_name(element: Element, name: str) -> Iterator[Objection]:
    if name in ("Root", "root"):
        yield Objection(element.location, f"the name '{name}' is reserved. Choose another.", V4_10)
    elif forbidden := FORBIDDEN_IN_NAMES.search(name):
        yield Objection(element.location, f"the name '{name}' has {forbidden[0]!r} in it. Rename it.", V4_10)


def _in_tag(
    element: Element, kind: Kind, node_type: str, spec: NodeSpec, reader: Reader
) -> Iterator[Objection]:
    tag = element.tag
    place = element.location
    if tag in _NEEDS_ID and not element.attributes.get("ID"):
        yield Objection(place, f'<{tag}> does not say which node it is. Add ID="Name".')
    elif tag == "BehaviorTree":
        yield Objection(place, "a tree cannot stand inside another. Move it out, and call it with <SubTree>.")
    elif tag == FORMAT_3_CALL_TAG:
        yield Objection(
            place, f"<{tag}> is of format 3. Write <{CALL_TAG}>, with _autoremap for __autoremap.", V4
        )
    elif kind is Kind.SUBTREE and tag != CALL_TAG:
        yield Objection(place, f"'{tag}' is a subtree. Call it as <{CALL_TAG} ID=\"{tag}\"/>.")
    elif spec is CUSTOM and node_type in reader.library.trees:
        cause = (
            f"'{node_type}' is the name of a tree. Call it as <{CALL_TAG} ID=\"{node_type}\"/>, or rename it."
        )
        yield Objection(place, cause, V4)
    elif spec is CUSTOM or node_type in reader.library.models or kind in (Kind.SUBTREE, Kind.ACTION):
        return  # The game may register a node of that name itself.
    elif node_type in FORMAT_3_SPELLINGS:
        yield Objection(place, f"'{node_type}' is misspelt. Write {FORMAT_3_SPELLINGS[node_type]}.", V4)
    elif Dialect.BTCPP_4 not in spec.dialects:
        successor = "SequenceWithMemory" if spec.keeps_place else "a Precondition"
        yield Objection(place, f"'{node_type}' is a node of format 3. Write {successor}.", V4)
    elif Dialect.BTCPP_3 not in spec.dialects:
        yield Objection(place, f"'{node_type}' is a node of format 4. Replace it.", V3)
        if spec.catches:
            yield Objection(place, f"'{node_type}' came with 4.9. Replace it, or upgrade.", V4_8)


def _in_children(
    element: Element, kind: Kind, node_type: str, spec: NodeSpec, reader: Reader
) -> Iterator[Objection]:
    what = f"'{node_type}'"
    if spec is not CUSTOM or kind in (Kind.ACTION, Kind.CONDITION, Kind.SELECTOR, Kind.SEQUENCE):
        counts = (NodeSpec(kind) if spec is CUSTOM else spec).child_counts(reader.dialect)
        # The engine asks of a control only that it has a child. The control counts them when it is ticked.
        on_tick = kind is Kind.CONDITIONAL and bool(element.children) and not spec.catches
        yield from (found._replace(on_tick=on_tick) for found in _in_count(element, what, *counts))
    elif (declared := reader.library.models.get(node_type, element).tag) in _DECLARED_COUNTS:
        for found in _in_count(element, f"the {declared.lower()} {what}", *_DECLARED_COUNTS[declared]):
            yield found._replace(is_fault=False)
    if kind is Kind.SEQUENCE and spec.rechecks:
        for child in (child for child in element.children if child.tag in LONG_FORMS):
            cause = f"<{child.tag} ID=...> cannot stand directly under a {node_type}, from 4.7 on."
            yield Objection(child.location, f"{cause} Write <{child.attributes.get('ID', 'Name')}/>.", V4)
        specs = [reader.identify(child)[2] for child in element.children]
        if sum(own.kind is Kind.SEQUENCE and own.pauses and not own.keeps_place for own in specs) > 1:
            cause = f"a {node_type} may have only one asynchronous child. Put them in a Sequence."
            yield Objection(element.location, cause, V4)


def _in_count(element: Element, what: str, least: int, most: float) -> Iterator[Objection]:
    if not least <= (count := len(element.children)) <= most:
        wanted = f"at least {least}" if count < least < most else f"at most {most}" if least < most else most
        fix = "Add one." if count < least else "Put them in a Sequence." if most else "Move them out."
        cause = f"{what} has {count} child nodes, and takes {wanted}. {fix}"
        yield Objection(element.location, cause, is_fault=True)
