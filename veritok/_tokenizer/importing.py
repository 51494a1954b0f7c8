"""From the files of an existing tokenizer to a bundle that gives the same ids.

The model is a tokenizer.json, a SentencePiece model, or a bare vocab.json with merges.txt. The files beside it say
which token plays which role, and which tokens were added later.
"""

import logging
from collections.abc import Mapping

from veritok._tokenizer.bundle import TokenizerBundle
from veritok._tokenizer.canonical import Json, added_token, model_tokens
from veritok._tokenizer.engines.base import ROLES, Engine
from veritok._tokenizer.engines.sentencepiece import SentencePieceEngine
from veritok._tokenizer.engines.tokenizers import TokenizersEngine, merges_file
from veritok._tokenizer.pretokenizers import BYTE_LEVEL_SPACE, LOSSLESS_PRESETS, PRESETS, byte_level, pre_tokenizer
from veritok._tokenizer.sources import TokenizerFiles
from veritok._tokenizer.templates import given_templates, templates_in
from veritok._util.text import decode
from veritok.configs.tokenizer import ImportSettings
from veritok.errors import InputError

log = logging.getLogger(__name__)

_BARE_OPTIONS = ("pre_tokenizer", "byte_level", "fuse_unk", "continuing_subword_prefix", "end_of_word_suffix")


def bundle_of(found: TokenizerFiles, settings: ImportSettings) -> TokenizerBundle:
    """The tokenizer that some files hold. A `chat_template` in the settings must be no path."""
    try:
        roles = _declared_roles(found) | settings.chosen_roles()
        engine = _engine(found, settings, roles)
        engine.load()
        roles |= _model_config_roles(found, engine, engine.own_roles() | roles)
        given = settings.chat_template
        templates = templates_in(found.files) if given is None else given_templates(given)
        bundle = TokenizerBundle.create(engine, roles, templates)
        contradictions = conflicts(found, bundle)
    except InputError as error:
        raise InputError(f"{found.origin}: {error}") from error
    for conflict in contradictions:
        log.warning("in %s, %s; veritok ignores the former", found.origin, conflict)
    for role, token in bundle.manifest.roles.items():
        if role != "unk" and bundle.vocabulary.role_id(role) not in bundle.vocabulary.special_ids:
            log.warning("the %s token %r is not a special token, so ordinary text can yield its id", role, token)
    if lost := _lost_characters(engine):
        log.warning("the tokenizer has no unknown token, and gives no id at all for characters such as %a", lost[0])
    return bundle


def _lost_characters(engine: Engine) -> list[str]:
    """A few of the characters that a BPE model without an unknown token leaves out of the text."""
    if engine.has_unknown:
        return []
    try:
        return [probe for probe in (*map(chr, range(256)), "語", "😀") if not engine.encode_document(probe)]
    except InputError:  # other models fail on what they can't spell, which is not silent
        return []


def _engine(found: TokenizerFiles, settings: ImportSettings, roles: dict[str, str]) -> Engine:
    if found.model_name == "vocab.json":
        document = _assemble(found, settings, roles.get("unk") or None)
        document["added_tokens"] = _with_roles(_declared_tokens(found), roles, document["model"]["vocab"])
        return TokenizersEngine.from_document(document)
    refuse_bare_options(settings, found.model_name)
    if found.model_name == "tokenizer.model":
        return SentencePieceEngine(found.files[found.model_name])
    return TokenizersEngine.from_document(found.json(found.model_name))


def _with_roles(added: list[Json], roles: dict[str, str], vocab: Json) -> list[Json]:
    """The added tokens, with every token that has a role among them as a special one."""
    by_content = {entry["content"]: entry for entry in added}
    for token in roles.values():
        if token in by_content or token in vocab:
            by_content[token] = by_content.get(token, added_token(token, special=True)) | {"special": True}
    return list(by_content.values())


def refuse_bare_options(settings: ImportSettings, what: str) -> None:
    """Refuse the options that only a bare `vocab.json` needs, as `what` would ignore them."""
    for option in _BARE_OPTIONS:
        if getattr(settings, option) is not None:
            raise InputError(f"{option} applies only to a bare vocab.json and merges.txt; {what} settles that itself")


def _declared_roles(found: TokenizerFiles) -> dict[str, str]:
    """The roles that `tokenizer_config.json` gives, or else `special_tokens_map.json`. "" is a role left empty."""
    config, token_map = _roles_in(found, "tokenizer_config.json"), _roles_in(found, "special_tokens_map.json")
    return config | token_map | {role: token for role, token in config.items() if token}


def _model_config_roles(found: TokenizerFiles, engine: Engine, settled: Mapping[str, str]) -> dict[str, str]:
    """BOS and EOS from a model's `config.json`, the only place where GPT-2 and others of its age name them."""
    config = found.json("config.json")
    roles = {}
    for role in ("bos", "eos"):
        id_ = config.get(f"{role}_token_id")
        # These ids are often a library's defaults that nobody looked at, so only a special token is believed.
        if role not in settled and type(id_) is int and id_ in engine.special_ids():
            roles[role] = engine.tokens()[id_]
            log.info("the %s token is %r, as config.json has it", role, roles[role])
    return roles


