"""A subtree's own blackboard, and what its keys are called on the root's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from btopt.errors import InputError
from btopt.expressions.syntax import Expression, Literal, Name, transform

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


@dataclass(frozen=True, slots=True)
class BlackboardScope:
    parent: BlackboardScope | None = None
    tree: str = ""
    ports: Mapping[str, Expression] = field(default_factory=dict)
    """What the call passes, in the root's names."""
    shared: bool = False
    """Whether the call remaps every other key to the caller's."""

    def resolve(self, key: str) -> Expression:
        """What `key` means here. A private key becomes `Tree/key`, which no world can have."""
        if self.parent is None or key.startswith("@"):
            return Name(key.removeprefix("@"))
        if key in self.ports:
            return self.ports[key]
        if self.shared and not key.startswith("_"):
            return self.parent.resolve(key)
        return Name(f"{self.tree}/{key}")

    def key_for(self, name: str) -> str:
        """The key that reaches the root's `name` from here."""
        for key in (name.rpartition("/")[2], *self.ports):
            if self.resolve(key) == Name(name):
                return key
        if "/" in name:
            tree, _, key = name.rpartition("/")
            raise InputError(f"'{key}' is private to the subtree '{tree}', so its node cannot leave it.")
        return f"@{name}"

    def to_root(self, expression: Expression) -> Expression:
        return transform(expression, lambda part: self.resolve(part.id) if isinstance(part, Name) else part)

    def from_root(self, expression: Expression) -> Expression:
        return transform(expression, lambda p: Name(self.key_for(p.id)) if isinstance(p, Name) else p)

    def port_to_root(self, port: str, value: str) -> str:
        if (key := key_in(port, value)) is None:
            return value
        match self.resolve(key):
            case Name(name):
                return f"{{{name}}}"
            case Literal(constant):
                return constant if isinstance(constant, str) else str(constant).lower()
        return value

    def port_from_root(self, port: str, value: str) -> str:
        return value if (name := key_in(port, value)) is None else f"{{{self.key_for(name)}}}"


def key_in(port: str, value: str) -> str | None:
    """The blackboard key that a port's value points to, or None for a literal."""
    value = value.strip()
    if len(value) < 3 or value[0] != "{" or value[-1] != "}":
        return None
    return port if value == "{=}" else value[1:-1]


def literal(text: str) -> Literal:
    """A literal port as a script sees it: the engine converts text that is compared with a number."""
    if number := _NUMBER.fullmatch(text):
        return Literal(float(text) if number[1] else int(text))
    return Literal({"true": True, "false": False}.get(text, text))
