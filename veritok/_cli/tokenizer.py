"""`veritok tokenizer ...`: tokenizers on their own. The options are the keys of a recipe's `[tokenizer]` section."""

import re
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

import veritok
from veritok._artifacts import tokenizers as tokenizer_tools
from veritok._cli.common import JsonOption, StoreOption, print_json, say, say_table
from veritok.errors import InputError

if TYPE_CHECKING:
    from veritok._artifacts.tokenizers.importing import TokenizerSummary
    from veritok._artifacts.tokenizers.training import Score

Several = Parameter(consume_multiple=True, negative=())
Repeated = Parameter(negative=(), json_list=False)

_COMMA_BETWEEN_TOKENS = re.compile(r"[>\]][\"']?, ?[\"']?[<\[]")

# What `encode` prints around its ids, with and without --json.
_IDS_IN_JSON = re.compile(r'\s*\{[^\[]*"ids":\s*\[([^\]]*)\]')
_PIECE = re.compile(r"""(?<=[0-9])  (['"]).*\1$""", re.MULTILINE)


@Parameter(name="*")
@dataclass(frozen=True)
class Options:
    """What importing and training both take."""

    pre_tokenizer: str | None = None
    """How BPE splits text: gpt2, marks, deepseek, qwen2 or llama3; for a bare vocab.json also whitespace."""
    pattern: Annotated[list[str] | None, Repeated] = None
    """A regular expression to split by, in place of a preset. Repeat it for several."""
    bos_token: str | None = None
    """The token that begins a text."""
    eos_token: str | None = None
    """The token that ends a text."""
    unk_token: str | None = None
    """The token for what the vocabulary can't spell."""
    pad_token: str | None = None
    """The token that fills a batch."""
    chat_template: str | None = None
    """A Jinja template for conversations, or its file; "" for none."""

    def as_settings(self) -> dict[str, Any]:
        """The options that were given, as the keys of a recipe."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        if "pattern" in given:
            if "pre_tokenizer" in given:
                raise InputError("give --pre-tokenizer or --pattern, not both")
            given["pre_tokenizer"] = given.pop("pattern")
        return given


@Parameter(name="*")
@dataclass(frozen=True)
class ImportOptions(Options):
    """The options that only importing takes."""

    byte_level: Annotated[bool | None, Parameter(negative="--no-byte-level")] = None
    """For a bare vocab.json: whether its tokens stand for bytes."""
    fuse_unk: bool | None = None
    """For a bare vocab.json: a run of unknown characters is one unknown token."""
    continuing_subword_prefix: str | None = None
    """For a bare vocab.json: the mark on tokens that continue a word."""
    end_of_word_suffix: str | None = None
    """For a bare vocab.json: the mark on tokens that end a word."""


@Parameter(name="*")
@dataclass(frozen=True)
class TrainOptions(Options):
    """The options that only training takes."""

    type: str | None = None
    """bpe (the default), wordpiece, sentencepiece-bpe or sentencepiece-unigram."""
    min_frequency: int | None = None
    """How often a pair must occur to be merged. Default: 2."""
    special_tokens: Annotated[list[str] | None, Several, Repeated] = None
    """They get the first ids. Default: <s> </s> <unk> <pad> <mask>."""
    added_tokens: Annotated[list[str] | None, Several, Repeated] = None
    """Ordinary tokens that are always matched whole."""
    sample_bytes: str | None = None
    """The most text to train on. Default: 512MiB."""

    def __post_init__(self) -> None:
        for token in (*(self.special_tokens or ()), *(self.added_tokens or ())):
            if _COMMA_BETWEEN_TOKENS.search(token):
                raise InputError(f"{token!r} would be one token: give each as an argument of its own, without commas")


def import_(
    source: str,
    /,
    *,
    name: str | None = None,
    options: ImportOptions | None = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Put an existing tokenizer into the store.

    Example: veritok tokenizer import hf:openai-community/gpt2 --name gpt2

    Args:
        source: A folder, tokenizer.json, vocab.json, SentencePiece .model, hf:org/name[/subfolder][@revision], or REF.
        name: The ref to point at it. Default: tokenizer- and the name of its folder.
    """
    _print_summaries([veritok.import_tokenizer(source, store, name=name, **(options or Options()).as_settings())], json)


