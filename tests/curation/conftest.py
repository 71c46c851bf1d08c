import pytest

from pancasila.curation.config import Crawl
from pancasila.curation.fetch import Fetcher
from pancasila.storage.folder import Folder
from tests.stand_ins.news import NewsSite


@pytest.fixture
def site():
    with NewsSite() as running:
        yield running


@pytest.fixture
def new_fetcher(tmp_path):
    def build(**settings):
        crawl = Crawl(**{"requests_per_second": 1000, "retries": 2} | settings)
        return Fetcher(Folder(tmp_path / "pages"), crawl)

    return build
