from tests.logs.conftest import project  # noqa: F401
from tests.support.commands import btopt_command  # noqa: F401
