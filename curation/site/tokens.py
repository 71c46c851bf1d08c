"""Who may see what. A token is `role[.name].signature`; links and cookies carry one."""

import base64
import hashlib
import hmac
import secrets
from typing import Literal, NamedTuple, cast

from pancasila.curation.site.database import IS_BACKUP, Database

Role = Literal["organiser", "proofreader", "invitation", "participant"]


class Holder(NamedTuple):
    role: Role
    name: str = ""

    @property
    def claim(self) -> str:
        return ".".join(filter(None, self))

    @property
    def tag(self) -> str:
        """A hash that says in a form or an address whom a page was shown to. It opens nothing."""
        return hashlib.sha256(self.claim.encode()).hexdigest()[:10]


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_secrets(self) -> None:
        self._database["lasting secret"] = secrets.token_hex(32)
        self.renew_links()

    def renew_links(self, only: Holder | None = None) -> None:
        """End one link, or all but the participants' personal ones."""
        with self._database.transaction():
            if not only:
                self._database.sql(
                    "DELETE FROM settings WHERE name LIKE 'link secret of %' OR name = ?", IS_BACKUP
                )
            setting = f"link secret of {only.claim}" if only else "link secret"
            self._database[setting] = secrets.token_hex(32)

    def issue(self, holder: Holder) -> str:
        database, claim = self._database, holder.claim
        if holder.role == "participant":
            secret = database["lasting secret"]
        else:
            secret = database.get(f"link secret of {claim}") or database["link secret"]
        return f"{claim}.{_sign(secret, claim)}"

    def link(self, url: str, holder: Holder) -> str:
        return f"{url}/go/{self.issue(holder)}"

    def holder(self, token: str) -> Holder | None:
        role, _, name = token.rpartition(".")[0].partition(".")
        claimed = Holder(cast(Role, role), name)
        return claimed if same(token, self.issue(claimed)) else None

    def digest(self, purpose: str, text: str) -> str:
        """A keyed hash of `text` for this database only, which is never a token's signature."""
        return _sign(self._database["lasting secret"], f"{purpose}\n{text}")


def _sign(secret: str, text: str) -> str:
    signature = hmac.digest(secret.encode(), text.encode(), "sha256")
    return base64.b32encode(signature[:20]).decode().lower()  # chat apps leave these alone


def newcomer() -> Holder:
    return Holder("participant", secrets.token_hex(8))


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
