"""Reading users' files, and writing ours so that a failure leaves earlier results whole."""

import glob
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from btopt.errors import InputError, Location


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused if it has more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            # `read` reserves all that it is asked for, so only a pipe is asked for the whole limit.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read() if path.is_file() else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.", Location(str(path))) from None
    if max(size, len(content)) > limit:
        message = (
            f"is over the limit of {limit >> 20:,} MB for such a file. Check the path, or make it smaller."
        )
        raise InputError(message, Location(str(path)))
    return content


def decode(content: bytes, path: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        location = Location(str(path), content.count(b"\n", 0, error.start) + 1)
        raise InputError("is not UTF-8 text. Save it with the UTF-8 encoding.", location) from None


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is plainly not to be written, before any work is spent on it."""
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path):
        cause = "is a folder"
    elif os.path.exists(path) and any(path.samefile(source) for source in inputs if os.path.exists(source)):
        cause = "is an input, and is never overwritten"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        cause = f"cannot be written, since {folder} is {'read-only' if folder.is_dir() else 'not a folder'}"
    else:
        return
    raise InputError(f"{cause}. Choose another output with -o.", Location(str(path)))


def write_files(files: Mapping[Path, bytes], inputs: Collection[Path] = ()) -> None:
    """Write each file beside its target, and rename them only once all are on the disk."""
    for path in files:
        check_writable(path, inputs)
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            for stale in path.parent.glob(
                f".{glob.escape(path.name)}.*.part"
            ):  # Left by a run that was killed.
                stale.unlink(missing_ok=True)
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
