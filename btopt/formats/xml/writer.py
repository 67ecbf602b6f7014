"""The tree model back to XML, by editing the original text: what did not change keeps its bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from btopt.errors import InputError
from btopt.expressions.syntax import Literal
from btopt.formats.xml import markup
from btopt.formats.xml.blackboard import BlackboardScope
from btopt.formats.xml.dialects import LONG_FORMS, Dialect
from btopt.formats.xml.layout import Slot, Style, comments_in, indent_after, layouts_in
from btopt.formats.xml.library import XmlFile, tree_id
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.formats.xml.tags import changes_for, moved_ports, type_for
from btopt.tree.nodes import Kind, Node, Position, check, sequence


class _Source(NamedTuple):
    """A node as it was read."""

    node: Node
    element: Element
    slot: Slot
    scope: BlackboardScope


class _Place(NamedTuple):
    """Where a node is being written."""

    scope: BlackboardScope
    style: Style
    indent: str = ""
    one_line: bool = False
    short_form: bool = False
    """Whether the engine refuses `<Action ID>` here."""


def rewrite(reader: Reader, main: Element, original: Node, root: Node) -> dict[Path, bytes]:
    """The content of each file, with `root` in the place of the main tree's `original`."""
    writer = _Writer(reader, main, original, root)
    # The first pass finds out which subtrees are still called as they were, and so must stay as they are.
    writer.write(editable=set())
    return writer.write(editable=writer.editable())


