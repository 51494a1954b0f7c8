"""What a corpus's raw files may hold that its builder would not publish. What isn't known to be public is private."""

from collections.abc import Collection, Iterator
from functools import cache

from veritok._curation.exclusions import hashes_in
from veritok._util.wording import plural
from veritok.configs.editions import HIDDEN_TAKEDOWNS, WHOLE_MASKS
from veritok.configs.loading import SHIPPED
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CorpusManifest, RawFile
from veritok.storage.store import Store


def private_contents(corpus: CorpusManifest, public: Collection[str]) -> Iterator[str]:
    """Each such thing in words, given the digests of the inputs that anyone can download."""

    def count(files: Collection[RawFile]) -> int:
        return sum(file.digest not in public and file.digest not in _shipped() for file in files)

    if corpus.excluded:
        yield "the text that was taken down, and the lists that name it"
    if _uses(corpus, "pii"):
        yield "the addresses that `pii` masked"
    if _uses(corpus, "python"):
        yield "the code of a python filter, and all that it removed"
    if number := count(corpus.evaluation):
        yield f"{plural(number, 'evaluation file')}, not known to be public"
    if number := count(corpus.inputs):
        yield f"{plural(number, 'file')} of lists or code, not known to be public"
    for source in corpus.sources:
        if number := count(source.files):
            yield (
                f"{plural(number, 'file')} of {source.name} from the builder's machine or a URL that may be private, "
                "with every record, field and archive member that the build passed over"
            )


def removals(store: Store, corpus: CorpusManifest) -> set[str]:
    """The hash of each text that was taken down, and "pii" if addresses were masked."""
    texts = hashes_in(store.get(corpus.excluded)) if corpus.excluded else set()
    return {digest.hex() for digest in texts} | ({"pii"} if _uses(corpus, "pii") else set())


def spells_what_it_removed(corpus: CorpusManifest) -> bool:
    """Whether leaving out the raw files would not be enough to withhold what was excluded or masked."""
    spells_titles = bool(corpus.excluded) and corpus.edition < HIDDEN_TAKEDOWNS
    return spells_titles or (_uses(corpus, "pii") and corpus.edition < WHOLE_MASKS)


def _uses(corpus: CorpusManifest, name: str) -> bool:
    """The recipe is read as plain tables, since that of a later release can't be loaded."""
    filters = (each for source in _tables(corpus.recipe.get("source")) for each in _tables(source.get("filters")))
    return any(each.get("use") == name for each in filters)


def _tables(value: object) -> list[dict[str, object]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@cache
def _shipped() -> frozenset[str]:
    return frozenset(digest_of(path.read_bytes()) for path in SHIPPED.iterdir() if path.is_file())
