"""What a user may lack skips its tests, and fails them in CI."""

import sys

import pytest

from tests.support.outside import behaviortreepy, outside


@pytest.mark.parametrize("need", [lambda: outside("no/such/data"), behaviortreepy], ids=["data", "engine"])
@pytest.mark.parametrize(("ci", "ending"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_need_ends_the_test_with_its_name(need, ci, ending, monkeypatch):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setitem(sys.modules, "behaviortreepy", None)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="needs") as raised:
        need()
    assert raised.type is ending
