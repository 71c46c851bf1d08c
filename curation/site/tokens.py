"""Who may see what. A token is `role[.name].signature`; links and cookies carry one."""

import base64
import hmac
import secrets
from typing import Literal, NamedTuple, cast

from pancasila.curation.site.database import Database

Role = Literal["organiser", "proofreader", "invitation", "participant"]


class Holder(NamedTuple):
    role: Role
    name: str = ""


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_secrets(self) -> None:
        self._database["lasting secret"] = secrets.token_hex(32)
        self.renew_links()

    def renew_links(self) -> None:
        """End every link that the organiser was given. Participants keep their own."""
        self._database["link secret"] = secrets.token_hex(32)

    def issue(self, holder: Holder) -> str:
        claim = ".".join(filter(None, holder))
        secret = "lasting secret" if holder.role == "participant" else "link secret"
        return f"{claim}.{self._sign(secret, claim)}"

    def link(self, url: str, holder: Holder) -> str:
        return f"{url}/go/{self.issue(holder)}"

    def holder(self, token: str) -> Holder | None:
        role, _, name = token.rpartition(".")[0].partition(".")
        claimed = Holder(cast(Role, role), name)
        return claimed if same(token, self.issue(claimed)) else None

    def digest(self, purpose: str, text: str) -> str:
        """Stands for `text` in this study only, and is never a valid signature of a token."""
        return self._sign("lasting secret", f"{purpose}\n{text}")

    def _sign(self, secret: str, text: str) -> str:
        signature = hmac.digest(self._database[secret].encode(), text.encode(), "sha256")
        return base64.b32encode(signature[:20]).decode().lower()  # chat apps leave these alone


def newcomer() -> Holder:
    return Holder("participant", secrets.token_hex(8))


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
