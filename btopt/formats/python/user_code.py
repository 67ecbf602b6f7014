"""Running the user's code, with its errors placed at the user's own line."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from btopt.errors import InputError, Location


@contextmanager
def user_code(file: Path | None = None, *, episode: str = "") -> Iterator[None]:
    """Turn what the block raises into an InputError, and send what it prints to standard error.

    `episode` is such as "learning episode 3 (seed 17)". An error in an episode that passed through
    no code but btopt's and Python's is our own fault, and is left as it is.
    """
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        if not episode:
            raise
        raise InputError(f"in {episode}: {error.message}", error.location) from error.__cause__
    except (Exception, SystemExit) as error:
        place, cause = _location(error, file), f"{type(error).__name__}: {error}"
        if episode and place is None:
            raise
        if episode:
            cause = f"in {episode}: {cause}. Reset with that seed to repeat it."
        elif isinstance(error, SyntaxError):
            place, cause = Location(error.filename or str(file), error.lineno), f"SyntaxError: {error.msg}."
        elif isinstance(error, SystemExit):
            fix = 'Put what starts the game under `if __name__ == "__main__":`.'
            cause = f"the code exits while its tree is being read. {fix}"
        raise InputError(cause, place) from error


def _location(error: BaseException, file: Path | None) -> Location | None:
    """The last line of the user's that the error passed, or else `file`, or else that of a library."""
    own, library = None, None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        source = frame.f_code.co_filename
        if package == "btopt" or package in sys.stdlib_module_names:
            continue
        if package == "py_trees" or re.search(r"^<string>|(site|dist)-packages", source):
            library = Location(source, line)
        else:
            own = Location(source, line)
    return own or (Location(str(file)) if file else library)
