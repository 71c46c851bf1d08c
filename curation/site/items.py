"""What proofreading and the survey both do to dilemmas."""

import hashlib

from pancasila.dilemma import Dilemma


def lot(*names: object) -> bytes:
    """A sort key that shuffles, in the same way on every machine and release."""
    return hashlib.sha256("\n".join(map(str, names)).encode()).digest()


def without_votes(dilemma: Dilemma) -> Dilemma:
    cleared = {"votes": None, "shares": None, "ballots": None, "set": None, "simulated": False}
    return dilemma.model_copy(update=cleared)
