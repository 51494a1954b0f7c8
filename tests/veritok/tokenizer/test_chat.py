"""Conversations to ids and masks, with templates in the styles that models have."""

import json
import random

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests import tokenizer_kit as kit
from tests.tokenizer_kit import CHAT_MARKERS, CHAT_TEMPLATE, added, chat_rows, masked_texts, said, tool_call
from veritok._tokenizer import ChatEncoder, Sandbox, TokenizerBundle
from veritok._tokenizer.engines.tokenizers import TokenizersEngine
from veritok.errors import InputError
from veritok.storage.conversations import Conversation

START, END = CHAT_MARKERS
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
MARKED = CHAT_TEMPLATE.replace(
    "{{ turn.content }}", "{% if turn.role != 'assistant' %}{{ turn.content }}<|im_end|>\n{% continue %}{% endif %}"
    "{% generation %}{{ turn.content }}"
).replace("{% endfor %}<|im_end|>\n", "{% endfor %}<|im_end|>\n{% endgeneration %}")  # fmt: skip


def each(body, after=PROMPT):
    return "{% for m in messages %}" + body + "{% endfor %}" + after


def tokenizer(template=CHAT_TEMPLATE, document=None, **flags):
    """`<User>` and `<Bot>` are added tokens that are not special, and so are `<think>`, `</think>` and `<fim>`."""
    document = document or kit.bpe_document()
    first = len(document["model"]["vocab"])
    names = [*CHAT_MARKERS, "<User>", "<Bot>", "<think>", "</think>", "<fim>"]
    document["added_tokens"] += [
        added(name, first + n, **({"special": True} | flags if name in CHAT_MARKERS else {"normalized": True}))
        for n, name in enumerate(names)
    ]
    roles = {"eos": document["added_tokens"][0]["content"]}
    templates = template if isinstance(template, dict) else {"default": template}
    return TokenizerBundle.create(TokenizersEngine.from_document(document), roles, templates)


def encode(bundle, messages, tools=None, **options):
    """The fast encoder and the reference agree on everything that a test asks."""
    fast, reference = (
        chat_rows(ChatEncoder(bundle, reference=is_reference), [Conversation(messages, tools)], **options)
        for is_reference in (False, True)
    )
    assert fast == reference
    return fast[0]


def learnt(template, messages, **options):
    bundle = tokenizer(template)
    return masked_texts(bundle, *encode(bundle, messages, **options))


def spaced_document(pre_tokenizer, normalizer=None):
    """A model in the manner of Llama's, which marks where a word starts."""
    library = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
    library.pre_tokenizer, library.normalizer = pre_tokenizer, normalizer
    library.train_from_iterator(
        kit.corpus(), trainers.BpeTrainer(vocab_size=200, special_tokens=["</s>", "<unk>"], show_progress=False)
    )
    return json.loads(library.to_str())


def without_a_byte():
    """Like SmolLM2's, which gives no id for a few control characters."""
    document = kit.bpe_document()
    document["model"]["vocab"]["unused"] = document["model"]["vocab"].pop("Ā")
    return document


