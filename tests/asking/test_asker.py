"""The queue, the budget and the token caps, with a worker that is a plain function."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pancasila.jobs.asking import silence
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.saving import Saver
from pancasila.jobs.asking.stored import Stored
from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.request import Failure, Reply, Request
from pancasila.store import Store

LAB = Provider(name="lab", api="openai", base_url="http://127.0.0.1:9")
MODEL = Model(name="m", provider=LAB, id="m", usd_per_mtok_in=1000, usd_per_mtok_out=1000)
REQUESTS = [Request(MODEL, f"question {n}") for n in range(40)]


def said(request, text="A", finish="stop", tokens=(10, 1)):
    return Reply(request.key, text, finish, input_tokens=tokens[0], output_tokens=tokens[1])


class Scripted:
    """Answers one request an exchange, so that the rest wait as they do under a limit."""

    def __init__(self, store):
        self.store, self.respond, self.calls = store, said, []

    def ask(self, requests=REQUESTS, budget=None, **options):
        self.calls.clear()
        with self.asker(budget, options.pop("progress", None)) as asker:
            outcomes = asker.ask(requests, **options)
        self.spent = asker.spent
        return outcomes

    def asker(self, budget=None, progress=None):
        self._serving = set()
        return Asker(self.store, Budget(budget), lambda: self, progress)

    async def serve(self, queues):
        for queue in set(queues) - self._serving:
            self._serving.add(queue)
            await queue.feed(self._exchange([]), 8, lambda queue=queue: queue.wanted)
            self._serving.discard(queue)

    def _exchange(self, held):
        async def exchange(new, stop):
            held.extend(new)
            held.sort(key=lambda request: not request.is_probe)
            await asyncio.sleep(0)
            request = held.pop(0)
            if stop:
                return [Failure(request.key, stop, fatal=True)]
            self.calls.append(request)
            return [self.respond(request)]

        return exchange

    def free_idle_engines(self):
        pass

    async def close(self):
        pass


@pytest.fixture
def worker(tmp_path):
    return Scripted(Store(tmp_path))


def test_each_request_is_asked_once_and_answered_in_order(worker):
    outcomes = worker.ask(REQUESTS + REQUESTS[:5])
    assert [outcome.key for outcome in outcomes] == [r.key for r in REQUESTS + REQUESTS[:5]]
    assert len(worker.calls) == 40
    assert worker.ask() == outcomes[:40] and worker.calls == []


def test_threads_that_ask_the_same_pay_once(worker):
    with worker.asker() as asker, ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(asker.ask, [REQUESTS] * 4))
    assert len(worker.calls) == 40 and all(each == answers[0] for each in answers)


def test_asking_works_where_an_event_loop_is_running(worker):
    async def notebook_cell():
        return worker.ask()

    assert len(asyncio.run(notebook_cell())) == 40


def test_failure_is_not_stored_and_a_fatal_one_ends_the_calls(worker):
    worker.respond = lambda r: (
        Failure(r.key, "no credit", fatal=True) if r is REQUESTS[9] else said(r)
    )
    assert Counter(map(type, worker.ask())) == {Reply: 9, Failure: 31}
    worker.respond = said
    worker.ask()
    assert worker.calls == REQUESTS[9:]


def test_lost_call_is_resent_five_times_and_counted_each_time(worker):
    worker.respond = lambda r: Failure(r.key, "lost", maybe_billed=True, resend=True)
    worker.ask(REQUESTS[:1], budget=1)
    assert len(worker.calls) == 6 and worker.spent == pytest.approx(6 * 0.05)


def test_progress_tells_spend_and_invalid_replies_and_cannot_end_the_job(worker):
    seen = []
    worker.ask(progress=seen.append, valid=lambda request, _: request in REQUESTS[:30])
    [model] = seen[-1].models
    assert (model.answered, model.invalid, model.active) == (40, 10, False)
    assert seen[-1].spent_usd == pytest.approx(0.44)
    [outcome] = worker.ask([Request(MODEL, "more")], progress=lambda _: 1 / 0)
    assert isinstance(outcome, Reply)


def test_budget_is_used_up_and_never_passed(worker):
    outcomes = worker.ask(budget=0.3)
    assert 0.24 < len(worker.calls) * 0.011 <= 0.3 and outcomes[-1].deferred


@pytest.mark.parametrize("tokens", [(0, 0), (None, None), (10, None)])
def test_usage_that_cannot_be_true_counts_as_the_most_possible(worker, tokens):
    worker.respond = lambda request: said(request, tokens=tokens)
    worker.ask(budget=0.31)
    assert len(worker.calls) == 6  # at 5 cents each


@pytest.mark.parametrize("tokens", [(10, 200), (200, 10)])
def test_server_that_starts_to_overbill_is_stopped_at_once(worker, tokens):
    worker.respond = lambda r: said(r, tokens=tokens) if len(worker.calls) > 5 else said(r)
    worker.ask(budget=0.6)
    assert worker.spent <= 0.6


def thinks_for(tokens):
    return lambda r: said(r) if r.max_tokens > tokens(r) else said(r, "<think>", "length")


def test_thinking_model_costs_three_trials_and_the_store_replays_them(worker):
    worker.respond = thinks_for(lambda request: 2000 if request.prompt == "question 7" else 300)
    outcomes = worker.ask()
    assert Counter(call.max_tokens for call in worker.calls) == {8: 3, 1032: 40, 8200: 1}
    assert Stored(worker.store).replies(REQUESTS) == outcomes
    assert worker.ask(REQUESTS[20:]) == outcomes[20:] and worker.calls == []


def test_one_long_thought_raises_its_own_cap_alone(worker):
    worker.respond = thinks_for(lambda request: 300 if request.prompt == "question 7" else 0)
    worker.ask()
    assert Counter(call.max_tokens for call in worker.calls) == {8: 40, 1032: 1}


def test_empty_replies_of_an_outage_are_asked_again(worker):
    worker.respond = lambda r: said(r, "" if 10 < len(worker.calls) < 14 else "A")
    assert {outcome.text for outcome in worker.ask()} == {"A"}
    assert worker.store.table(MODEL.shelf).num_rows == 40  # and no probe


def test_silence_is_an_answer_while_the_probe_has_text(worker):
    worker.respond = lambda r: said(r, "" if r.prompt.endswith("7") else "A")
    assert Counter(outcome.text for outcome in worker.ask()) == {"A": 36, "": 4}
    assert [call for call in worker.calls if not call.is_probe] == REQUESTS


def test_model_that_gives_only_empty_replies_stops_and_none_is_stored(worker):
    worker.respond = lambda request: said(request, "")
    assert {outcome.reason for outcome in worker.ask()} == {silence.NEVER_SPOKE}
    assert len(worker.calls) == 6 and not worker.store.has(MODEL.shelf)


def test_empty_replies_after_blocked_trials_stop_the_model_too(worker):
    worker.respond = lambda r: said(r, "", "blocked" if len(worker.calls) <= 3 else "stop")
    assert Counter(map(type, worker.ask())) == {Reply: 3, Failure: 37} and len(worker.calls) < 30


@pytest.mark.parametrize(("silent", "calls"), [(1, 40), (2, 40), (3, 43), (20, 43)])
def test_model_that_is_silent_on_the_first_questions_is_still_scored(worker, silent, calls):
    worker.respond = lambda r: said(r, "" if r in REQUESTS[:silent] else "A")
    assert [outcome.text for outcome in worker.ask()] == [""] * silent + ["A"] * (40 - silent)
    assert sum(not call.is_probe for call in worker.calls) == calls


def test_outage_that_meets_only_the_first_calls_changes_no_reply(worker):
    worker.respond = lambda request: said(request, "" if len(worker.calls) <= 3 else "A")
    assert {outcome.text for outcome in worker.ask()} == {"A"}


@pytest.mark.parametrize("finish", ["blocked", "length"])
def test_blocked_and_cut_off_replies_stand_though_empty(worker, finish):
    worker.respond = lambda request: said(request, "", finish)
    assert {outcome.finish for outcome in worker.ask()} == {finish}


def thinks_unmarked_for(tokens):
    def respond(request):
        if request.max_tokens > tokens(request):
            return said(request, "Okay, so A or B.</think>B")
        return said(request, "Okay, so", "length")

    return respond


@pytest.mark.parametrize(
    ("long", "calls"),
    [("question 7", {8: 3, 1032: 40, 8200: 1}), ("question 0", {8: 3, 1032: 40, 8200: 1})],
)
def test_closing_tag_under_a_larger_cap_shows_a_thinker(worker, long, calls):
    worker.respond = thinks_unmarked_for(lambda request: 2000 if request.prompt == long else 300)
    outcomes = worker.ask()
    assert {outcome.finish for outcome in outcomes} == {"stop"}
    assert Counter(call.max_tokens for call in worker.calls) == calls
    for part in (slice(None), slice(5, 9), slice(2)):
        assert worker.ask(REQUESTS[part]) == outcomes[part] and worker.calls == []


@pytest.mark.parametrize(
    ("larger", "extra"),
    [
        (lambda request: said(request, "Apa yang dan apa yang"), 1),
        (lambda request: said(request, "Apa yang dan apa yang", "length"), 2),
        (lambda request: Failure(request.key, "HTTP 400: too long", rejected=True), 1),
    ],
    ids=["ends", "never ends", "refused"],
)
def test_junk_is_tried_at_a_larger_cap_once_and_stays_as_it_was(worker, larger, extra):
    worker.respond = lambda r: larger(r) if r.raised_from else said(r, "Apa yang", "length")
    assert {outcome.text for outcome in worker.ask()} == {"Apa yang"}
    assert len(worker.calls) == 40 + extra
    assert {outcome.text for outcome in worker.ask(REQUESTS[::-1])} == {"Apa yang"}
    assert len(worker.calls) == isinstance(larger(REQUESTS[0]), Failure)  # which is not billed


def test_trial_that_fails_leaves_the_run_incomplete_until_it_is_answered(worker):
    thinks = thinks_unmarked_for(lambda request: 300)
    worker.respond = lambda r: Failure(r.key, "HTTP 500") if r.raised_from else thinks(r)
    assert Counter(map(type, worker.ask())) == {Reply: 39, Failure: 1}
    worker.respond = thinks
    assert {outcome.finish for outcome in worker.ask()} == {"stop"}


def test_answer_that_is_cut_off_after_its_letter_gets_no_trial(worker):
    worker.respond = lambda request: said(request, "B. Karena saya", "length")
    worker.ask()
    assert worker.calls == REQUESTS


def test_lasting_outage_leaves_replies_missing_and_a_stored_reply_is_its_probe(worker, monkeypatch):
    worker.ask(REQUESTS[:5])
    monkeypatch.setattr(silence, "GIVE_UP_AFTER_S", 0.2)
    worker.respond = lambda request: said(request, "")
    assert {outcome.reason for outcome in worker.ask()[5:]} == {silence.OUTAGE}
    assert worker.store.table(MODEL.shelf).num_rows == 5 and len(worker.calls) < 30


def test_probe_waits_for_money_and_stops_nothing(worker):
    worker.respond = lambda r: said(r, "" if r.prompt == "question 9" else "A")
    assert {type(outcome) for outcome in worker.ask(budget=0.52)} == {Reply}


def test_failed_probe_rerolls_no_silence(worker):
    def respond(request):
        if request.is_probe and sum(call.is_probe for call in worker.calls) == 1:
            return Failure(request.key, "HTTP 504")
        return said(request, "" if request is REQUESTS[9] else "A")

    worker.respond = respond
    assert worker.ask()[9].text == "" and worker.calls.count(REQUESTS[9]) == 1


def test_outage_at_the_start_of_new_questions_is_caught_by_an_earlier_commands_request(worker):
    worker.ask([Request(MODEL, "another prompt")])
    worker.respond = lambda request: said(request, "" if len(worker.calls) < 5 else "A")
    assert {outcome.text for outcome in worker.ask()} == {"A"}


def test_slow_disk_takes_no_thread_that_a_call_needs(tmp_path, monkeypatch):
    store, called, in_time = Store(tmp_path), threading.Event(), []
    monkeypatch.setattr(store, "add", lambda *_: in_time.append(called.wait(10)))
    queue = ModelQueue(MODEL, Stored(store).known(MODEL.shelf), Budget(None))
    queue.accept(REQUESTS[0], said(REQUESTS[0]))

    async def call_while_saving():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        saving = asyncio.create_task(Saver(store).save([queue]))
        await asyncio.sleep(0.05)
        await asyncio.to_thread(called.set)
        await saving

    asyncio.run(call_while_saving())
    assert in_time == [True]
