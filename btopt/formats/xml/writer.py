"""The tree model back to XML, by editing the original text: what did not change keeps its bytes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from btopt.errors import InputError
from btopt.expressions.syntax import Literal
from btopt.formats.xml import markup
from btopt.formats.xml.blackboard import BlackboardScope
from btopt.formats.xml.dialects import CALL_TAG, LONG_FORMS, type_of
from btopt.formats.xml.layout import ChildSlot, Style, comments_in, indent_after, layouts_in
from btopt.formats.xml.library import XmlFile, tree_id
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.formats.xml.tags import AttributeWriter, is_short_form, moved_scripts, numbered, type_for
from btopt.tree.kinds import SUCCESS, Dialect
from btopt.tree.nodes import Kind, Node, Position, check, sequence
from btopt.tree.specs import CUSTOM, SPECS, specs_in

_MAIN_ATTRIBUTE = "main_tree_to_execute"
_DEFAULT_ID = "BehaviorTree_0"
"""What the engine calls a tree that has no ID."""


class _ReadNode(NamedTuple):
    """A node as it was read."""

    node: Node
    element: Element
    slot: ChildSlot
    scope: BlackboardScope


class _Site(NamedTuple):
    """Where a node is being written."""

    scope: BlackboardScope
    style: Style
    spare_names: Counter[str]
    """For each name of a subtree call, how many more calls in this tree may have it."""
    indent: str = ""
    one_line: bool = False
    short_form: bool = False
    """Whether the engine refuses `<Action ID>` here."""


def rewrite(reader: Reader, main: Element, original: Node, root: Node) -> dict[Path, bytes]:
    """The content of each file, with `root` in the place of the main tree's `original`."""
    writer = _XmlWriter(reader, main, original, root)
    # The first pass finds out which subtrees are still called as they were, and so must stay as they are.
    writer.write(editable=set())
    return writer.write(editable=writer.editable())


