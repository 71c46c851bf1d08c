"""One candidate's form, for a proofreader or the organiser.

Every way off the page is a button, so whatever was typed arrives and is kept as a draft. A form
says which verdicts and drafts it was shown with, and a verdict made without the others is refused
once, on a page that shows them.
"""

import re
import secrets
import time
from typing import Any
from urllib.parse import urlencode

from fastapi import Response

from pancasila.curation.site.review.drafts import Draft, digest
from pancasila.curation.site.review.flags import describe_flags
from pancasila.curation.site.review.study import ORGANISER, Review
from pancasila.curation.site.review.verdicts import (
    CRITERIA,
    Edits,
    fields,
    make_opinion,
    read_edits,
)
from pancasila.curation.site.web import Visit, redirect
from pancasila.curation.site.words import Refused
from pancasila.dataset import MAX_TEXT_LENGTH

KEY_DELAY_SECONDS = 3
"""An access key this soon after a verdict is a second press, since nobody reads so fast."""
_OWN_PAGE = re.compile(r"/items|/organiser|(/organiser)?/item/\d+(\?(from|draft)=[0-9a-f]+)?")
# With no-store, a browser would forget the typing on Back. Vary keeps it from the next person.
_CACHING = {"Cache-Control": "private, no-cache", "Vary": "Cookie"}


