"""The names by which a tree and a world meet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from btopt.expressions.syntax import Expression


@dataclass(frozen=True)
class Vocabulary:
    """The names by which a tree and a world meet. Expressions here read only the variables.

    A leaf is looked up by its name, then its signature (`Patrol(speed=2)`), then its bare type.
    """

    actions: tuple[str, ...]
    conditions: Mapping[str, Expression] = field(default_factory=dict)
    needs: Mapping[str, Expression] = field(default_factory=dict)
    """Where an action is available, for those that say so."""
    definitions: Mapping[str, Expression] = field(default_factory=dict)
    """Constants, derived values and bare enum values, which a tree's scripts may read."""
    replaceable: frozenset[str] = frozenset()
    """The conditions that an allow-list may replace."""
    instant: frozenset[str] = frozenset()
    """The leaves that take no step and always succeed, such as one that reads the sensors."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """What custom node types are: "action", "condition", "selector" or "sequence"."""


def leaf_name(text: str) -> str:
    """A leaf as `Node.signature` writes it: `Patrol(speed = 2,a='b')` is `Patrol(a=b, speed=2)`."""
    if not (leaf := re.fullmatch(r"([^()]+)\(\s*(\w+\s*=.*)?\)", text.strip(), re.DOTALL)):
        return text.strip()
    ports = [port.partition("=") for port in re.split(r",(?=\s*\w+\s*=)", leaf[2] or "") if port]
    unquoted = [(key, re.sub(r"""^(['"])(.*)\1$""", r"\2", value.strip())) for key, _, value in ports]
    written = ", ".join(sorted(f"{key.strip()}={value}" for key, value in unquoted))
    return leaf[1].strip() + f"({written})" * bool(ports)
