"""How a news outlet lays out its pages. A framework gives defaults; a config may change them."""

import re
from datetime import date
from typing import Annotated

from cssselect import HTMLTranslator, SelectorError
from pydantic import AfterValidator, Field, PositiveInt

from pancasila.curation.links import is_web_address
from pancasila.framework.framework import Section


def _selector(css: str) -> str:
    try:
        if css:
            HTMLTranslator().css_to_xpath(css)
    except SelectorError as error:
        raise ValueError(f"not a CSS selector: {error}") from None
    return css


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _index_url(url: str) -> str:
    try:
        days = {url.format(date=date(2024, 1, day), page=1) for day in (1, 2)}
    except (LookupError, ValueError, AttributeError, TypeError):
        days = set()
    if len(days) < 2 or not all(map(is_web_address, days)):
        raise ValueError("must be a web address with {date}, or such as {date:%d/%m/%Y}, in it")
    return url


Selector = Annotated[str, AfterValidator(_selector)]
Pattern = Annotated[str, AfterValidator(_pattern)]


class TitleFilter(Section):
    skip: tuple[Pattern, ...] = ()


class Index(Section):
    """Where an outlet lists a day's titles."""

    url: Annotated[str, AfterValidator(_index_url)] = ""
    link: Selector = Field(default="", min_length=1)
    title: Selector = ""
    next: Selector = ""
    empty: Selector = ""


class ArticleLayout(Section):
    whole: str = ""
    body: Selector = ""
    next: Selector = ""
    remove: Selector = ""
    boilerplate: tuple[Pattern, ...] = ()
    more_boilerplate: tuple[Pattern, ...] = ()
    min_characters: PositiveInt = 200


class Outlet(Section):
    titles: TitleFilter = TitleFilter()
    index: Index = Index()
    articles: ArticleLayout = ArticleLayout()
