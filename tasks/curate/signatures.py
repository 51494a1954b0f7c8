"""The signatures by which near copies are found, for duplicates and takedowns alike."""

from collections.abc import Sequence

from veritok._curation import minhash
from veritok._curation.words import Words, words_of
from veritok.storage.conversations import Conversation


def signatures_of(words: Words, conversations: Sequence[bytes | None]) -> list[bytes | None]:
    """One for each text. Conversations are alike only if their dialogues are too, whatever system prompt they share."""
    signatures, dialogues = minhash.signatures(words), dict[int, str]()
    for row, stored in enumerate(conversations):
        whole = Conversation.parse(stored.decode()) if stored and signatures[row] else None
        if whole and whole.dialogue != whole:
            dialogues[row] = whole.dialogue.text
    for row, part in zip(dialogues, minhash.signatures(words_of([*dialogues.values()], with_signs=True)), strict=True):
        signatures[row] = part and minhash.combined(part, signatures[row] or b"")
    return signatures
