import json
from pathlib import Path

import pytest

from tests.support.commands import btopt_command  # noqa: F401
from tests.support.outside import outside

WORLD = """discount = 0.9
start = "hp == 5"
end = "hp == 0"
[variables]
hp = { min = 0, max = 5 }
enemy = ["none", "near"]
[conditions]
Seen = "enemy == 'near'"
[actions.Rest]
effects = [{ set = { hp = "hp + 1" } }]
[actions.Fight]
needs = "hp > 1"
effects = [{ when = "Seen", reward = 3 }, { set = { hp = "hp - 1" } }]
[actions.Flee]
effects = [{ set = { enemy = "'none'" }, reward = -1 }]
[[events]]
chance = 0.5
set = { enemy = "'near'" }
"""


class Project:
    def __init__(self, run):
        self.run, self.folder = run, Path.cwd()

    def tree(self, *children, name="tree.xml", root="ReactiveFallback", head=""):
        """One child a line, from line 2. A pair is a script and the action that it guards."""
        lines = [
            child
            if isinstance(child, str)
            else '<Sequence name="{1}"><ScriptCondition code="{0}"/><{1}/></Sequence>'.format(
                child[0].replace("&", "&amp;").replace("<", "&lt;"), child[1]
            )
            for child in children
        ]
        opening = f'<root BTCPP_format="4">{head}<BehaviorTree ID="Main"><{root}>'
        Path(name).write_text("\n".join([opening, *lines, f"</{root}></BehaviorTree></root>"]))
        return name

    def world(self):
        Path("tree.toml").write_text(WORLD)
        return "tree.toml"

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").out)


@pytest.fixture
def project(btopt_command):  # noqa: F811
    return Project(btopt_command)


@pytest.fixture
def real_trees():
    return sorted(outside("data/real-trees").rglob("*.xml"))


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "trees"
