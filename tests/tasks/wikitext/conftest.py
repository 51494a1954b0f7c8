import pytest

from veritok.tasks.wikitext import Cleaner


@pytest.fixture(scope="session")
def clean():
    def clean(wikitext, language="en", **templates):
        return Cleaner(language, {}, templates).clean(wikitext, "Grey heron")

    return clean