def hash_(
    source: str,
    /,
    *,
    expect: str | None = None,
    options: ImportOptions | None = None,
    store: Annotated[StoreOption, Parameter(show=False)] = None,
    json: JsonOption = False,
) -> None:
    """Print the digest that a store would give a tokenizer. No store is used.

    Example: veritok tokenizer hash ./checkpoint --expect sha256:3f2a...

    Args:
        source: A folder, a file or hf:org/name, as for `import`. For a REF, `veritok show` gives the digest.
        expect: Exit with 1 unless this is the digest.
    """
    _print_summaries([veritok.hash_tokenizer(source, expect=expect, **(options or Options()).as_settings())], json)


def train(
    *text: str,
    vocab_size: Annotated[list[int] | None, Several] = None,
    name: str | None = None,
    write_sample: str | None = None,
    workers: int | None = None,
    options: TrainOptions | None = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Train tokenizers on text files or on a stored corpus.

    Example: veritok tokenizer train simplewiki --vocab-size 8000 16000 32000

    Args:
        text: UTF-8 text files, the REF of a corpus or dataset, or a fetched corpus.
        vocab_size: One size or several. Default: 32000.
        name: The ref to point at the tokenizer; with several sizes, each is added to it.
        write_sample: Write the text that is trained on to this file.
        workers: The most threads to train with. They never change the result.
    """
    settings = (options or Options()).as_settings()
    summaries = tokenizer_tools.train_tokenizers(
        text, store, settings, vocab_sizes=vocab_size, name=name, write_sample=write_sample, workers=workers
    )
    _print_summaries(summaries, json)


def _print_summaries(summaries: list["TokenizerSummary"], json: bool) -> None:
    if json:
        records = [_as_json(summary) for summary in summaries]
        print_json(records[0] if len(records) == 1 else {"tokenizers": records})
        return
    for number, summary in enumerate(summaries):
        lines = {
            "tokenizer": summary.digest,
            "name": summary.name,
            "vocabulary": f"{summary.vocab_size} tokens",
            "roles": ", ".join(f"{role} {token}" for role, token in sorted(summary.roles.items())),
            "template": "it has a chat template" * summary.has_chat_template,
            "vocab.json": summary.vocab_hash,
            "merges.txt": summary.merges_hash,
        }
        say(*[""] * bool(number), *(f"{label:<12}{value}" for label, value in lines.items() if value))


def _as_json(summary: "TokenizerSummary") -> dict[str, Any]:
    record = {
        "tokenizer": summary.digest,
        "tokenizer_vocab_size": summary.vocab_size,
        "tokenizer_vocab_hash": summary.vocab_hash,
        "tokenizer_merges_hash": summary.merges_hash,
        "roles": summary.roles,
        "name": summary.name,
        "has_chat_template": summary.has_chat_template or None,
    }
    return {key: value for key, value in record.items() if value is not None}


def diff(a: str, b: str, /, *, store: StoreOption = None, json: JsonOption = False) -> None:
    """Say how two tokenizers differ, and look for a text that shows it.

    Example: veritok tokenizer diff simplewiki ./checkpoint

    Args:
        a: A REF, a path, or hf:org/name.
        b: The same.
    """
    result = tokenizer_tools.diff_tokenizers(a, b, store)
    if json:
        print_json({"identical": result.identical} | asdict(result))
        return
    say(f"A  {result.a}", f"B  {result.b}", "")
    for difference in result.differences:
        say(f"{difference.part}: {difference.count:,} {'differs' if difference.count == 1 else 'differ'}")
        say(*(f"  {example}" for example in difference.examples))
    if result.witness:
        say("", f"{result.witness.text!r} encodes differently:", f"  A  {result.witness.a}", f"  B  {result.witness.b}")
    else:
        say("They are identical." if result.identical else "No text was found that encodes differently.")


def compare(
    *tokenizers: str, text: Annotated[list[str], Several], store: StoreOption = None, json: JsonOption = False
) -> None:
    """Set tokenizers side by side on held-out text.

    Example: veritok tokenizer compare simplewiki hf:openai-community/gpt2 --text simplewiki

    Args:
        tokenizers: REFs, paths, or hf:org/name.
        text: UTF-8 text files, or the REF of a corpus or dataset, whose validation split is used.
    """
    scores = tokenizer_tools.compare_tokenizers(tokenizers, text, store)
    if json:
        print_json({"tokenizers": scores})
    else:
        _print_scores(scores)


def _print_scores(scores: list["Score"]) -> None:
    rows = [
        ["", *(score.name for score in scores)],
        ["vocabulary", *(f"{score.vocab_size:,}" for score in scores)],
        ["tokens", *(f"{score.tokens:,}" for score in scores)],
        ["bytes a token", *(f"{score.bytes_per_token:.2f}" for score in scores)],
        *(
            [f"  {source}", *(f"{score.bytes_per_token_by_source[source]:.2f}" for score in scores)]
            for source in scores[0].bytes_per_token_by_source
        ),
        ["unknown", *(f"{score.unknown_rate:.3%}" for score in scores)],
        ["unused ids", *(f"{score.unused_ids:,}" for score in scores)],
    ]
    say_table(rows, numbers=True)


def encode(
    ref: str,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    split_special_tokens: bool = False,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Show a text's pieces and ids. No BOS or EOS is added.

    Example: veritok tokenizer encode simplewiki "Hello, world"

    Args:
        ref: A tokenizer or dataset in the store, a path, or hf:org/name.
        text: Default: all of standard input.
        split_special_tokens: Read a special token's spelling as ordinary text, as a build does.
    """
    tokenizer = veritok.Tokenizer(tokenizer_tools.open_tokenizer(ref, store))
    # Read as bytes, so that neither the locale nor newline translation changes the text.
    text = sys.stdin.buffer.read().decode(errors="surrogateescape") if text is None else text
    ids = tokenizer.encode(text, split_special_tokens=split_special_tokens)
    pieces = [tokenizer.id_to_token(id_) for id_ in ids]
    if json:
        print_json({"tokenizer": tokenizer.digest, "ids": ids, "pieces": pieces})
        return
    for id_, piece in zip(ids, pieces, strict=True):
        say(f"{id_:>7}  {piece!r}")


def decode(
    ref: str, /, *ids: str, skip_special_tokens: bool = False, store: StoreOption = None, json: JsonOption = False
) -> None:
    """Turn ids back into text.

    Example: veritok tokenizer decode simplewiki 44 1093 83

    Args:
        ref: A tokenizer or dataset in the store, a path, or hf:org/name.
        ids: Apart by spaces or commas, or as `encode` prints them. Default: all of standard input.
        skip_special_tokens: Leave special tokens out.
    """
    numbers = _read_ids(" ".join(ids) if ids else sys.stdin.read())
    text = veritok.Tokenizer(tokenizer_tools.open_tokenizer(ref, store)).decode(
        numbers, skip_special_tokens=skip_special_tokens
    )
    if json:
        print_json({"text": text})
    else:
        say(*text.split("\n"))


def _read_ids(written: str) -> list[int]:
    if found := _IDS_IN_JSON.match(written):
        written = found[1]
    try:
        return [int(word) for word in _PIECE.sub("", written).strip().strip("[]").replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"ids must be integers: {error}") from None


app = App(name="tokenizer", help="Import, train, hash, compare and try out tokenizers.")
app.command(import_, name="import")
app.command(hash_, name="hash")
app.command(train)
app.command(diff)
app.command(compare)
app.command(encode)
app.command(decode)
