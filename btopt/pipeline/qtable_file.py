"""qtable.npz: plain arrays, with no pickle, that name every state and choice."""

import io

import numpy as np

from btopt.decisions.process import Process
from btopt.learn.qtable import QTable

VERSION = 1


def qtable_bytes(process: Process, table: QTable) -> bytes:
    states, file = process.world.states, io.BytesIO()
    actions = (*process.world.vocabulary.actions, "idle")
    np.savez(
        file,
        version=VERSION,
        variables=states.names,
        codes=states.codes[:, process.state],
        place=process.place,
        first=process.mdp.first,
        choices=[actions[choice.action] for choice in process.choices],
        choice=process.choice,
        q=table.q,
        visits=table.visits,
        known=table.known,
    )
    return file.getvalue()
