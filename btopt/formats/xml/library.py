"""An XML file with all that it includes or that is registered beside it: the trees and the node models."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes
from btopt.formats.document import LoadOptions
from btopt.formats.xml import markup
from btopt.formats.xml.checks.objections import Objection
from btopt.formats.xml.dialects import CALL_TAG, MODELS_TAG, TREE_TAG, dialect_of, is_call_tag, is_include
from btopt.formats.xml.markup import Element, TextEdit
from btopt.formats.xml.registry import Registry
from btopt.tree.declared import declared_kinds
from btopt.tree.kinds import Dialect

LIMITS = {"bytes": 16 << 20, "tags": 100_000, "attributes and entities": 300_000}
MAX_FILES = 500
_FORMATS = {3: Dialect.BTCPP_3, 4: Dialect.BTCPP_4}
_REPORT_SUFFIXES = (".json", ".html", ".svg", ".dot", ".npz")
"""Those of the files that are saved beside a tree."""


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
        return self.parts(TREE_TAG)

    def edited(self, edits: Iterable[TextEdit]) -> bytes:
        """The content with the edits made, and its byte-order mark kept."""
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
        self._parsed: dict[str, XmlFile] = {}
        self.files: list[XmlFile] = []
        """The main file, and those that it includes or takes a registered tree from."""
        self._loaded: list[XmlFile] = []
        """The same in the engine's order, in which a file comes after those that it includes."""
        self.missing: list[Element] = []
        """The includes that lead to no file."""
        self.main_file = self._include(self._read(path))
        own = self._loaded.copy()
        depths = {file: depth for source in options.subtrees for file, depth in self._offered_in(source)}
        depths.pop(self.main_file, None)
        chosen = self._register(depths) if depths else {}

        found = _FORMATS.get(options.btcpp or 0) or dialect_of([file.root for file in self.files])
        self.is_unversioned = found is None
        """Whether nothing says if the files are for BehaviorTree.CPP 3 or 4."""
        self.dialect = found or Dialect.BTCPP_3
        self.included = _trees_kept(own, found)
        """The trees of the main file and its includes."""
        self.registered = set(_trees_in(file for file in self.files if file in depths or file not in own))
        """The trees of files that the game registers. Other trees may call them, so they stay as they are."""
        self.engine_models = _models_in([*depths, *_by_last_reading([*self._loaded, self.main_file])])
        """The node models that the engine sees."""
        self.registry = Registry(
            self.dialect,
            trees=_by_id(_trees_in(depths)) | _trees_kept(self._loaded, found) | chosen | self.included,
            models=self.engine_models | _models_in(map(self._read, options.models)),
            kinds=declared_kinds(options.kinds, self.dialect.engine),
        )
        self.inputs = tuple(file.path for file in dict.fromkeys([*self.files, *self._parsed.values()]))

    def copied_to(self, folder: Path) -> dict[Path, bytes]:
        """Every file, placed inside `folder`, with the includes that this would break redirected."""
        home = os.path.abspath(self.main_file.path.parent)
        wanted = {file: Path(os.path.abspath(file.path)) for file in self.files}
        places = {file: path.relative_to(home) for file, path in wanted.items() if path.is_relative_to(home)}
        for file in self.files[1:]:
            if file not in places or places[file].parts[0].lower().endswith(_REPORT_SUFFIXES):
                options = (Path(f"included{number or ''}", file.path.name) for number in count())
                places[file] = next(place for place in options if place not in places.values())
        copies = {}
        for file in self.files:
            edits = []
            here = places[file].parent
            for element, included in file.includes:
                if Path(os.path.normpath(here / included_path(element))) != places[included]:
                    target = Path(os.path.relpath(places[included], here)).as_posix()
                    edits.append(element.with_attribute(_path_attribute(element), target))
            copies[folder / places[file]] = file.edited(edits)
        return copies

    def _read(self, path: Path) -> XmlFile:
        if known := self._parsed.get(key := os.path.realpath(path)):
            return known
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
        self._parsed[key] = XmlFile(path, content, root, misplaced)
        return self._parsed[key]

    def _include(self, file: XmlFile, callers: tuple[XmlFile, ...] = ()) -> XmlFile:
        if file in self.files:
            return file
        self.files.append(file)
        chain = (*callers, file)
        for element in filter(is_include, file.root.children):
            path = file.path.parent / included_path(element).replace("\\", "/")
            if "ros_pkg" in element.attributes or not os.path.isfile(path):
                self.missing.append(element)
                continue
            if (included := self._read(path)) in chain:
                cycle = " -> ".join(link.path.name for link in (*chain[chain.index(included) :], included))
                raise InputError(f"files include each other: {cycle}. Remove one include.", element.location)
            if len(self.files) >= MAX_FILES and included not in self.files:
                raise InputError(f"includes are over the limit of {MAX_FILES} files.", element.location)
            file.includes.append((element, self._include(included, chain)))
        self._loaded.append(file)
        return file

    def _offered_in(self, source: Path) -> Iterator[tuple[XmlFile, int]]:
        """A file, or the tree files in and below a folder, each with how deep it lies."""
        if not source.is_dir():
            yield self._read(source), 0
            return
        outputs = {report.parent for report in source.glob("*/**/report.html")}
        for path in sorted(source.rglob("*.[xX][mM][lL]")):
            if path.is_file() and outputs.isdisjoint(path.parents) and _holds_trees(path):
                yield self._read(path), len(path.relative_to(source).parts)

    def _register(self, depths: dict[XmlFile, int]) -> dict[str, Element]:
        """Load the offered trees that are called and not included, each from its least deep file."""
        chosen = {}
        settled = set(_by_id(_trees_in(self._loaded)))
        # More nodes come as files are loaded.
        for node in (node for file in self._loaded for tree in file.trees for node in tree.descendants()):
            if not is_call_tag(node.tag) or (name := node.id) in settled:
                continue
            settled.add(name)
            found = {tree: file for file in depths for tree in file.trees if tree.id == name}
            if not found:
                continue
            chosen[name] = best = min(found, key=lambda tree: depths[found[tree]])
            for rival, file in found.items():
                if depths[file] == depths[found[best]] and rival.content != best.content:
                    cause = f"the subtree '{name}' is defined both at {best.location} and {rival.location}"
                    raise InputError(f"{cause}. Give --subtrees only the file that is meant.", node.location)
            self._include(found[best])
        return chosen


