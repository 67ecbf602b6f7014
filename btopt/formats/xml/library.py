"""An XML file with all that it includes: the trees by ID, and the node models."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes
from btopt.formats.xml import markup
from btopt.formats.xml.dialects import dialect_of, is_include
from btopt.formats.xml.markup import Element

LIMITS = {"bytes": 16 << 20, "tags": 100_000, "attributes and entities": 300_000}
MAX_FILES = 500


@dataclass(eq=False)
class XmlFile:
    path: Path
    content: bytes
    root: Element
    includes: list[tuple[Element, "XmlFile"]] = field(default_factory=list)

    @property
    def trees(self) -> list[Element]:
        return [part for part in self.root.children if part.tag == "BehaviorTree"]

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> bytes:
        """The content with each (start, end, text) put in, and its byte-order mark kept."""
        text, pieces, done = self.root.text, [], 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [text[done:start], new]
            done = end
        return self.content.removesuffix(text.encode()) + "".join([*pieces, text[done:]]).encode()


class Library:
    def __init__(self, path: Path, models: Iterable[Path], contents: Mapping[Path, bytes]) -> None:
        """`contents` stands in for the disk, for the files that it has."""
        self._contents = contents
        self._totals: Counter[str] = Counter()
        self._files: dict[str, XmlFile] = {}
        self.trees: dict[str, Element] = {}
        self.missing: list[tuple[Location, str]] = []
        self.main_file = self._include(path, ())
        self.files = list(self._files.values())
        self.dialect = dialect_of(file.root for file in self.files)
        self.models: dict[str, Element] = {}
        for file in [*reversed(self.files), *map(self._read, models)]:
            for part in file.root.children:
                if part.tag == "TreeNodesModel":
                    self.models |= {model.attributes.get("ID", ""): model for model in part.children}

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
            for element, included in file.includes:
                key, here = path_attribute(element), places[file].parent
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
        root = markup.parse(decode(content, path), str(path))
        if root.tag != "root":
            fix = 'Put the tree in <root BTCPP_format="4"><BehaviorTree ID="Main">.'
            raise InputError(f"the top element is <{root.tag}>, not <root>. {fix}", root.location)
        return XmlFile(path, content, root)

    def _include(self, path: Path, callers: tuple[XmlFile, ...]) -> XmlFile:
        file = self._files[os.path.realpath(path)] = self._read(path)
        chain = (*callers, file)
        for element in filter(is_include, file.root.children):
            target = element.attributes[path_attribute(element)]
            included = path.parent / target.replace("\\", "/")
            if "ros_pkg" in element.attributes or not os.path.isfile(included):
                self.missing.append((element.location, target))
                continue
            known = self._files.get(os.path.realpath(included))
            if known in chain:
                cycle = " -> ".join(link.path.name for link in (*chain[chain.index(known) :], known))
                raise InputError(f"files include each other: {cycle}. Remove one include.", element.location)
            if not known and len(self._files) >= MAX_FILES:
                raise InputError(f"includes are over the limit of {MAX_FILES} files.", element.location)
            file.includes.append((element, known or self._include(included, chain)))
        self.trees |= {tree_id(tree): tree for tree in file.trees}
        return file


def tree_id(tree: Element) -> str:
    return tree.attributes.get("ID", "")


def path_attribute(include: Element) -> str:
    for key in ("path", "src", "file"):
        if key in include.attributes:
            return key
    raise InputError(f'<{include.tag}> names no file. Add path="other.xml".', include.location)
