"""`veritok sample`."""

from collections.abc import Iterator, Sequence
from json import dumps
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import veritok
from veritok._cli.common import JsonOption, RunCodeOption, StoreOption, print_json, say
from veritok._cli.terminal import tell
from veritok._util.text import plural

if TYPE_CHECKING:
    from veritok._report.documents import SampledDocument

_SHOWN_CHARS = 1200


def sample(
    ref: str,
    /,
    *,
    n: Annotated[int, Parameter(name="-n")] = 5,
    source: str | None = None,
    dropped: str | None = None,
    seed: int | None = None,
    full: bool = False,
    run_code: RunCodeOption = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Print random documents that were kept, or that one step dropped or cut.

    Example: veritok sample demo -n 3 --dropped duplicate

    Parameters
    ----------
    ref
        A dataset's or corpus's name, digest or unique digest prefix, or a fetched folder.
    n
        How many to print.
    source
        Draw only from this source.
    dropped
        Draw from what was dropped or cut for this reason, such as a filter's name. `veritok show` lists them.
    seed
        Repeat an earlier draw. Default: a new one.
    full
        Print each text whole, and not only its start.
    """
    drawn = veritok.sample(ref, store, n=n, source=source, dropped=dropped, seed=seed, run_code=run_code)
    if json:
        print_json(drawn)
        return
    for document in drawn.documents:
        say(*_lines(document, None if full else _SHOWN_CHARS), "")
    kind = f"dropped or cut as {dropped}" if dropped else "kept"
    tell(f"Drew {len(drawn.documents):,} of the {drawn.population:,} {kind}, with --seed {drawn.seed}.", *drawn.notes)


def _lines(document: "SampledDocument", most: int | None) -> Iterator[str]:
    """Only an id starts a line, so no text can pass for the start of another document."""
    yield "  ".join(filter(None, [document.id, document.title, document.url]))
    facts: list[str | None] = [document.split]
    if document.reason and document.detail is None:
        facts.append(f"{document.reason} cut {plural(len(document.cut), 'line')}")
    elif document.reason:
        facts.append(f"dropped as {document.reason}{document.detail and f' ({document.detail})'}")
    if document.score is not None:
        facts.append(f"score {document.score:.6g}")
    if (document.copies or 1) > 1:
        facts.append(f"{document.copies:,} copies, itself included")
    if document.metadata:
        facts.append(dumps(document.metadata, ensure_ascii=False)[:most])
    yield "  " + ", ".join(filter(None, facts))
    for mark, lines in ("-", document.cut), ("+", document.added), ("|", _shown(document).split("\n")):
        if any(lines):
            yield from _marked(mark, lines, most)


def _shown(document: "SampledDocument") -> str:
    if not document.conversation:
        return document.text or ""
    parts = list[str]()
    for message in document.conversation["messages"]:
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        said = message["content"], dumps(rest, ensure_ascii=False) * bool(rest)
        parts.append(f"{message['role']}: {' '.join(filter(None, said))}")
    tools = document.conversation.get("tools")
    return "\n".join(parts + [f"tools: {dumps(tools, ensure_ascii=False)}"] * bool(tools))


def _marked(mark: str, lines: Sequence[str], most: int | None) -> Iterator[str]:
    text = "\n".join(line.removesuffix("\r") for line in lines)
    yield from (f"  {mark} {line}".rstrip(" ") for line in text[:most].split("\n"))
    if most and len(text) > most:
        yield f"  … and {plural(len(text) - most, 'more character')}, which --full prints"
