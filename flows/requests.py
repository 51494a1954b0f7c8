"""What a build is asked to do, checked before any work starts."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veritok import _wikitext, storage
from veritok._curation.filters import FILTERS
from veritok._util.release import require
from veritok._util.urls import join, redact, scheme_of
from veritok._wikitext import has_rules
from veritok.configs.formats import entry_in
from veritok.configs.loading import RecipeLike, load_recipe
from veritok.configs.recipe import Recipe
from veritok.errors import InputError, UnsupportedError
from veritok.flows.pipeline import Until
from veritok.storage import refs
from veritok.storage.digests import parse_digest
from veritok.storage.opening import is_fetched
from veritok.storage.store import Store, StoreLike, object_key
from veritok.tasks.download.parents import with_parents
from veritok.tasks.scheduler import Runner

if TYPE_CHECKING:
    from nacl.signing import SigningKey

    from veritok.storage.signing import KeyLike

log = logging.getLogger(__name__)

DEFAULT_MAX_SHRINK = 0.05

_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]+)*")


@dataclass(frozen=True)
class BuildRequest:
    """A build's arguments, loaded and checked."""

    recipe: Recipe = field(repr=False)  # its URLs can hold secrets
    store: Store
    name: str
    until: Until
    key: "SigningKey | None"
    max_shrink: float | None
    """The largest share of a source's documents that may be gone since the ref's last entry. None allows any."""

    @property
    def parameters(self) -> dict[str, Any]:
        """As a deployment would give them to its flow."""
        recipe = self.recipe.model_dump(mode="json", exclude_unset=True)
        return {"recipe": recipe, "store": self.store.backend.url, "name": self.name}


class Caller:
    """What a call from this process hands to a flow, whose parameters are then only shown.

    It is no dataclass, as Prefect would look through one.
    """

    def __init__(self, request: BuildRequest, runner: Runner) -> None:
        self.request = request
        self.runner = runner


def make_request(
    recipe: RecipeLike,
    store: StoreLike,
    *,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    edition: int | None = None,
    until: Until = None,
    name: str | None = None,
    key: "KeyLike | None" = None,
    max_shrink: float | None = None,
    run_code: bool = False,
) -> BuildRequest:
    """Load the recipe and the key, and choose the ref's name. The arguments are those of `veritok.build`."""
    if until not in (None, "corpus", "tokenizer"):
        raise InputError(f'until is "corpus" or "tokenizer", not {until!r}')
    if max_shrink is not None and not 0 <= max_shrink <= 1:
        raise InputError(f"max_shrink is a share from 0 to 1, such as 0.05 for 5%, not {max_shrink}")
    changes = {**(overrides or {}), **({} if limit is None else {"source.limit": limit})}
    loaded = load_recipe(recipe, changes if edition is None else {**changes, "edition": edition})
    opened = Store.open(store)
    check_recipe(loaded, opened, run_code)
    ref = refs.check_name(name or "-".join(filter(None, [loaded.name, "trial" if changes else None, until])))
    if any(
        source.corpus == ref and not source.store and not is_fetched(Path(loaded.folder, ref))
        for source in loaded.source
    ):
        raise InputError(f"each build of {ref} would read the one before it: give this one another name")
    secret = None if key is None else storage.signing.load_private_key(key)
    return BuildRequest(with_parents(loaded, opened), opened, ref, until, secret, max_shrink)


def check_recipe(recipe: Recipe, store: Store, run_code: bool) -> None:
    """Refuse code that nobody asked to run, and settings that can't be meant, before a download starts.

    A `language` without template rules gets a warning, as it may be misspelt.
    """
    # No object of a store ends in .py, so a stranger's recipe can't name one by its path.
    if not run_code and (
        foreign := [file for file in recipe.code_files if scheme_of(file) or not file.endswith(".py")]
    ):
        raise UnsupportedError(unasked_code(foreign, store))
    for source in recipe.source:
        of_format = entry_in(recipe.edition, source.format).libraries if source.format else ()
        for library in chain(of_format, *(FILTERS[each.use].libraries for each in source.filters)):
            require(library)
        if source.templates:
            _wikitext.Cleaner(source.language or "", {}, source.templates, recipe.edition)
    if not recipe.is_old_rerun:
        for mistake in _mistakes(recipe):
            raise InputError(mistake)
    for source in recipe.source:
        if source.language and not has_rules(source.language, recipe.edition):
            log.warning(
                f"there are no template rules for the language {source.language!r}, so only the common ones apply; "
                'a language is a code such as "en"'
            )


def _mistakes(recipe: Recipe) -> Iterator[str]:
    """Values that are well formed, and would quietly do nothing."""
    for source in recipe.source:
        language = source.language
        if language and not _LANGUAGE_CODE.fullmatch(language) and not has_rules(language, recipe.edition):
            yield f'source.language is a code such as "en" or "zh-tw", not {language!r}'
        for number, each in enumerate(source.filters):
            yield from each.mistakes(recipe.folder, source.filters[:number])


def unasked_code(files: Sequence[str], store: Store) -> str:
    """Why a build or an audit stops, and where its user can read the code."""
    places = (join(str(store), object_key(file)) if parse_digest(file) == file else redact(file) for file in files)
    return (
        f"the recipe runs Python code that is not a .py file of yours. Read {' and '.join(places)}, whose SHA-256 "
        "`veritok verify` checks; if you trust it with all your rights on this machine, add --run-code"
    )
