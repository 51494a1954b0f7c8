"""Letter case from a fixed table, as the interpreter's own follows its Unicode version.

The table holds the Latin, Greek, Cyrillic and Armenian letters of everyday spelling; others keep their case.
"""


def _shifted(first: int, last: int, distance: int, step: int = 1) -> dict[int, int]:
    return {capital: capital + distance for capital in range(first, last + 1, step)}


_LOWER = {
    **_shifted(0x41, 0x5A, 32),
    **_shifted(0xC0, 0xD6, 32),
    **_shifted(0xD8, 0xDE, 32),
    **_shifted(0x100, 0x12E, 1, step=2),
    **_shifted(0x139, 0x147, 1, step=2),
    **_shifted(0x14A, 0x176, 1, step=2),
    **_shifted(0x179, 0x17D, 1, step=2),
    **_shifted(0x391, 0x3A1, 32),
    **_shifted(0x3A3, 0x3AB, 32),
    **str.maketrans("ΆΈΉΊΌΎΏȘȚ", "άέήίόύώșț"),
    **_shifted(0x400, 0x40F, 80),
    **_shifted(0x410, 0x42F, 32),
    **_shifted(0x48A, 0x4BE, 1, step=2),
    **_shifted(0x4D0, 0x4FE, 1, step=2),
    **_shifted(0x531, 0x556, 48),
}
_UPPER = {small: capital for capital, small in _LOWER.items()} | str.maketrans("ς", "Σ")


def lower(text: bytes) -> bytes:
    return text.lower() if text.isascii() else _recase(text, _LOWER, len(text))


def upper(text: bytes) -> bytes:
    return text.upper() if text.isascii() else _recase(text, _UPPER, len(text))


def lower_first(text: bytes) -> bytes:
    return text[:1].lower() + text[1:] if text.isascii() else _recase(text, _LOWER, 1)


def upper_first(text: bytes) -> bytes:
    return _recase(text, _UPPER, 1)


def _recase(text: bytes, table: dict[int, int], length: int) -> bytes:
    # The error handler carries markers through unchanged.
    letters = text.decode(errors="surrogateescape")
    return (letters[:length].translate(table) + letters[length:]).encode(errors="surrogateescape")
