"""Text to syntax tree, with the precedence of BehaviorTree.CPP 4.10.

A *script* is what that engine reads. A *rule*, in a world file, may also use `and`, `or`, `not`,
`in`, `%`, `//`, dotted names and a few functions.
"""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, NoReturn

from btopt.errors import InputError, suggest
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name

MAX_LENGTH = 1_000_000
MAX_DEPTH = 60

FUNCTIONS = {"abs": range(1, 2), "min": range(2, 100), "max": range(2, 100), "randint": range(2, 3)}
_ASSIGNMENTS = frozenset({":=", "=", "+=", "-=", "*=", "/="})
_WORDS = {"and": "&&", "or": "||", "not": "not", "in": "in"}
_ARITHMETIC = {"|": 1, "^": 1, "&": 2, "+": 3, "-": 3, "..": 3, "*": 4, "/": 4, "%": 4, "//": 4}
_RULES_ONLY = frozenset({"%", "//"})
_TOKEN = re.compile(
    r"""(?P<space>\s+|\\\r?\n)
      | (?P<number>0[xX][0-9a-fA-F]+|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<name>@?[^\W\d]\w*(?:\.[^\W\d]\w*)*)
      | (?P<symbol>&&|\|\||//|\.\.|[=!<>:+\-*/]=|.)""",
    re.VERBOSE | re.DOTALL,
)


class Script(NamedTuple):
    value: Expression
    """The last statement's value."""
    assigns: tuple[str, ...]
    ambiguous: bool
    """Whether engines before 4.9 group its operators in another way."""


def parse_script(text: str) -> Script:
    return _Parser(text, rule=False).script()


def parse_rule(text: str) -> Expression:
    parser = _Parser(text, rule=True)
    expression = parser.ternary()
    parser.finish()
    return expression


