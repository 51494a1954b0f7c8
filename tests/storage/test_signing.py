import base64
import json
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_pem_public_key,
)
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError as EnvelopeError
from securesystemslib.signer import CryptoSigner, SSlibKey

import veritok
from tests import builds, support, tiny_wiki
from veritok import keygen
from veritok._verify.verify import VerificationError
from veritok.errors import InputError, IntegrityError
from veritok.storage import refs
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import digest_of, hex_of
from veritok.storage.holdings import set_omitted_parts
from veritok.storage.runs import signature_journal
from veritok.storage.store import Store


def pem(key, encryption=None):
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption or NoEncryption()),
        key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
    )


@pytest.fixture
def keys(tmp_path):
    return keygen(tmp_path / "builder")


@pytest.fixture
def envelope(keys, store, honest):
    """The file that holds the signature."""
    veritok.sign("tiny", store, key=keys.private_key)
    return store / "signatures" / hex_of(honest.dataset) / "00000001.json"


def test_the_commands_make_a_key_sign_and_verify(command, tmp_path, honest):
    key = tmp_path / "key"
    assert command("keygen", key).code == 0
    assert key.stat().st_mode & 0o077 == 0
    assert "has no signature" in command("verify", "tiny", "--key", f"{key}.pub").out
    assert json.loads(command("sign", "tiny", "--key", key, "--json").out)["digest"] == honest.dataset
    assert command("sign", "tiny", "--key", key).out.startswith("Already signed")
    for ref in "tiny", "tiny@1", honest.dataset, honest.dataset[7:15]:
        assert "signed by the key" in command("verify", ref, "--key", f"{key}.pub").out


def test_a_key_is_never_overwritten(keys):
    before = keys.private_key.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        keygen(keys.private_key)
    assert keys.private_key.read_bytes() == before


def test_the_wrong_kind_of_key_is_explained(keys, store):
    with pytest.raises(InputError, match="is a public key"):
        veritok.sign("tiny", store, key=keys.public_key)
    with pytest.raises(InputError, match=r"^the key is a private key"):
        veritok.verify("tiny", store, key=keys.private_key.read_text())
    with pytest.raises(InputError, match="not an Ed25519 public key"):
        veritok.verify("tiny", store, key=b"")
    with pytest.raises(InputError, match="can't read the key"):
        veritok.verify("tiny", store, key="")


def test_keys_are_the_files_that_openssl_writes(keys, store):
    ours = load_pem_private_key(keys.private_key.read_bytes(), None)
    assert pem(ours) == (keys.private_key.read_bytes(), keys.public_key.read_bytes())
    private, public = pem(Ed25519PrivateKey.generate())
    veritok.sign("tiny", store, key=b"A note above it\n" + private.replace(b"\n", b"\r\n"))
    assert veritok.verify("tiny", store, key=public).signed_by


def test_a_key_of_another_algorithm_or_under_a_password_is_refused(store):
    other, public = pem(X25519PrivateKey.generate())  # of the same length
    locked = pem(Ed25519PrivateKey.generate(), BestAvailableEncryption(b"secret"))[0]
    for private in other, locked, other.replace(b"MC4", b"M!4"):
        with pytest.raises(InputError, match="not an unencrypted Ed25519 private key"):
            veritok.sign("tiny", store, key=private)
    with pytest.raises(InputError, match="not an Ed25519 public key"):
        veritok.verify("tiny", store, key=public)


def test_an_independent_library_accepts_the_envelope(envelope, keys, honest):
    key = SSlibKey.from_crypto(load_pem_public_key(keys.public_key.read_bytes()), keyid=keys.key_id)
    parsed = Envelope.from_dict(json.loads(envelope.read_bytes()))
    assert list(parsed.verify([key], threshold=1)) == [keys.key_id]
    statement = json.loads(parsed.payload)
    assert statement["subject"] == [{"name": "tiny", "digest": {"sha256": hex_of(honest.dataset)}}]
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    inputs = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert {"name": "tinywiki/0", "digest": {"sha256": hex_of(digest_of(tiny_wiki.wiki()))}} in inputs
    parsed.payload += b" "
    with pytest.raises(EnvelopeError):
        parsed.verify([key], threshold=1)


