"""Whether a test can be written as a script, and which versions of BehaviorTree.CPP then load it."""

from collections.abc import Container, Mapping

from btopt.errors import InputError
from btopt.expressions.parser import parse_script
from btopt.expressions.printer import to_script
from btopt.expressions.syntax import EnumName, Expression, Name, names, transform


def refusals_of(test: Expression) -> Mapping[str, str]:
    """The versions that refuse the test as it is printed, each with the cause."""
    try:
        return parse_script(to_script(test)).refusals
    except InputError:
        return {}


def script_fault(test: Expression, excused: Container[str]) -> str:
    """Why the test cannot be written, as a clause and a fix, or else "". `excused` versions may refuse it."""
    text = to_script(test)
    try:
        script = parse_script(text)
    except InputError as error:
        return f"no script can hold it: {error.message}"
    if names(script.value) != names(transform(test, _as_read)):
        return (
            f'no script can hold it: "{text}" would be read as something else. Use plain names and numbers.'
        )
    causes = (
        f"BehaviorTree.CPP {v} refuses it: {why}" for v, why in script.refusals.items() if v not in excused
    )
    return next(causes, "")


def _as_read(part: Expression) -> Expression:
    return Name(str(part.value)) if isinstance(part, EnumName) else part
