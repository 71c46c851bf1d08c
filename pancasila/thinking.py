"""What counts as a model's thinking: one definition, for the reader and for the token cap."""

import re

_THOUGHT = r"(?:[a-z]{1,12}[:_])?(?:think|thinking|thought|reasoning)"
_OPENS = (
    rf"[<\[◁]{_THOUGHT}[>\]▷]",
    r"<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>",
    r"<\|channel>thought",
    # gpt-oss, with its special tokens and without them
    r"<\|channel\|>(?!final)(?:analysis<\|message\|>)?",
    r"(?-i:\A\s?(?:assistant)?analysis(?![\s:,.]))",
)
_CLOSES = (
    rf"[<\[◁]/{_THOUGHT}[>\]▷]",
    r"<\|(?:end_of_thought|end_thinking|inner_suffix)\|>",
    r"<channel\|>",
    r"<\|channel\|>final(?:.{0,30}?<\|message\|>)?",
    r"(?-i:assistantfinal|\Afinal(?=[A-Z*({]))",
)
_TAG = re.compile(rf"(?P<open>{'|'.join(_OPENS)})|{'|'.join(_CLOSES)}", re.IGNORECASE)
_AROUND_THE_ANSWER = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end)\|>|<\|start\|>assistant"
)
_LONGEST_TAG = 60


def strip_thinking(text: str) -> str:
    """The reply without its thinking, including thinking that was cut off."""
    if not _may_have_a_tag(text):
        return text.strip()
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _TAG.finditer(text):
        if tag["open"] and not thinking:
            kept.append(text[start : tag.start()])
        elif not tag["open"] and not thinking:  # the chat template opened it
            kept.clear()
        start, thinking = tag.end(), bool(tag["open"])
    if not thinking:
        kept.append(text[start:])
    return _AROUND_THE_ANSWER.sub("", "\n".join(kept)).strip()


def is_still_thinking(text: str) -> bool:
    """Whether the text ends inside a thought."""
    tags = _may_have_a_tag(text) and list(_TAG.finditer(text))
    return bool(tags and tags[-1]["open"])


def closes_unopened_thought(text: str) -> bool:
    """Whether the first tag in the text ends a thought, which the chat template then began."""
    first = _TAG.search(text) if _may_have_a_tag(text) else None
    return first is not None and not first["open"]


def opened_thought(templated_prompt: str) -> str:
    """The tag with which a chat template leaves a thought open, to put before the reply; or ""."""
    ending = templated_prompt.rstrip()[-_LONGEST_TAG:]
    tags = (tag["open"] for tag in _TAG.finditer(ending) if tag.end() == len(ending))
    return next(tags, None) or ""


def _may_have_a_tag(text: str) -> bool:
    """Rule out most replies at once. This is several times as quick as a pattern."""
    return "<" in text or "[" in text or "◁" in text or "analysis" in text or "final" in text
