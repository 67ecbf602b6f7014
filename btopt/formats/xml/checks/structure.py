"""What BehaviorTree.CPP verifies in every file that it reads: tags, IDs and numbers of children."""

from collections.abc import Iterator
from math import inf

from btopt.formats.xml import dialects
from btopt.formats.xml.checks.objections import V3, V4, V4_8, V4_10, Objection, placed
from btopt.formats.xml.dialects import CALL_TAG, FORBIDDEN_IN_NAMES, FORMAT_3_SPELLINGS, LONG_FORMS, TREE_TAG
from btopt.formats.xml.library import XmlFile
from btopt.formats.xml.markup import Element
from btopt.formats.xml.registry import Registry, XmlNode, model_ports
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.specs import CUSTOM, NodeSpec, specs_in

_BUILT_IN = {name for name, spec in specs_in(Dialect.BTCPP_4).items() if not spec.provider} | {CALL_TAG}
_NEEDS_ID = (*LONG_FORMS, CALL_TAG)
_DECLARED_COUNTS = {"Action": (0, 0), "Condition": (0, 0), "Decorator": (1, 1), "Control": (1, inf)}
_CUSTOM_SPECS = {kind: NodeSpec(kind) for kind in (Kind.ACTION, Kind.CONDITION, Kind.SELECTOR, Kind.SEQUENCE)}


def in_file(file: XmlFile, registry: Registry) -> Iterator[Objection]:
    """The objections to the shape of a file and of its trees."""
    yield from file.misplaced
    models = file.parts(dialects.MODELS_TAG)
    for part in file.root.children:
        yield from placed(part.location, _in_part(part, file.root, models))
    for model in (model for part in models for model in part.children if model.tag == CALL_TAG):
        yield from placed(model.location, _in_subtree_model(model))
    for tree in file.trees:
        yield from placed(tree.location, in_children(registry.identify(tree)))
        yield from placed(tree.location, _in_name(tree.id), _in_tree_id(tree.id, registry))
        for node in registry.nodes_in(tree):
            yield from placed(node.element.location, _in_node(node, registry))


def in_children(node: XmlNode) -> Iterator[Objection]:
    """The objection to how many children a node or a tree has."""
    element = node.element
    spec = _CUSTOM_SPECS.get(node.kind) if node.spec is CUSTOM else node.spec
    declared = (node.model or element).tag
    least, most = 0, inf
    what = f"'{node.type}'"
    if element.tag == TREE_TAG:
        least = most = 1
        what = f"the tree '{element.id}'"
    elif spec:
        least, most = spec.child_counts(node.dialect)
    elif declared in _DECLARED_COUNTS:
        least, most = _DECLARED_COUNTS[declared]
        what = f"the {declared.lower()} {what}"
    if not least <= (count := len(element.children)) <= most:
        wanted = f"at least {least}" if count < least else f"at most {most}"
        fix = "Add one." if count < least else "Put them in a Sequence." if most else "Move them out."
        yield Objection(
            f"{what} has {count} child nodes, and takes {most if least == most else wanted}. {fix}",
            # The engine asks of a control only that it has a child. The control counts them when ticked.
            on_tick=node.kind is Kind.CONDITIONAL and count > 0 and not node.spec.catches,
            is_fault=spec is not None or element.tag == TREE_TAG,
        )


def _in_part(part: Element, root: Element, models: list[Element]) -> Iterator[Objection]:
    if part in models[1:]:
        yield Objection("a file may have only one <TreeNodesModel>. Merge them.")
    if part.tag == "include" and "path" not in part.attributes:
        yield Objection('an <include> names its file with path="other.xml".')
    if part.tag == TREE_TAG and not part.id and len(root.children) > 1:
        yield Objection('a tree that is not alone in <root> needs an ID. Add ID="Main".', V4)
    if models and part.tag in _NEEDS_ID and "ID" not in part.attributes:
        yield Objection(f"<{part.tag}> stands outside every tree. Move it, or remove it.")


