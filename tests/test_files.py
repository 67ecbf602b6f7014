"""A set of files is written as a whole, whatever else happens to the folder."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from btopt.errors import InputError
from btopt.files import write_files

NAMES = ["parts/a.xml", "b.svg", "c.json"]


def save(folder, content):
    write_files({folder / name: content for name in NAMES})


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_saves_that_overlap_leave_one_whole_set_and_nothing_else(tmp_path):
    runs = [b"one", b"two", b"three"]
    with ThreadPoolExecutor(len(runs)) as pool:
        for trial in range(20):
            list(pool.map(save, [tmp_path / str(trial)] * len(runs), runs))
            assert contents(tmp_path / str(trial)) in [dict.fromkeys(NAMES, run) for run in runs]


def test_a_save_that_was_killed_leaves_no_lock_and_its_drafts_are_cleared(tmp_path):
    script = f"""import os, pathlib, btopt.files
os.fsync = lambda _: os._exit(9)
btopt.files.write_files({{pathlib.Path({str(tmp_path)!r}, "b.svg"): b"killed"}})"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert contents(tmp_path)
    save(tmp_path, b"next")
    assert contents(tmp_path) == dict.fromkeys(NAMES, b"next")


@pytest.mark.parametrize(("code", "fix"), [(errno.ENOSPC, "Make room"), (errno.EIO, "Choose another")])
def test_a_failure_names_its_cause_and_leaves_the_earlier_set(tmp_path, monkeypatch, code, fix):
    def fail(_):
        raise OSError(code, os.strerror(code))

    save(tmp_path, b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match=rf"a\.xml: cannot be written: {os.strerror(code)}\. {fix}"):
        save(tmp_path, b"later")
    assert contents(tmp_path) == dict.fromkeys(NAMES, b"earlier")


def test_a_failure_among_the_renames_says_how_far_they_got(tmp_path, monkeypatch):
    def replace(draft, path):
        if path.name == "b.svg":
            raise PermissionError(errno.EACCES, "In use")
        os.replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=r"b\.svg: .*In use\. Only 1 of the 3 files were written"):
        save(tmp_path, b"new")
    assert contents(tmp_path) == {NAMES[0]: b"new"}
