"""All that is wrong with a tree's files, as the engine that they are for would find it.

BehaviorTree.CPP verifies the shape of every tree that it reads. It looks at ports and scripts only in the
trees that it creates, which are the main one and those that this calls.
"""

from collections.abc import Iterator

from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Literal, Name
from btopt.formats.document import Defect
from btopt.formats.xml.blackboard import BlackboardScope, key_in
from btopt.formats.xml.checks import ports, scripts, structure
from btopt.formats.xml.checks.objections import V3, V4, V4_10, VERSIONS, Objection
from btopt.formats.xml.library import path_attribute
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.nodes import GUARD_ATTRIBUTES
from btopt.tree.specs import CUSTOM, PortType

_NUMBERS = (PortType.INTEGER, PortType.UNSIGNED)


def faults_in(definition: Element, reader: Reader) -> list[InputError]:
    """The defects that leave a tree, which `reader` has read, with no meaning."""
    elements = dict.fromkeys(element for element, _ in reader.instances[definition])
    trees = dict.fromkeys([definition, *filter(None, map(reader.calls.called, elements))])
    objections = [
        found
        for element in elements
        for found in scripts.in_spelling(element, reader.identify(element)[2], reader.dialect)
    ]
    objections += [found for tree in trees for found in structure.in_tree(tree, reader)]
    faults = [InputError(found.cause, found.location) for found in objections if found.is_fault]
    return faults + [InputError(found.message, found.location) for found in _in_doubt(definition, reader)]


def defects_in(reader: Reader, main: Element | None) -> list[Defect]:
    """The defects of the files, and of the trees that `reader` has read."""
    library = reader.library
    defects = [_missing(include) for include in library.missing]
    if reader.dialect is Dialect.PY_TREES:
        faults = (fault for definition in reader.instances for fault in faults_in(definition, reader))
        if "BTCPP_format" in (root := library.main_file.root).attributes:
            message = (
                "the file has py_trees' spellings, such as memory=, and is read as py_trees reads it. It "
                "does not load in BehaviorTree.CPP. Remove them, or else BTCPP_format."
            )
            defects.append(Defect("engine-version", message, root.location, is_error=False))
        return defects + [Defect("does-not-load", fault.message, fault.location) for fault in faults]
    objections: list[Objection] = []
    for file in library.files:
        objections += structure.in_file(file)
        objections += (found for tree in file.trees for found in structure.in_tree(tree, reader))
    called = {reader.calls.called(node) for nodes in reader.instances.values() for node, _ in nodes}
    for definition, instances in reader.instances.items():
        if definition is main or definition not in called:
            is_created = main in (None, definition)
            created = _on_creation(instances, reader)
            objections += (found if is_created else found._replace(is_sure=False) for found in created)
            defects += [*_in_doubt(definition, reader), *_ambiguous_scripts(definition, reader)]
    possible = VERSIONS if library.is_unversioned else V3 if reader.dialect is Dialect.BTCPP_3 else V4
    defects += filter(None, (found.as_defect(possible) for found in _merged(objections)))
    return list(dict.fromkeys(defects))


def _on_creation(instances: list[tuple[Element, BlackboardScope]], reader: Reader) -> Iterator[Objection]:
    """The objections to the nodes of one expanded tree."""
    elements = dict.fromkeys(element for element, _ in instances)
    for element in elements:
        yield from scripts.in_spelling(element, reader.identify(element)[2], reader.dialect)
        yield from ports.in_node(element, reader)
    yield from ports.in_models(elements, reader)
    yield from ports.in_keys(instances, reader)
    call_names: set[tuple[int, str]] = set()
    after_custom: set[str] = set()
    for element, scope in instances:
        kind, _, spec = reader.identify(element)
        if kind is Kind.SUBTREE and (name := element.attributes.get("name")):
            if (id(scope), name) in call_names:
                cause = f"two subtree calls in one tree are named '{name}'. Rename one."
                yield Objection(element.location, cause, V4_10)
            call_names.add((id(scope), name))
        read = []
        for attribute, script in reader.calls.scripts_of(element).items():
            is_test = attribute in (*GUARD_ATTRIBUTES, spec.test_port)
            yield from scripts.in_types(element, script.value, scope, is_test)
            read.append(script.value)
        for port in (port.name for port in spec.ports if port.required and port.type in _NUMBERS):
            read += map(Name, filter(None, [key_in(port, element.attributes.get(port, ""))]))
        for expression in read:
            yield from scripts.in_names(element, expression, scope, after_custom)
        if spec is CUSTOM:
            after_custom.update(outer.owner for outer in scope.chain())


def _merged(objections: list[Objection]) -> list[Objection]:
    """One objection for each place and cause, with all the versions that make it."""
    merged: dict[object, Objection] = {}
    for found in objections:
        known = merged.get(key := (found.location, found.cause), found)
        versions = tuple(version for version in VERSIONS if version in known.versions + found.versions)
        merged[key] = found._replace(versions=versions, is_sure=known.is_sure or found.is_sure)
    return list(merged.values())


def _missing(include: Element) -> Defect:
    path = include.attributes[path_attribute(include)]
    if package := include.attributes.get("ros_pkg"):
        message = f"'{path}' is in the ROS package '{package}'. Name that package's folder with --subtrees."
        return Defect("missing-include", message, include.location, is_error=False)
    return Defect(
        "missing-include", f"the included file '{path}' was not found. Check the path.", include.location
    )


def _ambiguous_scripts(definition: Element, reader: Reader) -> Iterator[Defect]:
    for element, _ in reader.instances[definition]:
        for attribute, script in reader.calls.scripts_of(element).items():
            if script.ambiguous:
                message = (
                    f'"{element.attributes[attribute]}" has one meaning before BehaviorTree.CPP 4.9 and '
                    f'another since. Add parentheses: today it is "{to_text(script.value)}".'
                )
                yield Defect("ambiguous-script", message, element.location)


def _in_doubt(definition: Element, reader: Reader) -> Iterator[Defect]:
    """The calls that pass a key in format 3 and a text in format 4, where a built-in node compares it."""
    calls = reader.calls
    passed = {Literal(word): (call, port) for (call, port), word in calls.bare_words.items()}
    compared = {}
    for element, scope in reader.instances[definition] if passed and not calls.words_are_keys else ():
        for pair in reader.identify(element)[2].compared_ports:
            values = [element.attributes.get(port, "") for port in pair]
            for key in filter(None, map(key_in, pair, values)):
                if isinstance(word := scope.resolve(key), Literal) and word in passed:
                    if word.value in values:
                        return  # It is compared with itself as a text, and so is one.
                    compared[word] = element
    for word, element in compared.items():
        call, port = passed[word]
        message = (
            f'{port}="{word.value}" passes a key in BehaviorTree.CPP 3 and a text in 4, and <{element.tag}> '
            'depends on which. Add BTCPP_format="3" or "4" to <root>, or give --btcpp.'
        )
        yield Defect("unknown-format", message, call.location)
