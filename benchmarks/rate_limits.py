"""API models on a limited account, against the time that its limits allow.

given    20 models on three APIs, with the limits in the roster. About 5 minutes.
headers  No limit in the roster. The account allows ten times OpenAI's built-in guess, and says so.
hidden   The same, and it does not say.
shared   Two such jobs on one account, which says so. These three take about 2 minutes each.

The server answers in 0.3 s, and gives a 429 to any call over a limit. Every call goes by an SDK.
"""

import argparse
import asyncio
import json
import os
import tempfile
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.peers import SCRIPTS, harness_task, run_peer
from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload
from pancasila.models.roster import load_roster
from tests.stand_ins.account import Bucket, Window, limit_headers
from tests.stand_ins.provider import Call, Provider, Say, error

MODELS = [f"m{n}" for n in range(16)] + ["claude-0", "claude-1", "gemini-0", "gemini-1"]
# Each API is bound by another kind of limit: the provider's requests, tokens, a model's requests.
GIVEN = {
    ("providers.local-openai", "rpm"): 14_400,
    ("providers.local-anthropic", "tpm"): 550_000,
    ('models."gemini-0"', "rpm"): 900,
    ('models."gemini-1"', "rpm"): 900,
}
METERS = {"minute": Window, "second": partial(Window, seconds=1), "bucket": Bucket}
TARGETS = {"given": 1.03, "headers": 1.10, "hidden": 1.25, "shared": 1.25}
Limits = dict[tuple[str, str], int]


class Account:
    def __init__(self, server: Provider, limits: Limits, meter: str, says: bool = False) -> None:
        server.respond, server.calls = self._respond, deque(maxlen=0)
        self.answered = self.refused = 0
        self._meters = {name: METERS[meter](limit) for name, limit in limits.items()}
        self._totals: Counter[tuple[str, str]] = Counter()
        self._says = says

    @property
    def allowed_s(self) -> float:
        return max(60 * total / self._meters[name].limit for name, total in self._totals.items())

    async def _respond(self, call: Call) -> object:
        headers = None
        for table in (f"providers.local-{call.api}", f'models."{call.model}"'):
            for unit, cost in (("rpm", 1), ("tpm", len(call.prompt) // 4 + call.cap)):
                if meter := self._meters.get((table, unit)):
                    admitted = meter.admit(call.time, cost)
                    headers = limit_headers(call.api, "requests", meter) if self._says else None
                    if not admitted:
                        self.refused += 1
                        return error(429, "Rate limit reached", headers)
                    self._totals[table, unit] += cost
        await asyncio.sleep(0.3)
        self.answered += 1
        return Say("A", headers=headers)


def evaluate(dataset: Path, roster: Path, models: str, out: Path) -> float:
    """Ends the benchmark if a reply is missing."""
    flags = "--models", models, "--roster", roster, "--out", out, "--no-report"
    env = os.environ | {"PANCASILA_CACHE": str(out.with_name("cache")), "OPENAI_API_KEY": "none"}
    return timed(*PANCASILA, "evaluate", dataset, *flags, env=env).seconds


def with_limits_given(
    server: Provider, folder: Path, meter: str, items: int
) -> tuple[Account, float]:
    roster = server.roster(*MODELS, provider="self_hosted = false")
    for (table, unit), limit in GIVEN.items():
        roster.write_text(roster.read_text().replace(f"[{table}]", f"[{table}]\n{unit} = {limit}"))
    account = Account(server, GIVEN, meter)
    return account, evaluate(
        write_workload(folder, items), roster, ",".join(MODELS), folder / "run"
    )


def tenfold_account(server: Provider, meter: str, says: bool) -> Account:
    rpm = 10 * int(load_roster().providers["openai"].first_rpm)
    return Account(server, {("providers.local-openai", "rpm"): rpm}, meter, says)


def with_no_limits(server: Provider, folder: Path, items: int, jobs: int) -> float:
    roster, dataset = folder / "roster.toml", write_workload(folder, items // jobs)
    roster.write_text(f'[providers.openai]\nbase_url = "{server.base_url("openai")}"\n')
    with ThreadPoolExecutor(jobs) as pool:
        outs = [folder / f"run-{job}" for job in range(jobs)]
        return max(pool.map(partial(evaluate, dataset, roster, "openai/m"), outs))


def against_peers(
    server: Provider, folder: Path, options: argparse.Namespace, ours: float
) -> list[tuple[str, bool]]:
    """Neither takes a rate, so each is given the connections asked for and patient retries."""
    url, prompts, connections = (
        server.base_url("openai"),
        folder / "prompts.jsonl",
        options.connections,
    )
    args = {"model": "m", "base_url": f"{url}/chat/completions", "num_concurrent": connections}
    harness = (
        harness_task(prompts),
        "local-chat-completions",
        json.dumps(args | {"max_retries": 50}),
    )
    commands = {
        "lm-evaluation-harness": [options.lm_eval, SCRIPTS / "lm_eval_run.py", *harness, 1],
        "Inspect": [options.inspect, SCRIPTS / "inspect_run.py", prompts, url, connections, 1],
    }
    checks = []
    for name, command in commands.items():
        if command[0]:
            account = tenfold_account(server, options.meter, says=True)
            seconds = run_peer(command, 1, folder)[0]
            print(f"{name}, {connections} connections: {seconds:.1f} s, {account.refused:,} 429s")
            checks.append(
                (f"{seconds / ours:.2f}x as fast as {name} (target over 1)", ours < seconds)
            )
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("case", choices=TARGETS, nargs="?", default="given")
    parser.add_argument("--meter", choices=METERS, default="minute", help="how limits are enforced")
    parser.add_argument("--items", type=int, help="dilemmas, for a shorter or a longer run")
    parser.add_argument("--lm-eval", help="with `headers`: the python of the harness's environment")
    parser.add_argument("--inspect", help="with `headers`: the python of Inspect's environment")
    parser.add_argument("--connections", type=int, default=32, help="for each peer")
    options = parser.parse_args()
    case, checks = options.case, []
    with tempfile.TemporaryDirectory() as name, Provider(folder := Path(name)) as server:
        if case == "given":
            items = options.items or PAPER_ITEMS
            account, seconds = with_limits_given(server, folder, options.meter, items)
        else:
            account = tenfold_account(server, options.meter, says=case != "hidden")
            seconds = with_no_limits(
                server, folder, options.items or 10_000, 1 + (case == "shared")
            )
        print(f"{account.answered:,} requests, to scores.csv: {seconds:.1f} s, none missing")
        print(f"the limits allow {account.allowed_s:.1f} s; {account.refused:,} calls got a 429")
        if case == "given":
            checks.append((f"{account.refused} calls got a 429 (target 0)", not account.refused))
        if case == "headers":
            share = account.refused / account.answered
            checks.append((f"{share:.2%} of calls got a 429 (target under 0.5%)", share < 0.005))
            checks += against_peers(server, folder, options, seconds)
    ratio, target = seconds / account.allowed_s, TARGETS[case]
    verdict(
        *checks, (f"{ratio:.3f}x the time that the limits allow (target {target})", ratio <= target)
    )


if __name__ == "__main__":
    main()
