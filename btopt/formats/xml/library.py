"""An XML file with all that it includes or that is registered beside it: the trees and the node models."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes
from btopt.formats.document import LoadOptions
from btopt.formats.xml import markup
from btopt.formats.xml.checks.objections import Objection
from btopt.formats.xml.dialects import CALL_TAG, FORMAT_3_CALL_TAG, dialect_of, is_include
from btopt.formats.xml.markup import Element
from btopt.tree.kinds import Dialect

LIMITS = {"bytes": 16 << 20, "tags": 100_000, "attributes and entities": 300_000}
MAX_FILES = 500
_FORMATS = {3: Dialect.BTCPP_3, 4: Dialect.BTCPP_4}


@dataclass(eq=False)
class XmlFile:
    """One parsed file."""

    path: Path
    content: bytes
    root: Element
    misplaced: list[Objection]
    """What the engine's XML parser refuses, though it leaves no doubt about the tree."""
    includes: list[tuple[Element, "XmlFile"]] = field(default_factory=list)

    def parts(self, tag: str) -> list[Element]:
        return [part for part in self.root.children if part.tag == tag]

    @property
    def trees(self) -> list[Element]:
        return self.parts("BehaviorTree")

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> bytes:
        """The content with each (start, end, text) put in, and its byte-order mark kept."""
        text = self.root.text
        pieces = []
        done = 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [text[done:start], new]
            done = end
        return self.content.removesuffix(text.encode()) + "".join([*pieces, text[done:]]).encode()


