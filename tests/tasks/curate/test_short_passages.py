"""Decontamination finds a benchmark's items as pages really write them, and leaves innocent pages alone."""

import pytest

from tests.support import prose

QUESTION = "Which river runs through the town of Envell?"
CHOICES = ["the Marl", "the Upper Sker", "none of them", "the Tolle and the Ast"]


def is_dropped(project, page, items, name="exam.jsonl", **settings):
    project.write(name, items)
    project.write("data/a.jsonl", [{"id": 1, "text": prose(1)}, {"id": 2, "text": f"{prose(2)} {page} {prose(3)}"}])
    corpus = project.build(corpus={"decontaminate": {"path": name, **settings}})
    assert "data:1" in corpus.column("id")
    return "data:2" not in corpus.column("id")


@pytest.mark.parametrize(
    ("page", "dropped"),
    [
        (QUESTION.upper(), True),
        ("Which river runs through the town of Skerrin?", False),
        ("Yes.", False),
        ("the Tolle and the Ast", False),
        ("Which of the following is true?", False),
        ("1 2 3 4 5 6 7", False),
        ("エンベルの町を流れる川はどれですか", True),
        ("どれですかね", False),
    ],
)
def test_a_short_field_is_matched_whole(project, page, dropped):
    questions = [QUESTION, "1, 2, 3, 4, 5, 6, 7", "エンベルの町を流れる川はどれですか。", "どれですかね"]
    items = [{"question": question, "choices": CHOICES, "answer": "Yes"} for question in questions]
    items += [{"question": "Which of the following is true?", "choices": [prose(n, 4)] * 2} for n in range(3)]
    assert is_dropped(project, page, items, fields=["question", "choices", "answer"]) == dropped
    assert project.passes_both_audits()


@pytest.mark.parametrize("labels", ["A. B. C. D.", "(a) (b) (c) (d)", "1) 2) 3) 4)", "i. ii. iii. iv.", "А) Б) В) Г)"])
@pytest.mark.parametrize(
    "item",
    [
        {"question": "Which river?", "choices": CHOICES, "answer": 2},
        {"question": "Which river?", "choices": {"text": CHOICES, "label": list("ABCD")}},
        {"question": "Which river?", **dict(zip("ABCD", CHOICES, strict=True)), "answer": "B"},
    ],
    ids=["list", "object", "columns"],
)
def test_labels_between_the_choices_hide_nothing(project, item, labels):
    page = "Which river?\n" + "\n".join(map(" ".join, zip(labels.split(), CHOICES, strict=True)))
    assert is_dropped(project, page, [item], fields=list(item))


@pytest.mark.parametrize("heading", ["Choices:", "Options"])
def test_a_heading_before_the_choices_hides_nothing(project, heading):
    item = {"question": "Which river?", "choices": ["Marl", "Sker", "Tolle", "Ast"]}
    assert is_dropped(
        project, f"Which river?\n{heading}\nA. Marl\nB. Sker\nC. Tolle\nD. Ast", [item], fields=list(item)
    )


def test_a_short_item_or_line_keeps_its_page_out(project):
    assert is_dropped(project, QUESTION, [{"text": QUESTION}])
    assert is_dropped(project, QUESTION, f"How deep is the lake at its middle?\n{QUESTION}\nYes\n", "exam.txt")


def test_a_benchmark_of_single_words_is_refused(project):
    project.write("exam.jsonl", [{"text": "Yes"}, {"text": "Not at all"}])
    project.write("data/a.jsonl", [{"text": "Yes"}])
    assert "no passage of 6 words" in project.refusal(corpus={"decontaminate": "exam.jsonl"})
