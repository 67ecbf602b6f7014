"""How hot loops are compiled, cached and announced. numba is not loaded until one is defined."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from btopt.progress import COMPILING, Progress, silent

Function = TypeVar("Function", bound=Callable[..., Any])

# The loops allocate nothing, so they can do without reference counts, which would double their time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_audience: ContextVar[Progress] = ContextVar("audience", default=silent)


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the result on disk."""
    # numba watches only the function's own file, and would miss a change to what it inlines from another.
    function.__qualname__ += f"_{_fingerprint():08x}"
    try:
        return cast(Function, _numba().njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install folder nor the user's cache folder can be written.
        return cast(Function, _numba().njit(nogil=True, **_OPTIONS)(function))


def inline_kernel(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python cannot call it."""
    return cast(Function, _numba().njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def prepared(function: Function, *arguments: object) -> Function:
    """A kernel compiled for arguments of just these types. A call is quick, since it does not check them."""
    return cast(Function, cast(Any, function).compile(tuple(map(_numba().typeof, arguments))))


@contextmanager
def announcing(progress: Progress) -> Iterator[None]:
    """Within this, `progress` hears of each kernel that is compiled rather than found on disk."""
    token = _audience.set(_audience.get() if progress is silent else progress)
    try:
        yield
    finally:
        _audience.reset(token)


@cache
def _fingerprint() -> int:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return crc32(b"".join(map(Path.read_bytes, sources)))


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: object) -> None:
            if self.depth == 0:
                _audience.get()(COMPILING, None)
            self.depth += 1

        def on_end(self, _: object) -> None:
            self.depth -= 1

    event.register("numba:compile", Announcer())
    return numba
