"""What BehaviorTree.CPP 4.10 refuses to load beyond 4.8, and how it groups a script's operators.

No registry has a build of 4.10, so this is not the engine. It is a small checker, written from that
version's script grammar and its rules for names.
"""

import html
import re
from xml.etree import ElementTree

SCRIPT_ATTRIBUTES = [
    "code",
    "if",
    "_failureIf",
    "_successIf",
    "_skipIf",
    "_while",
    "_onSuccess",
    "_onFailure",
    "_onHalted",
    "_post",
]
_SCRIPT = re.compile(rf"""\s({"|".join(SCRIPT_ATTRIBUTES)})=(?:"([^"]*)"|'([^']*)')""")
_ATOM = r"'[^']*'|[A-Za-z_@]\w*|(?:0[xX][0-9a-fA-F]+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?![\w@]|\.(?!\.))"
_TOKEN = re.compile(rf"{_ATOM}|\.\.|&&|\|\||[=!<>:+\-*/]=|\d[\w.]*|\S", re.ASCII)
_ASSIGNMENTS = [":=", "=", "+=", "-=", "*=", "/="]
_COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
_LEVELS = [["||"], ["&&"], _COMPARISONS, ["|", "^"], ["&"], ["+", "-", ".."], ["*", "/"]]
_FORBIDDEN_IN_NAMES = re.compile(r"""[\x00-\x20\x7f<>&"'/\\:*?|.]""")


class RefusedError(Exception):
    pass


class _Parser:
    """Each method reads one level of the grammar, and gives it back in parentheses."""

    def __init__(self, script):
        self.script, self.tokens = script, _TOKEN.findall(script)

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def require(self, wanted):
        if not self.take(wanted):
            raise RefusedError(f"expected '{wanted}' in the script {self.script}")

    def statements(self):
        found = []
        while self.tokens or not found:
            found.append(self.expression())
            while self.take(";"):
                pass
        return "; ".join(found)

    def expression(self):
        left = self.binary(0)
        if symbol := self.take(*_ASSIGNMENTS):
            return f"{left} {symbol} {self.expression()}"
        if not self.take("?"):
            return left
        chosen = self.expression()
        self.require(":")
        return f"({left} ? {chosen} : {self.expression()})"

    def binary(self, level):
        if level == len(_LEVELS):
            return self.operand()
        first = left = self.binary(level + 1)
        is_chain = _LEVELS[level] is _COMPARISONS
        while symbol := self.take(*_LEVELS[level]):
            left = f"{left} {symbol} {self.binary(level + 1)}"
            left = left if is_chain else f"({left})"
        return f"({left})" if is_chain and left != first else left

    def operand(self):
        if symbol := self.take("-", "~", "!"):
            return f"({symbol}{self.operand()})"
        if self.take("("):
            inside = self.expression()
            self.require(")")
            return f"({inside})"
        if not self.tokens or not re.fullmatch(_ATOM, self.tokens[0], re.ASCII):
            raise RefusedError(f"expected an operand in the script {self.script}")
        return self.tokens.pop(0)


def parenthesised(script):
    """The script with the grouping of 4.10 spelt out, so that 4.8 runs it as 4.10 would."""
    return _Parser(script).statements()


def as_read(text):
    """A file with each script parenthesised. Raises RefusedError if 4.10 would not load it."""
    _check_names(ElementTree.fromstring(text))

    def regrouped(match):
        script = html.unescape(match[2] or match[3] or "")
        if not script and match[1] in ("code", "if"):  # An empty port is not parsed.
            return match[0]
        return f' {match[1]}="{html.escape(parenthesised(script))}"'

    return _SCRIPT.sub(regrouped, text)


def _check_names(root):
    for tree in root.iter("BehaviorTree"):
        calls = list(tree.iter("SubTree"))
        ids = [element.get("ID") for element in (tree, *calls) if "ID" in element.attrib]
        for name in ids + [element.tag for element in tree.iter()]:
            if name in ("", "Root", "root") or _FORBIDDEN_IN_NAMES.search(name):
                raise RefusedError(f"'{name}' is not allowed as a tree's ID or a node's type")
        names = [call.get("name") for call in calls if "name" in call.attrib]
        if len(set(names)) < len(names):
            raise RefusedError(f"two subtree calls have one name, among {names}")
