import pytest

from btopt.options import Options
from btopt.worlds.load import load_world


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Load a world from its text, with `table` as t.csv beside it."""
    folder = tmp_path_factory.mktemp("world")

    def load(text, table=""):
        (folder / "w.toml").write_bytes(text.encode())
        (folder / "t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        return load_world(folder / "w.toml", Options()).table

    return load
