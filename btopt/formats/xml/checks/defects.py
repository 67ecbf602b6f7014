"""All that is wrong with a tree's files, as the engine that they are for would find it.

BehaviorTree.CPP verifies the shape of every tree that it reads. It looks at ports and scripts only in the
trees that it creates, which are the main one and those that this calls.
"""

from collections.abc import Iterator, Sequence

from btopt.errors import InputError
from btopt.expressions.syntax import Literal
from btopt.formats.document import Defect
from btopt.formats.xml.calls import SubtreeCalls
from btopt.formats.xml.checks import ports, scripts, structure
from btopt.formats.xml.checks.objections import V3, V4, V4_10, VERSIONS, Objection, placed
from btopt.formats.xml.library import included_path
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import ExpandedTree
from btopt.tree.branches import SKIPS
from btopt.tree.kinds import SKIPPED, Dialect, Kind
from btopt.tree.nodes import Node


def faults_in(tree: ExpandedTree, calls: SubtreeCalls) -> Iterator[InputError]:
    """The defects that leave a tree with no meaning."""
    for node in tree.nodes():
        for found in (*scripts.in_spelling(node), *structure.in_children(node)):
            if found.is_fault:
                yield InputError(found.cause, node.element.location)
    yield from (InputError(found.message, found.location) for found in _in_doubt(tree, calls))


def defects_in(trees: Sequence[ExpandedTree], main: ExpandedTree | None, calls: SubtreeCalls) -> list[Defect]:
    """The defects of a library's files, and of the trees that were read from them."""
    library = calls.library
    defects = [_missing(include) for include in library.missing]
    if library.dialect is Dialect.PY_TREES:
        if "BTCPP_format" in (root := library.main_file.root).attributes:
            message = (
                "the file has py_trees' spellings, such as memory=, and is read as py_trees reads it. It "
                "does not load in BehaviorTree.CPP. Remove them, or else BTCPP_format."
            )
            defects.append(Defect("engine-version", message, root.location, is_error=False))
        faults = (fault for tree in trees for fault in faults_in(tree, calls))
        return defects + [Defect("does-not-load", fault.message, fault.location) for fault in faults]
    objections = [found for file in library.files for found in structure.in_file(file, library.registry)]
    called = {node.called for tree in trees for node, _ in tree.instances}
    for tree in trees:
        if tree is main or tree.definition not in called:
            is_created = main is None or tree is main
            for found in _on_creation(tree, calls):
                objections.append(found._replace(is_sure=found.is_sure and is_created))
            defects += [*_in_doubt(tree, calls), *scripts.ambiguous_in(tree.nodes())]
    possible = VERSIONS if library.is_unversioned else V3 if library.dialect is Dialect.BTCPP_3 else V4
    defects += filter(None, (found.as_defect(possible) for found in _merged(objections)))
    return list(dict.fromkeys(defects))


def _on_creation(tree: ExpandedTree, calls: SubtreeCalls) -> Iterator[Objection]:
    nodes = tree.nodes()
    for node in nodes:
        yield from placed(node.element.location, scripts.in_spelling(node), ports.in_node(node, calls))
    yield from ports.in_models(nodes)
    yield from ports.in_keys(tree.instances)
    yield from scripts.in_values(tree.instances)
    for _, part in tree.tree.root.walk():
        if part.spec.is_if and part.children and _returns_skipped(part.children[0]):
            cause = f"'{part.type}' cannot go on when its test is skipped. Make the test fail instead."
            yield Objection(cause, V4, on_tick=True, is_sure=False, location=part.location)
    call_names: set[tuple[int, str]] = set()
    for node, scope in tree.instances:
        if node.kind is Kind.SUBTREE and (name := node.attributes.get("name")):
            if (id(scope), name) in call_names:
                cause = f"two subtree calls in one tree are named '{name}'. Rename one."
                yield Objection(cause, V4_10, location=node.element.location)
            call_names.add((id(scope), name))


def _returns_skipped(node: Node) -> bool:
    """Whether a node is written to return SKIPPED, or passes that on from its only child."""
    spec = node.spec
    if any(key in SKIPS for key, _ in node.guards):
        return True
    if spec.else_port and node.setting(spec.else_port) == SKIPPED.name:
        return True
    passes_on = node.builtin and len(node.children) == 1 and SKIPPED not in (spec.relabels or ())
    return bool(passes_on) and _returns_skipped(node.children[0])


def _merged(objections: list[Objection]) -> list[Objection]:
    """One objection for each place and cause, with all the versions that make it."""
    merged: dict[object, Objection] = {}
    for found in objections:
        known = merged.get(key := (found.location, found.cause), found)
        versions = tuple(version for version in VERSIONS if version in known.versions + found.versions)
        merged[key] = found._replace(versions=versions, is_sure=known.is_sure or found.is_sure)
    return list(merged.values())


def _missing(include: Element) -> Defect:
    path = included_path(include)
    message = f"the included file '{path}' was not found. Check the path."
    if package := include.attributes.get("ros_pkg"):
        message = f"'{path}' is in the ROS package '{package}'. Name that package's folder with --subtrees."
    return Defect("missing-include", message, include.location, is_error=not package)


def _in_doubt(tree: ExpandedTree, calls: SubtreeCalls) -> Iterator[Defect]:
    """The calls that pass a key in format 3 and a text in format 4, where a built-in node compares it."""
    passed = {Literal(word): (call, port) for (call, port), word in calls.bare_words.items()}
    if not passed or calls.words_are_keys:
        return
    compared = {}
    for node, scope in tree.instances:
        for pair in node.spec.compared_ports:
            values = [node.attributes.get(port, "") for port in pair]
            for key in filter(None, map(node.key_at, pair)):
                if isinstance(word := scope.resolve(key), Literal) and word in passed:
                    if word.value in values:
                        return  # It is compared with itself as a text, and so is one.
                    compared[word] = node.element.tag
    for word, tag in compared.items():
        call, port = passed[word]
        message = (
            f'{port}="{word.value}" passes a key in BehaviorTree.CPP 3 and a text in 4, and <{tag}> '
            'depends on which. Add BTCPP_format="3" or "4" to <root>, or give --btcpp.'
        )
        yield Defect("unknown-format", message, call.element.location)
