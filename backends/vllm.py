"""vLLM's offline engine."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from pancasila.backends.tokens import Encoder, context_length, too_long
from pancasila.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Reply, Request

# On a CPU, compiling takes longer than the run, and the cache would claim most of the memory.
CPU_VARIABLES = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "TORCHDYNAMO_DISABLE": "1",
}


def engine_args(model: Model, weights: str, gpus: int) -> dict[str, Any]:
    args: dict[str, Any] = {
        "dtype": model.dtype,
        "max_model_len": context_length(model, weights),
        "generation_config": "vllm",  # never the checkpoint's sampling defaults
        "enable_prefix_caching": True,
        "max_num_seqs": 256,  # hybrid models refuse more than their cache has blocks for
        "tensor_parallel_size": max(gpus, 1),
    }
    if gpus > 1:  # its Ray executor would wait for ever for the GPUs that this actor holds
        args["distributed_executor_backend"] = "mp"
    if gpus == 0:
        args |= {"enforce_eager": True, "block_size": 32}
    return args | model.engine_args


class Engine:
    def __init__(self, model: Model, weights: str, gpus: int) -> None:
        if gpus == 0:
            os.environ.update(CPU_VARIABLES | dict(os.environ))
        import vllm  # it reads those variables on import

        args = engine_args(model, weights, gpus)
        self._llm = vllm.LLM(weights, **args)
        self._context = args["max_model_len"]
        self._encoder = Encoder(model, self._llm.get_tokenizer())
        self._single_tokens = cache(self._encoder.single_tokens)
        self._forcing_tokens = cache(self._encoder.forcing_tokens)
        self._running: dict[str, tuple[Request, str]] = {}

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        engine = self._llm.llm_engine
        outcomes: list[Outcome] = []
        for request in new:
            ids = self._encoder.encode(request.prompt)
            if failure := too_long(request, ids, self._context):
                outcomes.append(failure)
                continue
            settings = self._settings(request)
            prompt = {"type": "token", "prompt_token_ids": ids}
            engine.add_request(request.key, prompt, _sampling_params(settings))
            self._running[request.key] = request, canonical_json(settings)
        if self._running:
            outcomes += [self._outcome(output) for output in engine.step() if output.finished]
        return outcomes

    def _settings(self, request: Request) -> dict[str, Any]:
        settings: dict[str, Any] = {"temperature": 0.0, "max_tokens": request.max_tokens}
        if request.choices and (tokens := self._forcing_tokens(request.choices)):
            settings |= {"allowed_token_ids": list(tokens), "max_tokens": 1}
        elif request.choices:
            spellings = self._encoder.spellings(request.choices).values()
            settings["structured_outputs"] = {"choice": list(spellings)}
        elif request.schema:
            settings["structured_outputs"] = {"json": request.schema}
        if tokens := self._single_tokens(request.logprobs):
            settings |= {"logprob_token_ids": list(tokens), "logprobs": len(tokens)}
        return settings

    def _outcome(self, output: Any) -> Outcome:
        request, sent = self._running.pop(output.request_id)
        completion = output.outputs[0]
        if completion.finish_reason not in ("stop", "length"):
            return Failure(
                request.key, f'vLLM gave up, with finish reason "{completion.finish_reason}"'
            )
        first = completion.logprobs[0] if completion.logprobs else {}
        tokens = self._single_tokens(request.logprobs)
        prefix = "" if request.choices or request.schema else self._encoder.reply_prefix
        return Reply(
            key=request.key,
            text=prefix + completion.text,
            finish="stop" if request.choices else completion.finish_reason,
            finish_reason=completion.finish_reason,
            input_tokens=len(output.prompt_token_ids),
            output_tokens=len(completion.token_ids),
            served_model=request.model.id,
            sent=sent,
            departures=request.departures,
            logprobs=tuple((word, first[i].logprob) for i, word in tokens.items() if i in first),
        )


def _sampling_params(settings: dict[str, Any]) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    if structure := settings.get("structured_outputs"):
        settings = settings | {"structured_outputs": StructuredOutputsParams(**structure)}
    return SamplingParams(output_kind=RequestOutputKind.FINAL_ONLY, **settings)