def test_an_envelope_from_an_independent_library_is_accepted(envelope, keys, store):
    payload = json.dumps(json.loads(base64.b64decode(json.loads(envelope.read_bytes())["payload"])), indent=1)
    theirs = Envelope(payload.encode(), "application/vnd.in-toto+json", {})
    theirs.sign(CryptoSigner(load_pem_private_key(keys.private_key.read_bytes(), None)))
    envelope.write_text(json.dumps(theirs.to_dict()))
    assert veritok.verify("tiny", store, key=keys.public_key).signed_by == keys.key_id


@pytest.mark.parametrize("marker", [b'"payload":"', b'"payloadType":"', b'"sig":"'])
def test_an_altered_envelope_fails(marker, envelope, keys, store):
    support.flip_a_bit(envelope, envelope.read_bytes().index(marker) + len(marker) + 9)
    with pytest.raises(VerificationError, match="no signature of"):
        veritok.verify("tiny", store, key=keys.public_key)


def test_another_key_fails_though_its_envelope_gives_our_key_id(keys, store, honest, tmp_path):
    stranger = keygen(tmp_path / "stranger")
    veritok.sign("tiny", store, key=stranger.private_key)
    path = next(store.glob("signatures/*/*.json"))
    path.write_text(path.read_text().replace(stranger.key_id, keys.key_id))
    with pytest.raises(VerificationError, match="no signature of"):
        veritok.verify("tiny", store, key=keys.public_key)


def test_a_signature_cant_be_moved_to_another_dataset(envelope, keys, forger, store):
    digest = forger.publish()
    shutil.copytree(envelope.parent, store / "signatures" / hex_of(digest))
    with pytest.raises(VerificationError, match="no signature of"):
        veritok.verify(digest, store, key=keys.public_key)


def test_a_name_cant_be_pointed_at_something_else_that_the_key_signed(envelope, keys, store, honest):
    refs.set_ref(Store.open(store), "release", honest.dataset)
    with pytest.raises(VerificationError, match="as tiny, and not as release"):
        veritok.verify("release", store, key=keys.public_key)
    veritok.sign("release", store, key=keys.private_key.read_bytes())
    assert veritok.verify("release", store, key=keys.public_key).ok


def test_junk_beside_a_good_signature_changes_nothing(keys, store, honest, serve_folder):
    shapes = [b"", b"[" * 10**5, b"{}", b'{"payload":1}', b'{"payload":"","signatures":{"a":1}}']
    for junk in [*shapes, b'{"payload":"","signatures":[1]}', b'{"payload":"\xc4\x81","signatures":[]}']:
        signature_journal(Store.open(store), honest.dataset).append(junk)
    veritok.sign("tiny", store, key=keys.private_key)
    assert veritok.verify("tiny", serve_folder(store), key=keys.public_key).ok


def test_a_store_that_denies_a_name_after_resolving_it_still_owes_its_signature(keys, store, honest, monkeypatch):
    veritok.sign("tiny", store, key=keys.private_key)
    refs.set_ref(Store.open(store), "release", honest.dataset)
    resolve = refs.resolve

    def resolve_and_forget(opened, ref):
        digest = resolve(opened, ref)
        shutil.rmtree(store / "refs" / ref)
        return digest

    monkeypatch.setattr(refs, "resolve", resolve_and_forget)
    with pytest.raises(VerificationError) as error:
        veritok.verify("release", store, key=keys.public_key)
    history, signature = error.value.report.problems
    assert "no entry of it names" in history.message
    assert "as tiny, and not as release" in signature.message


def objects(store, digest, part):
    return [one.digest for one in Artifact.read(Store.open(store), digest).objects() if one.category == part]


def test_what_fails_or_cant_be_checked_is_not_signed(keys, honest, store, command):
    text = support.object_path(store, objects(store, honest.dataset, "text")[0])
    support.flip_a_bit(text)
    assert command("sign", "tiny", "--key", keys.private_key).code == 1
    text.unlink()
    set_omitted_parts(Store.open(store), honest.corpus, ["text"])
    assert command("sign", honest.corpus, "--key", keys.private_key).code == 4
    assert not (store / "signatures").exists()


@pytest.mark.parametrize("part", ["raw", "tokens"])
def test_a_build_from_the_cache_signs_no_damaged_object(keys, honest, store, part):
    support.flip_a_bit(support.object_path(store, damaged := objects(store, honest.dataset, part)[0]))
    with pytest.raises(IntegrityError, match=f"nothing was signed.*{damaged}"):
        builds.build(honest.recipe, store, key=keys.private_key)
    assert not (store / "signatures").exists()
    builds.build(honest.recipe, store, key=keys.private_key)
    assert veritok.verify("tiny", store, key=keys.public_key, expect=honest.dataset).ok
