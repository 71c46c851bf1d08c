import pytest
from tokenizers import processors
from transformers import AutoTokenizer

from pancasila.backends.engines.tokens import Encoder
from pancasila.errors import InputError
from pancasila.request import Request
from tests.engine_checks import BASE, CHAT, EngineChecks, downloaded


class TestTransformers(EngineChecks):
    engine_name = "transformers"


@pytest.fixture
def tokenizer():
    """Adds a BOS by itself, as Llama's and Gemma's do."""
    tokenizer = AutoTokenizer.from_pretrained(downloaded(CHAT, "transformers")[1])
    bos = tokenizer.bos_token
    adding = processors.TemplateProcessing(
        f"{bos} $A", special_tokens=[(bos, tokenizer.bos_token_id)]
    )
    tokenizer.backend_tokenizer.post_processor = adding
    return tokenizer


@pytest.fixture(scope="module")
def model():
    return downloaded(CHAT, "transformers")[0]


@pytest.mark.parametrize(
    ("kind", "template", "text"),
    [
        ("instruct", "{{ bos_token }}[{{ messages[0].content }}]", "[hai]"),
        ("instruct", "[{{ messages[0].content }}]", "[hai]"),
        ("instruct", "{{ messages[0].content }} {{ enable_thinking }}", "hai False"),
        ("base", "[{{ messages[0].content }}]", "hai"),
    ],
)
def test_one_bos_no_thinking_and_no_template_for_a_base_model(
    tokenizer, model, kind, template, text
):
    tokenizer.chat_template = template
    ids = Encoder(model.but(kind=kind), tokenizer).encode(Request(model, "hai"))
    assert tokenizer.decode(ids) == tokenizer.bos_token + text


def test_thought_that_the_template_opens_is_marked_as_one(tokenizer, model):
    tokenizer.chat_template = "{{ messages[0].content }}<think>\n"
    assert Encoder(model, tokenizer).reply_text(Request(model, "hai"), "A") == "<think>A"


def test_instruct_model_with_no_template_is_one_clear_error():
    model, path = downloaded(BASE, "transformers")
    assert model.kind == "base"
    with pytest.raises(InputError, match="no chat template"):
        Encoder(model.but(kind="instruct"), AutoTokenizer.from_pretrained(path))
