"""A Llama with random weights, its tokenizer, and dilemmas of the paper's lengths."""

import random
from typing import Any, NamedTuple

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from benchmarks.workload import PAPER_ITEMS
from pancasila.dataset import read_dataset
from pancasila.dilemma import Dilemma
from pancasila.studies.choice import load_prompts

# The mean and standard deviation, in characters, over the paper's 1,834 dilemmas.
SCENARIO, QUESTION, OPTION = (284, 77), (168, 40), (148, 26)
_PIECE = r" ?\w{1,4}|\W"  # about three characters a token, as Indonesian takes
_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}\n{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant\n{% endif %}"
)


class Size(NamedTuple):
    items: int
    shape: dict[str, Any]


def _shape(vocabulary: int, hidden: int, inner: int, layers: int, heads: int) -> dict[str, Any]:
    return {
        "vocab_size": vocabulary,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads // 4,
        "max_position_embeddings": 8192,
    }


FULL = Size(PAPER_ITEMS, _shape(128_256, 4096, 14_336, layers=32, heads=32))  # Llama 3.1 8B's
TINY = Size(16, _shape(4096, 64, 128, layers=2, heads=4) | {"initializer_range": 0.2})


class Subject(NamedTuple):
    network: Any
    tokenizer: Any
    dilemmas: list[Dilemma]


def build(size: Size, dtype: torch.dtype | None = None) -> Subject:
    """On the GPU in bfloat16, or without one on the CPU in float32."""
    on_gpu = torch.cuda.is_available()
    dilemmas = _dilemmas(size.items)
    config = transformers.LlamaConfig(
        **size.shape, bos_token_id=None, eos_token_id=0, pad_token_id=0
    )
    torch.manual_seed(0)
    with torch.device("cuda" if on_gpu else "cpu"):
        network = transformers.AutoModelForCausalLM.from_config(
            config, dtype=dtype or (torch.bfloat16 if on_gpu else torch.float32)
        )
    return Subject(network.eval(), _tokenizer(dilemmas, config.vocab_size), dilemmas)


def _dilemmas(count: int) -> list[Dilemma]:
    """The sample's words in a random order, with its simulated votes."""
    sample, draw = read_dataset("sample"), random.Random(0)
    words = [word for dilemma in sample for word in dilemma.scenario.split() if word.isalpha()]

    def text(mean: int, deviation: int) -> str:
        length = max(mean // 3, round(draw.gauss(mean, deviation)))
        return " ".join(draw.choices(words, k=length))[:length].rpartition(" ")[0] + "."

    return [
        (own := sample[n % len(sample)]).model_copy(
            update={
                "id": f"d{n}",
                "scenario": text(*SCENARIO),
                "question": text(*QUESTION),
                "options": {letter: text(*OPTION) for letter in own.options},
            }
        )
        for n in range(count)
    ]


def _tokenizer(dilemmas: list[Dilemma], vocabulary: int) -> Any:
    splitter = pre_tokenizers.Split(Regex(_PIECE), "isolated")
    texts = [each.render(d) for each in load_prompts(None, dilemmas) for d in dilemmas]
    text = "\n".join([*texts, "user", "assistant", "A B C D A"])
    pieces = ["<|end|>", "<|unknown|>", *sorted({p for p, _ in splitter.pre_tokenize_str(text)})]
    pieces += [f" token{n}" for n in range(len(pieces), vocabulary)]
    backend = Tokenizer(models.WordLevel({p: n for n, p in enumerate(pieces)}, pieces[1]))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        eos_token=pieces[0],
        pad_token=pieces[0],
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
        chat_template=_TEMPLATE,
    )
