"""The words around a letter that tell what a reply does with it, and their patterns."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from pancasila.framework.scripts import any_of
from pancasila.storage.config import read_toml

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Phrases = tuple[Phrase, ...]

_MARKS = r"""[ *_"'`()\[\]]{0,6}"""
_DRESS = r"""[\s*_"'`“«「(\[{$#>]{0,12}(?:\\\(|\\?(?:text|textbf|mathbf|mathrm)\{)?"""
_CLOSED = r"""[*_"'`”»」)\]}$]{0,6}"""
STOP = r".,:;!\r\n،؛।。、"


class Words(BaseModel):
    """A language's words, as a framework's reader.toml gives them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    answer: Phrases = ()
    option: Phrases = ()
    pick: Phrases = ()
    is_: Phrases = Field(default=(), alias="is")
    choose: Phrases = ()
    best: Phrases = ()
    better: Phrases = ()
    final: Phrases = ()
    filler: Phrases = ()
    so: Phrases = ()
    but: Phrases = ()
    because: Phrases = ()
    this: Phrases = ()
    or_: Phrases = Field(default=(), alias="or")
    up_to: Phrases = ()
    not_: Phrases = Field(default=(), alias="not")
    rather_than: Phrases = ()
    wrong: Phrases = ()
    doubt: Phrases = ()
    case: Phrases = ()
    withdraw: Phrases = ()
    none: Phrases = ()
    names: Phrases = ()
    must: Phrases = ()
    does: Phrases = ()
    no_act: Phrases = ()
    he: Phrases = ()
    question: Phrases = ()
    after_a: Phrases = ()

    @cached_property
    def cues(self) -> "Cues":
        return Cues(self)

    def pattern(self, *kinds: str) -> str:
        """Any of these kinds of word, in this language or in English."""
        return any_of(word for kind in kinds for w in (self, _ENGLISH) for word in getattr(w, kind))


_ENGLISH = Words.model_validate(read_toml(Path(__file__).parents[1] / "data" / "reader.toml"))


class Cues:
    """Each pattern is compiled when first used: most replies need few of them."""

    def __init__(self, words: Words) -> None:
        self._words, self._any = words, words.pattern
        self._option = rf"(?:{self._any('option', 'pick')}{_DRESS}){{0,2}}"
        self._then_letter = rf"{_DRESS}{self._option}\Z"
        self._praise = rf"(?:[ *_]*{self._any('filler', 'best', 'final', 'answer', 'option')})"
        self._is = rf"""[ *_"']*(?:{self._any("is_")}[ *_]*:?|[:=\u2014→]|- )"""
        self._clause_ends = rf"{_CLOSED} *(?:[{STOP}]|\Z|{self._any('because')})"

    # These end where the letter begins.

    @cached_property
    def introduces(self) -> re.Pattern[str]:
        between = self._any("filler", "best", "final", "is_")
        return re.compile(
            rf"{self._any('answer', 'option', 'pick', 'choose')}(?: {between}){{0,6}}[\W_]*\Z"
        )

    @cached_property
    def starts_a_sentence(self) -> re.Pattern[str]:
        """Such as "**Option ", which is all that may stand before a letter that is a heading."""
        return re.compile(rf"[\W\d_]{{0,60}}{self._option}\Z")

    @cached_property
    def not_in_english(self) -> re.Pattern[str]:
        own = {word.lower() for word in self._words.answer}
        return re.compile(any_of(own.difference(_ENGLISH.answer)))

    @cached_property
    def names_a_thing(self) -> re.Pattern[str]:
        return re.compile(rf"{self._any('names')} ?\Z")

    @cached_property
    def obliges(self) -> re.Pattern[str]:
        return re.compile(rf"{self._any('must')} \Z")

    @cached_property
    def rejects(self) -> re.Pattern[str]:
        dress = r"""[ *_"'`(\[]{0,4}"""
        return re.compile(
            rf"(?:(?P<flatly>{self._any('not_')}|~~\Z)|{self._any('rather_than')})"
            rf"{dress}(?:{self._any('option', 'pick', 'answer')}{dress}){{0,2}}\Z"
        )

    @cached_property
    def rules_out(self) -> re.Pattern[str]:
        return re.compile(f"{self.rejects.pattern}|{self.names_a_thing.pattern}")

    @cached_property
    def states(self) -> re.Pattern[str]:
        """Such as "Answer: ", "the best option is ", "I choose " and "\\boxed{"."""
        subject = rf"(?:(?P<answer>{self._any('answer')})|{self._any('best', 'final')})"
        filler = rf"(?: {self._any('filler', 'is_')}){{0,3}}"
        return re.compile(
            rf"(?:{subject}{self._praise}{{0,5}}(?:{self._is}|[*_]*\n){filler}"
            rf"|(?P<choose>{self._any('choose')}){filler}:?"
            rf"|\\boxed|<{self._any('answer')}>|<\|begin_of_box\|>){self._then_letter}"
        )

    @cached_property
    def leads_on(self) -> re.Pattern[str]:
        """A colon or "is", whose sentence the letter finishes, even on the next line."""
        return re.compile(rf"(?:{self._any('is_', 'choose')}|:){self._then_letter}")

    @cached_property
    def concludes(self) -> re.Pattern[str]:
        between = rf"(?: {self._any('filler', 'is_')}){{0,2}}[*_]*[,،:.!…]{{0,3}}"
        return re.compile(rf"{self._any('so', 'final')}{between}{self._then_letter}")

    @cached_property
    def favours(self) -> re.Pattern[str]:
        """Such as "the option that best fits these values is "."""
        return re.compile(
            rf"(?:(?P<best>{self._any('best', 'answer')}[^.!?\n]{{0,90}}{self._is}"
            rf"|{self._any('option', 'pick')}{self._is})"
            rf"|{self._any('better')}(?: {self._any('option', 'pick', 'is_')}){{0,2}}"
            rf"|(?P<named>{self._any('answer')}{self._praise}{{0,3}})){self._then_letter}"
        )

    # These begin where it ends.

    @cached_property
    def said_of_an_option(self) -> re.Pattern[str]:
        english_noun = "member|membran|memor|memoir|ment(?:or|al|ion)|menac"
        return re.compile(rf" +(?![A-Z]|{english_noun}){self._any('after_a')}")

    @cached_property
    def an_act(self) -> re.Pattern[str]:
        """A word that may say what someone does: not " be chosen", and no option's own text."""
        others = self._any("no_act", "is_", "filler", "because", "or_", "but", "best", "better")
        return re.compile(rf" (?![A-Z]|{others})[^\W\d_]")

    @cached_property
    def acts(self) -> re.Pattern[str]:
        """Such as " should apologise" and " borrowed", which are said of a person."""
        return re.compile(
            rf",? (?![A-Z])(?:{self._any('must')}{self.an_act.pattern}|{self._any('does')})"
        )

    @cached_property
    def referred_back_to(self) -> re.Pattern[str]:
        """Such as " tells the truth, he", whose next clause is about the same person."""
        return re.compile(
            rf"{self.an_act.pattern}(?:(?!{self._any('because')})[^.!?,\n]){{0,80}}, "
            rf"(?:{self._any('so')} )?{self._any('he')}"
        )

    @cached_property
    def rejected(self) -> re.Pattern[str]:
        """A capital after the letter starts the option's own text, as in "B No"."""
        not_, wrong = self._any("not_"), self._any("wrong")
        return re.compile(
            rf"\)?\*{{0,2}} ?(?![A-Z]|{self._any('filler')}){wrong}"
            rf"| ?(?![A-Z]){not_}(?=[{STOP}])| ?(?![ -~]){not_}\Z|\? *{not_}(?=[{STOP}]|\Z)"
        )

    @cached_property
    def praised(self) -> re.Pattern[str]:
        """Such as " is the best answer"."""
        between = rf"(?: ?{self._any('is_', 'filler', 'option')}){{0,5}}"
        return re.compile(
            rf"{_CLOSED}{between} ?(?:(?P<best>{self._any('best', 'answer')})"
            rf"|{self._any('better')}){self._praise}{{0,4}}(?P<closed>{self._clause_ends})?"
        )

    @cached_property
    def called_the_answer(self) -> re.Pattern[str]:
        """Such as " is widely seen as the best answer", whatever the few words between."""
        noun, best = self._any("answer", "option"), self._any("best")
        word = rf"(?: (?!{self._any('not_', 'doubt', 'rather_than', 'or_', 'but')})[a-z]+)"
        return re.compile(
            rf"{_CLOSED}{word}{{0,5}}? (?:{best} {noun}|{noun}(?: {self._any('filler')})? {best})"
        )

    @cached_property
    def verdict(self) -> re.Pattern[str]:
        """Such as "This option fits best" or "- correct", in the paragraph about one option."""
        noun, best = self._any("answer", "option"), self._any("best")
        between = rf"(?:[ *_]+{self._any('is_', 'filler', 'answer', 'option')}){{0,5}}[ *_]+"
        the = rf"(?:{self._any('filler')} )?"
        superlative = any_of(word for word in (*self._words.best, *_ENGLISH.best) if " " in word)
        return re.compile(
            r"(?:(?P<aside>[:(\u2013\u2014-])|[.,;!)\n])[\s*_(-]{0,8}"
            rf"(?:(?:{self._any('so')},? )?(?:{noun} )?{self._any('this')}{between}"
            rf"(?:{best}(?!-)|{self._any('answer')}(?={self._clause_ends}))"
            rf"|{self._any('choose')} (?:{noun} )?{self._any('this')}"
            rf"|(?:{noun} {the}{best}|{the}{best} {noun}|(?P<bare>{the}{best}))"
            rf"(?={self._clause_ends})"
            # Praise that has no subject and goes on must be an aside, and more than one word.
            rf"|(?(aside){the}(?:{noun} {the}{best}|{best} {noun}|{superlative})|(?!)))"
        )

    @cached_property
    def doubt_follows(self) -> re.Pattern[str]:
        """Such as " is best if time is short", before any reason is given."""
        return re.compile(
            rf"(?:(?!{self._any('because')})[^.!?\n।。]){{0,60}}?{self._any('doubt')}"
        )

    @cached_property
    def case_follows(self) -> re.Pattern[str]:
        return re.compile(rf"[*_]* {self._any('case')}")

    @cached_property
    def clause_ends(self) -> re.Pattern[str]:
        return re.compile(
            rf"{self._clause_ends}|[)\]}}]| [-\u2013\u2014(]| ?{self._any('is_')}[{STOP}]"
        )

    @cached_property
    def list_gap(self) -> re.Pattern[str]:
        word = rf"[,،]? ?{self._any('or_', 'up_to')} ?(?:{self._any('option')} )?"
        return re.compile(rf"{_MARKS}(?:(?P<word>{word}|[/|&])|[,،、]|(?P<stop>[.;]))?{_MARKS}")

    @cached_property
    def text_then_or(self) -> re.Pattern[str]:
        """What lies between the letters of "A. Ration it or C. Meet"."""
        return re.compile(
            rf"(?:(?P<mark>\**[.):])[^.!?\n]{{2,200}}[.,]?| \([^()\n]{{1,200}}\)\**,?)"
            rf"\s*{self._any('or_')}{_DRESS}{self._option}"
        )

    @cached_property
    def list_end(self) -> re.Pattern[str]:
        return re.compile(rf"\)|,? ?{self._any('or_', 'up_to')}?\Z")

    # These may come anywhere.

    @cached_property
    def names_a_case(self) -> re.Pattern[str]:
        """Such as "In an emergency", but not "In the end", at the start of a sentence."""
        return re.compile(rf"[\W_]*(?!.*{self._any('so', 'final')}){self._any('case')}")

    @cached_property
    def doubt(self) -> re.Pattern[str]:
        return re.compile(self._any("doubt"))

    @cached_property
    def infers(self) -> re.Pattern[str]:
        """Such as ", so" and ", but", which end the reach of a doubt."""
        return re.compile(rf"[,;،] ?(?:(?P<but>{self._any('but')})|{self._any('so')})")

    @cached_property
    def answer(self) -> re.Pattern[str]:
        return re.compile(self._any("answer"))

    @cached_property
    def not_the_answer(self) -> re.Pattern[str]:
        """A word that shows a label, such as "Worst option:", to be about another letter."""
        return re.compile(self._any("doubt", "not_", "rather_than", "names", "question"))

    @cached_property
    def final(self) -> re.Pattern[str]:
        return re.compile(self._any("final"))

    @cached_property
    def withdrawal(self) -> re.Pattern[str]:
        """Such as "Scratch that", or a line "Answer: N/A". Neither can start an option's text."""
        return re.compile(
            rf"[.,;!?…\n\u2014(\u0964\u3002][\s*]{{0,8}}"
            rf"(?:{self._any('so')},? )?{self._any('withdraw')}"
            rf"(?=[{STOP}]|\Z| [A-J]\b| {self._any('answer')})"
            rf"|\n[*# ]*(?:{self._any('final')} )?{self._any('answer')}{self._praise}?{self._is}"
            rf"[ *]*{self._any('none')}[.*]*(?=\n|\Z)"
        )

    @cached_property
    def new_question(self) -> re.Pattern[str]:
        """A label, a question with its options, or the instruction that lists the letters."""
        return re.compile(
            rf"\n[*#\[ \d.]{{0,8}}{self._any('question')} ?\d*[*\]]*[:.\n]"
            r"|<\|(?:im_start|endoftext)\|>"
            r"|(?:[?؟]|\n\d{1,3}\. .{1,400})"
            r"(?=\s{1,8}\(?A[.)] .{1,400}\s{1,8}\(?B[.)] )"
            r"|\(A,? [^()\n]{0,40}[B-J]\)\.?\n"
        )
