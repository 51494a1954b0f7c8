"""The train stage: from a corpus to a tokenizer, unless the recipe imports one."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, JsonValue

from veritok import _tokenizer as tokenizer
from veritok import tasks
from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.bundle import Framing
from veritok._tokenizer.importing import bundle_of, refuse_bare_options
from veritok._tokenizer.sources import HUB_PREFIX, TokenizerFiles, read_hub, read_path
from veritok._tokenizer.templates import given_templates, plain_markers, with_template_text
from veritok._util.text import plural
from veritok.configs.editions import CHAT_TEMPLATES, NEWEST, version_in
from veritok.configs.recipe import Recipe
from veritok.configs.tokenizer import ImportSettings, TrainSettings
from veritok.errors import InputError, NotFoundError
from veritok.storage import refs
from veritok.storage.digests import digest_of, parse_digest
from veritok.storage.manifests import CorpusManifest, CorpusShard, Source, TokenizerManifest, Tree, corpus_shards
from veritok.storage.records import Count
from veritok.storage.runs import RunRecord, add_run, read_runs
from veritok.storage.store import Store
from veritok.tasks.scheduler import Scheduler
from veritok.tasks.step import Job, Memo, Written, step

if TYPE_CHECKING:
    from veritok.tasks.extract.stage import ExtractedSource


def prepare_tokenizer(scheduler: Scheduler, recipe: Recipe, *, to_encode: bool) -> str | None:
    """Import the recipe's tokenizer and return its digest; or, if it is to be trained, check its settings."""
    settings = with_template_text(recipe.tokenizer, Path(recipe.folder))
    if settings.chat_template:
        if recipe.edition < CHAT_TEMPLATES:
            raise InputError(
                f"tokenizer.chat_template needs edition {CHAT_TEMPLATES}, but the edition is set to {recipe.edition}"
            )
        tokenizer.Sandbox(settings.chat_template)  # to see that it compiles
    if not isinstance(settings, ImportSettings):
        tokenizer.check_settings(settings)
        return None
    bundle = import_tokenizer(scheduler.store, settings, Path(recipe.folder), recipe.edition)
    if lacking := [
        each for each in plain_markers(settings.chat_template or "") if bundle.vocabulary.id_of(each) is None
    ]:
        raise InputError(
            f"chat_template writes {lacking[0]}, which is no token of {settings.source}: write one that is, such as "
            "{{ eos_token }}. If it is meant as text, give the template to `veritok tokenizer import --chat-template`, "
            "and name that tokenizer in `from`"
        )
    if to_encode:
        Framing.of(bundle.vocabulary, recipe.shards)
    return bundle.digest


def has_chat_template(store: Store, recipe: Recipe, imported: str | None) -> bool:
    """Whether the recipe's tokenizer has one, or will once it is trained."""
    return bool(
        store.get_record(imported, TokenizerManifest).chat_templates if imported else recipe.tokenizer.chat_template
    )


def refuse_conversations(sources: Iterable["Source | ExtractedSource"]) -> None:
    """For a tokenizer that has no chat template."""
    for source in sources:
        if source.has_conversations:
            raise InputError(
                f"{source.name} holds conversations, and the tokenizer has no chat template to write them with. Under "
                '[tokenizer], add chat_template = "chat_template.jinja" with the path of one, or take a chat model\'s '
                'tokenizer, as with from = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"'
            )


def train_tokenizer(scheduler: Scheduler, recipe: Recipe, corpus: str, reference: bool = False) -> str:
    """Train the recipe's tokenizer on a corpus, and return its digest."""
    job = TrainJob.of(scheduler.store, recipe, corpus, reference, scheduler.runner.threads)
    if not train.lookup(scheduler.store, job):
        shards = corpus_shards(scheduler.store, scheduler.store.get_record(corpus, CorpusManifest))
        job = job.model_copy(update={"sifted": tasks.sifted(scheduler, shards, job.settings.sample_bytes)})
    bundle = TokenizerBundle.load(scheduler.store, scheduler.run(train, job).manifest)
    tokenizer.warn_if_smaller(bundle, job.settings)
    scheduler.finish("train", f"{job.settings.type}, {plural(bundle.vocabulary.size, 'token')} in the vocabulary")
    return bundle.digest