class Library:
    """The files of a tree. `contents` stands in for the disk, for the files that it has."""

    def __init__(self, path: Path, options: LoadOptions, contents: Mapping[Path, bytes]) -> None:
        self._contents = contents
        self._totals: Counter[str] = Counter()
        self._files: dict[str, XmlFile] = {}
        self._loaded: list[XmlFile] = []
        """In the engine's order, in which a file comes after those that it includes."""
        self.missing: list[Element] = []
        """The includes that lead to no file."""
        self.main_file = self._include(path, ())
        own = self._loaded.copy()
        offered = [entry for source in options.subtrees for entry in self._offered_in(source, path)]
        chosen = self._register(offered)
        self.files = list(self._files.values())
        """The main file, and those that it includes or takes a registered tree from."""

        found = _FORMATS.get(options.btcpp or 0) or dialect_of([file.root for file in self.files])
        self.is_unversioned = found is None
        """Whether nothing says if the files are for BehaviorTree.CPP 3 or 4."""
        self.dialect = found or Dialect.BTCPP_3
        # Of two trees with one ID, format 3 keeps the first and format 4 the last.
        definitions = [tree for file in own for tree in file.trees]
        self.included = {
            tree_id(tree): tree for tree in definitions[:: -1 if found is Dialect.BTCPP_3 else 1]
        }
        """The trees of the main file and its includes."""
        others = [*(file for _, file in offered), *reversed(self._loaded)]
        self.trees = {tree_id(tree): tree for file in others for tree in file.trees} | chosen | self.included
        shared = {os.path.realpath(file.path) for _, file in offered}
        self.registered = [
            tree
            for key, file in self._files.items()
            if key in shared or file not in own
            for tree in file.trees
        ]
        """The trees of files that the game registers. Other trees may call them, so they stay as they are."""
        known = [*(file for _, file in offered), *reversed(self.files)]
        self.engine_models = _models_in(known)
        """The node models that the engine sees."""
        self.models = self.engine_models | _models_in(map(self._read, options.models))
        self.inputs = tuple(dict.fromkeys([*(file.path for file in (*self.files, *known)), *options.models]))

    def copied_to(self, folder: Path) -> dict[Path, bytes]:
        """Every file, placed inside `folder`, with the includes that this would break redirected."""
        home = os.path.abspath(self.main_file.path.parent)
        wanted = {file: Path(os.path.abspath(file.path)) for file in self.files}
        places = {file: path.relative_to(home) for file, path in wanted.items() if path.is_relative_to(home)}
        for file in self.files:
            if file not in places:
                options = (Path(f"included{number or ''}", file.path.name) for number in count())
                places[file] = next(place for place in options if place not in places.values())
        copies = {}
        for file in self.files:
            edits = []
            here = places[file].parent
            for element, included in file.includes:
                key = path_attribute(element)
                if Path(os.path.normpath(here / element.attributes[key])) != places[included]:
                    target = Path(os.path.relpath(places[included], here)).as_posix()
                    tag = markup.with_attributes(element.start_tag, {key: target})
                    edits.append((element.start, element.content_start, tag))
            copies[folder / places[file]] = file.edited(edits)
        return copies

    def _read(self, path: Path) -> XmlFile:
        content = self._contents.get(path) or read_bytes(path, LIMITS["bytes"])
        # Counting characters bounds the work before any of it is done.
        self._totals.update({"bytes": len(content), "tags": content.count(b"<")})
        self._totals.update({"attributes and entities": content.count(b"=") + content.count(b"&")})
        for what, limit in LIMITS.items():
            if self._totals[what] > limit:
                message = f"takes the tree's files over the limit of {limit:,} {what} in all."
                raise InputError(message, Location(str(path)))
        root, misplaced = markup.parse(decode(content, path), str(path))
        if root.tag != "root":
            fix = 'Put the tree in <root BTCPP_format="4"><BehaviorTree ID="Main">.'
            raise InputError(f"the top element is <{root.tag}>, not <root>. {fix}", root.location)
        return XmlFile(path, content, root, misplaced)

    def _include(self, path: Path, callers: tuple[XmlFile, ...]) -> XmlFile:
        file = self._files[os.path.realpath(path)] = self._read(path)
        chain = (*callers, file)
        for element in filter(is_include, file.root.children):
            included = path.parent / element.attributes[path_attribute(element)].replace("\\", "/")
            if "ros_pkg" in element.attributes or not os.path.isfile(included):
                self.missing.append(element)
                continue
            known = self._files.get(os.path.realpath(included))
            if known in chain:
                cycle = " -> ".join(link.path.name for link in (*chain[chain.index(known) :], known))
                raise InputError(f"files include each other: {cycle}. Remove one include.", element.location)
            if not known and len(self._files) >= MAX_FILES:
                raise InputError(f"includes are over the limit of {MAX_FILES} files.", element.location)
            file.includes.append((element, known or self._include(included, chain)))
        self._loaded.append(file)
        return file

    def _offered_in(self, source: Path, main: Path) -> list[tuple[int, XmlFile]]:
        """A file, or the tree files in and below a folder, each with how deep it lies."""
        if not source.is_dir():
            return [] if source.resolve() == main.resolve() else [(0, self._read(source))]
        outputs = {report.parent for report in source.glob("*/**/report.html")}
        paths = [
            path
            for path in sorted(source.rglob("*.[xX][mM][lL]"))
            if path.is_file() and path.resolve() != main.resolve() and outputs.isdisjoint(path.parents)
        ]
        return [
            (len(path.relative_to(source).parts), self._read(path)) for path in paths if _holds_trees(path)
        ]

    def _register(self, offered: list[tuple[int, XmlFile]]) -> dict[str, Element]:
        """Load the offered trees that are called and not included, each from its least deep file."""
        chosen = {}
        settled = {tree_id(tree) for file in self._loaded for tree in file.trees}
        nodes = (node for file in self._loaded for tree in file.trees for node in tree.descendants())
        for node in nodes if offered else ():  # More come as files are loaded.
            if not is_call_tag(node.tag) or (name := tree_id(node)) in settled:
                continue
            settled.add(name)
            found = [(depth, tree) for depth, file in offered for tree in file.trees if tree_id(tree) == name]
            nearest = [tree for depth, tree in found if depth == min(depth for depth, _ in found)]
            if rival := next((tree for tree in nearest if tree.content != nearest[0].content), None):
                cause = f"the subtree '{name}' is defined both at {nearest[0].location} and {rival.location}"
                raise InputError(f"{cause}. Give --subtrees only the file that is meant.", node.location)
            if nearest:
                path = Path(nearest[0].location.file)
                file = self._files.get(os.path.realpath(path)) or self._include(path, ())
                chosen[name] = next(tree for tree in file.trees if tree_id(tree) == name)
        return chosen


def is_call_tag(tag: str) -> bool:
    """Whether a tag calls a subtree, in any case of letters, as py_trees allows."""
    return tag.lower() in (CALL_TAG.lower(), FORMAT_3_CALL_TAG.lower())


def tree_id(tree: Element) -> str:
    """The ID of a <BehaviorTree>, a call or a node model, which may be empty."""
    return tree.attributes.get("ID", "")


def path_attribute(include: Element) -> str:
    """The attribute in which an include names its file."""
    for key in ("path", "src", "file"):
        if key in include.attributes:
            return key
    raise InputError(f'<{include.tag}> names no file. Add path="other.xml".', include.location)


def _holds_trees(path: Path) -> bool:
    """A folder may hold other XML, such as a ROS package's manifest."""
    content = read_bytes(path, LIMITS["bytes"])
    return b"<root" in content and (b"<BehaviorTree" in content or b"<TreeNodesModel" in content)


def _models_in(files: Iterable[XmlFile]) -> dict[str, Element]:
    parts = (part for file in files for part in file.parts("TreeNodesModel"))
    return {tree_id(model): model for part in parts for model in part.children}
