"""The rules that edition 3 adds: the right text there, and nothing in edition 2."""

import pytest

from veritok._wikitext import Cleaner

CALLS = {
    "en": {
        "duration|m=3|s=45": "3:45",
        "Duration|h=1|m=2|s=3": "1:02:03",
        "duration|1|2|30": "1:02:30",
        "duration||3|05": "3:05",
        "duration|m=3": "3:00",
        "duration|s=7": "0:07",
        "duration|3:45": "3:45",
        "smsup|−27": "⁻²⁷",
        "rtl-para|ar|أنا": "أنا",
        "Carbon": "C",
        "reporting mark|BCE": "(reporting mark BCE)",
        "flag athl iocc|[[Ada]]|SWE": "Ada (SWE)",
        "SCG": "Serbia and Montenegro",
        "PM": "p.m.",
        "ROKS|Heron|DD-1|6": "ROKS Heron",
        "harvs|txt|last=Black|year=1997": "Black (1997)",
        "CJKV|t=鷺|j=鷺": "Chinese: 鷺; Japanese: 鷺",
        "braket|ket|ψ": "|ψ⟩",
        "km to mi|1200": "1,200 km",
    },
    "ar": {"إسب|garza": "(بالإسبانية: garza)"},
    "cs": {"Vjazyce2|en|heron": "anglicky heron", "Datum narození|1950|5|3": "3. května 1950"},
    "de": {"elSneu|ερωδιός": "neugriechisch ερωδιός"},
    "el": {"Athex|ΕΛΛ|TELL": "ΧΑ: ΕΛΛ"},
    "es": {"duración|m=3|s=5": "3:05"},
    "fr": {"Édouard VII": "Édouard VII", "Albert Ier": "Albert Ier", "hab.|120": "120 hab."},
    "it": {"durata|m=3|s=5": "3:05"},
    "ja": {"合衆国法典|17|302": "合衆国法典第17編第302条"},
    "pt": {"llang|en|heron": "em inglês: heron"},
    "ru": {"римское число|14": "XIV"},
}


@pytest.mark.parametrize(
    ("language", "call", "text"), [(code, *case) for code, cases in CALLS.items() for case in cases.items()]
)
def test_a_call_that_was_dropped_shows_its_text(language, call, text):
    shown = [Cleaner(language, {}, {}, edition).clean("a {{" + call + "}} b", "") for edition in (2, 3)]
    assert shown == ["a b", f"a {text} b"]


def test_a_note_costs_no_sentence_but_a_value_from_elsewhere_does():
    page = "It is old {{citation required}}. It has {{Swiss populations|CH-ZH|0261}} people. It lies by a lake."
    assert Cleaner("en", {}, {}, 3, holes="drop").clean(page, "") == "It is old. It lies by a lake."
