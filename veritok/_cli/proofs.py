"""`veritok search`, `prove`, `check-proof` and `keygen`."""

import os
import sys
from typing import Annotated

from cyclopts import Parameter

import veritok
from veritok._cli.common import JsonOption, StoreOption, print_json, say
from veritok._cli.terminal import tell
from veritok._util.files import read_text
from veritok._util.text import plural
from veritok.errors import InputError, IntegrityError
from veritok.storage.records import MAX_JSON_BYTES

_ONE_RECORD = "That speaks of this record alone; `veritok search` finds copies of its text."


def search(
    ref: str,
    text: str | None = None,
    /,
    *,
    file: str | None = None,
    url: str | None = None,
    limit: int = 1000,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Find the documents that hold a text, whatever its case and punctuation. Every shard is checked and read.

    Example: veritok search demo "the island of Skerrin"

    Parameters
    ----------
    ref
        A dataset's or corpus's name, digest or unique digest prefix, or a fetched folder.
    text
        The words to look for. If there are more than 13, any 13 of them in a row are a match.
    file
        Take the text from this file.
    url
        Find the document from this URL, or the copy that was kept in its place. Nothing is downloaded.
    limit
        How many matches to list. All are counted.
    """
    if [text, file, url].count(None) != 2:
        raise InputError("say what to search for, by one of TEXT, --file and --url")
    found = veritok.search(ref, text if file is None else read_text(file), store, url=url, limit=limit)
    if text and not found.total and ((is_file := os.path.isfile(text)) or text.startswith(("http://", "https://"))):
        raise InputError(f"no document has the words of {text}; did you mean {'--file' if is_file else '--url'}?")
    if json:
        print_json(found)
        return
    for match in found.matches:
        say("  ".join(filter(None, [match.id, match.split, match.title, match.url])), f"    {match.excerpt}")
        if match.instead_of:
            say(f"    It holds the text of that URL, whose record {match.instead_of} was dropped as a duplicate.")
        if match.to_exclude:
            say(f"    To take it down, list: {match.to_exclude}")
    for record in found.dropped:
        say(f"{record.id}  {record.title}", f"    It was dropped as {record.reason}, but the ledger shows its title.")
    if found.dropped:
        say("To hide such a title, list the record's URL or id too, and build in edition 3 or later.")
    listed = f"; --limit lists more than these {len(found.matches):,}" * (found.total > len(found.matches))
    say(f"Found in {found.total:,} of {plural(found.documents, 'document')}{listed}")


def prove(
    ref: str, /, *, id: str | None = None, title: str | None = None, store: StoreOption = None, json: JsonOption = False
) -> int:
    """Print a proof, as JSON, that one document with its text and token ids is in a dataset.

    For a page that was dropped, it prints a proof of the ledger's reason instead, and exits 1.

    Example: veritok prove demo --title Skerrin > proof.json

    Parameters
    ----------
    ref
        A dataset's name, digest or unique digest prefix.
    id
        The document's id, such as simplewiki:1.
    title
        The document's exact title.
    """
    proof = veritok.prove(ref, store, id=id, title=title)
    print(proof.to_json())
    check = f"veritok check-proof FILE --dataset {proof.manifest.digest()}"
    if proof.kind == "drop-proof":
        if remains := proof.dropped.what_remains:
            tell(f"{proof.claim}, but {remains}.")
        else:
            tell(f"Not in the dataset: {proof.claim}", _ONE_RECORD, f"To check that: {check} --dropped")
        return 1
    tell(f"To check it: {check}")
    from veritok._verify.prove import copies_of  # checking a proof loads no Parquet

    try:
        if (copies := copies_of(proof, store)) > 1:
            tell(f"The ledger counts {copies:,} copies of it, itself included. That is no part of the proof.")
    except (IntegrityError, InputError) as error:  # the proof stands without the ledger
        tell(f"Its copies can't be counted: {error}")
    return 0


def check_proof(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    dataset: str,
    dropped: bool = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Check a proof against a dataset's digest alone. It reads no store and no network.

    Example: veritok check-proof proof.json --dataset sha256:...

    Parameters
    ----------
    file
        What `veritok prove` printed; - for standard input.
    dataset
        The dataset's full digest, from a source that you trust.
    dropped
        Check that the page was dropped. A dropped duplicate doesn't pass, as its text is still in the dataset.
    """
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as opened:
            data = opened.read(MAX_JSON_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read the proof {file}: {error.strerror}") from None
    proof = veritok.check_proof(data, dataset, dropped=dropped)
    found = {"ok": True, "dataset": proof.manifest.digest(), "index": proof.index}
    if proof.kind == "drop-proof":
        found |= proof.dropped.model_dump() | {"id": proof.id or proof.dropped.id}
        lines = [f"OK: {proof.claim}", f"from the build of {found['dataset']}", _ONE_RECORD]
    else:
        found |= proof.document.model_dump(exclude={"text"}) | {"split": proof.split, "tokens": len(proof.input_ids)}
        size = f"{len(proof.document.text):,} characters and {len(proof.input_ids):,} tokens"
        what = f"{proof.document.id} {proof.document.title!r} is a {proof.split} document, of {size}"
        lines = [f"OK: {what}", f"in the dataset {found['dataset']}"]
    if json:
        print_json(found)
    else:
        say(*lines)


def keygen(path: str, /, *, store: StoreOption = None, json: JsonOption = False) -> None:
    """Make an Ed25519 key for signing. Keep PATH secret, and hand out PATH.pub by some way other than the store.

    Example: veritok keygen builder.key

    Parameters
    ----------
    path
        Where the private key goes. The public key goes to PATH.pub. Neither is ever overwritten.
    """
    pair = veritok.keygen(path)
    if json:
        print_json(pair)
    else:
        say(f"private key  {pair.private_key}", f"public key   {pair.public_key}", f"key id       {pair.key_id}")