class _Writer:
    def __init__(self, reader: Reader, main: Element, original: Node, root: Node) -> None:
        self.reader, self.library, self.dialect = reader, reader.library, reader.dialect
        self.main, self.original, self.root = main, original, root
        self.layouts = {
            e: layout for file in self.library.files for e, layout in layouts_in(file.root).items()
        }
        self.styles: dict[Element, Style] = {}
        self.sources: dict[Position | None, _Source] = {}
        self._index(main, (original,), BlackboardScope())
        self.kept = {node.origin for _, node in root.walk()}
        self.inherited: dict[Position | None, list[str]] = defaultdict(list)
        self.orphans: dict[Position | None, list[str]] = {}
        self._find_orphans(original)

    def _index(self, parent: Element, nodes: Sequence[Node], scope: BlackboardScope) -> None:
        if parent.tag == "BehaviorTree" and parent not in self.styles:
            self.styles[parent] = Style.of(parent, self.layouts)
        for node, element, slot in zip(nodes, parent.children, self.layouts[parent].slots, strict=True):
            self.sources[node.origin] = _Source(node, element, slot, scope)
            if node.kind is not Kind.SUBTREE:
                self._index(element, node.children, scope)
            elif node.children:
                self._index(self.library.trees[node.type], node.children, self.reader.scope_of(node, scope))

    def _find_orphans(self, node: Node) -> None:
        """Give a dropped node's comments to its first kept descendant, or else leave them in its place."""
        for child in node.children:
            self._find_orphans(child)
        if node.origin in self.kept:
            return
        _, element, slot, _ = self.sources[node.origin]
        layout = self.layouts[element]
        inner = [] if node.kind is Kind.SUBTREE else [self.orphans.get(c.origin, []) for c in node.children]
        comments = comments_in(slot.above, layout.head, *map("".join, inner), layout.tail, slot.beside)
        heirs = (below.origin for _, below in node.walk() if below.origin in self.kept)
        if comments and (heir := next(heirs, None)) is not None:
            self.inherited[heir][:0] = comments
        else:
            self.orphans[node.origin] = comments

    def write(self, editable: set[Element]) -> dict[Path, bytes]:
        self.in_place = editable
        self.versions: dict[Element, dict[str, str]] = defaultdict(dict)
        """For each subtree, the ID of each content that it now has."""
        self.ids = set(self.library.trees)
        self.undeclared: dict[str, Kind] = {}
        self.names: set[tuple[str, ...]] = set()
        self.ancestors: list[str] = []
        content = self._definition(self.main, (self.original,), (self.root,), BlackboardScope())
        self.versions[self.main][content] = tree_id(self.main)
        return {file.path: file.edited(self._edits(file)) for file in self.library.files}

    def editable(self) -> set[Element]:
        """The subtrees that nothing needs in their old form: neither this tree nor any other."""
        needed = [tree for tree in self.library.trees.values() if tree not in self.styles]
        needed += [tree for tree, ids in self.versions.items() if tree.content in ids]
        seen = set(needed)
        for tree in needed:
            for callee in self._callees(tree):
                if callee not in seen:
                    seen.add(callee)
                    needed.append(callee)
        return set(self.styles) - seen

    def _callees(self, tree: Element) -> list[Element]:
        called = map(self.reader.callee, tree.descendants())
        return [
            self.library.trees[name] for name in called if name is not None and name in self.library.trees
        ]

    def _edits(self, file: XmlFile) -> Iterator[tuple[int, int, str]]:
        layout = self.layouts[file.root]
        for part, slot in zip(file.root.children, layout.slots, strict=True):
            for content, name in self.versions.get(part, {}).items():
                if name == tree_id(part):
                    yield part.content_start, part.content_end, content
                else:
                    clone = markup.with_attributes(part.start_tag, {"ID": name}) + content + part.end_tag
                    yield part.end + len(slot.beside), part.end + len(slot.beside), slot.gap + clone
        if self.undeclared and file is self.library.main_file:
            yield self._declarations(file.root)

    def _declarations(self, root: Element) -> tuple[int, int, str]:
        """The edit that records the kinds of the nodes whose tags no longer give them."""
        style, last = self.styles[self.main], self.layouts[root].slots[-1]
        line = style.newline + last.indent
        tags = [f"<{kind.value.title()} ID={markup.quoted(name)}/>" for name, kind in self.undeclared.items()]
        entries = "".join(line + style.step + tag for tag in tags)
        for part in root.children:
            if part.tag == "TreeNodesModel" and part.end_tag:
                at = part.content_start + len(self.layouts[part].head)
                return at, at, entries
        at = root.children[-1].end + len(last.beside)
        return at, at, f"{line}<TreeNodesModel>{entries}{line}</TreeNodesModel>"

    def _definition(
        self, definition: Element, old: Sequence[Node], new: Sequence[Node], scope: BlackboardScope
    ) -> str:
        place = _Place(scope, self.styles[definition], self.layouts[definition].indent)
        return self._content(definition, old, new, place)

    def _called_id(self, call: Node, old: Node, scope: BlackboardScope) -> str:
        """Write the called tree, and return the ID that holds it: its own, or a clone's."""
        definition = self.library.trees[old.type]
        self.ancestors.append(call.name or f"#{len(self.names)}")
        content = self._definition(definition, old.children, call.children, self.reader.scope_of(call, scope))
        self.ancestors.pop()
        versions = self.versions[definition]
        if content not in versions:
            keeps_id = not versions if definition in self.in_place else content == definition.content
            clones = (f"{old.type}_{number}" for number in count(2))
            versions[content] = (
                old.type if keeps_id else next(name for name in clones if name not in self.ids)
            )
            self.ids.add(versions[content])
        return versions[content]

    def _element(self, node: Node, place: _Place) -> str:
        if node.origin is None:
            return self._new_element(node, place)
        old, element, slot, old_scope = self.sources[node.origin]
        now = old
        if place.scope != old_scope:
            node = replace(node, ports=tuple(moved_ports(node, old_scope, place.scope).items()))
            now = self.reader.read(element, place.scope, ())
        node = self._named_apart(node)
        changes = changes_for(node, now, element, place.scope, self.dialect)
        node_type = type_for(node, old, self.dialect)
        if node.kind is Kind.SUBTREE:
            node_type = self._called_id(node, old, place.scope) if old.children else node_type
            content = element.content
            if node_type != old.type:  # A clone has no model to take defaults from.
                changes |= self.reader.default_ports(node)
        else:
            inside = place._replace(short_form=node_type == "ReactiveSequence")
            content = self._children_of(node, element, old, inside)

        tag = element.tag
        is_long = old.type == element.attributes.get("ID") and (tag in LONG_FORMS or old.kind is Kind.SUBTREE)
        if is_long and tag in LONG_FORMS and place.short_form:
            if not markup.is_name(node_type):
                return self._element(sequence(self.dialect.engine, [node], memory=True), place)
            tag, changes["ID"] = node_type, None
            self._declare(node_type, LONG_FORMS[element.tag])
        elif node_type != old.type and (is_long or node.kind is Kind.SUBTREE):
            tag, changes["ID"] = tag if is_long else "SubTree", node_type
        elif node_type != old.type:
            tag = node_type
        start = markup.with_attributes(element.start_tag, changes) if changes else element.start_tag
        end = element.end_tag
        if content and not end:
            start, end = re.sub(r"\s*/>$", ">", start), f"</{element.tag}>"
        start = place.style.shifted_tag(start.replace(element.tag, tag, 1), slot.indent, place.indent)
        return start + content + end.replace(element.tag, tag, 1)

    def _new_element(self, node: Node, place: _Place) -> str:
        if self.dialect is Dialect.PY_TREES and node.builtin in ("Success", "Failure"):
            node = check(self.dialect.engine, Literal(node.builtin == "Success"))  # It has no built-in leaf.
        elif node.kind is Kind.SUBTREE and node.children:
            inline = sequence(self.dialect.engine, node.children, memory=True, name=node.name)
            node = replace(inline, guards=node.guards)
        node = self._named_apart(node)
        tag = "SubTree" if node.kind is Kind.SUBTREE else node.type
        if not markup.is_name(tag):
            raise InputError(f"'{tag}' cannot be an XML tag. Rename it.", node.location)
        if not node.builtin:
            self._declare(node.type, node.kind)
        changes = changes_for(node, Node(node.kind, node.type), None, place.scope, self.dialect)
        start = markup.with_attributes(
            f"<{tag}/>", changes if tag == node.type else {"ID": node.type} | changes
        )
        if not node.children:
            return start
        content = self._children_of(node, None, node, place._replace(short_form=tag == "ReactiveSequence"))
        return f"{start[:-2]}>{content}</{tag}>"

    def _declare(self, node_type: str, kind: Kind) -> None:
        known = node_type in self.library.models or self.dialect is Dialect.PY_TREES
        if kind in (Kind.ACTION, Kind.CONDITION) and not known:
            self.undeclared[node_type] = kind

    def _named_apart(self, node: Node) -> Node:
        """py_trees' parser refuses two nodes whose names, and named ancestors, are the same."""
        if self.dialect is not Dialect.PY_TREES or not node.name:
            return node
        names = (f"{node.name}_{number}" if number > 1 else node.name for number in count(1))
        name = next(name for name in names if (*self.ancestors, name) not in self.names)
        self.names.add((*self.ancestors, name))
        return replace(node, name=name)

    def _children_of(self, node: Node, element: Element | None, old: Node, place: _Place) -> str:
        depth = len(self.ancestors)
        self.ancestors += filter(None, [node.name])
        if element is not None and (old.children or not node.children):
            content = self._content(element, old.children, node.children, place)
        else:
            line = "" if place.one_line else place.style.newline + place.indent
            gap = line and line + place.style.step
            content = "".join(gap + self._child(child, gap, place) for child in node.children) + line
        del self.ancestors[depth:]
        return content

    def _content(self, parent: Element, old: Sequence[Node], new: Sequence[Node], place: _Place) -> str:
        """The content of `parent`, with `new` for its `old` children."""
        layout = self.layouts[parent]
        gaps = [place.style.shifted(slot.gap, layout.indent, place.indent) for slot in layout.slots]
        ranks = {node.origin: rank for rank, node in enumerate(old)}
        anchors = [_rank_in(child, ranks) for child in new]
        # The comments of dropped children follow the sibling that they followed before.
        orphans: dict[int | None, list[str]] = defaultdict(list)
        previous, present = -1, set(anchors)
        for rank, node in enumerate(old):
            previous = rank if rank in present else previous
            orphans[previous] += self.orphans.get(node.origin, [])
        plain = _one_break(gaps[-1]) if gaps else ""
        pieces, pending = [layout.head], orphans.pop(-1, [])
        was_reactive = parent.attributes.get("ID", parent.tag) == "ReactiveSequence"
        for index, (child, anchor) in enumerate(zip(new, anchors, strict=True)):
            if index == 0 or anchor is None:
                gap = plain if index else gaps[0]
            else:
                gap = gaps[anchor or anchors[0] or 0]
            # A long form that the user's engine already takes here stays.
            here = place._replace(short_form=False) if was_reactive and child.origin in ranks else place
            pieces += [
                gap,
                *(comment + _one_break(gap) for comment in pending),
                self._child(child, gap, here),
            ]
            pending = orphans.pop(anchor, [])
        pieces += [plain + comment for comment in pending]
        return "".join([*pieces, place.style.shifted(layout.tail, layout.indent, place.indent)])

    def _child(self, node: Node, gap: str, parent: _Place) -> str:
        """A node with its comments, to follow `gap`."""
        place = parent._replace(indent=indent_after(gap, parent.indent), one_line="\n" not in gap)
        element = self._element(node, place)
        if node.origin is None:
            return element
        slot = self.sources[node.origin].slot
        inherited = "".join(comment + _one_break(gap) for comment in self.inherited.get(node.origin, ()))
        return inherited + place.style.shifted(slot.above, slot.indent, place.indent) + element + slot.beside


def _one_break(gap: str) -> str:
    """A gap without its blank lines."""
    above, newline, indent = gap.rpartition("\n")
    return "\r" * above.endswith("\r") + newline + indent


def _rank_in(node: Node, ranks: dict[Position | None, int]) -> int | None:
    """The old rank of the sibling that the node is, or that it wraps."""
    if node.origin is not None:
        return ranks.get(node.origin)
    return next((rank for child in node.children if (rank := _rank_in(child, ranks)) is not None), None)
