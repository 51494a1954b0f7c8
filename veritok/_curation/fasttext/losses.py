"""From a text's vector to the probability of one label, under each of the library's losses."""

from collections.abc import Sequence
from decimal import Context, Decimal
from functools import cache

import numpy as np

from veritok._curation.fasttext.reading import BITS, UNBUILT, ModelFile
from veritok._curation.fasttext.words import Integers

_POINT = 24
"""The binary places of a logit."""
_PLACES = 31
"""And those of a probability."""
_ONE = 2**_PLACES
_FLOOR = 21475
"""The 0.00001 that the library adds before it takes a logarithm."""
_DECIMALS = 10**8
_LOGITS_AT_ONCE = 2**18


class Label:
    """The part of a model's output layer that one label needs."""

    def __init__(self, model: ModelFile, number: int) -> None:
        self._loss, self._number = model.loss, number
        counts = model.vocabulary.label_counts
        self._turns = _path(counts, number) if model.loss == "hs" else {}
        rows = {"hs": list(self._turns), "softmax": range(len(counts))}.get(model.loss, [number])
        spare = max(model.dim.bit_length() + 2 * BITS - 62, 0)  # the bits that a sum over the dimensions needs
        self._weights = model.output.rows(np.array(rows, np.int64)).astype(np.int64) >> spare
        self._shift = model.input.scale + model.output.scale - spare - _POINT

    def probabilities(self, vectors: Integers) -> list[float]:
        """To eight decimal places."""
        step = max(_LOGITS_AT_ONCE // max(len(self._weights), 1), 1)
        parts = (self._of(vectors[start : start + step] @ self._weights.T) for start in range(0, len(vectors), step))
        return [(value * _DECIMALS + _ONE // 2) // _ONE / _DECIMALS for part in parts for value in part.tolist()]

    def _of(self, products: Integers) -> Integers:
        logits = products >> self._shift if self._shift >= 0 else products << -self._shift
        if self._loss == "hs":
            found = np.full(len(logits), _ONE, np.int64)
            for right, is_right in zip(_sigmoid(logits).T, self._turns.values(), strict=True):
                found = (found * ((right if is_right else _ONE - right) + _FLOOR) >> _PLACES).clip(max=_ONE)
            return found
        if self._loss == "softmax":
            powers = _exp_of_minus(logits.max(axis=1, keepdims=True) - logits)
            found = (powers[:, self._number] << _PLACES) // powers.sum(axis=1)
        else:  # the library looks these up in a table, with steps of 1/32 from -8 to 8
            logits, step, edge = logits[:, 0], _POINT - 5, 8 << _POINT
            found = np.where(logits < -edge, 0, np.where(logits > edge, _ONE, _sigmoid(logits >> step << step)))
        return (found + _FLOOR).clip(max=_ONE)


def _path(counts: Sequence[int], label: int) -> dict[int, bool]:
    """The inner nodes from a label up to the root of the Huffman tree, and whether the label is to their right."""
    labels, weights = len(counts), [*counts, *[UNBUILT] * len(counts)]
    leaf, node, turns = labels - 1, labels, {}
    for parent in range(labels, 2 * labels - 1):
        total = 0
        for is_right in False, True:
            if leaf >= 0 and weights[leaf] < weights[node]:
                child, leaf = leaf, leaf - 1
            else:
                child, node = node, node + 1
            total += weights[child]
            if child == label:
                label, turns[parent - labels] = parent, is_right
        weights[parent] = total
    return turns


def _sigmoid(logits: Integers) -> Integers:
    upper: Integers = _ONE**2 // (_ONE + _exp_of_minus(np.abs(logits)))
    upper[logits < 0] = _ONE - upper[logits < 0]
    return upper


def _exp_of_minus(logits: Integers) -> Integers:
    """The product of one factor for each byte. From 32 on it is 0."""
    logits = logits.clip(max=32 << _POINT)
    powers: Integers = np.full(logits.shape, _ONE, np.int64)
    for byte, factors in enumerate(_factors()):
        powers = powers * factors[logits >> 8 * byte & 255] >> _PLACES
    return powers


@cache
def _factors() -> Integers:
    """`decimal` rounds `exp` correctly, which the C library doesn't promise."""
    exact = Context(prec=40)
    powers = (exact.exp(exact.divide(Decimal(-n << 8 * byte), 2**_POINT)) for byte in range(4) for n in range(256))
    return np.array([round(exact.multiply(power, _ONE)) for power in powers], np.int64).reshape(4, 256)
