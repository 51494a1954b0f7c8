"""Small tokenizers and hard texts for the tests. The tokenizers are made with the libraries alone, not with veritok."""

import io
import itertools
import json
import random
from functools import cache

import sentencepiece
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from veritok._tokenizer import DocumentEncoder, train
from veritok._tokenizer.importing import bundle_of
from veritok._tokenizer.pretokenizers import pre_tokenizer
from veritok._tokenizer.sources import read_path
from veritok.configs.tokenizer import ImportSettings, TrainSettings
from veritok.storage.conversations import Conversation

TYPES = ("bpe", "wordpiece", "sentencepiece-bpe", "sentencepiece-unigram")

CHAT_TEMPLATE = """\
{% if tools %}
<|im_start|>tools
{{ tools | tojson }}<|im_end|>
{% endif %}
{% for turn in messages %}
<|im_start|>{{ turn.role }}
{{ turn.content }}{% for call in turn.tool_calls %}<call>{{ call.function | tojson }}</call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}"""
CHAT_MARKERS = ("<|im_start|>", "<|im_end|>")
CHAT_TOKENIZER = {"vocab_size": 400, "chat_template": CHAT_TEMPLATE}
"""A recipe's `[tokenizer]` for conversations. Training makes special tokens of `CHAT_MARKERS` by itself."""

HARD_TEXTS = [
    "",
    " ",
    "   leading and trailing   ",
    "\x00",
    "a\x00b\x01\x02\x1b[0m\x7f\x80\x9f",
    "".join(map(chr, range(0x250))),
    "tab\t\tform\x0cfeed\x0b\r\n\r\r\n\n\n",
    "nbsp\u00a0 thin\u2009 \u180e\u180e ideographic\u3000 \ufeffbom \u2028\u2029\u0085",
    "\u00e9 e\u0301 \u1e69 s\u0323\u0307 s\u0307\u0323 \u2126 \ufb03 \uff28\uff49 \u3300 \u1112\u1161\u11ab",
    "👨\u200d👩\u200d👧 🏳\ufe0f\u200d🌈 👋🏿 🇯🇵🇱🇻 #\ufe0f\u20e3",
    "नमस्ते दुनिया, ভাষা, தமிழ், ພາສາລາວ, 東京は日本の首都です。",
    "\u2581 lower \u2581\u2581block \u2585 \ufdd0 \ufdd0\ufdd1 \ufdd1\ufdd0\u2581 \ufffd\U0010ffff",
    "I'M sure it's 1234567 or 12,345.678; don’t 'LL",
    " " * 5000 + "x",
    "\n" * 3000,
]

PIECES = [
    *"asAZz09@[`{/:'.<  \t\r\n\x00\x1c\x7féſ\u0301\u0338\u212a²٣語の\u200d€\x85\xa0\u180e\u2028\u3000😀",
    "'ll",
    "123",
    "  ",
]
"""One or two of each class of character that a preset tells apart, and the bytes on each side of the ASCII letters."""


def splitter(choice):
    """The library's pre-tokenizer for a preset or some patterns."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    return Tokenizer.from_str(json.dumps({"pre_tokenizer": pre_tokenizer(choice), "model": model})).pre_tokenizer


@cache
def corpus():
    """Documents of made-up words, the same on every run."""
    rng = random.Random(7)
    syllables = [c + v for c in "bdfghklmnprstvw" for v in "aeiouā"]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(300)] + ["the", "and", "1984"] * 10

    def line():
        return " ".join(rng.choices(words, k=rng.randint(4, 14))).capitalize() + rng.choice(".?!")

    return tuple("\n".join(line() for _ in range(4)) for _ in range(60))


@cache
def trained(kind="bpe", **settings):
    return train(corpus, TrainSettings(**{"type": kind, "vocab_size": 500} | settings))


def bpe_document():
    """A parsed byte-level tokenizer.json whose one special token is `<|end|>`, id 0."""
    return json.loads(_bpe_json())


@cache
def _bpe_json():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=["<|end|>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus(), trainer)
    return tokenizer.to_str()


def unigram_document():
    """A parsed tokenizer.json like T5's: the special tokens are pieces too, and score better than any other."""
    pieces = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), ("▁", -2.5), *((c, -5.25) for c in "<>/abdknpsu")]
    tokenizer = Tokenizer(models.Unigram(pieces, 2, False))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>"])
    return json.loads(tokenizer.to_str())


@cache
def sentencepiece_model(**options):
    """A model with the library's own defaults: NFKC, a dummy prefix, and no pad piece."""
    model = io.BytesIO()
    lines = (line for text in corpus() for line in text.split("\n"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, model_type="bpe", vocab_size=200, minloglevel=2, **options
    )
    return model.getvalue()


def added(content, id_, **flags):
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": id_, "content": content} | plain | flags


def write(folder, files):
    """Write files, as JSON unless they are bytes, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def read(path, **options):
    return bundle_of(read_path(path), ImportSettings(source=str(path), **options))


def from_document(folder, document, **options):
    return read(write(folder, {"tokenizer.json": document}), **options)


def reference(document, *, plain=True):
    """`tokenizers` on a parsed file; `plain` makes special-token text ordinary text."""
    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = plain
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def rows(encoder, texts):
    ids, offsets = encoder.encode(list(texts))
    return [ids[start:stop].tolist() for start, stop in itertools.pairwise(offsets)]


def document_ids(bundle, text, **options):
    return rows(DocumentEncoder(bundle, **options), [text])[0]


def said(*turns):
    """Messages of a user and an assistant in turn. A dictionary gives more keys, or another role."""
    roles = itertools.cycle(["user", "assistant"])
    return [{"role": next(roles)} | (turn if isinstance(turn, dict) else {"content": turn}) for turn in turns]


def tool_call(name="weather", arguments='{"city": "Riga"}'):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def random_conversation(rng, *, extra=()):
    """Hard texts as messages, perhaps with a system turn, tools and their results. No message spells a marker."""
    pieces = [*HARD_TEXTS[:13], *extra, "\n", "\n\n", "?", "assistant", "a < b", *corpus()[0].split("\n")]

    def message(role):
        return {"role": role, "content": "".join(rng.choices(pieces, k=rng.randint(0, 3)))}

    messages = [message("system")] * rng.randint(0, 1)
    for _ in range(rng.choice([1, 1, 2, 3, 12])):
        messages.append(message("user"))
        if rng.random() < 0.3:
            calls = {"tool_calls": [tool_call()] * rng.randint(1, 2)}
            if any("tool_calls" in each for each in messages):
                calls["content"] = ""  # DeepSeek's template would leave it out
            messages += [message("assistant") | calls, message("tool")]
        messages.append(message("assistant"))
    tools = [{"type": "function", "function": {"name": "weather", "description": "It's <b>é</b>"}}]
    return Conversation(messages, rng.choice([None, tools]))


def chat_rows(encoder, conversations, **options):
    """The ids and the mask of each, as lists."""
    documents = ((f"chat:{number}", each.stored) for number, each in enumerate(conversations))
    return [(ids.tolist(), mask.astype(int).tolist()) for ids, mask in encoder.encode(documents, **options)]


def masked_texts(bundle, ids, mask):
    """The text of each run of ones."""
    runs = itertools.groupby(zip(ids, mask, strict=True), lambda pair: pair[1])
    return [bundle.engine.decode([id_ for id_, _ in run], skip_special_tokens=False) for is_set, run in runs if is_set]