class _Parser:
    """Recursive descent, one method a level of precedence, loosest first."""

    def __init__(self, text: str, rule: bool) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"an expression is over the limit of {MAX_LENGTH:,} characters. Split it.")
        self.text, self.rule = text, rule
        self.matches = (match for match in _TOKEN.finditer(text) if match.lastgroup != "space")
        self.kind, self.token = "end", ""
        self.depth, self.ambiguous = 0, False
        self.advance()

    def advance(self) -> str:
        passed, match = self.token, next(self.matches, None)
        self.kind, self.token = (str(match.lastgroup), match.group()) if match else ("end", "")
        if self.rule and self.token.lower() in _WORDS:
            self.kind, self.token = "symbol", _WORDS[self.token.lower()]
        return passed

    def accept(self, symbol: str) -> bool:
        return self.token == symbol and bool(self.advance())

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.unexpected(f"'{symbol}'")

    def finish(self) -> None:
        if self.kind != "end":
            self.unexpected("an operator")

    def unexpected(self, wanted: str) -> NoReturn:
        found = f"'{self.token[:40]}'" if self.token else "the end"
        fixes = {"=": "Compare with '=='.", "and": "Scripts write '&&'.", "or": "Scripts write '||'."}
        fixes |= {".": "Write digits on both sides of a point.", "'": "Close the quotes."}
        self.fail(f"expected {wanted}, found {found}", fixes.get(self.token, ""))

    def fail(self, cause: str, fix: str) -> NoReturn:
        shown = self.text if len(self.text) <= 120 else self.text[:117] + "..."
        raise InputError(f'{cause} in "{shown}". {fix.strip()}'.strip())

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"operators nest over the limit of {MAX_DEPTH} deep", "Split the expression.")

    def nested(self, level: Callable[[], Expression]) -> Expression:
        self.deepen()
        expression = level()
        self.depth -= 1
        return expression

    def script(self) -> Script:
        assigns = []
        while True:
            value = self.ternary()
            if self.token in _ASSIGNMENTS and isinstance(value, Name):
                assigns.append(value.id)
                self.advance()
                self.ternary()
            if not self.accept(";") or self.kind == "end":
                self.finish()
                return Script(value, tuple(assigns), self.ambiguous)

    def ternary(self) -> Expression:
        test = self.logic()
        if not self.accept("?"):
            return test
        then = self.nested(self.ternary)
        self.expect(":")
        return Apply("?", (test, then, self.nested(self.ternary)))

    def logic(self) -> Expression:
        groups = [[self.negation()]]
        while self.token in ("&&", "||"):
            if self.advance() == "||":
                groups.append([])
            groups[-1].append(self.negation())
        self.ambiguous |= any(len(group) > 1 for group in groups[1:])
        return _joined("||", [_joined("&&", group) for group in groups])

    def negation(self) -> Expression:
        if self.rule and self.accept("not"):
            return Apply("!", (self.nested(self.negation),))
        operands, operators = [self.arithmetic()], []
        if self.rule and self.token in ("in", "not"):
            return self.membership(operands[0])
        while self.token in COMPARISONS:
            operators.append(self.advance())
            operands.append(self.arithmetic())
        links: list[Expression] = list(map(Apply, operators, pairwise(operands)))
        return _joined("&&", links or operands)

    def membership(self, item: Expression) -> Expression:
        outside = self.accept("not")
        self.expect("in")
        closer = {"(": ")", "[": "]", "{": "}"}.get(self.token) or self.unexpected("a list in brackets")
        self.advance()
        tests: list[Expression] = [Apply("!=" if outside else "==", (item, m)) for m in self.items(closer)]
        return _joined("&&" if outside else "||", tests)

    def items(self, closer: str) -> tuple[Expression, ...]:
        items = [self.nested(self.ternary)]
        while self.accept(",") and self.token != closer:
            items.append(self.nested(self.ternary))
        self.expect(closer)
        return tuple(items)

    def arithmetic(self, loosest: int = 1) -> Expression:
        left, depth, previous = self.prefix(), self.depth, ""
        while (level := _ARITHMETIC.get(self.token, 0)) >= loosest:
            if self.token in _RULES_ONLY and not self.rule:
                self.fail(f"BehaviorTree.CPP has no '{self.token}'", "Compute it in the game.")
            self.ambiguous |= previous in ("-", "/") and _ARITHMETIC[previous] == level
            self.deepen()
            previous = self.advance()
            left = Apply(previous, (left, self.arithmetic(level + 1)))
        self.depth = depth
        return left

    def prefix(self) -> Expression:
        if self.token not in ("-", "~", "!"):
            return self.atom()
        operator, operand = self.advance(), self.nested(self.prefix)
        if operator == "-" and isinstance(operand, Literal) and not isinstance(operand.value, bool | str):
            return Literal(-operand.value)
        return Apply(operator, (operand,))

    def atom(self) -> Expression:
        if self.accept("("):
            inner = self.nested(self.ternary)
            self.expect(")")
            return inner
        if self.kind == "number":
            return self.number(self.advance())
        if self.kind == "text":
            self.ambiguous |= self.token[0] == '"'
            return Literal(self.advance()[1:-1])
        if self.kind != "name":
            self.unexpected("a value")
        name = self.advance()
        if (word := name.lower() if self.rule else name) in ("true", "false"):
            return Literal(word == "true")
        return self.call(name) if self.rule and self.accept("(") else Name(name)

    def number(self, text: str) -> Literal:
        hexadecimal = text[:2] in ("0x", "0X")
        if len(text) > 40 or not (hexadecimal or math.isfinite(float(text))):
            self.fail("a number is too large", "Use a smaller one.")
        whole = int(text, 16) if hexadecimal else int(text) if text.isdigit() else None
        return Literal(float(text) if whole is None else whole if whole < 2**63 else float(whole))

    def call(self, name: str) -> Expression:
        if name not in FUNCTIONS:
            self.fail(f"unknown function '{name}'", suggest(name, FUNCTIONS))
        arguments = self.items(")")
        if len(arguments) not in FUNCTIONS[name]:
            self.fail(f"wrong number of arguments to '{name}'", f"Give it {FUNCTIONS[name].start}.")
        return Apply(name, arguments)


def _joined(operator: str, terms: list[Expression]) -> Expression:
    return Apply(operator, tuple(terms)) if len(terms) > 1 else terms[0]