class TrainJob(Job):
    """A corpus's text, and the settings to train on it with."""

    corpus: str = Field(exclude=True)
    sifted: tuple[CorpusShard, ...] = Field((), exclude=True)
    """Both only say where to find the text, so that the same text in other shards reuses the tokenizer."""
    text: Tree
    settings: TrainSettings
    edition: Count
    """The last that corrected training, so that editions which train alike share the tokenizer."""
    reference: bool

    @classmethod
    def of(cls, store: Store, recipe: Recipe, corpus: str, reference: bool = False, threads: int = 1) -> Self:
        assert isinstance(recipe.tokenizer, TrainSettings)
        return cls(
            corpus=corpus,
            text=store.get_record(corpus, CorpusManifest).text,
            settings=with_template_text(recipe.tokenizer, Path(recipe.folder)),
            edition=version_in(recipe.edition, "train"),
            reference=reference,
            label=recipe.tokenizer.type,
            threads=threads,
        )


@step("train", retries=1)
def train(store: Store, job: TrainJob) -> Written:
    """Train a tokenizer on a sample of the corpus."""
    shards = job.sifted or corpus_shards(store, store.get_record(job.corpus, CorpusManifest))
    if all(shard.split != "train" for shard in shards):
        raise InputError("every document fell into the validation split, so there is nothing to train on: lower it")
    sample = tasks.Sample(store, shards, job.settings.sample_bytes, job.threads)
    bundle = tokenizer.train(
        lambda: sample, job.settings, edition=job.edition, threads=job.threads, reference=job.reference
    )
    return Written(manifest=bundle.save(store))


class _ImportJob(Job):
    model_name: str
    files: dict[str, str]
    options: dict[str, JsonValue]


_IMPORT = Memo[_ImportJob, Written]("import", Written)


def import_tokenizer(store: Store, settings: ImportSettings, base: Path, edition: int = NEWEST) -> TokenizerBundle:
    """Save the tokenizer at a path (relative to `base`), on the hub, or under a REF in the store."""
    found = find_files(settings.source, base)
    if found and edition < CHAT_TEMPLATES:
        settings = settings.model_copy(update={"chat_template": ""})
    return import_files(store, found, settings) if found else import_ref(store, settings, base)


def find_files(source: str, base: Path) -> TokenizerFiles | None:
    """The files that `source` names, or None if it can only be a REF."""
    if source.startswith(HUB_PREFIX):
        return read_hub(source)
    if parse_digest(source) or source.startswith("sha256:"):
        return None
    path = base / Path(source).expanduser()
    return None if refs.name_in(source) and not path.exists() else read_path(path)


def import_files(store: Store, found: TokenizerFiles, settings: ImportSettings) -> TokenizerBundle:
    """Save a tokenizer together with the files that it came from, and where they were."""
    digests = {name: digest_of(data) for name, data in found.files.items()}
    job = _ImportJob(
        model_name=found.model_name, files=digests, options=settings.model_dump(mode="json", exclude={"source"})
    )
    if known := _IMPORT.lookup(store, job):
        bundle = TokenizerBundle.load(store, known.manifest)
    else:
        bundle = bundle_of(found, settings)
        _IMPORT.remember(store, job, Written(manifest=bundle.save(store)))
    for data in found.files.values():
        store.put(data)
    origins = {digests[found.model_name]: found.origin}
    if not any((run.files, run.origins) == (digests, origins) for run in read_runs(store, bundle.digest)):
        add_run(store, bundle.digest, RunRecord(files=digests, origins=origins))
    return bundle


def import_ref(store: Store, settings: ImportSettings, base: Path) -> TokenizerBundle:
    """The tokenizer under a REF, with the roles and the chat template that the settings change."""
    refuse_bare_options(settings, "a stored tokenizer")
    try:
        bundle = TokenizerBundle.load(store, refs.find(store, settings.source))
    except NotFoundError as error:
        raise NotFoundError(
            f"there is no file or folder {base / settings.source} (a model on the hub is written hf:org/name), "
            f"and {error}"
        ) from error
    if (chosen := settings.chosen_roles()) or settings.chat_template is not None:
        given = settings.chat_template
        templates = bundle.manifest.chat_templates if given is None else given_templates(given)
        emptied = dict.fromkeys(bundle.engine.own_roles(), "")
        bundle = TokenizerBundle.create(bundle.engine, emptied | bundle.manifest.roles | chosen, templates)
        bundle.save(store)
    return bundle
