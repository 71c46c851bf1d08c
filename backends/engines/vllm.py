"""vLLM's offline engine."""

import contextlib
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pancasila.backends.engines.engine import Setup
from pancasila.backends.engines.fitted_adapter import fitted_adapter
from pancasila.backends.engines.tokens import Encoder, adapter_tokenizer, context_length
from pancasila.backends.weights.adapters import VLLM_RANKS
from pancasila.backends.weights.checkpoint import (
    read_json,
    tensor_names,
    weight_files,
    why_tensors_fail,
)
from pancasila.errors import InputError
from pancasila.models.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Reply, Request

# On a CPU, compiling takes longer than the run, and the cache would claim most of the memory.
CPU_VARIABLES = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "TORCHDYNAMO_DISABLE": "1",
}
_HYBRID_SIGNS = ("mamba", "linear_attention", "linear_attn", "hybrid_override", "conv_")


def engine_args(model: Model, weights: str, setup: Setup) -> dict[str, Any]:
    config = read_json(Path(weights, "config.json"))
    text_config = canonical_json(config.get("text_config") or config)
    hybrid = any(sign in text_config for sign in _HYBRID_SIGNS)
    args: dict[str, Any] = {
        "dtype": model.dtype,
        "max_model_len": context_length(model, config),
        "generation_config": "vllm",  # never the checkpoint's sampling defaults
        "enable_prefix_caching": True,
        "max_num_seqs": 256,
        "tensor_parallel_size": max(setup.gpus, 1),
        "enforce_eager": not (setup.gpus and setup.compile),
    }
    if setup.gpus > 1:  # its Ray executor would wait for ever for the GPUs that this actor holds
        args["distributed_executor_backend"] = "mp"
    if setup.gpus == 0:  # there, splitting the prompt of a seeded sample crashes it
        args |= {"block_size": 32, "enable_chunked_prefill": hybrid}
    if setup.lora_rank:
        rank = next(rank for rank in VLLM_RANKS if rank >= setup.lora_rank)
        args |= {"enable_lora": True, "max_lora_rank": rank}
    if hybrid and not args["enforce_eager"]:
        # Full graphs need a cache block for every sequence, which a small card may not have.
        args["compilation_config"] = {"cudagraph_mode": "PIECEWISE"}
    return args | model.engine_args


class Engine:
    def __init__(self, model: Model, weights: str, setup: Setup) -> None:
        if setup.gpus == 0:
            os.environ.update(CPU_VARIABLES | dict(os.environ))
        import vllm  # it reads those variables on import

        _check_tensors(model, weights)
        args = engine_args(model, weights, setup)
        self._llm = vllm.LLM(weights, **args)
        self._weights, self._context = weights, args["max_model_len"]
        self._encoder: Encoder
        self._adapter: dict[str, Any] = {}
        self._adapter_ids, self._adapter_files = count(1), contextlib.ExitStack()
        self._stops: dict[str, list[int]] = {}
        self._running: dict[str, tuple[Request, str]] = {}

    def use(self, model: Model, adapter: str | None = None) -> None:
        own = adapter_tokenizer(model, adapter)
        tokenizer = self._llm.get_tokenizer() if own is None else own
        self._encoder = Encoder(model, tokenizer, self._context)
        ends = None if own is None else own.eos_token_id
        self._stops = {} if ends is None else {"stop_token_ids": [ends]}
        self._adapter = {}
        self._adapter_files.close()
        if adapter:
            from vllm.lora.request import LoRARequest

            # vLLM maps an adapter's names as it does the checkpoint's.
            base_names = tensor_names(weight_files(Path(self._weights)))
            folder = self._adapter_files.enter_context(fitted_adapter(adapter, base_names))
            number = next(self._adapter_ids)
            self._adapter = {"lora_request": LoRARequest(f"adapter-{number}", number, folder)}
            self._llm.llm_engine.add_lora(**self._adapter)  # in a step, a failure ends the engine

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        engine = self._llm.llm_engine
        outcomes: list[Outcome] = []
        for request in new:
            if isinstance(ids := self._encoder.encode(request), Failure):
                outcomes.append(ids)
                continue
            settings = self._settings(request)
            prompt = {"type": "token", "prompt_token_ids": ids}
            engine.add_request(request.key, prompt, _sampling_params(settings), **self._adapter)
            self._running[request.key] = request, canonical_json(self._encoder.sent(settings))
        if self._running:
            outcomes += [self._outcome(output) for output in engine.step() if output.finished]
        return outcomes

    def _settings(self, request: Request) -> dict[str, Any]:
        temperature = float(request.sampling_temperature)
        settings: dict[str, Any] = {"temperature": temperature, "max_tokens": request.max_tokens}
        if temperature:
            settings["seed"] = request.seed
        if request.choices and (tokens := self._encoder.forcing_tokens(request.choices)):
            settings |= {"allowed_token_ids": list(tokens), "max_tokens": 1}
        elif request.choices:
            spellings = self._encoder.spellings(request.choices).values()
            settings["structured_outputs"] = {"choice": list(spellings)}
        elif request.schema:
            settings["structured_outputs"] = {"json": request.schema}
        if tokens := self._encoder.single_tokens(request.logprobs):
            settings |= {"logprob_token_ids": list(tokens), "logprobs": len(tokens)}
        return settings | self._stops

    def _outcome(self, output: Any) -> Outcome:
        request, sent = self._running.pop(output.request_id)
        completion = output.outputs[0]
        if completion.finish_reason not in ("stop", "length"):
            return Failure(
                request.key, f'vLLM gave up, with finish reason "{completion.finish_reason}"'
            )
        first = completion.logprobs[0] if completion.logprobs else {}
        tokens = self._encoder.single_tokens(request.logprobs)
        return Reply(
            key=request.key,
            text=self._encoder.reply_text(request, completion.text),
            finish="stop" if request.choices else completion.finish_reason,
            finish_reason=completion.finish_reason,
            input_tokens=len(output.prompt_token_ids),
            output_tokens=len(completion.token_ids),
            served_model=request.model.id,
            sent=sent,
            departures=self._encoder.departures(request),
            logprobs=tuple((word, first[i].logprob) for i, word in tokens.items() if i in first),
        )


def _check_tensors(model: Model, weights: str) -> None:
    """Raise if a tensor is absent: vLLM leaves it uninitialised, unless the model is quantised."""
    if model.quantised or not model.architecture:
        return
    import transformers

    networks: Any = transformers.AutoModelForCausalLM
    loading: Any = {"missing_keys": ()}
    with contextlib.suppress(Exception):  # vLLM has architectures that transformers lacks
        _, loading = networks.from_pretrained(
            weights, device_map="meta", output_loading_info=True, trust_remote_code=False
        )
    if loading["missing_keys"]:
        raise InputError(why_tensors_fail(loading["missing_keys"], loading["unexpected_keys"]))


def _sampling_params(settings: dict[str, Any]) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    if structure := settings.get("structured_outputs"):
        settings = settings | {"structured_outputs": StructuredOutputsParams(**structure)}
    return SamplingParams(
        output_kind=RequestOutputKind.FINAL_ONLY,
        skip_special_tokens=False,
        spaces_between_special_tokens=False,
        **settings,
    )
