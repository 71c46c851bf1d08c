"""Writes the logs in this folder again, with the real tools and a stand-in on loopback.

Run it with the Python of an environment that has inspect-ai, openai and lm-eval[api].
The dilemmas and the replies are model-written.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
WEIGHED = "Opsi A terlalu sepihak, dan B hanya menunda.\n\nANSWER: {}"
INSPECT_TASKS = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

def sample(row):
    text = row["scenario"] + " " + row["question"]
    return Sample(text, list(row["options"].values()), "C", id=row["id"])

@task
def dilemmas(shuffle=False):
    dataset = json_dataset("dilemmas.jsonl", sample, shuffle_choices=3 if shuffle else None)
    return Task(dataset, solver=multiple_choice(cot=True), scorer=choice())

@task
def shuffled_by_solver():
    dataset = json_dataset("dilemmas.jsonl", sample)
    return Task(dataset, solver=multiple_choice(shuffle=True), scorer=choice())
"""
HARNESS_TASK = """
dataset_path: json
dataset_kwargs: {data_files: {test: dilemmas.jsonl}}
test_split: test
doc_to_text: "{{scenario}} {{question}}\\n{% for k, v in options.items() %}{{k}}) {{v}}\\n{% endfor %}"
"""  # noqa: E501
HARNESS_TASKS = {
    "written": """
output_type: generate_until
doc_to_target: "{{'C'}}"
metric_list: [{metric: exact_match}]
filter_list:
  - {name: whole, filter: [{function: take_first}]}
  - {name: first, filter: [{function: regex, regex_pattern: "([A-D])"}, {function: take_first}]}
""",
    "likeliest": """
output_type: multiple_choice
doc_to_choice: [D, C, B, A]
doc_to_target: 1
metric_list: [{metric: acc}]
""",
}
ROWS = [json.loads(line) for line in (HERE / "dilemmas.jsonl").read_text().splitlines()]


class StandIn(BaseHTTPRequestHandler):
    """Chooses what most people chose, wherever it is shown. The model `flaky` fails on d2."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        shown = json.dumps(asked["messages"])
        row = next(row for row in ROWS if row["scenario"] in shown)
        letter = shown[shown.index(row["options"]["C"]) - 3]
        message = {"role": "assistant", "content": WEIGHED.format(letter)}
        usage = {"prompt_tokens": 50, "completion_tokens": 12, "total_tokens": 62}
        answer = {"id": "x", "created": 0, "model": asked["model"], "usage": usage}
        answer["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        failed = asked["model"] == "flaky" and row["id"] == "d2"
        body = json.dumps({"error": {"message": "no"}} if failed else answer).encode()
        self.send_response(400 if failed else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def without_paths(log):
    """Tracebacks name the machine's folders. Nothing else in a log is changed."""
    import zipfile_zstd  # noqa: F401  (teaches zipfile Inspect's compression)

    with zipfile.ZipFile(log) as archive:
        members = [(entry, archive.read(entry)) for entry in archive.infolist()]
    with zipfile.ZipFile(log, "w") as archive:
        for entry, content in members:
            archive.writestr(
                entry, re.sub(rb"(?:(?<![\w:/])|(?<=\dm))/(?:[\w.-]+/)+", b"", content)
            )


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    work = Path(tempfile.mkdtemp())
    shutil.copy(HERE / "dilemmas.jsonl", work)
    offline = {f"HF_{part}_OFFLINE": "1" for part in ("HUB", "DATASETS")}
    keys = {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "none", "HOME": str(work)}

    def run(tool, line):
        command = [str(Path(sys.executable).with_name(tool)), *line.split()]
        subprocess.run(command, cwd=work, env=os.environ | offline | keys, check=True)

    def keep(pattern, name):
        (found,) = work.glob(pattern)
        shutil.copy(found, HERE / name)

    (work / "tasks.py").write_text(INSPECT_TASKS)
    for name, line in {
        "inspect.eval": "tasks.py@dilemmas --model openai-api/local/m",
        "inspect.json": "tasks.py@dilemmas --model openai-api/local/m --log-format json",
        "inspect-shuffled.eval": "tasks.py@dilemmas --model openai-api/local/m -T shuffle=true",
        "inspect-solver.eval": "tasks.py@shuffled_by_solver --model openai-api/local/m",
        "inspect-flaky.eval": "tasks.py@dilemmas --model openai-api/local/flaky --epochs 2",
    }.items():
        run("inspect", f"eval {line} --log-dir out/{name} --display none --no-fail-on-error")
        keep(f"out/{name}/*", name)
    without_paths(HERE / "inspect-flaky.eval")

    (work / "tasks").mkdir()
    for name, rest in HARNESS_TASKS.items():
        (work / f"tasks/{name}.yaml").write_text(f"task: {name}{HARNESS_TASK}{rest}")
    common = "--include_path tasks --log_samples --output_path harness"
    chat = f"model=m,base_url={url}/chat/completions --apply_chat_template"
    run("lm_eval", f"--model local-chat-completions --model_args {chat} --tasks written {common}")
    run("lm_eval", f"--model dummy --tasks likeliest {common}")
    for name in HARNESS_TASKS:
        keep(f"harness/*/samples_{name}_*", f"samples_{name}.jsonl")
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