class _XmlWriter:
    """Writes one new main tree into the files that the old one was read from."""

    def __init__(self, reader: Reader, main: Element, original: Node, root: Node) -> None:
        self.reader = reader
        self.library = reader.library
        self.dialect = reader.dialect
        self.main = main
        self.original = original
        self.root = root
        self.layouts = {
            e: layout for file in self.library.files for e, layout in layouts_in(file.root).items()
        }
        self.styles: dict[Element, Style] = {}
        self.sources: dict[Position | None, _ReadNode] = {}
        self._index(main, (original,), BlackboardScope())
        self.attributes = AttributeWriter(reader.calls, ((s.node, s.element) for s in self.sources.values()))
        self.calls = {s.element for s in self.sources.values() if s.node.kind is Kind.SUBTREE}
        self.kept = {node.origin for _, node in root.walk()}
        self.inherited: dict[Position | None, list[str]] = defaultdict(list)
        self.orphans: dict[Position | None, list[str]] = {}
        self._find_orphans(original)

    def _index(self, parent: Element, nodes: Sequence[Node], scope: BlackboardScope) -> None:
        if parent.tag == "BehaviorTree" and parent not in self.styles:
            self.styles[parent] = Style.of(parent, self.layouts)
        for node, element, slot in zip(nodes, parent.children, self.layouts[parent].slots, strict=True):
            self.sources[node.origin] = _ReadNode(node, element, slot, scope)
            if node.kind is not Kind.SUBTREE:
                self._index(element, node.children, scope)
            elif node.children:
                inside = self.reader.calls.scope_of(element, node, scope)
                self._index(self.library.trees[node.type], node.children, inside)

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
        self.taken = {word for e in self.layouts for word in (e.tag, *e.attributes.values())}
        """Every type, ID and name in use. A clone's ID and a new name must be none of these."""
        self.taken.update(self.library.trees, self.library.models, self.reader.kinds)
        self.taken.update(node.type for _, node in self.root.walk())
        self.undeclared: dict[str, Kind] = {}
        self.names: set[tuple[str, ...]] = set()
        self.ancestors: list[str] = []
        content = self._definition(self.main, (self.original,), (self.root,), BlackboardScope())
        self.versions[self.main][content] = tree_id(self.main)
        return {file.path: file.edited(self._edits(file)) for file in self.library.files}

    def editable(self) -> set[Element]:
        """The subtrees that nothing needs in their old form: neither this tree nor any other."""
        needed = [tree for tree in self.library.trees.values() if tree not in self.styles]
        needed += self.library.registered
        needed += [tree for tree, ids in self.versions.items() if tree.content in ids]
        seen = set(needed)
        for tree in needed:
            for callee in filter(None, map(self.reader.calls.called, tree.descendants())):
                if callee not in seen:
                    seen.add(callee)
                    needed.append(callee)
        return set(self.styles) - seen

    def _edits(self, file: XmlFile) -> Iterator[tuple[int, int, str]]:
        """The edits of one file, as (start, end, text)."""
        slots = dict(zip(file.root.children, self.layouts[file.root].slots, strict=True))
        main_file = self.library.main_file
        has_clones = False
        for tree, versions in self.versions.items():
            # A registered file stays as it is, so the clones of its trees go to the main file.
            last = (main_file.trees or main_file.root.children)[-1]
            before = last if tree in self.library.registered else tree
            for content, name in versions.items():
                if name == tree_id(tree) and tree in slots:
                    yield tree.content_start, tree.content_end, content
                elif name != tree_id(tree) and (slot := slots.get(before)):
                    clone = markup.with_attributes(tree.start_tag, {"ID": name}) + content + tree.end_tag
                    yield before.end + len(slot.beside), before.end + len(slot.beside), slot.gap + clone
                    has_clones = True
        if self.undeclared and file is main_file:
            yield self._declarations(file.root)
        if file is main_file and file.trees == [self.main]:
            # A tree that is no longer alone in its file needs an ID, and must be named as the main one.
            main_id = tree_id(self.main) or _DEFAULT_ID
            if (has_clones or self.undeclared) and not tree_id(self.main):
                yield _with_attribute(self.main, "ID", main_id)
            if has_clones and _MAIN_ATTRIBUTE not in file.root.attributes:
                yield _with_attribute(file.root, _MAIN_ATTRIBUTE, main_id)

    def _declarations(self, root: Element) -> tuple[int, int, str]:
        """The edit that records the kinds of the nodes whose tags no longer give them."""
        style = self.styles[self.main]
        last = self.layouts[root].slots[-1]
        line = style.newline + last.indent
        tags = [f"<{kind.value.title()} ID={markup.quoted(name)}/>" for name, kind in self.undeclared.items()]
        entries = "".join(line + style.step + tag for tag in tags)
        model = next((part for part in root.children if part.tag == "TreeNodesModel"), None)
        if model is None:
            at = root.children[-1].end + len(last.beside)
            return at, at, f"{line}<TreeNodesModel>{entries}{line}</TreeNodesModel>"
        if not model.end_tag:
            return model.start, model.end, f"{_opened(model.start_tag)}{entries}{line}</TreeNodesModel>"
        at = model.content_start + len(self.layouts[model].head)
        return at, at, entries

    def _definition(
        self, definition: Element, old: Sequence[Node], new: Sequence[Node], scope: BlackboardScope
    ) -> str:
        names = Counter(e.attributes.get("name", "") for e in definition.descendants() if e in self.calls)
        place = _Site(scope, self.styles[definition], names, self.layouts[definition].indent)
        return self._content(definition, old, new, place)

    def _called_id(self, call: Node, old: Node, scope: BlackboardScope) -> str:
        """Write the called tree, and return the ID that holds it: its own, or a clone's."""
        definition = self.library.trees[old.type]
        self.ancestors.append(call.name or f"#{len(self.names)}")
        inside = self.reader.calls.scope_of(self.sources[old.origin].element, old, scope)
        content = self._definition(definition, old.children, call.children, inside)
        self.ancestors.pop()
        versions = self.versions[definition]
        if content not in versions:
            keeps_id = not versions if definition in self.in_place else content == definition.content
            clones = (name for name in numbered(old.type) if name not in self.taken)
            versions[content] = old.type if keeps_id else next(clones)
            self.taken.add(versions[content])
        return versions[content]

    def _element(self, node: Node, place: _Site) -> str:
        old, element, slot, old_scope = self.sources[node.origin]
        if old.kind in (Kind.SUBTREE, Kind.UNKNOWN):  # A world may have taken it for a leaf.
            node = replace(node, kind=old.kind, builtin=old.builtin)
        now = old
        if place.scope != old_scope:
            node = replace(node, ports=moved_scripts(node, old_scope, place.scope))
            now = self.reader.read(element, place.scope, ())
        node = self._named_apart(node, place)
        changes = self.attributes.changes(node, now, element, place.scope)
        node_type = type_for(node, old, self.dialect)
        if node.kind is Kind.SUBTREE:
            node_type = self._called_id(node, old, place.scope) if old.children else node_type
            content = element.content
            if node_type != old.type:  # A clone has no model to take defaults from.
                changes = {**self.reader.calls.default_ports(element), **changes}
        else:
            inside = place._replace(short_form=_is_reactive_sequence(node_type))
            content = self._children_of(node, element, old, inside)

        tag = element.tag
        is_long = tag != type_of(element)
        if is_long and place.short_form:
            tag = node_type
            changes["ID"] = None
            self._declare(node, LONG_FORMS[element.tag])
        elif node_type != old.type and (is_long or node.kind is Kind.SUBTREE):
            tag = tag if "ID" in element.attributes else CALL_TAG
            changes["ID"] = node_type
        elif node_type != old.type:
            tag = node_type
        start = markup.with_attributes(element.start_tag, changes) if changes else element.start_tag
        end = element.end_tag
        if content and not end:
            start, end = _opened(start), f"</{element.tag}>"
        start = place.style.shifted_tag(start.replace(element.tag, tag, 1), slot.indent, place.indent)
        return start + content + end.replace(element.tag, tag, 1)

    def _new_element(self, node: Node, place: _Site) -> str:
        if self.dialect is Dialect.PY_TREES and node.kind is Kind.CONSTANT:  # It has no built-in leaf.
            node = check(self.dialect.engine, Literal(node.spec.status is SUCCESS))
        elif node.kind is Kind.SUBTREE and node.children:
            inline = sequence(self.dialect.engine, node.children, memory=True, name=node.name)
            node = replace(inline, guards=node.guards)
        node = self._named_apart(node, place)
        tag = CALL_TAG if node.kind is Kind.SUBTREE else node.type
        if not node.builtin and not self._is_free_tag(tag):
            cause = f"'{tag}' cannot be a new node's XML tag, as the engine refuses it or has its own"
            raise InputError(f"{cause}. Rename it.", node.location)
        self._declare(node, node.kind)
        changes = self.attributes.changes(node, Node(node.kind, node.type), None, place.scope)
        start = markup.with_attributes(
            f"<{tag}/>", changes if tag == node.type else {"ID": node.type} | changes
        )
        if not node.children:
            return start
        content = self._children_of(node, None, node, place._replace(short_form=_is_reactive_sequence(tag)))
        return f"{start[:-2]}>{content}</{tag}>"

    def _is_free_tag(self, tag: str) -> bool:
        if any(source.element.tag == tag and not source.node.builtin for source in self.sources.values()):
            return True
        return is_short_form(tag) and tag not in specs_in(self.dialect) and tag not in self.library.trees

    def _loadable(self, node: Node, place: _Site) -> Node:
        """The node, or a sequence around it where the engine would refuse it."""
        if node.origin is None:
            return node
        old, element, _, _ = self.sources[node.origin]
        if place.short_form and element.tag in LONG_FORMS and not is_short_form(node.type):
            return self._wrapped(node)
        is_taken_for_leaf = old.kind is Kind.SUBTREE and node.kind is not Kind.SUBTREE
        if is_taken_for_leaf and node.name and place.spare_names.get(node.name) == 0:
            # The world may know the call by its name, which moves to a node that can repeat it.
            return replace(
                self._wrapped(replace(node, name="", guards=())), name=node.name, guards=node.guards
            )
        return node

    def _wrapped(self, node: Node) -> Node:
        return sequence(self.dialect.engine, [node], memory=True)

    def _declare(self, node: Node, kind: Kind) -> None:
        known = node.builtin or node.type in self.library.models or self.dialect is Dialect.PY_TREES
        if kind in (Kind.ACTION, Kind.CONDITION) and not known:
            self.undeclared[node.type] = kind

    def _named_apart(self, node: Node, place: _Site) -> Node:
        """The node with a number after its name, if the engine would refuse that name as a repeat."""
        name = node.name
        if name and self.dialect is Dialect.PY_TREES:  # Of any node with the same named ancestors.
            name = next(other for other in numbered(name) if (*self.ancestors, other) not in self.names)
            self.names.add((*self.ancestors, name))
        elif name and node.kind is Kind.SUBTREE:  # Of a call in the same tree, in 4.10.
            spare = place.spare_names
            if spare.get(name) == 0:
                name = next(
                    other for other in numbered(name) if other not in self.taken and other not in spare
                )
            spare[name] = spare.get(name, 1) - 1
        return replace(node, name=name)

    def _children_of(self, node: Node, element: Element | None, old: Node, place: _Site) -> str:
        # The engine refuses a ReactiveSequence with two children that are an AsyncSequence.
        allowed = max(1, sum(map(_is_async, old.children)) if element and not old.memory else 0)
        if place.short_form and sum(map(_is_async, node.children)) > allowed:
            node = node.with_children(self._wrapped(c) if _is_async(c) else c for c in node.children)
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

    def _content(self, parent: Element, old: Sequence[Node], new: Sequence[Node], place: _Site) -> str:
        """The content of `parent`, with `new` for its `old` children."""
        layout = self.layouts[parent]
        gaps = [place.style.shifted(slot.gap, layout.indent, place.indent) for slot in layout.slots]
        ranks = {node.origin: rank for rank, node in enumerate(old)}
        anchors = [_rank_in(child, ranks) for child in new]
        # The comments of dropped children follow the sibling that they followed before.
        orphans: dict[int | None, list[str]] = defaultdict(list)
        previous = -1
        present = set(anchors)
        for rank, node in enumerate(old):
            previous = rank if rank in present else previous
            orphans[previous] += self.orphans.get(node.origin, [])
        plain = _one_break(gaps[-1]) if gaps else ""
        pieces = [layout.head]
        pending = orphans.pop(-1, [])
        was_reactive = _is_reactive_sequence(type_of(parent))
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

    def _child(self, node: Node, gap: str, parent: _Site) -> str:
        """A node with its comments, to follow `gap`."""
        place = parent._replace(indent=indent_after(gap, parent.indent), one_line="\n" not in gap)
        node = self._loadable(node, place)
        if node.origin is None:
            return self._new_element(node, place)
        element = self._element(node, place)
        slot = self.sources[node.origin].slot
        inherited = "".join(comment + _one_break(gap) for comment in self.inherited.get(node.origin, ()))
        return inherited + place.style.shifted(slot.above, slot.indent, place.indent) + element + slot.beside


def _is_reactive_sequence(node_type: str) -> bool:
    spec = SPECS.get(node_type, CUSTOM)
    return spec.kind is Kind.SEQUENCE and spec.rechecks


def _is_async(node: Node) -> bool:
    return node.spec.kind is Kind.SEQUENCE and node.spec.pauses and not node.spec.keeps_place


def _with_attribute(element: Element, key: str, value: str) -> tuple[int, int, str]:
    return element.start, element.content_start, markup.with_attributes(element.start_tag, {key: value})


def _opened(empty_tag: str) -> str:
    return re.sub(r"\s*/>$", ">", empty_tag)


def _one_break(gap: str) -> str:
    """A gap without its blank lines."""
    above, newline, indent = gap.rpartition("\n")
    return ("\r" if above.endswith("\r") else "") + newline + indent


def _rank_in(node: Node, ranks: dict[Position | None, int]) -> int | None:
    """The old rank of the sibling that the node is, or that it wraps."""
    if node.origin is not None:
        return ranks.get(node.origin)
    return next((rank for child in node.children if (rank := _rank_in(child, ranks)) is not None), None)
