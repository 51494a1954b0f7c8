"""A stranger's template gives what `transformers` would, or is stopped soon."""

import pytest

from tests import support
from veritok._tokenizer import Sandbox
from veritok.errors import InputError

MESSAGES = [
    {"role": "user", "content": " Is 1 < 2,\né? ", "items": [3, 1, 1.5, None, True], "of": {"z": "<", "a": []}},
    {"role": "assistant", "content": "<think>Hm</think> Yes"},
]


def render(source, size=1000):
    sandbox = Sandbox(source)
    sandbox.allow(size)
    return sandbox.render({"messages": MESSAGES, "tools": None}).text


@pytest.mark.parametrize(
    "source",
    [
        "  {% for m in messages %}\n  {{ m.role }}\n  {% if loop.first %}{% continue %}{% endif %}\n"
        "{% break %}{% endfor %}\n{{ messages[0].of | tojson(*[true], **{'indent': 1}) }}\n",
        "{{ messages | tojson }} {{ messages[0] | tojson(indent=2) }} {{ messages[0].of | tojson(sort_keys=true) }}",
        "{{ messages[0].content | tojson(ensure_ascii=true) }} {{ messages[0].of | tojson(separators=(',', ':')) }}",
        "{{ messages[0] }} {{ messages[0]['items'] }} {{ messages[0].of.items() | list }} {{ nothing }} {{ tools }}",
        "{{ messages[1].content.split('</think>')[-1].lstrip() ~ 1 }} {{ messages[0].content | trim | indent(2) }}",
        "{% set r = messages | selectattr('role', 'eq', 'tool') %}{{ 1 if r else 0 }}{{ r | list | length }}",
        "{% set r = messages | map(attribute='role') %}{{ r | first }} {{ r | join('+') }} {{ r | list }}",
        "{{ messages | map(attribute='role') | map('upper') | reject('in', ['USER']) | unique | sort | join(', ') }}",
        "{% set ns = namespace(n=0, all=[]) %}{% for m in messages[::-1] if m.role != 'x' %}"
        "{% set ns.n = ns.n + loop.revindex %}{% set ns.all = ns.all + [m.role] %}{% endfor %}{{ ns.n }}{{ ns.all }}",
        "{% macro show(v, depth=0) %}{% if v is mapping %}{% for k, x in v | dictsort %}"
        "{{ k }}={{ show(x, depth + 1) }}{% endfor %}"
        "{% else %}{{ '-' * depth }}{{ v }}{% endif %}{% endmacro %}{{ show(messages[0]) }}",
        "{% for v in [[1, [2]], 3] recursive %}{{ loop(v) if v is iterable else v }}{{ loop.cycle(5) }}{% endfor %}",
        "{{ '%s: %5.2f%%' % ('a', 1) }} {{ '%d' | format(7 // 2) }} {{ '{{{}}} {x}'.format(-2 ** 3, x=7 % 4) }}",
        "{{ '<' | safe + '<' }} {{ '<' | e }} {{ 'a b' | title | replace('A', 'x') }} {{ ', '.join(['a', 'b']) }}",
        "{% set t %}a{{ 1 }}{% endset %}{% filter upper %}{{ t }}{% endfilter %}{{ dict(a=1).get('b', 2) }}",
        "{% generation %}{% set t = 1 %}{{ t }}{% endgeneration %}{{ t is defined }} {{ 'role' in messages[0] }}",
        "{{ messages[0].missing | default('none') }} {{ 3 is odd }} {{ 1 < 2 < 3 }} {{ messages[0].of == {'a': 1} }}",
    ],
)
def test_it_writes_what_transformers_does(source):
    theirs = pytest.importorskip("transformers.utils.chat_template_utils")
    assert render(source) == theirs.render_jinja_template([MESSAGES], chat_template=source)[0][0]


