"""What is wrong with a tree's files, whatever the state of the game."""

from collections.abc import Iterator

from btopt.analysis.finding import Finding
from btopt.errors import InputError, suggest
from btopt.expressions.parser import parse_script
from btopt.expressions.printer import to_text
from btopt.formats.document import Document
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Tree


def in_source(document: Document) -> Iterator[Finding]:
    for fault in document.faults:
        yield Finding("does-not-load", fault.message, fault.location)
    for location, path in document.missing_includes:
        yield Finding(
            "missing-include", f"the included file '{path}' was not found. Check the path.", location
        )
    for location, script in document.ambiguous_scripts:
        yield Finding(
            "ambiguous-script",
            f'"{script}" has one meaning before BehaviorTree.CPP 4.9 and another since. Add parentheses: '
            f'today it is "{to_text(parse_script(script).value)}".',
            location,
        )
    if document.main is None:
        try:
            _ = document.tree
        except InputError as error:  # A library of subtrees needs no main one, but a named one must exist.
            yield Finding("no-main-tree", error.message, error.location, "is not defined" in error.message)


def unknown_nodes(tree: Tree, document: Document) -> Iterator[Finding]:
    """Each is told of once, where it is first used."""
    unknown = [node for _, node in nodes_in(tree.root) if node.kind in (Kind.SUBTREE, Kind.UNKNOWN)]
    for node in {(node.kind, node.type): node for node in reversed(unknown)}.values():
        if node.kind is Kind.SUBTREE and not node.children:
            near = suggest(node.type, [tree.name for tree in document.trees])
            fix = (
                near if "Did you mean" in near else " Include its file, unless the game registers it itself."
            )
            yield Finding(
                "unknown-subtree",
                f"the subtree '{node.type}' is not defined here or in an included file.{fix}",
                node.location,
            )
        elif node.kind is Kind.UNKNOWN and node.type != "BehaviorTree":
            yield Finding(
                "unknown-control",
                f"btopt does not know how '{node.type}' ticks, and takes it that any child may run. If it is "
                f"a sequence or a selector, say so with --node {node.type}=KIND, or in the world's [nodes].",
                node.location,
                is_fault=False,
            )
