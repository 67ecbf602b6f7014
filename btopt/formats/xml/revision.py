"""What a rewrite changes in the files around its nodes: the trees, their clones, and the node models."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from btopt.formats.xml import markup
from btopt.formats.xml.dialects import MAIN_ATTRIBUTE, MODELS_TAG
from btopt.formats.xml.layout import Layouts, Style
from btopt.formats.xml.library import Library, XmlFile
from btopt.formats.xml.markup import Element, TextEdit
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import Kind, Node
from btopt.tree.wording import numbered

_DEFAULT_ID = "BehaviorTree_0"
"""What the engine calls a tree that has no ID."""


class Revision:
    """The new contents of a library's trees. A changed subtree is cloned, unless it is `editable`."""

    def __init__(self, library: Library, layouts: Layouts, main: Element, editable: set[Element]) -> None:
        self._library = library
        self._registry = registry = library.registry
        self._layouts = layouts
        self._main = main
        self._editable = {main, *editable}
        self._versions: dict[Element, dict[str, str]] = defaultdict(dict)
        """For each tree, the ID of each content that it now has."""
        self._undeclared: dict[str, str] = {}
        """The new entries of the TreeNodesModel, by type."""
        self.taken = {word for element in layouts for word in (element.tag, *element.attributes.values())}
        """Every type, ID and name in use. A clone's ID and a new name must be none of these."""
        self.taken.update(registry.trees, registry.models, registry.kinds)

    def add(self, tree: Element, content: str) -> str:
        """Record a content of a tree, and return the ID that holds it."""
        versions = self._versions[tree]
        if content not in versions:
            keeps_id = not versions if tree in self._editable else content == tree.content
            clones = (name for name in numbered(tree.id) if name not in self.taken)
            versions[content] = tree.id if keeps_id else next(clones)
            self.taken.add(versions[content])
        return versions[content]

    def declare(self, node: Node, kind: Kind) -> None:
        """Record the kind of a leaf whose tag does not give it."""
        is_known = node.builtin or node.type in self._registry.models
        has_models = self._library.dialect is not Dialect.PY_TREES
        if kind in (Kind.ACTION, Kind.CONDITION) and has_models and not is_known:
            self._undeclared[node.type] = f"<{kind.value.title()} ID={markup.quoted(node.type)}/>"

    def unneeded(self, called: set[Element]) -> set[Element]:
        """Those of the trees once `called` that nothing needs in their old form, here or in another tree."""
        needed = [tree for tree in self._registry.trees.values() if tree not in called]
        needed += self._library.registered
        needed += [tree for tree, ids in self._versions.items() if tree.content in ids]
        seen = set(needed)
        for tree in needed:
            callees = {node.called for node in self._registry.nodes_in(tree) if node.called} - seen
            seen |= callees
            needed += callees
        return called - seen - {self._main}

    def contents(self) -> dict[Path, bytes]:
        return {file.path: file.edited(self._edits(file)) for file in self._library.files}

    def _edits(self, file: XmlFile) -> Iterator[TextEdit]:
        parts = set(file.root.children)
        main_file = self._library.main_file
        last = (main_file.trees or main_file.root.children)[-1]
        has_clones = False
        for tree, versions in self._versions.items():
            # A registered file stays as it is, so the clones of its trees go to the main file.
            before = last if tree in self._library.registered else tree
            for content, name in versions.items():
                if name == tree.id and tree in parts:
                    yield tree.content_start, tree.content_end, content
                elif name != tree.id and before in parts:
                    clone = markup.with_attributes(tree.start_tag, {"ID": name}) + content + tree.end_tag
                    yield self._after(before, self._layouts[before].gap + clone)
                    has_clones = True
        if file is main_file and self._undeclared:
            yield self._declarations(file)
        if file is main_file and file.trees == [self._main]:
            # A tree that is no longer alone in its file needs an ID, and must be named as the main one.
            main_id = self._main.id or _DEFAULT_ID
            if (has_clones or self._undeclared) and not self._main.id:
                yield self._main.with_attribute("ID", main_id)
            if has_clones and MAIN_ATTRIBUTE not in file.root.attributes:
                yield file.root.with_attribute(MAIN_ATTRIBUTE, main_id)

    def _declarations(self, file: XmlFile) -> TextEdit:
        style = Style.of(self._main, self._layouts)
        last = file.root.children[-1]
        line = style.newline + self._layouts[last].indent
        entries = "".join(line + style.step + tag for tag in self._undeclared.values())
        if (model := next(iter(file.parts(MODELS_TAG)), None)) is None:
            return self._after(last, f"{line}<{MODELS_TAG}>{entries}{line}</{MODELS_TAG}>")
        if not model.end_tag:
            return model.start, model.end, f"{markup.opened(model.start_tag)}{entries}{line}</{MODELS_TAG}>"
        at = model.content_start + len(self._layouts[model].head)
        return at, at, entries

    def _after(self, element: Element, text: str) -> TextEdit:
        at = element.end + len(self._layouts[element].beside)
        return at, at, text
