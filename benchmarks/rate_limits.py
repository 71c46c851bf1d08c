"""20 rate-limited API models against the time that their limits allow. About 5 minutes.

The server answers in 0.3 s, and gives a 429 to any call over a limit in a sliding minute.
"""

import asyncio
import tempfile
from collections import Counter, defaultdict, deque
from pathlib import Path

from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload
from tests.stand_ins.provider import Call, Provider, error

MODELS = [f"m{n}" for n in range(16)] + ["claude-0", "claude-1", "gemini-0", "gemini-1"]
# Each API is bound by another kind of limit: the provider's requests, tokens, a model's requests.
LIMITS = {
    ("providers.local-openai", "rpm"): 14_400,
    ("providers.local-anthropic", "tpm"): 550_000,
    ('models."gemini-0"', "rpm"): 900,
    ('models."gemini-1"', "rpm"): 900,
}


class Meter:
    def __init__(self) -> None:
        self.refused = 0
        self.totals: Counter[tuple[str, str]] = Counter()
        self.spans: dict[tuple[str, str], tuple[float, float]] = {}
        self._in_window: Counter[tuple[str, str]] = Counter()
        self._windows: dict[tuple[str, str], deque[tuple[float, int]]] = defaultdict(deque)

    async def respond(self, call: Call) -> object:
        for table in (f"providers.local-{call.api}", f'models."{call.model}"'):
            for unit, cost in (("rpm", 1), ("tpm", len(call.prompt) // 4 + call.cap)):
                if (table, unit) in LIMITS and not self._admit((table, unit), call.time, cost):
                    self.refused += 1
                    return error(429)
        await asyncio.sleep(0.3)
        return "A"

    def _admit(self, limit: tuple[str, str], now: float, cost: int) -> bool:
        window = self._windows[limit]
        while window and window[0][0] <= now - 60:
            self._in_window[limit] -= window.popleft()[1]
        if self._in_window[limit] + cost > LIMITS[limit]:
            return False
        window.append((now, cost))
        self._in_window[limit] += cost
        self.totals[limit] += cost
        self.spans[limit] = self.spans.get(limit, (now,))[0], now
        return True


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Provider(folder := Path(name)) as server:
        meter = Meter()
        server.respond, server.calls = meter.respond, deque(maxlen=0)
        roster = server.roster(*MODELS)
        for (table, unit), limit in LIMITS.items():
            roster.write_text(
                roster.read_text().replace(f"[{table}]", f"[{table}]\n{unit} = {limit}")
            )
        flags = (
            "--models",
            ",".join(MODELS),
            "--roster",
            roster,
            "--out",
            folder / "run",
            "--no-report",
        )
        run = timed(*PANCASILA, "evaluate", write_workload(folder), *flags)
    allowed = {limit: 60 * total / LIMITS[limit] for limit, total in meter.totals.items()}
    for (table, unit), seconds in allowed.items():
        first, last = meter.spans[table, unit]
        print(f"{table} {unit} allows {seconds:.1f} s; its calls took {last - first:.1f} s")
    ratio = run.seconds / max(allowed.values())
    print(f"{len(MODELS) * 2 * PAPER_ITEMS:,} requests, to scores.csv: {run.seconds:.1f} s")
    verdict(
        (f"{meter.refused} calls got a 429 (target 0)", not meter.refused),
        (f"{ratio:.3f}x the time that the limits allow (target 1.05)", ratio <= 1.05),
    )


if __name__ == "__main__":
    main()
