"""The recipes of well-known corpora, as lines of TOML. The thresholds come from the filters, so the two can't drift."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from veritok._curation.filters import filter_class, thresholds
from veritok._curation.filters.language import CAN_DETECT, LanguageRules, code_with_rules, detect
from veritok._curation.filters.thresholds import ENGLISH
from veritok._init.web_filters import languages_in
from veritok.errors import InputError

_LID_176 = "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin"
_GLOTLID = "hf://cis-lmu/glotlid/model_v3.bin"
_DCLM = "hf://mlfoundations/fasttext-oh-eli5/openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin"
_LEAST_ENGLISH = 0.05
"""An English preset is meant to pick its share out of a crawl in many languages, but there must be some."""

_MODELS = """\
# A build downloads each `model`. To use a file of your own, write its path there, or build with
# --set source.filters.N.model=PATH, counting from 0. To pin one on the hub, write hf://org/name@COMMIT/file."""
_NO_BLOCK_LIST = '# - No site is blocked. If you have the lists, add a first filter with use = "url" and block_files.'
_OWN_EXTRACTOR = "# - Web pages go through veritok's extractor, and not {}."
_OWN_WORDS = "# - Words are found by a pattern, and not by {}, so some verdicts differ."


class Preset(NamedTuple):
    """A published recipe."""

    notes: list[str]
    """What it is, and where ours differs."""
    filters: Callable[[str], Iterator[str]]
    """The tables for a source, given the name of its language."""
    corpus: list[str]
    is_english: bool = True


def _table(use: str, note: str, **keys: Any) -> Iterator[str]:
    yield from ("", f"[[source.filters]]  # {note}", f'use = "{use}"')
    yield from (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())


def _rules(use: str, note: str, language: str, **changes: Any) -> Iterator[str]:
    rules = filter_class(use).model_validate({"use": use, "language": language, **changes})
    keys = dict(rules.in_language(language) if isinstance(rules, LanguageRules) else rules)
    return _table(**keys, note=note)


def _english() -> Iterator[str]:
    return _table("fasttext", "keeps English; the model has 130 MB", model=_LID_176, label="en", min=0.65)


def _fineweb(language: str) -> Iterator[str]:
    yield from _english()
    yield from _rules("gopher_repetition", "drops pages that repeat themselves", language)
    yield from _rules("gopher_quality", "drops pages that are not prose", language)
    yield from _rules("c4", "removes boilerplate, without C4's rule on punctuation", language, end_punctuation=False)
    yield from _rules("fineweb", "drops lists and menus", language)
    yield from _table("pii", "masks e-mail and IP addresses")


def _fineweb_2(language: str) -> Iterator[str]:
    least = thresholds.figures(language)["min_score"]
    yield from _table(
        "fasttext", "keeps the language; the model has about 2 GB", model=_GLOTLID, label=language, min=least
    )
    yield from _rules("gopher_repetition", "drops pages that repeat themselves; 1 turns a rule off", language)
    yield from _rules("fineweb", "drops lists and menus", language)
    yield from _rules("gopher_quality", "drops pages that are not prose", language)
    yield from _table("pii", "masks e-mail and IP addresses")


def _dclm(language: str) -> Iterator[str]:
    yield from _english()
    yield from _rules("gopher_quality", "drops pages that are not prose", language)
    yield from _rules("gopher_repetition", "drops pages that repeat themselves", language)
    note = "keeps the best tenth or so of a crawl; the model has about 2 GB"
    yield from _table("fasttext", note, model=_DCLM, label="hq", min=0.018112, save_as="quality")


_MINHASH = ['dedup = "near"', "similarity = 0.75  # of runs of five words"]