_DOUBLED = "{% set ns = namespace(v=START) %}{% for _ in range(60) %}{% set ns.v = STEP %}{% endfor %}"
_SHARED = _DOUBLED.replace("START", "1").replace("STEP", "(ns.v, ns.v)")
_BIG = "{% set big = 'ab ' * 1000000 %}"
_OFTEN = "{% for _ in range(99999) %}{% for _ in range(99999) %}BODY{% endfor %}{% endfor %}"
TOO_MUCH = [
    "{{ 'a' * 10**10 }}",
    "{{ 10**10 * [0] }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ (2 ** 1000) ** 1000 }}",
    *(
        _DOUBLED.replace("START", start).replace("STEP", step)
        for start, step in [
            ("'a'", "ns.v + ns.v"),
            ("'a'", "ns.v ~ ns.v"),
            ("[1]", "ns.v + ns.v"),
            ("3", "ns.v * ns.v"),
        ]
    ),
    *(_SHARED + use for use in ["{{ ns.v }}", "{{ ns.v | tojson }}", "{{ ns.v == ns.v }}", "{{ {ns.v: 1} | length }}"]),
    _SHARED + "{{ messages[0][ns.v] }}{{ ns.v in messages[0] }}",
    "{% macro f(t, n) %}{% set u %}{{ t }}{{ t }}{% endset %}{{ f(u, n - 1) if n }}{% endmacro %}{{ f('a', 50) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(50) }}",
    "{% for v in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    "{% for _ in range(10**9) %}{% endfor %}",
    *(_OFTEN.replace("BODY", body) for body in ["", "a", "{% continue %}"]),
    "{% set t %}" + _OFTEN.replace("BODY", "a" * 9999) + "{% endset %}",
    "{% for _ in range(99999) %}{% for _ in range(99999) if false %}{% endfor %}{% endfor %}",
    *(_BIG + _OFTEN.replace("BODY", f"{{% set _ = {use} %}}") for use in ["big[1:]", "'c' in big", "big.count('c')"]),
    *(
        _BIG + f"{{{{ ({use}) | length }}}}"
        for use in [
            "big | replace('a', big)",
            "big.replace('', big)",
            "big | join(big)",
            "big.join(big)",
            "big | list",
            "big.strip(big)",
            "('{0}' * 9999).format(big)",
            "range(99999) | map('string') | map('replace', '1', big) | list",
        ]
    ),
    _BIG + "{{ range(*big) }}",
    "{{ 'a' | center(10**10) }}",
    "{{ 'a'.center(10**10) }}{{ 'a'.zfill(10**10) }}",
    "{{ 'a\\nb' | indent(10**10) }}",
    "{{ messages | tojson(indent=10**10) }}",
    "{{ '%9999999999s' % 'a' }}",
    "{{ '%*s' | format(10**10, 'a') }}",
    "{{ '{:9999999999}'.format('a') }}",
    "{{ range(0, 99999 * (2**61 - 1), 2**61 - 1) | unique | list }}",
    "{{ [1] | map('<pass>', -10**15) | list }}",
    "{{ 1" + " + 1" * 5000 + " }}",
    "{{ " + "(" * 5000 + ")" * 5000 + " }}",
    "{% for _ in [1] %}" * 30 + "{% endfor %}" * 30,
    "a" * 200_000,
]


def _survivors():
    survivors = []
    for source in TOO_MUCH:
        try:
            survivors.append((source[:200], render(source)[:20]))
        except InputError as error:
            assert "the chat template" in str(error)  # noqa: PT017
    return survivors


@pytest.mark.slow
def test_a_template_that_asks_for_too_much_is_stopped_within_little_time_and_memory():
    assert support.capped(_survivors, seconds=60) == []


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("{{ strftime_now('%Y') }}", "a build has no clock"),
        ("{{ [1, 2] | random }}", "No filter named 'random'"),
        ("{{ lipsum() }}", "'lipsum' is undefined"),
        ("{{ messages[0].keys() - [] }}", "uses a set"),
        ("{{ messages[0].items }}", "as if that were text"),
        ("{{ [raise_exception] | string }}", "as if that were text"),
        ("{{ 'a' ~ self }}", "as if that were text"),
        ("{{ '{0.upper}'.format('a') }}", "may have a name, and nothing else"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'secrets.txt' %}", "can't include"),
        ("{% import 'secrets.txt' as s %}", "can't include"),
        ("a\n{% if %}", "in its line 2"),
        ("{{ raise_exception('Roles must\\nalternate') }}", r"fails: Roles must\\nalternate"),
    ],
)
def test_it_has_no_clock_chance_address_or_file(source, complaint):
    with pytest.raises(InputError, match=complaint):
        render(source)


def test_a_template_that_looks_for_a_clock_takes_its_fallback():
    assert render("{{ strftime_now('%Y') if strftime_now is defined else '1984' }}") == "1984"


def test_the_limits_grow_with_the_conversation():
    source = "{% for _ in range(99999) %}four{% endfor %}"
    with pytest.raises(InputError, match="limit"):
        render(source, 10)
    assert len(render(source, 10_000)) == 4 * 99999