def included_path(include: Element) -> str:
    """The path that an include names, as it is written."""
    return include.attributes[_path_attribute(include)]


def _path_attribute(include: Element) -> str:
    for key in ("path", "src", "file"):
        if key in include.attributes:
            return key
    raise InputError(f'<{include.tag}> names no file. Add path="other.xml".', include.location)


def _holds_trees(path: Path) -> bool:
    """A folder may hold other XML, such as a ROS package's manifest."""
    content = read_bytes(path, LIMITS["bytes"])
    return b"<root" in content and (b"<BehaviorTree" in content or b"<TreeNodesModel" in content)


def _trees_in(files: Iterable[XmlFile]) -> list[Element]:
    return [tree for file in files for tree in file.trees]


def _by_last_reading(files: list[XmlFile]) -> list[XmlFile]:
    """The files in the order in which the engine last reads each. It reads one again at every include."""
    backwards: dict[XmlFile, None] = {}
    pending = files.copy()
    while pending:
        if (file := pending.pop()) not in backwards:
            backwards[file] = None
            pending += [included for _, included in file.includes]
    return list(reversed(backwards))


def _trees_kept(files: list[XmlFile], dialect: Dialect | None) -> dict[str, Element]:
    """Of two trees with one ID, format 3 keeps the first that it reads, and format 4 the last."""
    is_first = dialect is Dialect.BTCPP_3
    return _by_id(reversed(_trees_in(files)) if is_first else _trees_in(_by_last_reading(files)))


def _models_in(files: Iterable[XmlFile]) -> dict[str, Element]:
    """The last model of each node. That of a subtree also has the ports of its earlier ones."""
    models: dict[str, Element] = {}
    for model in (model for file in files for part in file.parts(MODELS_TAG) for model in part.children):
        earlier = models[model.id].children if model.id in models and model.tag == CALL_TAG else []
        models[model.id] = replace(model, children=earlier + model.children) if earlier else model
    return models


def _by_id(elements: Iterable[Element]) -> dict[str, Element]:
    return {element.id: element for element in elements}
