"""One candidate's form, for a proofreader or the organiser.

Every way off the page is a button, so whatever was typed arrives and is kept as a draft. A form
says which saved verdicts and which draft it was shown with, and replaces no others unasked.
"""

import hashlib
import re
import secrets
import time
from typing import Any
from urllib.parse import urlencode

from fastapi import Response
from pydantic import BaseModel

from pancasila.curation.site.review.flags import describe_flags
from pancasila.curation.site.review.study import ORGANISER, Draft, Review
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
_OWN_PAGE = re.compile(r"/items|/item/\d+|/organiser(/item/\d+(\?from=\d+)?)?")


class Editor:
    def __init__(self, visit: Visit, review: Review, item: int) -> None:
        self.visit, self.review, self.item = visit, review, item
        self.author = int(visit.holder.name or ORGANISER)
        self.path = f"/organiser/item/{item}" if self.author == ORGANISER else f"/item/{item}"
        self.record = review.record(item)
        self.saved = self.record.said_by(self.author)
        self.draft = review.drafts(self.author, item).get(item)
        self.locked = self.author != ORGANISER and bool(self.record.settlement)
        self.amendments = {
            str(number): opinion.edits.model_copy(update={"partial": False})
            for number, opinion in self.record.opinions.items()
            if self.author == ORGANISER and opinion and opinion.changes
        }

    @property
    def version(self) -> str:
        """Of what this author decides on. Empty for a proofreader who has said nothing."""
        seen = self.record.opinions.values() if self.author == ORGANISER else ()
        return _digest(self.saved, *seen) if self.saved or seen else ""

    def submit(self) -> Response | None:
        """Act on the form. None means that its verdict is saved. Call it in a transaction."""
        form, typed = self.visit.form, self._typed()
        verdict, leaving = form.get("verdict") or form.get("key", ""), self._leaving()
        touched = _digest(typed.edits) != form.get("shown")
        if leaving and not touched and not {"reset", "undo"} & form.keys():
            return redirect(leaving)
        if self.saved and (self.saved.verdict, self.saved.edits) == (verdict, typed.edits):
            if not self._hides_draft(typed):  # a double tap
                self._keep(None)
            return None
        if self._hides_draft(typed):
            raise Refused("review.error.stale", 409)
        if touched:
            self._keep(typed)
        if self.locked:
            raise Refused("review.error.settled", 409)
        if "reset" in form:
            original = Draft(edits=Edits(comment=typed.edits.comment), page=typed.page)
            self._keep(original if form["reset"] == "original" else None)
        elif "undo" in form and self.author == ORGANISER:
            self._undo(typed)
        if leaving:
            return redirect(self.path + f"?lang={form['lang']}" if "lang" in form else leaving)
        self._save(verdict, typed.edits)
        return None

    def page(self, template: str, refusal: Refused | None = None, **context: Any) -> Response:
        query, candidate = self.visit.request.query_params, self.review.candidates[self.item]
        asked = self._asked_for()
        shown = self._typed() if refusal else asked or self.draft or self._start()
        if self.locked and not refusal:
            shown = self._start()
        other = self.draft if self.draft and self.draft.edits != shown.edits else None
        guarded = "saved" in query or (refusal and refusal.status == 409)
        binding = {
            "version": self.version,
            "page": secrets.token_hex(4),
            "draft": self.draft.page if self.draft else "",
            "shown": "" if refusal and other else _digest(shown.edits),
            "origin": shown.origin,
            "opened": f"{time.time():.1f}" if guarded else "",
        }
        kept = self._asked_query() if asked and asked.edits == shown.edits else {}
        original = fields(candidate.dilemma)
        response = self.visit.page(
            template,
            refusal.status if refusal else 200,
            editor=self,
            candidate=candidate,
            flags=describe_flags(
                self.review, candidate, self.visit.site.language(self.visit.request)
            ),
            original=original,
            edits=shown.edits,
            form=original | shown.edits.changes,
            unsaved=shown.edits != self._start().edits,
            origin=shown.origin if shown.origin in self.amendments else None,
            other=other,
            binding=binding,
            # A failed post to the page's own address would take its place in the history.
            action=f"{self.path}?{urlencode(kept | {'page': binding['page']})}",
            error=refusal and refusal.key,
            limit=MAX_TEXT_LENGTH,
            criteria=CRITERIA,
            **context,
        )
        # With no-store, a browser would forget the typing on Back.
        response.headers["Cache-Control"] = "private, no-cache"
        return response

    def _typed(self) -> Draft:
        form = self.visit.form
        edits = read_edits(form, self.record.dilemma)
        return Draft(edits=edits, page=form.get("page", ""), origin=form.get("origin", ""))

    def _start(self) -> Draft:
        """What the form holds when there is no draft."""
        if self.saved:
            return Draft(edits=self.saved.edits)
        origin, edits = next(iter(self.amendments.items()), ("", Edits()))
        return Draft(edits=edits, origin=origin)

    def _asked_for(self) -> Draft | None:
        query = self.visit.request.query_params
        if (origin := query.get("from", "")) in self.amendments:
            return Draft(edits=self.amendments[origin], origin=origin)
        return Draft(edits=Edits()) if "original" in query else None

    def _asked_query(self) -> dict[str, str]:
        query = self.visit.request.query_params
        return {name: query[name] for name in ("from", "original") if name in query}

    def _leaving(self) -> str | None:
        """Where a button other than a verdict leads."""
        form = self.visit.form
        if "lang" in form:
            if form["lang"] not in self.review.wording.languages:
                raise Refused("site.stale_form")
            return f"{self.path}?{urlencode(self._asked_query() | {'lang': form['lang']})}"
        if {"reset", "undo"} & form.keys():
            return self.path
        return form["go"] if _OWN_PAGE.fullmatch(form.get("go", "")) else None

    def _hides_draft(self, typed: Draft) -> bool:
        """Whether another tab has left typing that this one never showed."""
        known = (typed.page, self.visit.form.get("draft"))
        return bool(self.draft and self.draft.page not in known and self.draft.edits != typed.edits)

    def _keep(self, draft: Draft | None) -> None:
        self.draft = draft if draft and draft.edits != self._start().edits else None
        self.review.set_draft(self.item, self.author, self.draft)

    def _require_current(self) -> None:
        if self.visit.form.get("version", "") != self.version:
            raise Refused("review.error.stale", 409)

    def _undo(self, typed: Draft) -> None:
        if self.saved:
            self._require_current()
            self.review.settle(self.item, None)
            self.saved = None
            self._keep(typed)

    def _save(self, verdict: str, edits: Edits) -> None:
        self._require_current()
        opened = re.fullmatch(r"\d+\.\d", self.visit.form.get("opened", ""))
        if (
            "key" in self.visit.form
            and opened
            and time.time() < float(opened[0]) + KEY_DELAY_SECONDS
        ):
            raise Refused("review.error.too_fast", 409)
        final = self.author == ORGANISER
        opinion = make_opinion(verdict, edits, self.record.dilemma, self.review.values, final=final)
        if final:
            self.review.settle(self.item, opinion)
        else:
            self.review.give(self.item, self.author, opinion)
        self._keep(None)


def _digest(*models: BaseModel | None) -> str:
    text = "\n".join(model.model_dump_json() if model else "" for model in models)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
