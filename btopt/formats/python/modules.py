"""Importing the user's Python files."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from btopt.files import read_bytes
from btopt.formats.python.user_code import user_code

MAX_BYTES = 16 << 20
_neighbours: dict[str, Path] = {}
"""The modules that users' files have imported from their own folders."""
imported_files: dict[str, tuple[Path, int]] = {}
"""For each module that `import_file` has made: its file, and a checksum of what that held."""


def import_file(path: str | os.PathLike[str], *, fresh: bool = True) -> ModuleType:
    """Run a file as a module that can import its neighbours. Unless `fresh`, one already imported will do."""
    real = Path(os.path.realpath(path))
    if not fresh:
        for module in reversed(list(sys.modules.values())):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            if file.endswith(real.name) and os.path.realpath(file) == str(real):
                return module
    path = Path(path)
    source = read_bytes(path, MAX_BYTES)
    top = real.parent
    while (top / "__init__.py").exists() and top != top.parent:
        top = top.parent
    # Two files may have one name, as an input and its output do.
    module = ModuleType(f"{real.stem.replace('.', '_')}_{zlib.crc32(os.fsencode(real)):08x}")
    module.__file__, module.__package__ = str(real), ".".join(real.parent.relative_to(top).parts)
    sys.modules[module.__name__] = module
    with _importing_from(real.parent, top), user_code(path):
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    imported_files[module.__name__] = real, zlib.crc32(source)
    return module


def import_again(file: tuple[Path, int]) -> None:
    """Give this process a module that another has in its `imported_files`, under the same name."""
    if file not in imported_files.values():
        import_file(file[0])


@contextmanager
def _importing_from(folder: Path, top: Path) -> Iterator[None]:
    """Put the folders on the path, forgetting modules of the same names that came from another's."""
    for name, home in list(_neighbours.items()):
        if home != folder and (folder / f"{name}.py").exists():
            sys.modules.pop(name, None)
            del _neighbours[name]
    folders = list(dict.fromkeys(map(str, (folder, top))))
    sys.path[:] = [*folders, *(entry for entry in sys.path if entry not in folders)]
    before = set(sys.modules)
    yield
    _neighbours.update(
        {name: folder for name in sys.modules.keys() - before if (folder / f"{name}.py").exists()}
    )
