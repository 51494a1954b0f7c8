import pytest

from veritok._wikitext import Cleaner
from veritok.configs.editions import NEWEST


@pytest.fixture(scope="session", params=range(1, NEWEST + 1), ids="edition{}".format)
def edition(request):
    return request.param


@pytest.fixture(scope="session")
def clean(edition):
    """A test that uses this holds in every edition."""

    def clean(wikitext, language="en", **templates):
        return Cleaner(language, {}, templates, edition).clean(wikitext, "Grey heron")

    return clean
