"""Whether a test can be written as a script that loads wherever a tree's own scripts do."""

from collections.abc import Iterable
from contextlib import suppress

from btopt.errors import InputError
from btopt.expressions.parser import BEFORE_4_9, SINCE_4_9, Script, parse_script
from btopt.expressions.printer import to_script
from btopt.expressions.syntax import EnumName, Expression, Name, names, transform

_BTCPP = {version: f"BehaviorTree.CPP {version}" for version in (BEFORE_4_9, SINCE_4_9)}
_PY_TREES = "py_trees' XML parser"


class ScriptReaders:
    """The programs that load a tree's scripts, and so must load each new one."""

    def __init__(self, scripts: Iterable[str], is_py_trees: bool) -> None:
        self._readers = {_PY_TREES} if is_py_trees else set(_BTCPP.values())
        for text in scripts:
            with suppress(InputError):
                self._readers -= _refusals(text, parse_script(text)).keys()

    def fault(self, test: Expression) -> str:
        """Why the test cannot be written, as a clause and a fix. Empty if it can."""
        text = to_script(test)
        try:
            script = parse_script(text)
        except InputError as error:
            return f"no script can hold it: {error.message}"
        if names(script.value) != names(transform(test, _as_read)):
            return f'"{text}" would be read as something else. Use plain names and finite numbers.'
        refusals = _refusals(text, script).items()
        return next(
            (f"{reader} refuses it: {cause}" for reader, cause in refusals if reader in self._readers), ""
        )


def _refusals(text: str, script: Script) -> dict[str, str]:
    refusals = {_BTCPP[version]: cause for version, cause in script.refusals.items()}
    if "{" in text or "}" in text:
        refusals[_PY_TREES] = "a text in it has a brace. Respell it."
    return refusals


def _as_read(part: Expression) -> Expression:
    return Name(str(part.value)) if isinstance(part, EnumName) else part
