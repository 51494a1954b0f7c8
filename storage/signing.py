"""Signatures: an in-toto statement with SLSA provenance, in a DSSE envelope, under an Ed25519 key.

They name an artifact's digest, and are no part of it. When one counts:

- The key is the caller's. An envelope's `keyid` is a hint that nobody signed, and is never looked at.
- The payload is parsed only after its signature has passed.
- The statement's subject must be the artifact's digest and, for one asked for by name, that name. Otherwise a store
  could point a name at anything else that the key has signed.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rfc8785
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from veritok.errors import InputError, IntegrityError
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import hex_of
from veritok.storage.pages import pages_of
from veritok.storage.records import parse_json
from veritok.storage.runs import signature_journal
from veritok.storage.store import Store

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:veritok:build:v1"
SEAL_TYPE = "urn:veritok:seal:v1"

KeyLike = str | os.PathLike[str] | bytes
"""The path of a PEM file, or the bytes of one."""

_MAX_KEY_BYTES = 2**14
_DER = {
    b"PRIVATE": bytes.fromhex("302e020100300506032b657004220420"),
    b"PUBLIC": bytes.fromhex("302a300506032b6570032100"),
}
"""What stands before a key's 32 bytes in its file, by RFC 8410. `cryptography` would make the client 12 MB larger."""


@dataclass(frozen=True)
class KeyPair:
    """The two files that `keygen` wrote."""

    private_key: Path
    public_key: Path
    key_id: str


def sign_artifact(store: Store, digest: str, name: str | None, key: SigningKey) -> bool:
    """Vouch that `digest` goes by `name`. Returns False if the store had this very signature already."""
    if is_signed(store, digest, name, key):
        return False
    signature_journal(store, digest).append(_envelope(store, digest, name, key))
    return True


def is_signed(store: Store, digest: str, name: str | None, key: SigningKey) -> bool:
    """Ed25519 is deterministic and the statement holds no time, so signing again would give the same bytes."""
    return _envelope(store, digest, name, key) in signature_journal(store, digest).read_all()


def _envelope(store: Store, digest: str, name: str | None, key: SigningKey) -> bytes:
    signer = key_id(key.verify_key)
    payload = rfc8785.dumps(_statement(store, digest, name, signer))
    signature = {"keyid": signer, "sig": base64.b64encode(key.sign(signed_bytes(payload)).signature).decode()}
    return rfc8785.dumps(
        {"payloadType": PAYLOAD_TYPE, "payload": base64.b64encode(payload).decode(), "signatures": [signature]}
    )


def check_envelopes(envelopes: Iterable[bytes], key: VerifyKey, digest: str, name: str | None) -> None:
    """Raise `IntegrityError` unless one envelope is `key`'s word for this digest and name."""
    names: list[str] = []
    count = 0
    for envelope in envelopes:
        count += 1
        # Anyone who can write to the store can add an envelope, and a bad one must not hide a good one.
        with suppress(IntegrityError, ValueError, TypeError, KeyError):
            names += _names_signed(parse_json(envelope, "an envelope"), key, digest)
        if name in names or (names and name is None):
            return
    signer = f"the key {key_id(key)[:12]}"
    if names:
        raise IntegrityError(f"{signer} signed {digest} as {', '.join(sorted(set(names)))}, and not as {name}")
    if count:
        raise IntegrityError(f"no signature of {digest} is a valid one by {signer} (the store has {count})")
    raise IntegrityError(f"{digest} has no signature")


def _names_signed(envelope: dict[str, Any], key: VerifyKey, digest: str) -> Iterator[str]:
    payload = _decode(envelope["payload"])
    signatures = [_decode(signature["sig"]) for signature in envelope["signatures"][:16]]
    if envelope["payloadType"] != PAYLOAD_TYPE or not any(_is_valid(key, one, payload) for one in signatures):
        return
    statement = parse_json(payload, "a statement")
    if (statement["_type"], statement["predicateType"]) == (STATEMENT_TYPE, PREDICATE_TYPE):
        for subject in statement["subject"]:
            if subject["digest"]["sha256"] == hex_of(digest):
                yield str(subject["name"])


def _is_valid(key: VerifyKey, signature: bytes, payload: bytes) -> bool:
    try:
        key.verify(signed_bytes(payload), signature)
    except (BadSignatureError, ValueError):  # the latter: not 64 bytes
        return False
    return True


def _decode(text: str) -> bytes:
    return base64.b64decode(text, altchars=b"-_", validate=True)  # DSSE allows either alphabet


def signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def key_id(key: VerifyKey) -> str:
    """The SHA-256 of the key's 32 bytes, in hex."""
    return hashlib.sha256(bytes(key)).hexdigest()


