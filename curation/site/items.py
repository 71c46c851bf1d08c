"""What proofreading and the survey both do to dilemmas."""

import hashlib

from pancasila.dilemma import Dilemma


def lot(*names: object) -> bytes:
    """A sort key that shuffles, in the same way on every machine and release."""
    return hashlib.sha256("\n".join(map(str, names)).encode()).digest()


def without_votes(dilemma: Dilemma) -> Dilemma:
    cleared = dict.fromkeys(("votes", "shares", "ballots", "populations", "set"))
    return dilemma.model_copy(update=cleared | {"simulated": False})


def without_source(dilemma: Dilemma) -> Dilemma:
    return dilemma.model_copy(update={"source": None})
