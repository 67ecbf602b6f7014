"""The global state that games use: `random`, numpy's generator and py_trees' blackboard."""

import copy
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from py_trees.blackboard import Blackboard


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the generators for the block, and put them and the blackboard back as they were."""
    numpy = sys.modules.get("numpy")
    state, numpy_state = random.getstate(), numpy and numpy.random.get_state()
    storage, clients, metadata = Blackboard.storage, Blackboard.clients, Blackboard.metadata
    Blackboard.storage, Blackboard.clients = dict(storage), dict(clients)
    Blackboard.metadata = {key: copy.copy(users) for key, users in metadata.items()}
    for users in Blackboard.metadata.values():
        users.read, users.write, users.exclusive = set(users.read), set(users.write), set(users.exclusive)
    random.seed(seed)
    if numpy:
        numpy.random.seed(seed)
    try:
        yield
    finally:
        Blackboard.storage, Blackboard.clients, Blackboard.metadata = storage, clients, metadata
        random.setstate(state)
        if numpy:
            numpy.random.set_state(numpy_state)
