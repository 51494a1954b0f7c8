"""`veritok ref`, `veritok copy` and `veritok gc`."""

import shlex
from typing import Annotated, Literal

from cyclopts import App, Parameter

import veritok
from veritok._cli.common import JsonOption, StoreOption, print_json, say
from veritok._util.text import format_size, plural

ref = App(name="ref", help="Promote, roll back or drop a name.\n\nExample: veritok ref set production simplewiki")


@ref.command(name="set")
def set_ref(name: str, ref: str, /, *, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Point a name at an artifact that the store holds.

    Example: veritok ref set simplewiki simplewiki@3

    Parameters
    ----------
    name
        The name to move or create.
    ref
        Another name, NAME@N for entry N of a history, a digest or a unique digest prefix.
    """
    move = veritok.set_ref(name, ref, store)
    if as_json:
        print_json(move)
    else:
        say(f"{name} is {'now' if move.moved else 'still'} {move.target}")


@ref.command(name="rm")
def remove_ref(name: str, /, *, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Drop a name. Its history stays, and the next gc frees its data.

    Example: veritok ref rm simplewiki-trial

    Parameters
    ----------
    name
        The name to drop.
    """
    move = veritok.remove_ref(name, store)
    if as_json:
        print_json(move)
    else:
        say(f"Removed {name}, which was {move.previous}" if move.moved else f"{name} was removed already")


def copy(
    ref: str,
    url: str,
    /,
    *,
    include: Annotated[tuple[Literal["raw"], ...], Parameter(name="--with")] = (),
    without: tuple[Literal["raw", "text"], ...] = (),
    name: str | None = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy an artifact into another store, with its signatures and run records. Run it again to resume.

    The raw files go unasked only if all are public, and nothing in them was excluded or masked.

    Example: veritok copy simplewiki s3://public/veritok --without raw --without text

    Parameters
    ----------
    ref
        A name, a digest or a unique digest prefix.
    url
        The store to copy to: a folder or an s3:// URL.
    include
        Take the raw files whatever they hold, for a backup that stays private.
    without
        Leave out the raw files (raw) or the corpus shards (text). May be repeated.
    name
        The ref to move there. Default: the name that was asked for.
    """
    done = veritok.copy(ref, url, store, name=name, include=include, without=without)
    if as_json:
        print_json(done)
        return
    say(f"{done.name} in {done.store} is {done.digest}")
    say(f"Copied {done.copied:,} objects, {format_size(done.bytes)}; {done.present:,} were there already")
    if done.omitted:
        say(f"Left out: {' and '.join(done.omitted)}. There, `veritok verify` will say what it can't check.")
    there = f"--store {shlex.quote(url)}"
    if done.before_takedown:
        say(f"There, {', '.join(done.before_takedown)} may still hold what is now excluded or masked. To remove it:")
        say(f"  veritok gc --keep 1 --ref {done.name} --yes {there}")
    if done.raw_left:
        say(f"{done.store} still holds {plural(len(done.raw_left), 'raw file')} from before. To remove them, run:")
        say(*(f"  veritok ref rm {each} {there}" for each in done.raw_held_by), f"  veritok gc --yes {there}")
        say("Then copy what you removed again, with --without raw.")


def gc(
    *,
    keep: int | None = None,
    names: Annotated[tuple[str, ...], Parameter(name="--ref")] = (),
    yes: bool = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what no ref needs, and with --yes delete it. It refuses while a build is running.

    Example: veritok gc --keep 3 --yes

    Parameters
    ----------
    keep
        Also free all but the last N entries of each ref. Default: every entry keeps its data.
    names
        Apply --keep to this ref only. May be repeated.
    yes
        Really delete.
    """
    garbage = veritok.gc(store, keep=keep, names=names, delete=yes)
    if as_json:
        print_json(garbage)
        return
    say(*str(garbage).split("\n"))
    if not yes and (garbage.bytes or garbage.released):
        say("Add --yes to delete.")
