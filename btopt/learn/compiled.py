"""How this package's hot loops are compiled, cached and announced."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from numba import njit, typeof
from numba.core import event

from btopt.progress import Progress

Function = TypeVar("Function", bound=Callable[..., Any])

# The loops allocate nothing, so they can do without reference counts, which would double their time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the result on disk."""
    # numba watches only the function's own file, and would miss a change to a part in another.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install folder nor the user's cache folder can be written.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def part(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python cannot call it."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def prepare(function: Any, *arguments: object) -> None:
    """Compile or load a kernel for arguments like these, without running it."""
    function.compile(tuple(map(typeof, arguments)))


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self.progress, self.depth = progress, 0

    def on_start(self, _: object) -> None:
        if self.depth == 0:
            self.progress("Compiling the learner (first run only)", None)
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1


def announcing(progress: Progress) -> AbstractContextManager[object]:
    """Within this, `progress` hears of each kernel that is compiled rather than found on disk."""
    return cast(AbstractContextManager[object], event.install_listener("numba:compile", _Announcer(progress)))