def keygen(path: str | os.PathLike[str]) -> KeyPair:
    """Write a new Ed25519 key to `path`, readable by its owner alone, and its public half to `path.pub`."""
    private = Path(path).expanduser()
    public = Path(f"{private}.pub")
    for file in private, public:
        if os.path.lexists(file):
            raise InputError(f"{file} exists already, and a key is never overwritten: choose another path")
    key = SigningKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as secret:
        secret.write(_to_pem(b"PRIVATE", bytes(key)))
    public.write_bytes(_to_pem(b"PUBLIC", bytes(key.verify_key)))
    return KeyPair(private, public, key_id(key.verify_key))


def load_private_key(source: KeyLike) -> SigningKey:
    """The Ed25519 key in an unencrypted PEM file."""
    data, where = _read_key(source)
    if b"PUBLIC KEY" in data:
        raise InputError(f"{where} is a public key: signing takes the private one, the file without .pub")
    if not (key := _from_pem(b"PRIVATE", data)):
        raise InputError(f"{where} is not an unencrypted Ed25519 private key in PEM form; `veritok keygen` makes one")
    return SigningKey(key)


def load_public_key(source: KeyLike) -> VerifyKey:
    """The Ed25519 public key in a PEM file. A private one is refused."""
    data, where = _read_key(source)
    if b"PRIVATE KEY" in data:
        raise InputError(f"{where} is a private key: checking takes the public one, the file that ends in .pub")
    if not (key := _from_pem(b"PUBLIC", data)):
        raise InputError(f"{where} is not an Ed25519 public key in PEM form")
    return VerifyKey(key)


def _to_pem(kind: bytes, key: bytes) -> bytes:
    return b"-----BEGIN %s KEY-----\n%s\n-----END %s KEY-----\n" % (kind, base64.b64encode(_DER[kind] + key), kind)


def _from_pem(kind: bytes, data: bytes) -> bytes | None:
    with suppress(ValueError):
        if found := re.search(rb"-----BEGIN %s KEY-----([^-]*)-----END" % kind, data):
            der = base64.b64decode(b"".join(found[1].split()), validate=True)
            return der[-32:] if der[:-32] == _DER[kind] else None
    return None


def _read_key(source: KeyLike) -> tuple[bytes, str]:
    # A key's own text must never reach a message, where it would be taken for a path.
    if isinstance(source, str) and "-----BEGIN" in source:
        source = source.encode()
    if isinstance(source, bytes):
        return source, "the key"
    try:
        with Path(source).expanduser().open("rb") as file:
            return file.read(_MAX_KEY_BYTES), os.fspath(source)
    except OSError as error:
        raise InputError(f"can't read the key {source}: {error.strerror}") from None


def _statement(store: Store, digest: str, name: str | None, signer: str) -> dict[str, Any]:
    """Everything in it follows from the manifests; nothing comes from a run record, which anyone could have added."""
    artifact = Artifact.read(store, digest)
    built = [manifest for manifest in (artifact.dataset, artifact.corpus) if manifest]
    versions = {"steps", "libraries", "rules"}
    definition = {
        "buildType": SEAL_TYPE if artifact.weights else BUILD_TYPE,
        "externalParameters": {manifest.kind: manifest.recipe for manifest in built},
        "internalParameters": {manifest.kind: manifest.model_dump(mode="json", include=versions) for manifest in built},
        "resolvedDependencies": [_resource(*dependency) for dependency in _dependencies(artifact)],
    }
    return {
        "_type": STATEMENT_TYPE,
        "subject": [_resource(name or digest, digest)],
        "predicateType": PREDICATE_TYPE,
        "predicate": {"buildDefinition": definition, "runDetails": {"builder": {"id": f"urn:veritok:key:{signer}"}}},
    }


def _dependencies(artifact: Artifact) -> Iterator[tuple[str, str]]:
    """The name and digest of each thing that it was made from."""
    yield from ((link.name, link.digest) for link in artifact.manifest.links())
    if corpus := artifact.corpus:
        sources = [(source.name, source.files) for source in corpus.sources]
        for name, files in [*sources, ("evaluation", corpus.evaluation), ("inputs", corpus.inputs)]:
            if pages := pages_of(files):
                yield from ((f"{name}/page/{number}", page.digest) for number, page in enumerate(pages))
            else:
                yield from ((f"{name}/{number}", file.digest) for number, file in enumerate(files))
        yield from ((f"{each.name}/parent", each.parent.manifest.digest) for each in corpus.sources if each.parent)
    elif tokenizer := artifact.tokenizer:
        yield "model", tokenizer.model


def _resource(name: str, digest: str) -> dict[str, Any]:
    return {"name": name, "digest": {"sha256": hex_of(digest)}}
