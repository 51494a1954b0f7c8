"""`veritok fetch` and `export`."""

from shlex import quote
from typing import Literal

import veritok
from veritok._cli.common import JsonOption, StoreOption, print_json, say
from veritok._util.text import format_size, plural
from veritok.errors import InputError


def fetch(
    ref: str,
    folder: str,
    /,
    *,
    corpus: bool = False,
    ledger: bool = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Check a tokenizer, corpus, dataset or stored checkpoint, and write it as ordinary named files.

    Example: veritok fetch demo data/demo

    Parameters
    ----------
    ref
        A name, a digest or a unique digest prefix.
    folder
        A new or empty folder, or an earlier fetch, which is replaced.
    corpus
        Of a dataset, fetch the corpus, which has the text, in place of the tokens.
    ledger
        Also write the ledger of dropped records, as Parquet files in ledger/.
    """
    fetched = veritok.fetch(ref, folder, store, corpus=corpus, ledger=ledger)
    if json:
        print_json(fetched)
        return
    say(f"Fetched the {fetched.kind} {fetched.digest}")
    say(f"{len(fetched.files):,} files, {format_size(fetched.size)}, in {fetched.folder}")
    if ledger and not any(name.startswith("ledger/") for name in fetched.files):
        say("No record was dropped, so the ledger has no files.")
    place = quote(str(fetched.folder))
    words = (
        f"{fetched.digest} --files {place}" if fetched.kind == "checkpoint" else f"{place} --expect {fetched.digest}"
    )
    say(f"Check it again at any time: veritok verify {words}")


def export(
    ref: str,
    folder: str,
    /,
    *,
    format: Literal["megatron", "bin"],
    seed: int | None = None,
    mix: list[str] | None = None,
    tokens: int | None = None,
    bare_ids: bool = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Write a dataset's tokens in a trainer's binary format, with a record of where they came from.

    Example: veritok export demo data/demo-bin --format bin --seed 0

    Parameters
    ----------
    ref
        A name, a digest, a unique digest prefix, or a fetched folder.
    folder
        A new or empty folder, or an earlier export, which is replaced.
    format
        megatron: a .bin and an .idx file a split. bin: flat ids in train.bin and val.bin, as nanoGPT reads them.
    seed
        Shuffle the documents. Default: source order.
    mix
        Only these sources, with these shares of the tokens, as in --mix wiki=3,web=1. Small ones are repeated.
    tokens
        How many tokens the train split of a mix has. Default: as many as its sources together.
    bare_ids
        Export conversations without their masks, which neither format can hold.
    """
    record = veritok.export_dataset(
        ref, folder, store, format=format, seed=seed, mix=_weights(mix), tokens=tokens, bare_ids=bare_ids
    )
    if json:
        print_json(record)
        return
    say(f"Exported {record.dataset} to {folder}")
    for split in record.splits.values():
        size = f"{plural(split.documents, 'document')}, {plural(split.tokens, 'token')}"
        say(f"  {', '.join(split.files)}: {size} as {record.dtype}")
    say(f"  {', '.join(record.files)}")
    say("  export.json: the dataset's digest, the seed, and the digest of each file")


def _weights(words: list[str] | None) -> dict[str, float] | None:
    if words is None:
        return None
    weights: dict[str, float] = {}
    for pair in ",".join(words).split(","):
        name, _, weight = (part.strip() for part in pair.partition("="))
        if name in weights:
            raise InputError(f"--mix names {name} twice")
        try:
            weights[name] = float(weight)
        except ValueError:
            raise InputError(f"--mix takes SOURCE=WEIGHT, as in --mix wiki=3,web=1, not {pair!r}") from None
    return weights
