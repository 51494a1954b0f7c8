"""The signs that change what a text says, such as `+`, `$` and an emoji, as against its punctuation.

Some characters are either. A dash is a minus in `x - 5` and `-5`, but not in `well-known` or between two clauses, so
its neighbours tell. Spaces, quotes and sentence punctuation are no neighbours, as copies differ in those.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

Roles = npt.NDArray[np.uint8]
_Mask = npt.NDArray[np.bool_]
_Codes = npt.NDArray[np.intp]
_Places = npt.NDArray[np.int64]

AS_EMOJI = "\ufe0f"
"""It only says how to draw the sign before it."""

# Those from `_END` on are neighbours, and those from `_DIGIT` on may stand beside an operator.
_OTHER, _SPACE, _POINT, _BANG, _END, _DASH, _UNSPACED, _LETTER, _DIGIT, _BRACKET, _SIGN = range(11)
_CHARACTERS = {
    _OTHER: AS_EMOJI + "\ufffc\ufffd",  # the last two stand for what a copy has lost
    _SPACE: " \t\n\r\xa0",
    _POINT: ".:",
    _BANG: "!",
    _END: "\0",
    _DASH: "-‐‑‒–−",
    _DIGIT: "0123456789",
    _BRACKET: "()",
    _SIGN: "#%&*/@[\\]{}·‰‱",
}
_TO_FULL_WIDTH = 0xFEE0
_BEFORE_A_POINT = np.isin(range(_SIGN + 1), (_DIGIT, _SPACE, _END, _DASH, _SIGN))


def roles_by_code(is_unspaced: _Mask, is_letter: _Mask, symbols: Sequence[Sequence[int]]) -> Roles:
    """What `find` needs to know of each code point. `symbols` has the first and last of each range."""
    roles = (is_unspaced * np.uint8(_UNSPACED) + is_letter * np.uint8(_LETTER)).astype(np.uint8)
    for first, last in symbols:
        roles[first : last + 1] = _SIGN
    for role, characters in _CHARACTERS.items():
        roles[list(map(ord, characters))] = role
    roles[ord("!") + _TO_FULL_WIDTH : ord("~") + 1 + _TO_FULL_WIDTH] = roles[ord("!") : ord("~") + 1]
    roles[[ord("："), ord("！")]] = _OTHER  # these end a clause with no space after them
    return roles


def find(codes: _Codes, roles: Roles) -> tuple[_Places, _Codes, _Mask]:
    """Where the signs are, one spelling for each, and whether a word follows it. A NUL parts two texts."""
    roles = np.concatenate([roles, np.full(2, _END, np.uint8)])  # also what lies before the start
    _settle_points(codes, roles)
    is_letter = roles == _LETTER
    is_inner = is_letter & np.roll(is_letter, 1)
    places = np.flatnonzero((roles >= _END) & ~is_inner)  # its first letter stands for a run of them
    shape = roles.take(places)

    dashes = np.flatnonzero(shape == _DASH)
    is_between = _is_operand(roles, places[dashes - 1]) & _is_operand(roles, places[dashes + 1])
    at = places[dashes]
    is_negative = (roles[at + 1] == _DIGIT) & (roles[at - 1] != _LETTER) & (roles[at - 1] != _DASH)
    shape[dashes[is_between | is_negative | _is_prefix(roles, at)]] = _SIGN

    brackets = np.flatnonzero(shape == _BRACKET)
    shape[brackets[(shape[brackets - 1] == _SIGN) | (shape[brackets + 1] == _SIGN)]] = _SIGN

    counts = (shape != _DASH) & (shape != _BRACKET)
    places, shape = places[counts], shape[counts]
    signs = np.flatnonzero(shape == _SIGN)
    found = places[signs]
    spelt = codes[found]
    spelt[(spelt > _TO_FULL_WIDTH + ord(" ")) & (spelt <= _TO_FULL_WIDTH + ord("~"))] -= _TO_FULL_WIDTH
    spelt[roles[found] == _DASH] = ord("-")
    return found, spelt, (shape[signs + 1] >= _UNSPACED) & (shape[signs + 1] <= _DIGIT)


def _settle_points(codes: _Codes, roles: Roles) -> None:
    """Make signs of those in `1.5`, `.5`, `3:4`, `a != b` and `!done`."""
    points = np.flatnonzero(roles == _POINT)
    points = points[roles[points + 1] == _DIGIT]
    roles[points[_BEFORE_A_POINT[roles[points - 1]]]] = _SIGN
    bangs = np.flatnonzero(roles == _BANG)
    roles[bangs[(codes.take(bangs + 1, mode="clip") == ord("=")) | _is_prefix(roles, bangs)]] = _SIGN


def _is_operand(roles: Roles, places: _Places) -> _Mask:
    """A digit, a bracket, a sign, or a letter that stands alone."""
    own = roles[places]
    return np.asarray((own >= _DIGIT) | ((own == _LETTER) & (roles.take(places + 1, mode="clip") != _LETTER)))


def _is_prefix(roles: Roles, places: _Places) -> _Mask:
    """Whether each clings to a word after it, and to none before it."""
    before = roles[places - 1]
    return np.asarray((roles[places + 1] >= _LETTER) & ((before == _SPACE) | (before >= _BRACKET)))
