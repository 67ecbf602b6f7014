"""The package as it is declared, and the command in unfriendly surroundings."""

import ast
import os
import re
import subprocess
import sys
import tomllib

import pytest

from btopt.cli import process
from tests.support.commands import btopt_command  # noqa: F401
from tests.support.outside import REPOSITORY
from tests.support.xml_trees import in_root

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
ROVER = REPOSITORY / "trees/rover/rover.xml"
MEMORY_CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30));"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")


def run(*arguments, before="", stdout=subprocess.PIPE, **variables):
    code = f"{before}from btopt.cli.main import main; main()"
    environment = os.environ | {"PYTHONUNBUFFERED": ""} | variables
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment, text=True)


def test_what_is_imported_is_what_is_declared():
    imported = set()
    for path in REPOSITORY.glob("btopt/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                imported |= {name.partition(".")[0] for name in names}
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in PROJECT["dependencies"]}
    assert imported - sys.stdlib_module_names - {"btopt", "distributed"} == declared


def test_version(btopt_command):  # noqa: F811
    assert btopt_command("--version") == (0, f"btopt {PROJECT['version']}\n", "")


@on_linux
def test_a_table_is_optimised_under_a_memory_cap(tmp_path):
    assert "Improved" in run("optimize", ROVER, "-o", tmp_path, before=MEMORY_CAP).stdout


@on_linux
@pytest.mark.parametrize(("megabytes", "message"), [(1020, "out of memory"), (1030, "limit of 1,024 MB")])
def test_a_huge_table_is_refused_under_a_memory_cap(tmp_path, megabytes, message):
    (tmp_path / "huge.toml").write_text('discount = 0.9\ntable = "huge.csv"')
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(megabytes << 20)
    done = run("evaluate", ROVER, "--world", tmp_path / "huge.toml", before=MEMORY_CAP)
    assert done.returncode == 2 and message in done.stderr


@on_linux
def test_a_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        assert run("--version", stdout=pipe).stderr == ""


@on_linux
def test_output_to_a_full_disk_gets_one_message():
    with open("/dev/full", "w") as full:
        done = run("show", ROVER, stdout=full)
    assert (done.returncode, done.stderr) == (2, "The disk is full. Make room, and run this again.\n")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_need_not_take_utf_8(tmp_path, encoding):
    (tmp_path / "tree.xml").write_bytes(in_root('<A name="巡逻"/>').encode())
    for arguments in (["optimize", "--help"], ["show", tmp_path / "tree.xml"]):
        done = run(*arguments, stdout=subprocess.DEVNULL, LC_ALL="C", PYTHONIOENCODING=encoding)
        assert (done.returncode, done.stderr) == (0, "")


@on_linux
def test_compiled_code_is_cached_only_where_nobody_else_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = process._private_folder()
    assert folder.parent == tmp_path and process._private_folder() == folder
    folder.chmod(0o777)
    assert process._private_folder() is None
