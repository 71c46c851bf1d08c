"""Real checkpoints and adapters with random weights, small enough to build in each test."""

import copy

import peft
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from pancasila.backends.engines.engine import Setup, load_engine
from pancasila.jobs.asking.models import choose_models

torch.set_num_threads(1)  # on tensors this small, threads only wait for each other

TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
SHAPE = {
    "vocab_size": 264,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "max_position_embeddings": 4096,
    "initializer_range": 0.2,
    "bos_token_id": 256,
    "eos_token_id": 256,
    "pad_token_id": None,
}


def tiny_tokenizer(template=TEMPLATE):
    """A token a byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|end|>", chat_template=template
    )


def tiny_network(architecture="llama", seed=0, **settings):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **SHAPE | settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save(network, folder):
    network.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def save_multimodal(architecture, folder):
    """A Gemma 3 or a Qwen3.5 with its vision tower, as the hub has them."""
    text, vision = dict(SHAPE), {"hidden_size": 32, "intermediate_size": 32}
    if architecture == "gemma3":
        vision |= {"num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}
    else:
        vision |= {"depth": 1, "num_heads": 1, "out_hidden_size": 64, "num_position_embeddings": 4}
        text |= {"layer_types": ["linear_attention", "full_attention"]}
        text |= {f"linear_num_{kind}_heads": 2 for kind in ("key", "value")}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, text_config=text, vision_config=vision)
    return save(transformers.AutoModelForImageTextToText.from_config(config), folder)


def tiny_adapter(base, seed=1, networks=transformers.AutoModelForCausalLM, **settings):
    """On the checkpoint in `base`, with weights as large as training might leave them."""
    network = networks.from_pretrained(base)
    torch.manual_seed(seed)
    settings = {"r": 4, "target_modules": "all-linear", "task_type": "CAUSAL_LM"} | settings
    adapted = peft.get_peft_model(network, peft.LoraConfig(**settings))
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return adapted.eval()


def merged(adapted):
    return copy.deepcopy(adapted).merge_and_unload()


def chosen(folder, engine="transformers", **options):
    [model] = choose_models([folder], engine=engine, **options)
    return model


def engine_for(model):
    assert not model.lookup_error, model.lookup_error
    base = model.without_adapter
    engine = load_engine(base, base.id, Setup(lora_rank=model.adapter.rank if model.adapter else 0))
    engine.use(model, model.id if model.adapter else None)
    return engine
