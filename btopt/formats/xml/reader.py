"""XML elements to the tree model."""

import re
from collections.abc import Mapping
from functools import lru_cache

from btopt.errors import InputError, Location
from btopt.expressions.parser import Script, parse_script
from btopt.expressions.syntax import Expression, Name
from btopt.formats.document import MAX_DEPTH, MAX_NODES
from btopt.formats.xml import dialects
from btopt.formats.xml.blackboard import BlackboardScope, key_in, literal
from btopt.formats.xml.dialects import FORMAT_3_SPELLINGS, LONG_FORMS, TEST_ATTRIBUTES, Dialect
from btopt.formats.xml.library import Library, tree_id
from btopt.formats.xml.markup import Element
from btopt.tree.nodes import GUARD_ATTRIBUTES, Kind, Node, Position, Tree, selector, sequence

_SHARING = ("_autoremap", "__autoremap", "__shared_blackboard")
_ASSIGNED = re.compile(r"\b(\w++)\s*+[-+*/:]?=(?!=)")
_parsed = lru_cache(maxsize=4096)(parse_script)


class Reader:
    def __init__(self, library: Library, kinds: Mapping[str, Kind]) -> None:
        self.library, self.kinds, self.dialect = library, kinds, library.dialect
        self.ambiguous: dict[tuple[Location, str], None] = {}
        self.faults: list[InputError] = []
        self._extents: dict[Element, tuple[int, int]] = {}

    def trees(self, definitions: list[Element]) -> list[Tree]:
        if sum(self._extent(definition, (), 0)[0] for definition in definitions) > MAX_NODES:
            message = f"with its subtrees expanded, the tree is over the limit of {MAX_NODES:,} nodes."
            raise InputError(message, definitions[0].location)
        return [
            Tree(self._body(d, BlackboardScope(), ()), self.dialect.engine, tree_id(d)) for d in definitions
        ]

    def callee(self, element: Element) -> str | None:
        """The ID of the tree that the element calls, if it is a call."""
        tag = element.tag
        if tag in ("SubTree", "SubTreePlus") or (
            self.dialect is Dialect.PY_TREES and tag.lower() in ("subtree", "subtreeplus")
        ):
            return element.attributes.get("ID", "")
        model = self.library.models.get(tag)
        return tag if model and model.tag == "SubTree" and not element.children else None

    def scope_of(self, call: Node, caller: BlackboardScope) -> BlackboardScope:
        """The blackboard of the tree that `call` calls."""
        if self.dialect is Dialect.PY_TREES:
            return caller  # Only our Guard holds a script there, and it reads the root's keys.
        ports: dict[str, Expression] = {}
        for port, value in (*self.default_ports(call).items(), *call.ports):
            if port in _SHARING:
                continue
            if (key := key_in(port, value)) is not None:
                ports[port] = caller.resolve(key)
            elif port in self._assigned_in(call.type):
                ports[port] = Name(f"{call.type}/{port}")
            else:
                ports[port] = literal(value)
        return BlackboardScope(caller, call.type, ports, _shares_keys(call))

    def default_ports(self, call: Node) -> dict[str, str]:
        """What the subtree's model gives to the ports that the call leaves out."""
        model = None if _shares_keys(call) else self.library.models.get(call.type)
        declared = [port.attributes for port in model.children] if model else []
        defaults = {port.get("name", ""): port.get("default", "") for port in declared}
        return {name: value for name, value in defaults.items() if name and value and not call.port(name)}

    def _assigned_in(self, tree: str) -> set[str]:
        """The keys that a tree's scripts may assign: a literal passed for one does not stay constant."""
        if not (definition := self.library.trees.get(tree)):
            return set()
        settings = [item for element in definition.descendants() for item in element.attributes.items()]
        outputs = {value.strip("{}") for key, value in settings if key == "output_key"}
        return outputs.union(*(_ASSIGNED.findall(value) for _, value in settings))

    def _extent(self, definition: Element, callers: tuple[Element, ...], above: int) -> tuple[int, int]:
        """A tree's size and depth once expanded, found without expanding it."""
        if definition in callers:
            cycle = " -> ".join(map(tree_id, (*callers[callers.index(definition) :], definition)))
            raise InputError(f"subtrees call each other: {cycle}. Remove one call.", callers[-1].location)
        size, depth = self._extents.get(definition, (0, 0))
        stack = [] if size or above > MAX_DEPTH else [(child, 1) for child in definition.children]
        while stack:
            element, level = stack.pop()
            stack += [(child, level + 1) for child in element.children]
            below = (0, 0)
            if (callee := self.callee(element)) is not None and callee in self.library.trees:
                below = self._extent(self.library.trees[callee], (*callers, definition), above + level)
            size, depth = size + 1 + below[0], max(depth, level + below[1])
        if above + depth > MAX_DEPTH:
            message = f"nodes and subtrees nest over the limit of {MAX_DEPTH} deep. Flatten them."
            raise InputError(message, definition.location)
        self._extents[definition] = size, depth
        return size, depth

    def _body(self, definition: Element, scope: BlackboardScope, position: Position) -> Node:
        if len(definition.children) == 1:
            return self._node(definition.children[0], scope, position)
        self._check_count(definition, f"the tree '{tree_id(definition)}'", 1, 1)
        return self._node(definition, scope, position)

    def _node(self, element: Element, scope: BlackboardScope, position: Position) -> Node:
        if self.callee(element) is None:
            children = [self._node(c, scope, (*position, i)) for i, c in enumerate(element.children)]
            return self.read(element, scope, position, tuple(children))
        call = self.read(element, scope, position)
        if not (definition := self.library.trees.get(call.type)):
            return call
        return call.with_children([self._body(definition, self.scope_of(call, scope), (*position, 0))])

    def read(
        self, element: Element, scope: BlackboardScope, position: Position, children: tuple[Node, ...] = ()
    ) -> Node:
        """What one element means in `scope`."""
        ports = dict(element.attributes)
        name = ports.pop("name", "")
        kind, node_type, builtin = self._identify(element, ports)
        memory = False
        if kind in (Kind.SELECTOR, Kind.SEQUENCE) and builtin:
            if self.dialect is Dialect.PY_TREES:
                memory = ports.pop("memory", "true").lower() == "true"
            else:
                memory = not builtin.startswith("Reactive")
        elif kind in (Kind.SELECTOR, Kind.SEQUENCE):
            make = selector if kind is Kind.SELECTOR else sequence
            builtin = make(self.dialect.engine, (), memory=False).builtin
        if builtin or kind in (Kind.ACTION, Kind.CONDITION):
            self._check_count(element, f"'{node_type}'", *self._child_counts(kind, builtin))
        test, guards, writes = self._take_scripts(element, builtin, ports, scope)
        settings = tuple((self._canonical(builtin, ports, scope) if builtin else ports).items())
        return Node(
            kind, node_type, name, settings, children, builtin, memory, test, guards, writes,
            position, element.location,
        )  # fmt: skip

    def _identify(self, element: Element, ports: dict[str, str]) -> tuple[Kind, str, str]:
        """The element's kind, type and built-in meaning. An ID that gives the type is taken from `ports`."""
        tag = node_type = element.tag
        if (callee := self.callee(element)) is not None:
            ports.pop("ID", None)
            return Kind.SUBTREE, callee, "SubTree"
        kind = None
        if self.dialect is Dialect.PY_TREES:
            builtin = dialects.PY_TREES_TAGS.get(tag.lower(), "")
            is_ours = tag == "Guard" and "code" in ports
            if builtin and tag not in self.kinds and (builtin != "Guard" or is_ours):
                kind = dialects.PY_TREES_NODES[builtin]
                if element.children or kind is not Kind.DECORATOR:
                    return kind, tag, builtin
            kind = None
        else:
            if tag in LONG_FORMS and "ID" in ports:
                kind, node_type = LONG_FORMS[tag], ports.pop("ID")
            builtin = FORMAT_3_SPELLINGS.get(node_type, node_type)
            if builtin in dialects.BTCPP_NODES:
                return dialects.BTCPP_NODES[builtin], node_type, builtin
        if kind is None and (model := self.library.models.get(node_type)):
            kind = LONG_FORMS.get(model.tag)
        has_children = element.children or tag == "BehaviorTree"
        return self.kinds.get(node_type, Kind.UNKNOWN if has_children else kind or Kind.LEAF), node_type, ""

    def _child_counts(self, kind: Kind, builtin: str) -> tuple[int, int]:
        if kind in (Kind.SELECTOR, Kind.SEQUENCE, Kind.PARALLEL):
            return int(self.dialect is not Dialect.PY_TREES), MAX_NODES
        if builtin.startswith("Switch"):
            return int(builtin[-1]) + 1, int(builtin[-1]) + 1
        if kind is Kind.CONDITIONAL:
            return 2, MAX_NODES if builtin == "TryCatch" else 3
        return (1, 1) if kind is Kind.DECORATOR else (0, 0)

    def _check_count(self, element: Element, what: str, least: int, most: int) -> None:
        if not least <= (count := len(element.children)) <= most:
            wanted = (
                f"at least {least}" if count < least < most else f"at most {most}" if least < most else most
            )
            fix = "Add one." if count < least else "Put them in a Sequence." if most else "Move them out."
            message = f"{what} has {count} child nodes, and takes {wanted}. {fix}"
            self.faults.append(InputError(message, element.location))

    def _take_scripts(
        self, element: Element, builtin: str, ports: dict[str, str], scope: BlackboardScope
    ) -> tuple[Expression | None, tuple[tuple[str, Expression], ...], tuple[str, ...]]:
        """The node's test, guards and writes. The scripts that these stand for are taken from `ports`."""
        if not ports and builtin not in TEST_ATTRIBUTES:
            return None, (), ()
        test, guards = None, []
        written: list[str] = []
        own = "code" if builtin == "Script" else TEST_ATTRIBUTES.get(builtin)
        common = () if self.dialect is Dialect.PY_TREES else (*GUARD_ATTRIBUTES, *dialects.AFTER_ATTRIBUTES)
        for key in (own, *common):
            if key is None or (key != own and not ports.get(key)):
                continue
            if not (script := self._script(ports.get(key, ""), key, element.location)):
                continue
            written += script.assigns
            if key in GUARD_ATTRIBUTES:
                guards.append((key, scope.to_root(script.value)))
                del ports[key]
            elif key == own and builtin != "Script" and not script.assigns:
                test = scope.to_root(script.value)
                del ports[key]
        if builtin in ("SetBlackboard", "UnsetBlackboard"):
            written.append(ports.get("output_key", ports.get("key", "")).strip("{}"))
        targets = map(scope.resolve, filter(None, written))
        return test, tuple(guards), tuple(dict.fromkeys(t.id for t in targets if isinstance(t, Name)))

    def _script(self, text: str, attribute: str, location: Location) -> Script | None:
        if attribute in ("code", "if") and key_in(attribute, text) is not None:
            return None  # The script itself comes from the blackboard.
        try:
            script = _parsed(text)
        except InputError as error:
            cause = error.message if text.strip() else f"'{attribute}' is missing. Give it a script."
            self.faults.append(InputError(cause, location))
            return None
        if script.ambiguous and self.dialect is not Dialect.PY_TREES:
            self.ambiguous[location, text] = None
        return script

    def _canonical(self, builtin: str, ports: dict[str, str], scope: BlackboardScope) -> dict[str, str]:
        """A built-in node's ports, as the model spells them."""
        if builtin.startswith("Switch"):
            return {key: scope.port_to_root(key, value) for key, value in ports.items()}
        if self.dialect is not Dialect.PY_TREES:
            spellings = FORMAT_3_SPELLINGS if builtin == "Parallel" else {}
            return {spellings.get(key, key): value for key, value in ports.items()}
        if builtin == "Parallel":
            on_all = ports.get("policy") == "success_on_all"
            policy = "SuccessOnAll" if on_all else "SuccessOnOne"
            return ports | {"policy": policy, "synchronise": str(on_all).lower()}
        return {key: value.upper() if key in ("status", "policy") else value for key, value in ports.items()}


def _shares_keys(call: Node) -> bool:
    return any(call.port(key).lower() in ("true", "1") for key in _SHARING)
