"""Making keys and signing with them."""

import os
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from veritok._artifacts.opening import locate_in_store
from veritok._verify.verify import verify
from veritok.errors import InputError
from veritok.storage import refs
from veritok.storage.signing import KeyLike, key_id, load_private_key, sign_artifact
from veritok.storage.store import StoreLike


@dataclass(frozen=True)
class KeyPair:
    """The two files that `keygen` wrote."""

    private_key: Path
    public_key: Path
    key_id: str


@dataclass(frozen=True)
class Signature:
    """What `sign` signed. `is_new` is false if the store had this very signature."""

    digest: str
    name: str | None
    key_id: str
    is_new: bool


def keygen(path: str | os.PathLike[str]) -> KeyPair:
    """Write a new Ed25519 key to `path`, readable by its owner alone, and its public half to `path.pub`."""
    private = Path(path).expanduser()
    public = Path(f"{private}.pub")
    for file in private, public:
        if os.path.lexists(file):
            raise InputError(f"{file} exists already, and a key is never overwritten: choose another path")
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as secret:
        secret.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    public.write_bytes(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return KeyPair(private, public, key_id(key.public_key()))


def sign(ref: str, store: StoreLike = None, *, key: KeyLike, files: str | os.PathLike[str] | None = None) -> Signature:
    """Attach signed provenance to an artifact, whose digest stays as it is. Given a name, this signs the name too.

    `key` is the path of a private key from `keygen`, or the bytes of that file. The artifact is verified first, and
    nothing is signed unless it passes. So a checkpoint whose weights the store doesn't hold needs them as `files`.
    """
    secret = load_private_key(key)
    opened, digest = locate_in_store(ref, store, "signatures")
    verify(ref, opened, expect=digest, files=files)
    name = refs.name_asked(ref, digest)
    return Signature(digest, name, key_id(secret.public_key()), sign_artifact(opened, digest, name, secret))