PRESETS = {
    "fineweb": Preset(
        [
            "# FineWeb's recipe (Penedo et al., 2024). It differs from the paper's in this:",
            _NO_BLOCK_LIST,
            _OWN_EXTRACTOR.format("trafilatura"),
            _OWN_WORDS.format("spaCy"),
            "# - Near-duplicates are found by veritok's MinHash in all sources at once, and not in each crawl alone.",
            "# - Addresses are masked by veritok's patterns, and before duplicates are found.",
            _MODELS,
        ],
        _fineweb,
        _MINHASH,
    ),
    "fineweb-2": Preset(
        [
            "# FineWeb-2's recipe (Penedo et al., 2025). The thresholds are written out for one language, so for",
            "# another, run init again with --language. It differs from the paper's in this:",
            _NO_BLOCK_LIST,
            _OWN_EXTRACTOR.format("trafilatura"),
            _OWN_WORDS.format("each language's own splitter"),
            "# - A script without spaces is cut into short pieces, so it has no limits of its own on a word's length.",
            "# - Punctuation doesn't count against min_alphabetic_words, so more pages pass that rule.",
            "# - Near-duplicates are found by veritok's MinHash after the filters, and not before them.",
            "# - No document is repeated for its copies, and no broken encoding is mended.",
            _MODELS,
        ],
        _fineweb_2,
        _MINHASH,
        is_english=False,
    ),
    "dclm": Preset(
        [
            "# DCLM-Baseline's recipe (Li et al., 2024). It differs from the paper's in this:",
            _NO_BLOCK_LIST,
            _OWN_EXTRACTOR.format("Resiliparse"),
            "# - Gopher's rules run as FineWeb has them, and RefinedWeb's edits to single lines are left out.",
            "# - The paper drops a paragraph or a page once a Bloom filter has seen 80% of its runs of 13 words. Here",
            "#   paragraphs must match exactly and pages by MinHash, and both come after the classifier.",
            _MODELS,
        ],
        _dclm,
        ['dedup = "near"', "similarity = 0.8  # of runs of five words", "paragraph_copies = 1  # cuts the later ones"],
    ),
}


def chosen(preset: str | None, language: str | None) -> tuple[Preset | None, str | None]:
    """The preset and the code that a user's words stand for."""
    if preset is None:
        if language is not None:
            raise InputError("--language is that of a preset: add --preset fineweb-2")
        return None, None
    by_letters = {name.replace("-", ""): each for name, each in PRESETS.items()}
    if not (found := by_letters.get(preset.lower().replace("-", "").replace("_", ""))):
        raise InputError(f"there is no preset {preset[:80]!r}: choose from {', '.join(PRESETS)}")
    try:
        code = None if language is None else code_with_rules(language)
    except ValueError as error:
        raise InputError(f"--language: {error}, not {str(language)[:80]!r}") from None
    if code and found.is_english != (code == ENGLISH):
        raise InputError(f"the preset {preset} is not for the language {code}: {_other_presets(found)}")
    return found, code


def language_of(source: str, preset: Preset, given: str | None, stated: str, texts: Sequence[str]) -> str:
    """The name of the language to write a preset for: the one given, or that a wiki states, or that of most text."""
    code = given or thresholds.known_code(stated)
    shares = {code: 1.0} if code else languages_in(texts)
    seen = ", ".join(f"{code} {share:.0%}" for code, share in list(shares.items())[:5])
    if preset.is_english:
        if shares and shares.get(ENGLISH, 0) < _LEAST_ENGLISH:
            raise InputError(
                f"{source} has next to no English ({seen}), so this preset would drop it: "
                f"{_other_presets(preset)}, or add --language en to write it anyway"
            )
        return ENGLISH
    if not code:
        code = next((thresholds.known_code(each) for each, share in shares.items() if share > 0.5), None)
    if code == ENGLISH:
        raise InputError(f"{source} is mostly English ({seen}): {_other_presets(preset)}, or choose another --language")
    if not code:
        found = f"; a sample has {seen}" if seen else ""
        raise InputError(f"can't tell which language to keep of {source}{found}: give it, as in --language el")
    if len(names := thresholds.names_of(code)) == 1:
        return names[0]
    if code != stated:  # a crawl's other languages would vote for their own script
        texts = [text for text in texts if CAN_DETECT and thresholds.are_alike(detect(text)[0], code)]
    if not texts:
        raise InputError(f"can't tell which script {source} is in: give --language {' or '.join(names)}")
    return Counter(thresholds.name_for(code, text) for text in texts).most_common(1)[0][0]


def _other_presets(preset: Preset) -> str:
    return f"use --preset {' or '.join(name for name in PRESETS if PRESETS[name].is_english != preset.is_english)}"
