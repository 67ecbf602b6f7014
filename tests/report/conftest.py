import sys
from xml.sax.saxutils import quoteattr

import pytest

from btopt.cli.main import main

OLD = """<ReactiveFallback name="priorities">
  <Sequence name="fight"><EnemySeen/><Shoot/></Sequence>
  <Sequence name="rearm"><ScriptCondition code="ammo == 0"/><Reload/></Sequence>
  <Sequence name="survive"><LowHealth/><Retreat/></Sequence>
</ReactiveFallback>"""
NEW = """<ReactiveFallback name="priorities">
  <Sequence name="survive"><LowHealth/><Retreat/></Sequence>
  <Sequence name="fight"><EnemySeen/><Shoot/></Sequence>
  <Sequence name="rearm"><ScriptCondition code="ammo<2"/><Reload/></Sequence>
</ReactiveFallback>"""
AWKWARD = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "\"]; a -> b [label='x'] \\",
    "--> ]]> \\N &amp; {{ 7*7 }}",
    "[bold red]hi[/] 巡逻",
]


@pytest.fixture
def btopt(monkeypatch, capsys):
    """Runs a command, and returns its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["btopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def xml(tmp_path):
    """Writes a file whose main tree is `body`, with other trees by ID."""

    def write(name, body, head="", **others):
        trees = "".join(
            f'<BehaviorTree ID="{k}">{v}</BehaviorTree>' for k, v in ({"Main": body} | others).items()
        )
        path = tmp_path / name
        path.write_text(f'<root BTCPP_format="4" main_tree_to_execute="Main">{head}{trees}</root>', "utf-8")
        return path

    return write


@pytest.fixture
def old(xml):
    return xml("old.xml", OLD)


@pytest.fixture
def new(xml):
    return xml("new.xml", NEW)


@pytest.fixture
def awkward(xml):
    """Names that mean something in one of our outputs, and a file that uses them."""
    leaves = "".join(f"<Go name={quoteattr(name)} to={quoteattr(name)}/>" for name in AWKWARD)
    return AWKWARD, xml("awkward.xml", f"<Sequence>{leaves}</Sequence>")