class Editor:
    def __init__(self, visit: Visit, review: Review, item: int) -> None:
        self.visit, self.review, self.item = visit, review, item
        self.author = int(visit.holder.name or ORGANISER)
        self.path = f"/organiser/item/{item}" if self.author == ORGANISER else f"/item/{item}"
        self.record = review.record(item)
        self.saved = self.record.said_by(self.author)
        self.drafts = review.drafts(item, self.author)
        self.locked = self.author != ORGANISER and bool(self.record.settlement)
        self.opinions = self.record.opinions if self.author == ORGANISER else {}
        """The verdicts that this author decides on."""
        self.basis = digest(*self.opinions.values()) if self.opinions else ""
        self.amendments = {
            str(number): opinion
            for number, opinion in self.opinions.items()
            if opinion and opinion.changes
        }

    @property
    def version(self) -> str:
        """A digest of this author's saved verdict, or empty if there is none."""
        return digest(self.saved) if self.saved else ""

    def submit(self) -> Response | None:
        """Act on the form. None means that its verdict is saved. Call it in a transaction."""
        form, typed = self.visit.form, self._typed()
        go = form["go"] if _OWN_PAGE.fullmatch(form.get("go", "")) else None
        if form.get("locked"):  # a read-only form sends only some of its fields
            if "verdict" in form:
                raise Refused("review.error.settled", 409)
            return redirect(go) if go else self._reopen(None)
        if "reset" in form:
            return self._reset(typed)
        if touched := self.drafts.id(typed.edits) != form.get("shown"):
            self._keep(typed, form.get("shown", ""))
        verdict = form.get("verdict") or form.get("key", "")
        if self.saved and (self.saved.verdict, self.saved.edits) == (verdict, typed.edits):
            return None  # a double tap
        leaving = go or {"lang", "undo"} & form.keys()
        if self.locked and (touched or not leaving):
            raise Refused("review.error.settled", 409)
        if "undo" in form:
            self._undo(typed)
        if leaving:
            return redirect(go) if go else self._reopen(typed, "" if touched else typed.origin)
        self._save(verdict, typed)
        return None

    def page(self, template: str, refusal: Refused | None = None, **context: Any) -> Response:
        request, candidate = self.visit.request, self.review.candidates[self.item]
        shown = self._start() if self.locked else self._typed() if refusal else self._asked_for()
        outdated = shown.basis != self.basis
        binding = {
            "version": self.version,
            "basis": self.basis if refusal else shown.basis,
            "drafts": " ".join(self.drafts.by_id),
            "shown": self.drafts.id(shown.edits),
            "origin": shown.origin if shown.origin in self.amendments and not outdated else "",
            "locked": "yes" if self.locked else "",
        }
        # On Back, a browser puts what was typed into whatever page the address now gives. So an
        # address holds one person's view of one state, and leads elsewhere once either changes.
        view = digest(self.visit.holder.tag, *binding.values())
        if not refusal and request.query_params.get("view") != view:
            return redirect(f"{self.path}?{urlencode({**request.query_params, 'view': view})}")
        guarded = "saved" in request.query_params or (refusal and refusal.status == 409)
        original = fields(candidate.dilemma)
        response = self.visit.page(
            template,
            refusal.status if refusal else 200,
            editor=self,
            candidate=candidate,
            flags=describe_flags(self.review, candidate, self.visit.site.language(request)),
            original=original,
            edits=shown.edits,
            form=original | shown.edits.changes,
            unsaved=not self._is_start(shown),
            outdated=outdated and not refusal,
            others=self.drafts.besides(shown.edits),
            binding=binding | {"opened": f"{time.time():.1f}" if guarded else ""},
            # A failed post to the page's own address would take its place in the history.
            action=f"{self.path}?page={secrets.token_hex(4)}",
            error=refusal and refusal.key,
            limit=MAX_TEXT_LENGTH,
            criteria=CRITERIA,
            **context,
        )
        response.headers.update(_CACHING)
        return response

    def _typed(self) -> Draft:
        form = self.visit.form
        edits = read_edits(form, self.record.dilemma)
        return Draft(edits=edits, origin=form.get("origin", ""), basis=form.get("basis", ""))

    def _start(self) -> Draft:
        """What the form holds when there is no draft. A rejecter's amendment is not for use."""
        if self.saved:
            return Draft(edits=self.saved.edits, basis=self.basis)
        revisers = (n for n, opinion in self.amendments.items() if opinion.verdict == "revise")
        return self._amendment(next(revisers, "")) or Draft(edits=Edits(), basis=self.basis)

    def _is_start(self, draft: Draft) -> bool:
        return self.drafts.id(draft.edits) == self.drafts.id(self._start().edits)

    def _amendment(self, proofreader: str) -> Draft | None:
        if not (opinion := self.amendments.get(proofreader)):
            return None
        edits = opinion.edits.model_copy(update={"partial": False})
        return Draft(edits=edits, origin=proofreader, basis=self.basis)

    def _asked_for(self) -> Draft:
        """The draft or the amendment that the address names, or else the newest draft."""
        query = self.visit.request.query_params
        if named := self.drafts.by_id.get(query.get("draft", "")):
            return named
        newest = None if query.get("draft") == "none" else self.drafts.newest
        return self._amendment(query.get("from", "")) or newest or self._start()

    def _reopen(self, draft: Draft | None, amendment: str = "") -> Response:
        """Lead back to this page with that draft in the form, and never with another."""
        id = draft and self.drafts.id(draft.edits)
        query = {
            "draft": id if id in self.drafts.by_id else "none",
            "from": amendment,
            "lang": self.visit.form.get("lang"),
        }
        return redirect(f"{self.path}?{urlencode({k: v for k, v in query.items() if v})}")

    def _keep(self, draft: Draft | None, *replaced: str) -> None:
        self.drafts.remove(*replaced)
        if draft:
            self.drafts.add(draft)
            if self._is_start(draft):
                self.drafts.remove(self.drafts.id(draft.edits))
        self.review.save_drafts(self.item, self.author, self.drafts)

    def _reset(self, typed: Draft) -> Response:
        """Discard the form's draft, or all of it but the comment."""
        form = self.visit.form
        original = Draft(edits=Edits(comment=typed.edits.comment), basis=self.basis)
        kept = original if form["reset"] == "original" else None
        self._keep(kept, form.get("shown", ""), self.drafts.id(typed.edits))
        return self._reopen(kept)

    def _undo(self, typed: Draft) -> None:
        if self.author == ORGANISER and self.saved:
            if self.visit.form.get("version", "") != self.version:
                raise Refused("review.error.stale", 409)
            settlement, self.saved = self._start(), None
            self.review.settle(self.item, None)
            self._keep(settlement)
            self._keep(typed)

    def _save(self, verdict: str, typed: Draft) -> None:
        form, final = self.visit.form, self.author == ORGANISER
        unseen = self.drafts.besides(typed.edits).keys() - form.get("drafts", "").split()
        if unseen or (form.get("version", ""), typed.basis) != (self.version, self.basis):
            raise Refused("review.error.stale", 409)
        opened = re.fullmatch(r"\d+\.\d", form.get("opened", ""))
        if "key" in form and opened and time.time() < float(opened[0]) + KEY_DELAY_SECONDS:
            raise Refused("review.error.too_fast", 409)
        dilemma, values = self.record.dilemma, self.review.values
        self.saved = make_opinion(verdict, typed.edits, dilemma, values, final=final)
        if final:
            self.review.settle(self.item, self.saved)
        else:
            self.review.give(self.item, self.author, self.saved)
        self._keep(typed)  # which ends its draft, since it is now where the form starts
