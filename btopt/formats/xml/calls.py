"""Calls of subtrees: which tree a call runs, how large that makes a tree, and the blackboard that it gets."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache

from btopt.errors import InputError
from btopt.expressions.parser import Script, parse_script
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Apply, Expression, Literal, Name, walk
from btopt.formats.document import MAX_DEPTH
from btopt.formats.xml.blackboard import BlackboardScope, key_in
from btopt.formats.xml.dialects import (
    CALL_TAG,
    FORMAT_3_CALL_TAG,
    SCRIPT_ATTRIBUTES,
    SHARING_ATTRIBUTES,
    btcpp_spec,
    type_of,
)
from btopt.formats.xml.library import Library, is_call_tag, tree_id
from btopt.formats.xml.markup import Element
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import TRUE_WORDS, Node
from btopt.tree.specs import CUSTOM

INPUT_TAG = "input_port"
OUTPUT_TAGS = ("output_port", "inout_port")
PORT_TAGS = (INPUT_TAG, *OUTPUT_TAGS)

_KEY = re.compile(r"(?!(?i:true|false)$)[^\W\d]\w*")
_ENUM_MEMBER = re.compile(r"k?[A-Z]\w*")
_COPY_SUFFIX = re.compile(r"_[0-9]+$")


class SubtreeCalls:
    """The rules by which the trees of a library call each other."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.dialect = library.dialect
        self.scripts_of = cache(self._scripts_of)
        self._extents: dict[Element, tuple[int, int]] = {}
        self._keys: dict[tuple[Element, bool], set[str]] = {}

    def callee(self, element: Element) -> str | None:
        """The ID of the tree that the element calls, if it is a call."""
        tag = element.tag
        if tag in (CALL_TAG, FORMAT_3_CALL_TAG) or (self.dialect is Dialect.PY_TREES and is_call_tag(tag)):
            return element.attributes.get("ID", "")
        model = self.library.models.get(tag)
        return tag if model and model.tag == CALL_TAG and not element.children else None

    def called(self, element: Element) -> Element | None:
        """The tree that the element calls, if it calls one that is defined."""
        return None if (name := self.callee(element)) is None else self.library.trees.get(name)

    def extent(
        self, definition: Element, callers: tuple[Element, ...] = (), above: int = 0
    ) -> tuple[int, int]:
        """A tree's size and depth once expanded, found without expanding it."""
        if definition in callers:
            cycle = " -> ".join(map(tree_id, (*callers[callers.index(definition) :], definition)))
            raise InputError(f"subtrees call each other: {cycle}. Remove one call.", callers[-1].location)
        size, depth = self._extents.get(definition, (0, 0))
        stack = [] if size or above > MAX_DEPTH else [(child, 1) for child in definition.children]
        while stack:
            element, level = stack.pop()
            stack += [(child, level + 1) for child in element.children]
            called = self.called(element)
            below = self.extent(called, (*callers, definition), above + level) if called else (0, 0)
            size += 1 + below[0]
            depth = max(depth, level + below[1])
        if above + depth > MAX_DEPTH:
            message = f"nodes and subtrees nest over the limit of {MAX_DEPTH} deep. Flatten them."
            raise InputError(message, definition.location)
        self._extents[definition] = size, depth
        return size, depth

    def shares_keys(self, call: Element) -> bool:
        """Whether a call gives its subtree all the keys of the caller."""
        attribute = SHARING_ATTRIBUTES.get((self.dialect, call.tag), "")
        return call.attributes.get(attribute, "").lower() in TRUE_WORDS

    def remaps_by_name(self, call: Element, port: str) -> bool:
        """Whether a call's port names a key with no braces, as in format 3's plain SubTree."""
        if self.dialect is not Dialect.BTCPP_3 or call.tag == FORMAT_3_CALL_TAG or port.startswith("_"):
            return False
        return not self.library.is_unversioned or (self.words_are_keys and (call, port) in self.bare_words)

    @cached_property
    def bare_words(self) -> dict[tuple[Element, str], str]:
        """In a file of unknown format, the calls' ports that are keys in format 3 and texts in format 4.

        There are none if any call has braces, which only format 4 reads there.
        """
        calls = [node for node in self._elements if node.tag == CALL_TAG and self.library.is_unversioned]
        ports = {(call, port): value for call in calls for port, value in call.attributes.items()}
        if any(key_in(port, value) for (_, port), value in ports.items()):
            return {}
        return {
            key: value
            for key, value in ports.items()
            if key[1] not in ("ID", "name") and _KEY.fullmatch(value)
        }

    @cached_property
    def words_are_keys(self) -> bool:
        """Whether one of the `bare_words` is seen to be a key: it is used as one, or joins two ports."""
        uses = {(self.callee(call), port, word) for (call, port), word in self.bare_words.items()}
        words = {word for _, _, word in uses}
        return len(words) < len(uses) or not words.isdisjoint(self._known_keys)

    def scope_of(self, element: Element, call: Node, caller: BlackboardScope) -> BlackboardScope:
        """The blackboard of the tree that `call`, which was read from `element`, calls."""
        shared = self.shares_keys(element)
        if shared and self.dialect is Dialect.BTCPP_3 and element.tag == CALL_TAG:
            return caller  # The engine ignores the call's ports.
        defaults = {
            port: caller.port_to_root(port, value) for port, value in self.default_ports(element).items()
        }
        ports: dict[str, Name | Literal] = {
            port: Name(key) if (key := key_in(port, value)) else Literal(value)
            for port, value in (defaults | dict(call.ports)).items()
            if not port.startswith("_")
        }
        owner = self._owner(call.type, ports)
        # A constant that the subtree overwrites is only the first value of a private key.
        written = self.keys_in(self.library.trees[call.type], only_written=True)
        ports = {
            port: Name(f"{owner}/{port}") if port in written and isinstance(value, Literal) else value
            for port, value in ports.items()
        }
        own_keys = self.keys_in(self.library.trees[call.type], only_written=False)
        return BlackboardScope(
            caller, owner, ports, shared=shared, own_keys=own_keys, enums=self.enums, dialect=self.dialect
        )

    def default_ports(self, call: Element) -> dict[str, str]:
        """The values of the ports that a call leaves out."""
        name = self.callee(call) or ""
        defaults = {}
        if self.dialect is Dialect.PY_TREES and name in self.library.trees:
            defaults = {
                key: value for key, value in self.library.trees[name].attributes.items() if key != "ID"
            }
        elif self.dialect is Dialect.BTCPP_4 or self.library.is_unversioned:
            defaults = {} if self.shares_keys(call) else port_defaults(self.library.engine_models.get(name))
        return {port: value for port, value in defaults.items() if value and port not in call.attributes}

    def _scripts_of(self, element: Element) -> dict[str, Script]:
        """The scripts of a BehaviorTree.CPP node that can be parsed, by attribute."""
        keys = (
            () if self.dialect is Dialect.PY_TREES else (btcpp_spec(element).script_port, *SCRIPT_ATTRIBUTES)
        )
        texts = ((key, element.attributes[key]) for key in keys if key in element.attributes)
        return {key: script for key, text in texts if isinstance(script := parsed(text), Script)}

    def written_by(self, element: Element) -> list[str]:
        """The keys that a node writes, by its scripts and by its output ports, as it names them."""
        keys = [key for script in self.scripts_of(element).values() for key in script.assigns]
        if value := element.attributes.get(port := btcpp_spec(element).written_port):
            keys.append(key_in(port, value) or value)
        return keys + self.declared_keys(element, OUTPUT_TAGS)

    def declared_keys(self, element: Element, tags: tuple[str, ...]) -> list[str]:
        """The keys that a node points to by the ports which its model declares with these tags."""
        model = self.library.models.get(self.callee(element) or type_of(element))
        if model is None or self.called(element):
            return []
        values = port_defaults(model, tags)
        values |= {port: element.attributes[port] for port in values.keys() & element.attributes}
        # Format 3 takes an output port's value for a key even without braces.
        is_bare_key = tags == OUTPUT_TAGS and self.dialect is Dialect.BTCPP_3
        return [
            key for port, value in values.items() if (key := key_in(port, value) or (is_bare_key and value))
        ]

    def keys_in(self, definition: Element, only_written: bool) -> set[str]:
        """The keys that a tree and its subtrees write, or also those that a custom node's port may write."""
        if (keys := self._keys.get((definition, only_written))) is not None:
            return keys
        keys = self._keys[definition, only_written] = set()
        for element in definition.descendants():
            keys.update(self.written_by(element))
            pointers = self._pointers(element)
            if called := self.called(element):
                inner = self.keys_in(called, only_written)
                keys.update(key for port, key in pointers.items() if port in inner)
                keys.update(inner - element.attributes.keys() if self.shares_keys(element) else ())
            elif not only_written and btcpp_spec(element) is CUSTOM:
                keys.update(pointers.values())
        return keys

    @cached_property
    def _known_keys(self) -> set[str]:
        """The keys that any node writes, or points to in braces."""
        pointers = (key_in(*port) for element in self._elements for port in element.attributes.items())
        return {*filter(None, pointers), *(key for node in self._elements for key in self.written_by(node))}

    @cached_property
    def enums(self) -> frozenset[str]:
        """The names in subtrees' scripts that can only be enum members, such as CLOSE in `foe == CLOSE`.

        The game registers these, and no file lists them. Each is capitalised, is only ever compared with a
        variable, and is nowhere used as a key.
        """
        calls = [element for element in self._elements if self.called(element)]
        subtrees = filter(None, {self.called(call) for call in calls})
        scripts = [
            s for tree in subtrees for node in tree.descendants() for s in self.scripts_of(node).values()
        ]
        keys = self._known_keys | {port for call in calls for port in call.attributes}
        keys |= {name for script in scripts for name in _read_as_values(script.value)}
        pairs = [pair for script in scripts for pair in map(compared_names, walk(script.value)) if pair]
        members = {name for pair in pairs for name in pair if _ENUM_MEMBER.fullmatch(name)} - keys
        return frozenset(name for pair in pairs if not members.issuperset(pair) for name in pair) & members

    @cached_property
    def _elements(self) -> list[Element]:
        return [node for file in self.library.files for tree in file.trees for node in tree.descendants()]

    def _pointers(self, element: Element) -> dict[str, str]:
        """The key that each port points to."""
        is_call = self.callee(element) is not None
        keys = {
            port: value if is_call and self.remaps_by_name(element, port) else key_in(port, value)
            for port, value in element.attributes.items()
        }
        return {port: key for port, key in keys.items() if key}

    def _owner(self, name: str, ports: dict[str, Name | Literal]) -> str:
        """A name that tells apart the calls of a tree with different arguments, and that a copy keeps."""
        original = _COPY_SUFFIX.sub("", name)
        name = original if original in self.library.trees else name
        passed = sorted(f"{port}={to_text(value)}" for port, value in ports.items() if value != Name(port))
        return f"{name}[{','.join(passed)}]" if passed else name


def port_defaults(model: Element | None, tags: tuple[str, ...] = PORT_TAGS) -> dict[str, str]:
    """The ports of a node model, each with its default, which is empty if it has none."""
    ports = [port.attributes for port in model.children if port.tag in tags] if model else []
    return {port["name"]: port.get("default", "") for port in ports if "name" in port}


@lru_cache(maxsize=4096)
def parsed(text: str) -> Script | str:
    """A script, or why it cannot be parsed."""
    try:
        return parse_script(text)
    except InputError as error:
        return error.message


def compared_names(expression: Expression) -> tuple[str, str] | None:
    """The two names of `a == b` or `a != b`."""
    match expression:
        case Apply("==" | "!=", (Name(left), Name(right))):
            return left, right
    return None


def _read_as_values(expression: Expression) -> Iterator[str]:
    """The names that are used in any other way than in `compared_names`."""
    if isinstance(expression, Name):
        yield expression.id
    elif isinstance(expression, Apply) and not compared_names(expression):
        for operand in expression.operands:
            yield from _read_as_values(operand)
