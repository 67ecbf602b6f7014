"""Reading users' files, and writing ours so that a failure leaves earlier results whole."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from btopt.errors import InputError, Location


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused if it has more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.", Location(str(path))) from None
    if len(content) > limit:
        raise InputError(f"is over the limit of {limit >> 20} MB for such a file.", Location(str(path)))
    return content


def decode(content: bytes, path: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        location = Location(str(path), content.count(b"\n", 0, error.start) + 1)
        raise InputError("is not UTF-8 text. Save it with the UTF-8 encoding.", location) from None


def write_files(files: Mapping[Path, bytes], inputs: Iterable[Path] = ()) -> None:
    """Write each file beside its target, and rename them only once all are on the disk."""
    sources = [path for path in inputs if path.exists()]
    for path in files:
        if path.exists() and any(map(path.samefile, sources)):
            message = "is an input, and is never overwritten. Choose another output with -o."
            raise InputError(message, Location(str(path)))
        if path.is_dir():
            raise InputError("is a folder. Choose another output with -o.", Location(str(path)))
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.{os.getpid()}.part")
            with draft.open("wb") as file:
                drafts[path] = draft
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        message = f"cannot be written: {error.strerror}. Make room, or choose another output with -o."
        raise InputError(message, Location(str(path))) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
