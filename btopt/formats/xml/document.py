"""A tree in an XML file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from btopt.errors import InputError, Location, suggest
from btopt.formats.document import Defect, Document, LoadOptions
from btopt.formats.xml.checks.defects import defects_in, faults_in
from btopt.formats.xml.library import Library, path_attribute, tree_id
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.formats.xml.writer import rewrite
from btopt.tree.declared import declared_kinds, overruled
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import Kind, Node, Tree

_MOST_NAMES = 12


def read_document(path: Path, options: LoadOptions) -> XmlDocument:
    """Read an XML file in any of the three dialects."""
    return XmlDocument(path, options, {})


class XmlDocument(Document):
    """An XML file and those that it needs. `contents` stands in for the disk, for the files that it has."""

    path: Path
    has_tree_ids = True

    def __init__(self, path: Path, options: LoadOptions, contents: Mapping[Path, bytes]) -> None:
        self.path = path
        self._options = options
        self._library = library = Library(path, options, contents)
        self._reader = reader = Reader(library, declared_kinds(options.kinds, library.dialect.engine))
        own = library.main_file.trees
        self._definition = self._find_main(own)
        shown = [] if options.main is not None else own
        definitions = list(dict.fromkeys([*shown, *filter(None, [self._definition])]))
        trees = dict(zip(definitions, reader.trees(definitions), strict=True))

        self.main = trees[self._definition] if self._definition else None
        self.trees = tuple(trees[definition] for definition in shown or definitions)
        self.node_count = sum(1 for definition in own for _ in definition.descendants())
        self.inputs = library.inputs
        self.content = library.main_file.content
        self.takes_scripts = library.dialect is not Dialect.BTCPP_3
        self.missing_includes = tuple((e.location, e.attributes[path_attribute(e)]) for e in library.missing)

    def _find_main(self, own: list[Element]) -> Element | None:
        included = self._library.included
        picked = self._options.main
        place = Location(str(self.path))
        if picked is not None:
            if picked not in included:
                raise InputError(f"has no tree '{picked}'.{suggest(picked, included)}", place)
            return included[picked]
        if self._named in included:
            return included[self._named]
        if not own:
            fix = f"Pick one that it includes, as in {self.path}:{next(iter(included), '')}."
            raise InputError(
                f"holds no tree. {fix if included else 'Name a file with a <BehaviorTree>.'}", place
            )
        return own[0] if len(own) == 1 and self._named is None else None

    @property
    def _named(self) -> str | None:
        return self._library.main_file.root.attributes.get("main_tree_to_execute")

    @cached_property
    def tree(self) -> Tree:  # type: ignore[override]
        if self.main is None or self._definition is None:
            defect = self._no_main()
            raise InputError(defect.message, defect.location)
        if faults := faults_in(self._definition, self._reader):
            raise faults[0]
        return self.main

    @cached_property
    def faults(self) -> tuple[InputError, ...]:  # type: ignore[override]
        faults = (
            fault for definition in self._reader.instances for fault in faults_in(definition, self._reader)
        )
        return tuple({str(fault): fault for fault in faults}.values())

    @cached_property
    def defects(self) -> tuple[Defect, ...]:  # type: ignore[override]
        is_named = self._named is not None or self._options.main is not None
        has_rivals = len(self._library.included) > 1 and not is_named
        no_main = [self._no_main()] if self.main is None or has_rivals else []
        return (*defects_in(self._reader, self._definition), *no_main)

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(self._notes()))

    def _notes(self) -> Iterator[str]:
        reader = self._reader
        if reader.dialect is not Dialect.PY_TREES:
            yield from overruled(self._options.kinds)
        instances = reader.instances[self._definition] if self._definition else []
        for element in dict.fromkeys(element for element, _ in instances):
            _, node_type, spec = reader.identify(element)
            if spec.provider and spec.test_port:
                yield "Import btopt.runtime before py_trees parses this file: that registers its Guard node."
            settled = reader.former_ports(element, spec) | element.attributes
            for port in (port for port in spec.ports if port.formerly and port.name not in settled):
                yield (
                    f"{node_type} is read with {port.name} {port.default}, as in the newest {spec.provider}. "
                    "For an older one, give its nav2_tree_nodes.xml with --model."
                )
        if reader.calls.bare_words:
            reading = "a key, as in version 3" if reader.calls.words_are_keys else "a text, as in version 4"
            yield (
                f'The file has no BTCPP_format. The word in <SubTree port="word"/> is read as {reading} of '
                "BehaviorTree.CPP. If that is wrong, give the version with --btcpp."
            )

    def _no_main(self) -> Defect:
        """A library of subtrees needs no main tree, but one that is named must exist."""
        root = self._library.main_file.root
        names = list(self._library.included)
        if self._named is not None:
            message = f"the main tree '{self._named}' is not defined.{suggest(self._named, names)}"
            return Defect("no-main-tree", message, root.location)
        called = {n.type for tree in self.trees for _, n in tree.root.walk() if n.kind is Kind.SUBTREE}
        own = list(map(tree_id, self._library.main_file.trees))
        likely = next((name for name in own if name not in called), own[0])
        cause = f"has several trees ({', '.join(names[:_MOST_NAMES])}) and no main_tree_to_execute"
        fix = "The game must then name one." if self.main else f"Pick one, as in {self.path}:{likely}."
        return Defect("no-main-tree", f"{cause}. {fix}", root.location, is_error=False)

    def rewritten(self, root: Node) -> XmlDocument:
        original = self.tree.root
        assert self._definition is not None
        contents = rewrite(self._reader, self._definition, original, root)
        return XmlDocument(self.path, self._options, contents)

    def files(self, folder: Path) -> dict[Path, bytes]:
        return self._library.copied_to(folder)
