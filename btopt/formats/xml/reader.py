"""XML elements to the tree model."""

from collections.abc import Mapping
from functools import cache

from btopt.errors import InputError
from btopt.expressions.parser import Script
from btopt.expressions.syntax import Expression, Name
from btopt.formats.document import MAX_NODES
from btopt.formats.xml.blackboard import BlackboardScope, key_in
from btopt.formats.xml.calls import INPUT_TAG, SubtreeCalls, parsed, port_defaults
from btopt.formats.xml.dialects import (
    CALL_TAG,
    FORMAT_3_SPELLINGS,
    LONG_FORMS,
    PY_TREES_SPECS,
    btcpp_spec,
    type_of,
)
from btopt.formats.xml.library import Library, tree_id
from btopt.formats.xml.markup import Element
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import GUARD_ATTRIBUTES, Kind, Node, Position, Tree, selector, sequence
from btopt.tree.specs import CUSTOM, SPECS, NodeSpec


class Reader:
    """Reads the trees of a library. It reads whatever it is given, and `checks` says what is wrong."""

    def __init__(self, library: Library, kinds: Mapping[str, Kind]) -> None:
        self.library = library
        self.kinds = kinds
        self.dialect = library.dialect
        self.calls = SubtreeCalls(library)
        self.identify = cache(self._identify)
        self._instances: list[tuple[Element, BlackboardScope]] = []
        self.instances: dict[Element, list[tuple[Element, BlackboardScope]]] = {}
        """For each tree that was read, its nodes and its subtrees' nodes in order, each with its scope."""

    def trees(self, definitions: list[Element]) -> list[Tree]:
        """The trees, with their subtree calls expanded."""
        if sum(self.calls.extent(definition)[0] for definition in definitions) > MAX_NODES:
            message = f"with its subtrees expanded, the tree is over the limit of {MAX_NODES:,} nodes."
            raise InputError(message, definitions[0].location)
        trees = []
        for definition in definitions:
            self._instances = self.instances[definition] = []
            root = self._body(definition, BlackboardScope(), ())
            trees.append(Tree(root, self.dialect.engine, tree_id(definition)))
        return trees

    def _body(self, definition: Element, scope: BlackboardScope, position: Position) -> Node:
        return self._node(
            definition.children[0] if len(definition.children) == 1 else definition, scope, position
        )

    def _node(self, element: Element, scope: BlackboardScope, position: Position) -> Node:
        self._instances.append((element, scope))
        if self.calls.callee(element) is None:
            children = [self._node(c, scope, (*position, i)) for i, c in enumerate(element.children)]
            return self.read(element, scope, position, tuple(children))
        call = self.read(element, scope, position)
        if not (definition := self.calls.called(element)):
            return call
        inside = self.calls.scope_of(element, call, scope)
        return call.with_children([self._body(definition, inside, (*position, 0))])

    def read(
        self, element: Element, scope: BlackboardScope, position: Position, children: tuple[Node, ...] = ()
    ) -> Node:
        """The node that one element is in `scope`."""
        kind, node_type, spec = self.identify(element)
        ports = dict(element.attributes)
        name = ports.pop("name", "")
        if kind is Kind.SUBTREE or element.tag in LONG_FORMS:
            ports.pop("ID", None)
        memory = False
        builtin = spec.name
        if kind in (Kind.SELECTOR, Kind.SEQUENCE):
            if spec is CUSTOM:
                make = selector if kind is Kind.SELECTOR else sequence
                builtin = make(self.dialect.engine, (), memory=False).builtin
            elif self.dialect is Dialect.PY_TREES:
                memory = ports.pop("memory", "true").lower() == "true"
            else:
                memory = not spec.rechecks
        test, guards = self._take_tests(element, spec, ports, scope)
        written = tuple((self._respelled(spec, ports) | self.former_ports(element, spec)).items())
        resolved = self._resolved(element, spec, dict(written), scope)
        return Node(
            kind,
            node_type,
            name,
            ports=resolved,
            children=children,
            builtin=builtin,
            memory=memory,
            test=test,
            guards=guards,
            writes=_in_root_names(self.calls.written_by(element), scope),
            origin=position,
            location=element.location,
            inputs=_in_root_names(self.calls.declared_keys(element, (INPUT_TAG,)), scope),
            written_ports=() if written == resolved else written,
        )

    def _identify(self, element: Element) -> tuple[Kind, str, NodeSpec]:
        """An element's kind, its type, and the spec of the built-in node that it is."""
        if (callee := self.calls.callee(element)) is not None:
            return Kind.SUBTREE, callee, SPECS[CALL_TAG]
        is_py_trees = self.dialect is Dialect.PY_TREES
        node_type = element.tag if is_py_trees else type_of(element)
        spec = PY_TREES_SPECS.get(node_type.lower(), CUSTOM) if is_py_trees else btcpp_spec(element)
        if spec is not CUSTOM and not self._is_namesake(element, node_type, spec):
            return spec.kind, node_type, spec
        model = self.library.models.get(node_type)
        kind = LONG_FORMS.get(
            element.tag if node_type != element.tag else model.tag if model else "", Kind.LEAF
        )
        if element.children or element.tag == "BehaviorTree":
            kind = Kind.UNKNOWN
        return self.kinds.get(node_type, kind), node_type, CUSTOM

    def former_ports(self, element: Element, spec: NodeSpec) -> dict[str, str]:
        """The ports that a node did not always have, each with the value that gives its earlier behaviour."""
        unset = [port for port in spec.ports if port.formerly and port.name not in element.attributes]
        if not unset:
            return {}
        model = self.library.models.get(spec.name)
        current = port_defaults(model) if model else spec.ports_in(self.dialect)
        return {port.name: port.formerly for port in unset if port.name not in current}

    def _is_namesake(self, element: Element, node_type: str, spec: NodeSpec) -> bool:
        """Whether a node is the user's own, though it has the name of a built-in one."""
        is_reserved = self.dialect in spec.dialects and not spec.provider
        if is_reserved and self.dialect is not Dialect.PY_TREES:
            return False
        if node_type in self.kinds:
            return True
        if is_reserved:
            return spec.kind is Kind.DECORATOR and not element.children
        if spec.child_counts(self.dialect)[0]:
            return not element.children or node_type in self.library.trees
        return any(port.required and port.name not in element.attributes for port in spec.ports)

    def _take_tests(
        self, element: Element, spec: NodeSpec, ports: dict[str, str], scope: BlackboardScope
    ) -> tuple[Expression | None, tuple[tuple[str, Expression], ...]]:
        """The node's test and guards. The scripts that these stand for are taken from `ports`."""
        scripts = self.calls.scripts_of(element)
        guards = tuple((key, scope.to_root(scripts[key].value)) for key in GUARD_ATTRIBUTES if key in scripts)
        for key, _ in guards:
            del ports[key]
        own = parsed(ports[spec.test_port]) if spec.test_port in ports else None
        if not isinstance(own, Script) or own.assigns:
            return None, guards
        del ports[spec.test_port]
        return scope.to_root(own.value), guards

    def _respelled(self, spec: NodeSpec, ports: dict[str, str]) -> dict[str, str]:
        """A built-in node's ports, as the model spells them."""
        if self.dialect is not Dialect.PY_TREES:
            spellings = FORMAT_3_SPELLINGS if spec.kind is Kind.PARALLEL else {}
            return {spellings.get(key, key): value for key, value in ports.items()}
        if spec.kind is Kind.PARALLEL:
            on_all = ports.get("policy") == "success_on_all"
            policy = "SuccessOnAll" if on_all else "SuccessOnOne"
            return ports | {"policy": policy, "synchronise": str(on_all).lower()}
        capitals = ("status", "policy") if spec.kind is Kind.DECORATOR else ()
        return {key: value.upper() if key in capitals else value for key, value in ports.items()}

    def _resolved(
        self, element: Element, spec: NodeSpec, ports: dict[str, str], scope: BlackboardScope
    ) -> tuple[tuple[str, str], ...]:
        """The ports in the root blackboard's names, with the constants of calls filled in."""
        if spec.kind is Kind.SUBTREE:
            remapped = [port for port in ports if self.calls.remaps_by_name(element, port)]
            ports = ports | {port: f"{{{ports[port]}}}" for port in remapped}
        elif spec is CUSTOM and scope.parent:
            # A default that points to a key differs from call to call, as a port that is written does.
            for port, value in port_defaults(self.library.models.get(type_of(element))).items():
                if key_in(port, value) and scope.port_to_root(port, value) != value:
                    ports.setdefault(port, value)
        return tuple((port, scope.port_to_root(port, value, spec)) for port, value in ports.items())


def _in_root_names(keys: list[str], scope: BlackboardScope) -> tuple[str, ...]:
    meanings = map(scope.resolve, keys)
    return tuple(dict.fromkeys(meaning.id for meaning in meanings if isinstance(meaning, Name)))