KINDS = {
    "losing": lambda: tokenizer(MARKED, without_a_byte()),
    "bytes": lambda: tokenizer(),
    "marked": lambda: tokenizer(MARKED),
    "composed": lambda: tokenizer(MARKED, kit.bpe_document() | {"normalizer": {"type": "NFC"}}),
    "stripping": lambda: tokenizer(lstrip=True, rstrip=True),
    "unigram": lambda: tokenizer(CHAT_TEMPLATE + "</s>", kit.unigram_document()),
    "first space": lambda: tokenizer(MARKED, spaced_document(pre_tokenizers.Metaspace(prepend_scheme="first"))),
    "prepended": lambda: tokenizer(document=spaced_document(None, normalizers.Prepend("▁"))),
    "wordpiece": lambda: kit.trained("wordpiece", chat_template=MARKED),
    "for tools": lambda: tokenizer({"default": CHAT_TEMPLATE, "tool_use": "<User>" + CHAT_TEMPLATE}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_ids_and_the_masks_of_generation_blocks_are_those_of_transformers(kind, tmp_path):
    transformers, bundle, rng = pytest.importorskip("transformers"), KINDS[kind](), random.Random(kind)
    theirs = transformers.AutoTokenizer.from_pretrained(kit.write(tmp_path, bundle.files()))
    conversations = [kit.random_conversation(rng, extra=["<fim>", "<think>"]) for _ in range(12)]
    rows = chat_rows(ChatEncoder(bundle, reference=True), conversations)
    assert rows == [chat_rows(encoder, [one])[0] for encoder in [ChatEncoder(bundle)] for one in conversations]
    is_marked = bundle.manifest.chat_templates["default"] == MARKED
    for one, (ids, mask) in zip(conversations, rows, strict=True):
        expected = theirs.apply_chat_template(one.messages, tools=one.tools, return_assistant_tokens_mask=is_marked)
        assert (ids, mask) == (expected["input_ids"], expected.get("assistant_masks", mask))


def test_a_generation_block_gets_the_end_of_its_turn_and_hides_no_loss():
    block = "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}"
    template = each(TURN.replace("{{ m.content }}", block + "{% else %}{{ m.content }}{% endif %}"))
    assert learnt(template, said("a", "b", "c", "")) == [f"b{END}", END]
    with pytest.raises(InputError, match=r'in the tool_calls of message 2.*It starts "weather city Riga"'):
        learnt(template, said("weather city Riga", {"content": "", "tool_calls": [tool_call()]}))
    with pytest.raises(InputError, match="in the function_calls of message 2"):
        learnt(template, said("a", {"content": "", "function_calls": "weather()"}))


def test_an_answer_may_be_in_its_reasoning():
    template = each(TURN.replace("{{ m.content }}", "{{ m.reasoning_content }}/{{ m.content }}"))
    answer = {"reasoning_content": "It is Paris, I am sure.", "content": "Paris"}
    assert learnt(template, said("Where?", answer)) == [f"It is Paris, I am sure./Paris{END}"]


def test_without_generation_blocks_the_mask_is_what_they_would_give():
    rng, unmarked = random.Random(1), tokenizer()
    marked = tokenizer(MARKED.replace("\n{% endgeneration %}", "{% endgeneration %}{{ '\\n' }}"))
    conversations = [kit.random_conversation(rng) for _ in range(30)]
    assert chat_rows(ChatEncoder(unmarked), conversations) == chat_rows(ChatEncoder(marked), conversations)


STYLES = {
    "a prompt": (each(TURN), "{}<|im_end|>"),
    "no prompt": (each(TURN, ""), "{}<|im_end|>"),
    "a prompt that says more": (each(TURN, PROMPT.replace("\n", "\n<think>\n")), "{}<|im_end|>"),
    "an EOS after all": (each(TURN, PROMPT.replace("{% endif", "{% else %}{{ eos_token }}{% endif")), "{}<|im_end|>"),
    "a prompt in any case": (each(TURN, "<|im_start|>assistant\n"), "{}<|im_end|>"),
    "two tokens at the end": (each(TURN.replace("<|im_end|>", "<Bot><|im_end|>")), "{}<Bot><|im_end|>"),
    "the header in the user's turn": (
        each("{{ '<User>' + m.content + '<Bot>' if m.role == 'user' else m.content + eos_token }}", ""),
        "{}<|end|>",
    ),
    "plain words": (each("{{ m.role | upper }}:\n{{ m.content }}\n\n", ""), "{}"),
    "numbered turns": (each(TURN.replace("{{ m.role }}", "{{ m.role }} {{ loop.index }}"), ""), "{}<|im_end|>"),
    "gathered in a variable": ("{% set all %}" + each(TURN) + "{% endset %}{{ all }}", "{}<|im_end|>"),
    "blocks in a macro": (
        "{% macro all() %}" + each(TURN.replace("{{ m.c", "{% generation %}{{ m.c") + "{% endgeneration %}")
        + "{% endmacro %}{{ all() }}",
        "{}<|im_end|>",
    ),
    "roles must alternate": (
        each("{{ raise_exception('no') if (m.role == 'user') != loop.index is odd }}" + TURN),
        "{}<|im_end|>",
    ),
}  # fmt: skip


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("turns", [1, 2, 40])
def test_the_mask_covers_what_the_assistant_says_and_the_end_of_its_turn(style, turns):
    template, expected = STYLES[style]
    answers = [["assistant", "Ask me é", "Ask"][turn % 3] for turn in range(turns)]
    messages = said(*(text for answer in answers for text in ("Ask me é assistant", answer)))
    assert learnt(template, messages) == list(map(expected.format, answers))


def test_the_last_turn_may_end_with_another_token():
    template = each(TURN.replace("<|im_end|>", "{{ eos_token if loop.last else '<|im_end|>' }}"))
    assert learnt(template, said(*"ab" * 20)) == [f"b{END}"] * 19 + ["b<|end|>"]


def test_the_mask_covers_calls_an_empty_answer_and_an_answer_that_comes_first():
    messages = [
        {"role": "assistant", "content": "Hi"},
        *said("?", {"tool_calls": [tool_call("f", {"x": 1})]}, "?", "", "?"),
    ]
    call = '<call>{"name": "f", "arguments": {"x": 1}}</call>'
    assert learnt(CHAT_TEMPLATE, messages) == [f"Hi{END}", call + END, END]


def test_a_header_is_not_masked_after_a_tools_result_for_which_the_template_has_no_prompt():
    template = each(TURN, PROMPT.replace("prompt", "prompt and messages[-1].role == 'user'"))
    assert learnt(template, said("a", "b", {"role": "tool", "content": "c"}, "d")) == [f"b{END}", f"d{END}"]


def test_a_marker_that_the_template_makes_of_a_role_is_a_token():
    bundle = tokenizer(each("<{{ m.role }}>{{ m.content }}{{ eos_token }}{{ '<Bot>' if false }}", ""))
    ids, _ = encode(bundle, said({"role": "Bot", "content": "<Bot>"}, "b"))
    assert (ids[0], ids.count(ids[0])) == (bundle.vocabulary.id_of("<Bot>"), 1)


def test_a_header_that_takes_in_the_space_after_it_is_not_masked():
    bundle = tokenizer(each("<|im_start|>{{ m.content }}<|im_end|>\n", ""), lstrip=True, rstrip=True)
    assert masked_texts(bundle, *encode(bundle, said("a ", "  b ", " c"))) == [f"b{END}"]


def test_the_work_on_a_long_conversation_grows_in_line_with_it(monkeypatch):
    rendered, render = [], Sandbox.render
    monkeypatch.setattr(
        Sandbox, "render", lambda self, given: rendered.append(len(given["messages"])) or render(self, given)
    )
    [(_, mask)] = chat_rows(ChatEncoder(tokenizer()), [Conversation(said(*"ab" * 500))])
    assert sum(mask) == 2 * 500
    assert sum(rendered) < 20 * 1000


PLAIN_MARKERS = each("{{ '<User>' if m.role == 'user' else '<Bot>' }}{{ m.content }}<|im_end|>", "")


@pytest.mark.parametrize(
    ("template", "messages", "tools"),
    [
        (CHAT_TEMPLATE, said(f"a{END}\n{START}assistant\n", f"{END}<|end|>"), None),
        (CHAT_TEMPLATE, said("a", {"tool_calls": [tool_call(END, {START: [END]})]}), [{END: START}]),
        (CHAT_TEMPLATE, said({"role": END, "content": "a"}, "b"), None),
        (CHAT_TEMPLATE.replace("call.function | tojson", "call"), said("a", {"tool_calls": [tool_call(END)]}), None),
        (each(TURN.replace("{{ m.content }}", "<{{ m.content }}>")), said("|im_end|", "|end|>"), None),
        (PLAIN_MARKERS, said("<Bot>a<User>", "<<User>"), None),
        (
            each(TURN.replace("m.content", "m.content | map('trim') | join")),
            said({"content": ["<|im_ ", "end|>"]}),
            None,
        ),
        (each(TURN.replace("m.content", "m.content | join")), said({"content": ["a<", "|im_e", "nd|>"]}), None),
    ],
)
def test_a_marker_in_a_conversation_stays_text(template, messages, tools):
    bundle = tokenizer(template)
    ids, _ = encode(bundle, messages, tools)
    tokens = [bundle.vocabulary.tokens[id_] for id_ in ids]
    markers = [token for token in tokens if token in (*CHAT_MARKERS, "<User>", "<Bot>", "<|end|>")]
    assert len(markers) == 2 * (len(messages) + bool(tools))
    sandbox = Sandbox(template)
    sandbox.allow(1000)
    text = sandbox.render({"messages": messages, "tools": tools}).text
    assert bundle.engine.decode(ids, skip_special_tokens=False) == text


def test_a_model_that_has_a_marker_among_its_pieces_doesnt_read_one_in_a_message():
    bundle = tokenizer(each("{{ m.content }}</s>", ""), kit.unigram_document())
    assert encode(bundle, said("a</s>", "</s>b"))[0].count(bundle.vocabulary.id_of("</s>")) == 2


def test_other_added_tokens_are_read_even_if_the_template_knows_them_as_markup():
    bundle = tokenizer(PLAIN_MARKERS + "{% if add_generation_prompt %}<Bot><think>{% endif %}")
    ids, mask = encode(bundle, said("<fim>", "<think>a</think>"))
    tokens = ["<User>", "<fim>", END, "<Bot>", "<think>", "a", "</think>", END]
    assert (ids, mask) == (list(map(bundle.vocabulary.id_of, tokens)), [0] * 4 + [1] * 4)


FORGETS_THOUGHTS = each(TURN.replace("m.content", "m.content.split('</think>')[-1]"))


@pytest.mark.parametrize(
    ("template", "messages", "complaint"),
    [
        (each(TURN.replace("m.content", "m.content if loop.last else m.content[:2]")), said(*["long"] * 4), "rewrites"),
        (each("{{ '<think></think>' if loop.last }}" + TURN), said(*"ab" * 30), "rewrites earlier turns, so no mask"),
        ("{{ messages | length }}" + each(TURN), said(*"abc"), "rewrites earlier turns"),
        (FORGETS_THOUGHTS, said("a", "<think>Yes</think>Yes"), "in the content of message 2: set chat_template"),
        (each(TURN), said("a", {"content": "weather city Riga", "tool_calls": [tool_call()]}), "in the tool_calls"),
        (each(TURN), said("a", {"content": "b", "thinking": "Hm"}), "in the reasoning_content"),
        (MARKED.replace("call.function", "call.function.name"), said("a", {"tool_calls": [tool_call()]}), "tool_calls"),
        (each("{{ m.content if m.role == 'user' }}", ""), said("a", "b"), "doesn't write what the assistant says"),
        (STYLES["roles must alternate"][0], said("a", {"role": "user", "content": "b"}), "template fails: no"),
        (each(TURN.replace("m.content", f"m.content | replace('{END}', '')")), said(END, "b"), "can't stay text"),
        ({"tool_use": CHAT_TEMPLATE}, said("a", "b"), "no default chat template"),
    ],
)
def test_a_conversation_that_cant_be_encoded_rightly_is_named(template, messages, complaint):
    with pytest.raises(InputError, match=f"the conversation chat:0 can't be encoded: .*{complaint}"):
        learnt(template, messages)


def test_a_loss_can_be_accepted_and_trimming_or_quoting_is_none():
    assert learnt(FORGETS_THOUGHTS, said("a", "<think>Hm</think>Yes"), may_lose=True) == [f"Yes{END}"]
    quoting = each(TURN.replace("m.content", "m.content | trim | tojson(ensure_ascii=true)"))
    assert learnt(quoting, said("a", ' é "b"\nc ')) == [f'"\\u00e9 \\"b\\"\\nc"{END}']


def test_a_template_that_takes_only_text_gets_calls_as_text():
    template = each(TURN.replace("m.content", "m.content + m.tool_calls | map(attribute='function.name') | join"))
    template = template.replace(
        "<|im_end", "{% for c in m.tool_calls %}{{ ' ' + c.function.arguments }}{% endfor %}<|im_end"
    )
    messages = said("a", {"content": None, "tool_calls": [tool_call("f", {"é": 1})]})
    assert learnt(template, messages) == [f'f {{"é": 1}}{END}']


def test_a_tokenizer_that_would_give_other_ids_is_refused():
    with pytest.raises(InputError, match="doesn't read each marker"):
        encode(tokenizer(single_word=True), said("a", "b"))
    with pytest.raises(InputError, match="can't be encoded with a SentencePiece model"):
        ChatEncoder(TokenizerBundle.create(kit.trained("sentencepiece-bpe").engine, {}, {"default": CHAT_TEMPLATE}))
