"""`veritok seal` and `trace`."""

from json import loads
from typing import Annotated, Any

from cyclopts import Parameter

import veritok
from veritok._checkpoints.history import TrainingHistory
from veritok._checkpoints.tracing import DocumentTrace, Place, SequenceTrace
from veritok._cli.common import JsonOption, StoreOption, print_json, say, say_table
from veritok._util.files import read_file
from veritok._util.text import format_size, plural
from veritok.errors import InputError
from veritok.storage.artifacts import Artifact
from veritok.storage.digests import short
from veritok.storage.records import MAX_JSON_BYTES

_PLACES_SHOWN = 20


def seal(
    folder: str,
    /,
    *,
    receipt: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    name: str | None = None,
    parent: str | None = None,
    notes: str | None = None,
    store_files: bool = False,
    reread: bool = False,
    new_tokenizer: bool = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Bind a model's files to the receipts of what it read, as a checkpoint.

    A receipt that is longer than the parent's is counted from where that one ended, unless you give --reread.

    Example: veritok seal ckpt/step-1000 --receipt receipts/*.json --name tiny

    Parameters
    ----------
    folder
        The folder of the weights, or a single file.
    receipt
        JSON files, each with a record from Receipt.record, or a list of them.
    name
        The ref to move. Default: one made from the digest.
    parent
        The checkpoint that training went on from: a name, a digest or a unique digest prefix.
    notes
        A JSON file with an object of your own, such as the step and the loss.
    store_files
        Also put the files into the store, from where `veritok fetch` gets them.
    reread
        The loader started again since the parent: count each receipt from its start, even if it overlaps another.
    new_tokenizer
        The change of tokenizer, from the parent or between the receipts, is meant.
    """
    receipts, own = list(map(_read_json, receipt)), None if notes is None else _read_json(notes)
    sealed = veritok.seal(
        folder,
        receipts,
        name=name,
        parent=parent,
        store=store,
        notes=own,
        store_files=store_files,
        reread=reread,
        new_tokenizer=new_tokenizer,
    )
    manifest = sealed.manifest
    if json:
        print_json({"digest": sealed.digest, "name": sealed.name, "manifest": manifest})
        return
    say(f"{sealed.name} is the checkpoint {sealed.digest}")
    files = f"{plural(len(manifest.files), 'file')}, {format_size(manifest.size)}"
    say(f"  {files}, {'stored' if store_files else 'hashed'}; {plural(len(manifest.receipts), 'receipt')}")
    if manifest.parent:
        segments = TrainingHistory(Artifact(sealed.store, sealed.digest, manifest)).own_segments
        say(f"  {plural(sum(one.tokens for one in segments), 'token')} since the parent")
        if any(one.goes_on for one in segments):
            say("  counted from where the parent's receipts end; if the loader started again, seal with --reread")


def _read_json(path: str) -> Any:
    try:
        return loads(read_file(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def trace(
    ref: str,
    /,
    *,
    id: str | None = None,
    position: int | None = None,
    rank: int | None = None,
    worker: int | None = None,
    epoch: int | None = None,
    dataset: str | None = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Say where a model read a document, or which documents a sequence held, through all of a checkpoint's parents.

    This takes the receipts at their word, and `audit` checks them.

    Example: veritok trace tiny --rank 0 --position 41

    Parameters
    ----------
    ref
        A checkpoint's name, digest or unique digest prefix.
    id
        A document's id, as SOURCE:ID. A dropped duplicate is followed to the document that was kept.
    position
        The number of a sequence among a rank's in an epoch, from 0.
    rank
        Whose sequence it was.
    worker
        Which worker's, if the run gave `sequences` a num_workers.
    epoch
        In which epoch. Default: the latest that has this position.
    dataset
        In the dataset with this digest. Default: the latest that has this position.
    """
    asked: dict[str, Any] = {"id": id, "position": position, "rank": rank, "worker": worker, "epoch": epoch}
    found = veritok.trace(ref, store, dataset=dataset, **asked)
    if json:
        print_json(found)
    elif isinstance(found, DocumentTrace):
        _say_document(found)
    else:
        _say_sequence(found)


def _say_document(found: DocumentTrace) -> None:
    if found.seen:
        times = f"{'at least ' * bool(found.gaps)}{plural(found.times, 'time')}"
        say(f"SEEN: {found.id} was read {times}, in {plural(len(found.places), 'sequence')}")
    elif found.datasets:
        say(f"NOT SEEN: {found.id} is in {', '.join(found.datasets)}, but in no sequence that was read")
    elif found.dropped:
        say(f"NOT SEEN: {found.id} was dropped")
    else:
        say(f"NOT SEEN: no dataset that it read has the id {found.id!r}. `veritok search` finds a document's id")
    for drop in found.dropped:
        followed = f" of {drop.kept}, which holds its text and was traced in its place" if drop.kept else ""
        say(f"  dataset {short(drop.dataset)} dropped it as {drop.reason}{followed}")
    if found.places:
        _say_places(found.places)
    for gap in found.gaps:
        say(f"  not known: {gap}")


def _say_sequence(found: SequenceTrace) -> None:
    say(_place(found.place))
    rows = [(f"  {one.id}", f"{one.start} to {one.stop - 1}", f"{one.offset}") for one in found.documents]
    say_table([("  DOCUMENT", "TOKENS OF THE SEQUENCE", "FROM ITS TOKEN"), *rows])
    if found.others:
        say("That is the latest at this position. --epoch, --dataset or an earlier checkpoint choose another:")
        _say_places(found.others)


def _say_places(places: list[Place]) -> None:
    say(*(f"  {_place(place)}" for place in places[:_PLACES_SHOWN]))
    if len(places) > _PLACES_SHOWN:
        say(f"  and {len(places) - _PLACES_SHOWN:,} more, which --json lists")


def _place(place: Place) -> str:
    who = f"rank {place.rank}" + (f", worker {place.worker}" if place.worker else "")
    where = f"dataset {short(place.dataset)}, checkpoint {short(place.checkpoint)}"
    return f"epoch {place.epoch}, {who}, position {place.position} ({where})"
