"""The `[tokenizer]` section of a recipe: how to train a tokenizer, or where to import one from."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Discriminator, Field, StrictBool, StrictInt, Tag, model_validator

from veritok._util.models import FROM_PATH, ByteSize, Settings, added

Token = Annotated[str, Field(min_length=1, max_length=1024)]

PreTokenizer = str | tuple[str, ...]
"""The name of a preset, or regular expressions that split text one after another."""

# People bring these from the libraries' own trainers. "Unknown key" would send them looking for another spelling.
_UNREPEATABLE = {
    "dropout": "it makes encoding random",
    "limit_alphabet": "characters that are equally frequent are cut in hash order",
    "end_of_word_suffix": "the suffixed characters get their ids in hash order, and ids break ties between merges",
    "continuing_subword_prefix": "the prefixed characters get their ids in hash order, and ids break ties",
    "input_sentence_size": "SentencePiece's sampling ignores its seed; use sample_bytes",
    "shuffle_input_sentence": "SentencePiece's shuffling ignores its seed",
    "num_threads": "the number of threads changes SentencePiece's result",
}


class RoleSettings(Settings):
    """Which token plays which role. Unset, a role is worked out from the tokenizer; "" leaves it empty."""

    bos_token: str | None = None
    """Which token plays this role, or `""` for none. By default it is told from the tokenizer."""
    eos_token: str | None = None
    """Which token plays this role, or `""` for none. By default it is told from the tokenizer."""
    unk_token: str | None = None
    """Which token plays this role, or `""` for none. By default it is told from the tokenizer."""
    pad_token: str | None = None
    """Which token plays this role, or `""` for none. By default it is told from the tokenizer."""

    def chosen_roles(self) -> dict[str, str]:
        """The roles that were set here."""
        roles = {"bos": self.bos_token, "eos": self.eos_token, "unk": self.unk_token, "pad": self.pad_token}
        return {role: token for role, token in roles.items() if token is not None}


class CommonSettings(RoleSettings):
    """What a trained and an imported tokenizer both take."""

    chat_template: Annotated[str | None, FROM_PATH] = added(None)
    """The Jinja template for conversations, or its file. It replaces an imported one, and `""` leaves that out."""


class TrainSettings(CommonSettings):
    """A tokenizer to be trained on the corpus."""

    type: str = "bpe"
    """The algorithm. `bpe` is byte-level."""
    vocab_size: Annotated[StrictInt, Field(ge=1, le=2**24)] = 32000
    """It counts special and added tokens."""
    min_frequency: Annotated[StrictInt, Field(ge=1, lt=2**31)] = 2
    """How often a pair must occur to be merged, in `bpe` and `wordpiece`."""
    special_tokens: tuple[Token, ...] = ("<s>", "</s>", "<unk>", "<pad>", "<mask>")
    """They get the first ids, in this order."""
    sample_bytes: ByteSize = 512 * 2**20
    """Train on this much text at most, chosen by hash. The limit is 2 GiB."""
    pre_tokenizer: PreTokenizer = "gpt2"
    """How `bpe` splits text: `gpt2`, `marks`, `deepseek`, `qwen2`, `llama3`, or a list of patterns."""
    added_tokens: tuple[Token, ...] = ()
    """Ordinary tokens that are matched whole, in `bpe` and `wordpiece`."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unrepeatable_options(cls, data: object) -> object:
        if isinstance(data, Mapping):
            for key, reason in _UNREPEATABLE.items():
                if key in data:
                    raise ValueError(f"{key} is refused, because training with it can't be repeated: {reason}")
        return data


class ImportSettings(CommonSettings):
    """A tokenizer that exists already: a path, `hf:org/name[/subfolder][@revision]`, or a ref in the store."""

    source: str = Field(alias="from", min_length=1)
    """A file, a folder, `hf:org/name[@revision]`, or a ref in the store."""

    # What a bare vocab.json and merges.txt leave unsaid.
    pre_tokenizer: PreTokenizer | None = None
    """How a bare `vocab.json` splits text. It needs this key, and only it takes those below."""
    byte_level: StrictBool | None = None
    """Whether tokens stand for bytes. They do, except with the `whitespace` presets."""
    fuse_unk: StrictBool | None = None
    """Whether a run of unknown characters is one unknown token. By default it is not."""
    continuing_subword_prefix: str | None = None
    """The mark on a token inside a word, such as `##`."""
    end_of_word_suffix: str | None = None
    """The mark on a word's last token, such as `</w>`."""


def _kind(value: object) -> Literal["import", "train"]:
    imported = "from" in value if isinstance(value, Mapping) else isinstance(value, ImportSettings)
    return "import" if imported else "train"


TokenizerSettings = Annotated[
    Annotated[TrainSettings, Tag("train")] | Annotated[ImportSettings, Tag("import")], Discriminator(_kind)
]