def _in_subtree_model(model: Element) -> Iterator[Objection]:
    if "ID" not in model.attributes:
        yield Objection("the model of a subtree needs an ID. Add one.", V4)
    for port in model_ports(model):
        if (name := port.attributes.get("name")) is None:
            yield Objection("the port has no name. Add one.", V4, location=port.location)
        elif name in ("", "name", "ID") or name[0].isdigit() or FORBIDDEN_IN_NAMES.search(name):
            yield Objection(f"'{name}' cannot be a port's name. Rename it.", V4_10, location=port.location)


def _in_node(node: XmlNode, registry: Registry) -> Iterator[Objection]:
    yield from in_children(node)
    yield from _in_name(node.type)
    yield from _in_tag(node, registry)
    if node.kind is Kind.SUBTREE and not node.called:
        yield from _in_tree_id(node.type, registry)
    if node.spec.is_reactive_sequence:
        children = node.element.children
        for child in (child for child in children if child.tag in LONG_FORMS):
            cause = f"<{child.tag} ID=...> cannot stand directly under a {node.type}, from 4.7 on."
            yield Objection(f"{cause} Write <{child.id or 'Name'}/>.", V4, location=child.location)
        if sum(registry.identify(child).spec.is_async_sequence for child in children) > 1:
            cause = f"a {node.type} may have only one asynchronous child."
            yield Objection(f"{cause} Put them in a Sequence.", V4)


def _in_tree_id(name: str, registry: Registry) -> Iterator[Objection]:
    model = registry.models.get(name)
    if name in _BUILT_IN or (model and model.tag in LONG_FORMS):
        yield Objection(f"the tree '{name}' has the name of a node. Rename it.", V4)


def _in_name(name: str) -> Iterator[Objection]:
    if name in ("Root", "root"):
        yield Objection(f"the name '{name}' is reserved. Choose another.", V4_10)
    elif forbidden := FORBIDDEN_IN_NAMES.search(name):
        yield Objection(f"the name '{name}' has {forbidden[0]!r} in it. Rename it.", V4_10)


def _in_tag(node: XmlNode, registry: Registry) -> Iterator[Objection]:
    tag = node.element.tag
    name = node.type
    if tag in _NEEDS_ID and not node.element.id:
        yield Objection(f'<{tag}> does not say which node it is. Add ID="Name".')
    elif tag == TREE_TAG:
        yield Objection("a tree cannot stand inside another. Move it out, and call it with <SubTree>.")
    elif tag == dialects.FORMAT_3_CALL_TAG:
        yield Objection(f"<{tag}> is of format 3. Write <{CALL_TAG}>, with _autoremap for __autoremap.", V4)
    elif node.kind is Kind.SUBTREE and tag != CALL_TAG:
        yield Objection(f"'{tag}' is a subtree. Call it as <{CALL_TAG} ID=\"{tag}\"/>.")
    elif node.spec is CUSTOM and name in registry.trees:
        fix = f'Call it as <{CALL_TAG} ID="{name}"/>, or rename it.'
        yield Objection(f"'{name}' is the name of a tree. {fix}", V4)
    elif node.spec is CUSTOM or node.model or node.kind in (Kind.SUBTREE, Kind.ACTION):
        return  # The game may register a node of that name itself.
    elif name in FORMAT_3_SPELLINGS:
        yield Objection(f"'{name}' is misspelt. Write {FORMAT_3_SPELLINGS[name]}.", V4)
    elif Dialect.BTCPP_4 not in node.spec.dialects:
        successor = "SequenceWithMemory" if node.spec.keeps_place else "a Precondition"
        yield Objection(f"'{name}' is a node of format 3. Write {successor}.", V4)
    elif Dialect.BTCPP_3 not in node.spec.dialects:
        yield Objection(f"'{name}' is a node of format 4. Replace it.", V3)
        if node.spec.catches:
            yield Objection(f"'{name}' came with 4.9. Replace it, or upgrade.", V4_8)
