"""Running the command line inside the test's own process."""

import sys
from typing import NamedTuple

import pytest

from btopt.cli.main import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def btopt_command(tmp_path, monkeypatch, capsys):
    """Runs `btopt` with these arguments, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["btopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Run(exit_.value.code or 0, *capsys.readouterr())

    return run
