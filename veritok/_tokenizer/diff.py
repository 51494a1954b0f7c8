"""What differs between two tokenizers, and a text that shows it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, permutations, zip_longest
from typing import Any

from veritok._tokenizer import TokenizerBundle
from veritok._tokenizer.encoding import CANARY
from veritok._tokenizer.templates import shared_start
from veritok.errors import InputError

_EXAMPLES = 5
_MERGES_TRIED = 40
_BATCH = 2000


@dataclass(frozen=True)
class Difference:
    """How many things differ in one part of two tokenizers, and the first few of them."""

    part: str
    """`engine`, `roles`, `chat_templates`, `tokens`, `ids`, `merges`, `scores`, `added_tokens`, `model`, or a stage."""
    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Witness:
    """A text that the two tokenizers encode differently."""

    text: str
    a: list[int]
    b: list[int]


@dataclass(frozen=True)
class TokenizerDiff:
    """How two tokenizers differ, with a text that they encode differently if one was found."""

    a: str
    b: str
    differences: tuple[Difference, ...]
    witness: Witness | None
    """None doesn't prove that the ids always agree; only equal digests do."""

    @property
    def identical(self) -> bool:
        return self.a == self.b


def diff_bundles(a: TokenizerBundle, b: TokenizerBundle) -> TokenizerDiff:
    """Compare two tokenizers part by part."""
    if a.digest == b.digest:
        return TokenizerDiff(a.digest, b.digest, (), None)
    ours, theirs = _parts(a), _parts(b)
    changes = _token_changes(a, b) | {part: _changes(ours.get(part), theirs.get(part)) for part in ours | theirs}
    changes["chat_templates"] = list(_template_changes(a.manifest.chat_templates, b.manifest.chat_templates))
    differences = tuple(
        Difference(part, len(found), tuple(found[:_EXAMPLES])) for part, found in changes.items() if found
    )
    merges = [
        m for pair in zip_longest(ours.get("merges", []), theirs.get("merges", [])) if pair[0] != pair[1] for m in pair
    ]
    witness = None if a.model == b.model else _find_witness(a, b, [merge for merge in merges if merge])
    return TokenizerDiff(a.digest, b.digest, differences, witness)


def _parts(bundle: TokenizerBundle) -> dict[str, Any]:
    return {"engine": bundle.manifest.engine, "roles": bundle.manifest.roles} | bundle.engine.parts()


def _token_changes(a: TokenizerBundle, b: TokenizerBundle) -> dict[str, list[str]]:
    ours, theirs = ({token: id_ for id_, token in sorted(x.vocabulary.tokens.items())} for x in (a, b))
    return {
        "tokens": [f"{_show(token)} is only in A" for token in ours if token not in theirs]
        + [f"{_show(token)} is only in B" for token in theirs if token not in ours],
        "ids": [
            f"{_show(token)}: {id_} -> {theirs[token]}" for token, id_ in ours.items() if theirs.get(token, id_) != id_
        ],
    }


def _template_changes(ours: Mapping[str, str], theirs: Mapping[str, str]) -> Iterator[str]:
    for name in {**ours, **theirs}:
        if name not in ours or name not in theirs:
            yield f"{_show(name)} is only in {'A' if name in ours else 'B'}"
        elif ours[name] != theirs[name]:
            at = len(shared_start(ours[name], theirs[name]))
            a, b = (_show(each[name][at : at + 60]) for each in (ours, theirs))
            yield f"{_show(name)}, from character {at}: {a} -> {b}"


def _changes(a: Any, b: Any) -> list[str]:
    """One line for each entry in which two values differ."""
    if a == b or not (a or b):
        return []
    if isinstance(a or b, list):
        a, b = dict(enumerate(a or [])), dict(enumerate(b or []))
    if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
        return [f"{_show(a)} -> {_show(b)}"]
    keys = dict.fromkeys([*a, *b])
    return [f"{_show(key)}: {_show(a.get(key))} -> {_show(b.get(key))}" for key in keys if a.get(key) != b.get(key)]


def _show(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if len(text) <= 160 else text[:157] + "..."


def _find_witness(a: TokenizerBundle, b: TokenizerBundle, merges: list[str]) -> Witness | None:
    texts = _candidates(a, b, merges[:_MERGES_TRIED])
    while batch := list(islice(texts, _BATCH)):
        try:
            rows = zip(batch, a.engine.encode(batch), b.engine.encode(batch), strict=True)
        except InputError:  # a model without an unknown token can't encode every text
            continue
        if found := next((Witness(*row) for row in rows if row[1] != row[2]), None):
            return found
    return None


def _candidates(a: TokenizerBundle, b: TokenizerBundle, merges: list[str]) -> Iterator[str]:
    """Texts to try, the most telling first."""
    yield from (word for text in CANARY for word in text.split(" ") if len(word) < 40)
    yield from CANARY
    for bundle in (a, b):
        # The order of two merges matters where they compete for the same token.
        for first, second in permutations((merge.split(" ") for merge in merges), 2):
            if first[-1] == second[0]:
                yield _spell(bundle, [*first, *second[1:]])
    for bundle in (a, b):
        latest_first = (token for _, token in sorted(bundle.vocabulary.tokens.items(), reverse=True))
        for token in chain(bundle.vocabulary.special_tokens, latest_first):
            text = _spell(bundle, [token])
            yield from (text, f"a{text}a {text} {text}")


def _spell(bundle: TokenizerBundle, tokens: list[str]) -> str:
    ids = [id_ for id_ in map(bundle.vocabulary.id_of, tokens) if id_ is not None]
    return bundle.engine.decode(ids, skip_special_tokens=False)
