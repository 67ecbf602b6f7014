"""What a user may say that a custom node is, in a world's [nodes] or with --node."""

from collections.abc import Mapping

from btopt.errors import InputError, suggest
from btopt.tree.kinds import Engine, Kind
from btopt.tree.specs import CUSTOM, NAV2, SPECS

_CONTROLS = {kind.value: kind for kind in (Kind.SELECTOR, Kind.SEQUENCE)}
_WORDS = {kind.value: kind for kind in (Kind.ACTION, Kind.CONDITION)} | _CONTROLS
_OWN_WORDS = {"own": Kind.UNKNOWN} | {f"own {word}": kind for word, kind in _CONTROLS.items()}
"""For a user's own node that has the name of one of Nav2's."""


def declared_kinds(words: Mapping[str, str] | None, engine: Engine = Engine.BTCPP) -> dict[str, Kind]:
    """The kind of each declared node, but for those that `overruled` tells of. py_trees has none such."""
    kinds = {}
    for name, word in (words or {}).items():
        if (kind := (_WORDS | _OWN_WORDS).get(word.lower())) is None:
            raise InputError(f"'{name}' cannot be declared a '{word}'.{suggest(word, _WORDS)}")
        if engine is Engine.PY_TREES or not _is_overruled(name, word):
            kinds[name] = kind
    return kinds


def overruled(words: Mapping[str, str] | None) -> list[str]:
    """A sentence for each of Nav2's nodes that is declared to be a plain control, which none of them is."""
    return [
        f"{name} is read as Nav2's, and not as a {word}. Remove the declaration, or if the node is your own, "
        f'put "own" before its kind.'
        for name, word in (words or {}).items()
        if _is_overruled(name, word)
    ]


def unknown_control_advice(node_type: str) -> str:
    """The ways to go on with a control or decorator whose meaning is not known."""
    return (
        f"Describe '{node_type}' in the world as one action, or rewrite it with built-in nodes that tick as "
        "it does."
    )


def _is_overruled(name: str, word: str) -> bool:
    return word.lower() in _CONTROLS and SPECS.get(name, CUSTOM).provider == NAV2
