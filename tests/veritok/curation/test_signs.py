import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veritok._curation.words import word_hashes, words_of


def signed(text):
    return words_of([text], with_signs=True).hashes.tolist()


@pytest.mark.parametrize(
    "texts",
    [
        ["12 4", *(f"12 {sign} 4" for sign in [*"+-*/×÷^%=<>≤≥≠±&|·", "<=", "==", "!=", "**"])],
        ["it is 5", "it is -5", "it is +5", "it is .5", "it is -.5", "it is 5%", "it is 5°", "it is √5"],
        ["$5", "€5", "£5", "₹5", "5", "-5", "#5"],
        ["1.5", "15", "1, 5", "1:5", "1/5"],
        ["x y", "x - y", "x + y", "x = y", "x = -y", "x -> y", "x <- y"],
        ["2x - 3y", "2x, 3y"],
        ["(1 + 2) * 3", "1 + 2 * 3", "1 + (2 * 3)"],
        ["(a + b) - (c + d)", "(a + b)(c + d)"],
        ["return total", "return -total", "return !total", "return *total", "return [total]", "return {total}"],
        ["if (done)", "if (!done)"],
        ["i", "i++", "++i", "i += 1", "i -= 1"],
        ["C", "C++", "C#"],
        ["Great 👍", "Great 👎", "Great", "Great 👍👍", "Great 👍🏽"],
        ["+++>-<", "+++<->", "♠♣", "♣♠", "😀", "😡"],
        ["十二+四", "十二×四", "十二四", "12－4", "12＋4"],
    ],
    ids=lambda texts: texts[1],
)
def test_texts_that_differ_in_a_sign_have_different_words(texts):
    assert len({tuple(signed(text)) for text in texts}) == len(texts)


@pytest.mark.parametrize(
    "texts",
    [
        [
            "What is 12 + 4? Show it.",
            "what is 12+4, show it",
            "WHAT IS “12  +\n4”… Show it!",
        ],
        ["12 + 4", "１２＋４？"],
        ["50% - or so", "50%, or so"],
        ["x - 5", "x-5", "x − 5", "X–5", "x- 5"],
        ["it is -5", "It is −5.", 'it is "-5"', "it is '-5'", "It is: -5!"],
        ['x = "a"', "x='a'", "x = `a`", "x = «a»"],
        ["so - and so", "so — and so", "so--and so", "so -- and so", "so; and so", "so (and so)", "So.And so"],
        ["well-known", "well known", "well‑known"],
        ["COVID-19", "covid 19"],
        ["late - 5 came", "Late: 5 came", "Late.5 came", "late...5 came"],
        ["1, 2, 3", "1,2,3", "1. 2. 3."],
        ["Wow! 😀", "wow😀", "Wow!😀", "Wow 😀!", "wow \ufffd 😀"],
        ["I ❤ it", "I ❤\ufe0f it"],
        ["共有：5个", "共有5个。"],
    ],
    ids=lambda texts: texts[0],
)
def test_case_spacing_quotes_and_sentence_punctuation_make_no_difference(texts):
    assert [signed(text) for text in texts] == [signed(texts[0])] * len(texts)


def test_a_text_without_signs_has_its_plain_words():
    text = "“Don't,” she said (twice); it's well-known - isn't it? Straße 5. 海と山。"
    assert signed(text) == word_hashes(text).tolist()


@given(st.lists(st.text("a5 ß-+.!=()'川\0", max_size=6), max_size=6))
def test_a_texts_signs_do_not_depend_on_the_texts_beside_it(texts):
    together = words_of(texts, with_signs=True)
    assert [part.tolist() for part in np.split(together.hashes, together.offsets[1:])][:-1] == list(map(signed, texts))