def _declared_tokens(found: TokenizerFiles) -> list[Json]:
    """The added tokens that the side files list, as entries of a tokenizer.json, by id."""
    try:
        listed = {content: {"id": id_} for content, id_ in found.json("added_tokens.json").items()}
        for id_, entry in (found.json("tokenizer_config.json").get("added_tokens_decoder") or {}).items():
            listed[entry["content"]] = entry | {"id": int(id_)}
        entries = (added_token(content, special=False) | entry for content, entry in listed.items())
        return sorted(entries, key=lambda entry: entry["id"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"the added tokens in tokenizer_config.json or added_tokens.json are malformed: {error}"
        ) from error


def conflicts(found: TokenizerFiles, bundle: TokenizerBundle) -> list[str]:
    """Where the files beside the model contradict it. Other programs read them, and would get other ids."""
    vocabulary = bundle.vocabulary
    strays = [
        token["content"] for token in _declared_tokens(found) if vocabulary.id_of(token["content"]) != token["id"]
    ]
    complaints = [f"the list of added tokens, with {strays[0]!r}, differs from {found.model_name}"] if strays else []
    roles = _declared_roles(found)
    if any(token and token != roles[role] for role, token in _roles_in(found, "special_tokens_map.json").items()):
        complaints.append("special_tokens_map.json differs from tokenizer_config.json")
    if found.model_name == "tokenizer.json" and isinstance(bundle.engine, TokenizersEngine):
        if "vocab.json" in found.files and not _same_vocab(found.json("vocab.json"), bundle.engine.document):
            complaints.append("vocab.json differs from tokenizer.json")
        if "merges.txt" in found.files and not _same_merges(found.files["merges.txt"], bundle.engine.document["model"]):
            complaints.append("merges.txt differs from tokenizer.json")
    return complaints


def _roles_in(found: TokenizerFiles, name: str) -> dict[str, str]:
    file = found.json(name)
    return {role: _content(file[key], f"{key} in {name}") for role in ROLES if (key := f"{role}_token") in file}


def _same_vocab(vocab: Json, document: Json) -> bool:
    """Whether a vocab.json is the document's vocabulary; some have the added tokens in it, and some don't."""
    added = {token["content"]: token["id"] for token in document["added_tokens"]}
    return added | vocab == added | dict(model_tokens(document["model"]))


def _same_merges(data: bytes, model: Json) -> bool:
    """Tokens that hold a space or a newline can't be read back from the file, so its bytes are compared first."""
    return "merges" in model and (data == merges_file(model["merges"]) or _read_merges(data) == model["merges"])


def _content(value: object, where: str) -> str:
    token = value.get("content") if isinstance(value, dict) else "" if value is None else value
    if not isinstance(token, str):
        raise InputError(f"{where} is not a token")
    return token


def _assemble(found: TokenizerFiles, settings: ImportSettings, unknown: str | None) -> Json:
    """The tokenizer.json that a bare vocab.json and merges.txt and the settings describe together."""
    if settings.pre_tokenizer is None:
        raise InputError(
            "vocab.json and merges.txt don't say how text is split, and a wrong guess would change the ids: "
            f"set pre_tokenizer to one of {', '.join(PRESETS)}, or to a list of patterns"
        )
    vocab = found.json("vocab.json")
    as_bytes = _is_byte_level(settings, vocab)
    model = {
        "type": "BPE",
        "vocab": vocab,
        "merges": _read_merges(found.files["merges.txt"]),
        "unk_token": unknown,
        "fuse_unk": bool(settings.fuse_unk),
        "continuing_subword_prefix": settings.continuing_subword_prefix,
        "end_of_word_suffix": settings.end_of_word_suffix,
    }
    if not as_bytes and unknown is None:
        raise InputError(
            "without byte_level, a character that vocab.json lacks would vanish in silence: set unk_token as well"
        )
    return {
        "model": model,
        "pre_tokenizer": pre_tokenizer(settings.pre_tokenizer, as_bytes=as_bytes),
        "decoder": _decoder(settings, as_bytes),
    }


def _read_merges(data: bytes) -> list[list[str]]:
    try:
        lines = decode(data).replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"merges.txt is not UTF-8 text: {error}") from error
    merges = []
    for number, line in enumerate(lines, 1):
        # Only the header is a comment: "# #" is a merge.
        if line and not (number == 1 and line.startswith("#version")):
            merges.append(line.split(" "))
            if len(merges[-1]) != 2:
                raise InputError(f"line {number} of merges.txt is not two tokens with a space between: {line[:60]!r}")
    return merges


def _is_byte_level(settings: ImportSettings, vocab: Json) -> bool:
    if settings.byte_level is not None:
        return settings.byte_level
    usual = not isinstance(settings.pre_tokenizer, str) or settings.pre_tokenizer in LOSSLESS_PRESETS
    if usual and BYTE_LEVEL_SPACE not in vocab:
        raise InputError(f"vocab.json has no {BYTE_LEVEL_SPACE!r}, so it may not be byte-level: set byte_level")
    return usual


def _decoder(settings: ImportSettings, as_bytes: bool) -> Json:
    prefix, suffix = settings.continuing_subword_prefix, settings.end_of_word_suffix
    steps: list[Json] = []
    if settings.pre_tokenizer in PRESETS and settings.pre_tokenizer not in LOSSLESS_PRESETS:
        # The spaces were thrown away, and only the affixes show where words end.
        if suffix:
            steps += [*_removing(prefix), {"type": "BPEDecoder", "suffix": suffix}]
        else:
            steps.append({"type": "WordPiece", "prefix": prefix or "##", "cleanup": False})
    else:
        steps += [*_removing(prefix), *_removing(suffix)]
    steps.append(byte_level() if as_bytes else {"type": "Fuse"})
    return steps[0] if len(steps) == 1 else {"type": "Sequence", "decoders": steps}


def _removing(affix: str | None) -> list[Json]:
    return [{"type": "Replace", "pattern": {"String": affix}, "content": ""}] if affix else []
