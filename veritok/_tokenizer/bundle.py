"""A tokenizer's whole identity: its manifest, and the model that the manifest names."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Protocol, Self

from veritok._tokenizer.engines import open_engine
from veritok._tokenizer.engines.base import ROLES, Engine, Vocabulary
from veritok._tokenizer.templates import as_setting
from veritok.errors import InputError, IntegrityError
from veritok.storage.digests import digest_of
from veritok.storage.manifests import CheckpointManifest, DatasetManifest, TokenizerManifest, parse_manifest
from veritok.storage.records import MAX_JSON_BYTES, Count, Record

if TYPE_CHECKING:  # a reader needs no recipe, which would bring the filters with it
    from veritok.configs.recipe import ShardSettings

MAX_MODEL_BYTES = 256 * 2**20


class ObjectSource(Protocol):
    """Whatever gives checked bytes for their digest: a store, or a cache in front of one."""

    def get(self, digest: str, limit: int) -> bytes: ...


class ObjectSink(Protocol):
    """Whatever keeps bytes under their digest."""

    def put(self, data: bytes) -> str: ...


@dataclass(frozen=True)
class TokenizerBundle:
    """A manifest with its model's bytes. The engine is loaded on first use."""

    manifest: TokenizerManifest
    model: bytes = field(repr=False)

    @classmethod
    def create(cls, engine: Engine, roles: Mapping[str, str], templates: Mapping[str, str] = {}) -> Self:
        """Name a model, once it has been seen to load. `roles` overrides the model's own; "" empties a role."""
        if len(engine.model) > MAX_MODEL_BYTES:
            raise InputError(f"the tokenizer is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
        engine.load()
        own = engine.own_roles()
        assigned = {role: token for role, token in {**own, **roles}.items() if token}
        # A build counts unknowns by this role, so it must be the token that the model really gives.
        if "unk" in own and assigned.setdefault("unk", own["unk"]) != own["unk"]:
            raise InputError(f"the unk token is given as {assigned['unk']!r}, but the model's own is {own['unk']!r}")
        manifest = TokenizerManifest(
            format=3 if templates else 1,
            engine=engine.name,
            model=digest_of(engine.model),
            roles=assigned,
            chat_templates=dict(templates),
        )
        bundle = cls(manifest, engine.model)
        # Loading a large model takes seconds, so the engine that has just done it is kept.
        vars(bundle)["engine"] = engine
        for role, token in assigned.items():
            if bundle.vocabulary.id_of(token) is None:
                raise InputError(
                    f"the {role} token {token!r} is not in the vocabulary; "
                    f'set {role}_token to a token that is, or to "" for none'
                )
        return bundle

    @classmethod
    def load(cls, store: ObjectSource, digest: str) -> Self:
        """The tokenizer with this digest, or that of the dataset, or of what the checkpoint read last."""
        manifest = parse_manifest(store.get(digest, MAX_JSON_BYTES), digest)
        if isinstance(manifest, CheckpointManifest) and manifest.receipts:
            digest = manifest.receipts[-1].dataset
            manifest = parse_manifest(store.get(digest, MAX_JSON_BYTES), digest)
        if isinstance(manifest, DatasetManifest):
            digest = manifest.tokenizer
            manifest = parse_manifest(store.get(digest, MAX_JSON_BYTES), digest)
        if not isinstance(manifest, TokenizerManifest):
            raise InputError(f"{digest} is a {manifest.kind}, which has no tokenizer")
        if manifest.digest() != digest:
            raise IntegrityError(f"the manifest {digest} is not in canonical form")
        return cls(manifest, store.get(manifest.model, MAX_MODEL_BYTES))

    def save(self, store: ObjectSink) -> str:
        store.put(self.model)
        return store.put(self.manifest.canonical())

    @property
    def digest(self) -> str:
        return self.manifest.digest()

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.manifest.engine, self.model)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        engine = self.engine
        return Vocabulary(
            engine.tokens(), engine.special_ids(), self.manifest.roles, (engine.name,), engine.has_unknown
        )

    def files(self) -> dict[str, bytes]:
        """The tokenizer as ordinary files. A folder of them hashes to `digest` again."""
        # Empty roles are written too, so that a model's config.json in the same folder can't fill them.
        roles = {f"{role}_token": self.manifest.roles.get(role) for role in ROLES}
        settings = self.engine.transformers_config(self.vocabulary) | roles
        if self.manifest.chat_templates:
            settings["chat_template"] = as_setting(self.manifest.chat_templates)
        config = json.dumps(settings, indent=2, sort_keys=True, ensure_ascii=False)
        files = {self.engine.file_name: self.model, "tokenizer_config.json": f"{config}\n".encode()}
        return files | self.engine.extra_files()

    def __reduce__(self) -> tuple[type[Self], tuple[TokenizerManifest, bytes]]:
        return type(self), (self.manifest, self.model)


class Framing(Record):
    """What goes around a document's ids in a shard, the integer type that holds them, and whether they have masks."""

    id_type: Literal["uint16", "uint32"]
    bos_id: Count | None
    eos_id: Count | None
    has_masks: bool = False

    @classmethod
    def of(cls, vocabulary: Vocabulary, settings: "ShardSettings", has_masks: bool = False) -> Self:
        return cls(
            id_type="uint16" if vocabulary.max_id < 2**16 else "uint32",
            bos_id=_marker_id(vocabulary, "bos", settings.bos),
            eos_id=_marker_id(vocabulary, "eos", settings.eos),
            has_masks=has_masks,
        )


def _marker_id(vocabulary: Vocabulary, role: str, setting: bool | str) -> int | None:
    if setting is False:
        return None
    found = vocabulary.role_id(role) if setting is True else vocabulary.id_of(setting)
    if found is None:
        lacks = f"no {role.upper()} token" if setting is True else f"no token {setting!r}"
        candidates = ", ".join(vocabulary.special_tokens[:12]) or "it has no special tokens"
        raise InputError(f"the tokenizer has {lacks}: set shards.{role} to false or to a token ({candidates})")
    return found
