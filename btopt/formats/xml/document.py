"""A tree in an XML file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from btopt.errors import InputError, Location, suggest
from btopt.formats.document import Document
from btopt.formats.xml.blackboard import BlackboardScope
from btopt.formats.xml.dialects import Dialect
from btopt.formats.xml.library import Library, tree_id
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.tree.nodes import Kind, Node, Tree


class XmlDocument(Document):
    path: Path

    def __init__(
        self,
        path: Path,
        picked: str | None,
        kinds: Mapping[str, Kind],
        models: tuple[Path, ...],
        contents: Mapping[Path, bytes] | None = None,
    ) -> None:
        self.path, self._picked, self._models = path, picked, models
        self._library = library = Library(path, models, contents or {})
        self._reader = reader = Reader(library, kinds)
        own = library.main_file.trees
        self._definition = self._find_main(own)
        shown = [] if picked is not None else own
        definitions = list(dict.fromkeys([*shown, *filter(None, [self._definition])]))
        trees = dict(zip(definitions, reader.trees(definitions), strict=True))

        self.main = trees[self._definition] if self._definition else None
        self.trees = tuple(trees[definition] for definition in shown or definitions)
        self.node_count = sum(1 for definition in own for _ in definition.descendants())
        self.inputs = (*(file.path for file in library.files), *models)
        self.dialect, self.content = library.dialect, library.main_file.content
        self.takes_scripts = library.dialect is not Dialect.BTCPP_3
        self.ambiguous_scripts = tuple(reader.ambiguous)
        self.missing_includes = tuple(library.missing)
        self.faults = tuple({str(fault): fault for fault in reader.faults}.values())

    def _find_main(self, own: list[Element]) -> Element | None:
        trees, place = self._library.trees, Location(str(self.path))
        if self._picked is not None:
            if self._picked not in trees:
                raise InputError(f"has no tree '{self._picked}'.{suggest(self._picked, trees)}", place)
            return trees[self._picked]
        named = self._library.main_file.root.attributes.get("main_tree_to_execute")
        if named in trees:
            return trees[named]
        if not own:
            fix = f"Pick one that it includes, as in {self.path}:{next(iter(trees), '')}."
            raise InputError(
                f"holds no tree. {fix if trees else 'Name a file with a <BehaviorTree>.'}", place
            )
        return own[0] if len(own) == 1 and not named else None

    @cached_property
    def tree(self) -> Tree:  # type: ignore[override]
        if self.main is None:
            raise self._no_main()
        if self.faults:
            places = {node.location for _, node in self.main.root.walk()}
            if fault := next((fault for fault in self.faults if fault.location in places), None):
                raise fault
        return self.main

    def _no_main(self) -> InputError:
        root, names = self._library.main_file.root, list(map(tree_id, self._library.main_file.trees))
        if named := root.attributes.get("main_tree_to_execute"):
            return InputError(
                f"the main tree '{named}' is not defined.{suggest(named, names)}", root.location
            )
        called = {n.type for tree in self.trees for _, n in tree.root.walk() if n.kind is Kind.SUBTREE}
        likely = next((name for name in names if name not in called), names[0])
        cause = f"has several trees ({', '.join(names[:12])}) and no main_tree_to_execute"
        return InputError(f"{cause}. Pick one, as in {self.path}:{likely}.", root.location)

    def with_root_keys(self) -> Tree:
        """The main tree with its custom leaves' ports, too, in the root blackboard's names."""

        def resolved(node: Node, scope: BlackboardScope) -> Node:
            if not node.builtin:
                node = replace(node, ports=tuple((k, scope.port_to_root(k, v)) for k, v in node.ports))
            inside = self._reader.scope_of(node, scope) if node.kind is Kind.SUBTREE else scope
            return node.with_children(resolved(child, inside) for child in node.children)

        return self.tree.with_root(resolved(self.tree.root, BlackboardScope()))

    def rewritten(self, root: Node) -> XmlDocument:
        from btopt.formats.xml.writer import rewrite

        original = self.tree.root
        assert self._definition is not None

        def as_read(node: Node) -> Node:
            """A world may have taken a subtree or a custom control for a leaf, which the file must not."""
            old = node if node.origin is None else original.at(node.origin)
            is_opaque = old.kind in (Kind.SUBTREE, Kind.UNKNOWN)
            return replace(node, kind=old.kind, builtin=old.builtin) if is_opaque else node

        contents = rewrite(self._reader, self._definition, original, root.transformed(as_read))
        return XmlDocument(self.path, self._picked, self._reader.kinds, self._models, contents)

    def files(self, folder: Path) -> dict[Path, bytes]:
        return self._library.copied_to(folder)
