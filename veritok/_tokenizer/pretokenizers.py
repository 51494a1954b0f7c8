"""How BPE splits text before it merges: the presets, and a user's own patterns."""

from itertools import count

from veritok._tokenizer.canonical import Json
from veritok._tokenizer.engines.base import input_errors
from veritok.configs.tokenizer import PreTokenizer
from veritok.errors import InputError

_CL100K = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# Patterns are written for Oniguruma, whose Unicode tables are part of the pinned `tokenizers`. The fast encoder
# trusts these and no others, so a test compares the two libraries on each of them, character by character.
# Training and audits cut text before they split it: a pattern here must suit trainers/words.py and chunks.py.
PATTERNS: dict[str, tuple[str, ...]] = {
    "gpt2": (r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",),
    # GPT-2's pattern ends a word at every vowel sign. Here marks and the two joiners count as letters.
    "marks": (
        "'s|'t|'re|'ve|'m|'ll|'d| ?[\\p{L}\\p{M}\u200c\u200d]+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+",
    ),
    "qwen2": (_CL100K.format(digits=r"\p{N}"),),
    "llama3": (_CL100K.format(digits=r"\p{N}{1,3}"),),
    "deepseek": (
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
        "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    ),
}
# These throw the spaces away, which suits only a vocabulary that was made that way.
_LOSSY: dict[str, Json] = {"whitespace": {"type": "Whitespace"}, "whitespace-split": {"type": "WhitespaceSplit"}}

LOSSLESS_PRESETS = tuple(PATTERNS)
PRESETS = (*PATTERNS, *_LOSSY)

BYTE_LEVEL_SPACE = "\u0120"


def byte_level(*, use_regex: bool = True) -> Json:
    """The stage that maps each byte to a printable character, or back."""
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}


def byte_level_alphabet() -> list[str]:
    """The character that stands for each byte: itself if it is printable, and otherwise the next from U+0100 on."""
    spare = map(chr, count(0x100))
    return [chr(byte) if 0x20 < byte < 0x7F or (byte > 0xA0 and byte != 0xAD) else next(spare) for byte in range(0x100)]


def pre_tokenizer(choice: PreTokenizer, *, as_bytes: bool = True) -> Json:
    """The `pre_tokenizer` of a tokenizer.json, for a preset's name or a list of patterns."""
    if choice == "gpt2" and as_bytes:
        return byte_level()
    steps = [*_splits(choice), *([byte_level(use_regex=False)] if as_bytes else [])]
    return steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps}


def _splits(choice: PreTokenizer) -> list[Json]:
    if isinstance(choice, str) and choice in _LOSSY:
        return [_LOSSY[choice]]
    patterns = PATTERNS.get(choice) if isinstance(choice, str) else choice
    if not patterns or not all(patterns):
        raise InputError(f"pre_tokenizer is {choice!r}; it must be one of {', '.join(PRESETS)}, or a list of patterns")
    from tokenizers import Regex

    for pattern in patterns:
        with input_errors(f"the pre_tokenizer pattern {pattern!r} is not valid"):
            Regex(pattern)
    return [{"type": "Split", "pattern": {"Regex": p}, "behavior": "Isolated", "invert": False} for p in patterns]
