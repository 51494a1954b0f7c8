"""`pii` masks addresses in any script and in all that a record publishes, and leaves code alone."""

import json

import pytest

from veritok._curation.filters import TextDocument
from veritok._curation.filters.pii import Pii

MASK = "email@example.com"


def masked(text):
    return Pii(use="pii").judge(TextDocument("data:1", "", "", text))


@pytest.mark.parametrize(
    "code",
    [
        "y = W@x.data",
        "scores = q@k.transpose(1, 2)",
        "h@self.net.weight + a@b.to(device) + X@model.coef_ + A@B.T",
        "y = X@model.net(x) + x@W.cat(1) + x@m.group(1) + hidden@self.net(x) + hidden@self.net.weight + x@self.pe",
        "ssh -T git@github.com",
        "git clone git@github.com:harbour/ferry.git",
        "ssh://git@code.harbour.org/ferry",
        "scp log deploy@host.harbour.org:/srv/logs",
        "npm i react@18.2.0 left-pad@latest, and logo@2x.png",
        "@app.route('/') and @harbour.org",
        r"^[\w.]+@gmail\.com$ \w+@gmail\.com ^\\S+@corp\\.com$ [a-z0-9]+@harbour\.org .+@harbour.org",
        """hosts = ["a","@harbour.org", 'b', '@harbour.org']; "a"+name+"@harbour.org"; "to " + r"@harbour.org";""",
        'x == "a" or x.endswith("@harbour.org") or f"{name}@harbour.org" or ssh "$USER"@harbour.org',
        "GRANT ALL TO 'mira'@'db.harbour.org'; W@[1.5] and " + r'"one\n@harbour.org"',
    ],
)
def test_code_is_left_alone(code):
    assert masked(code) == code


@pytest.mark.parametrize(
    "text",
    [
        "Пишите: [мира@причал.рф].",
        "[МИРА.К2@ПРИЧАЛ.РФ]",
        "Γράψτε στο [μαρία@λιμάνι.ελ], παρακαλώ",
        "[मीरा@बंदरगाह.भारत] पर",
        "[mira@xn--80aocj5a4b.xn--p1ai]",
        "请联系[mira@harbour.cn]谢谢",
        "邮箱：[米拉@港口.中国]请回复",
        "メールは[mira＠harbour.jp](担当)まで",
        "메일[mira@harbour.kr]으로",
        "<[o'neil+boats@mail.harbour.co.uk]>, '[José@harbour.es]'",
        "Write to [mira@harbour.org].Then wait, or ask [mira@harbour.com]Thanks",
        "[ann@self.de], [bob@this.org], [bob@3x.com], [git@harbour.org] and [ann@self.co.uk].",
        "[ann@harbour.org]:pass/word, [mira@harbour.net](Mira) and [m@harbour.org](Mira)",
        "[mira%40harbour.org],deploy@host.harbour.org:/srv",
        "[93.184.216.34@harbour.org] and [mira@93.184.216.34.harbour.org]",
        "mailto:[mira%40harbour.org]?subject=x",
        "[12345@qq.com]:hunter2 and [mira@gmail.con] and [mira@harbour.example]",
        'Ask "Mira" at ["mira k"@harbour.org], <["mira..k@home (1)"@harbour.org]> or ["мира к"@причал.рф].',
        r'["mira \"the oar\" k"@harbour.org]',
        "[\u201cmira k\u201d@harbour.org], ['mira k'@harbour.org] and [o\u2019neil@harbour.org]",
        'to="[mira@harbour.org]", \u201c[mira@harbour.org]\u201d, `[mira@harbour.org]` and "["m k"@harbour.org]"',
        r"[{ann, bob.k,cy}@harbour.org], [{ann|bob}@harbour.org] and [\{ann,bob\}@harbour.org]",
        r"[mira\_k\@harbour\.org] and [mira\x40harbour.org]",
        "&lt;[mira&#64;harbour&#46;org]&gt; [&#109;&#x69;ra&commat;harbour.org] [&quot;m k&quot;&amp;#64;harbour.org]",
        "?body=Dear%20[jos%C3%A9%40harbour%2Eorg]%2C&to=[%22m%20k%22%40harbour.org]&next=%253D[mira%2540harbour.org]",
    ],
)
def test_an_address_is_masked_and_nothing_around_it(text):
    pieces = text.replace("]", "[").split("[")
    assert masked("".join(pieces)) == MASK.join(pieces[::2])


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(
    "address", ["mira@harbour.org", '"mira k"@harbour.org', "josé@bücher.de", "мира@причал.рф", "mira@[93.184.216.34]"]
)
def test_json_in_a_text_is_masked_and_is_still_json(address, depth):
    def escaped(*addresses):
        text = 'Dear\n{0},\t<{0}>\n{1}\n{2}\t"{1}"'.format(*addresses)
        for _ in range(depth):
            text = json.dumps({"text": text}).replace("<", r"\u003c").replace("@", r"\u0040" if depth == 2 else "@")
        return text

    def plain(text):
        for _ in range(depth):
            text = json.loads(text)["text"]
        return text

    found = masked(escaped(address, "93.184.216.34", "2606:4700::1111"))
    assert plain(found) == plain(escaped(MASK, "192.0.2.1", "2001:db8::1"))


@pytest.mark.parametrize("text", [r"{0}\_access", r"{0}\-log", "cpu=50%{0}", "to%20{0}%20and%20{1}", "%{1}"])
def test_what_only_looks_like_an_escape_hides_no_ip_address(text):
    assert masked(text.format("51.2.69.142", "2001:4860:4860::8888")) == text.format("192.0.2.1", "2001:db8::1")


def test_an_address_within_another_gets_no_mask_of_its_own():
    assert masked("at 2606:4700::93.184.216.34.") == "at 2001:db8::1."


def test_an_address_that_is_joined_to_a_files_name_is_masked():
    assert Pii(use="pii").mask_label("log_93.184.216.34_mira_k@harbour.org") == MASK
    assert Pii(use="pii").mask_label("log_93.184.216.34_old.txt") == "log_192.0.2.1_old.txt"


def test_no_title_url_field_id_or_row_of_the_ledger_spells_an_address(project):
    def record(name, **fields):
        address = f"{name}@harbour.org"
        labels = {"title": f"From {address}", "url": f"https://a.example/?to={name}%40harbour.org&at=93.184.216.34"}
        kept = {"people": [{"mail": address, address: 2**53 - 1}], "size": 1e21, "note": "at\n93.184.216.34"}
        return {"id": address, **labels, "meta": kept, "text": "A letter.", "score": 1, **fields}

    project.write("data/a.jsonl", [record("ann"), record("bob"), record("cy", score=0), record("di", text=None)])
    filters = [{"use": "field", "field": "score", "min": 1}, "pii"]
    corpus = project.build(filters=filters, keep="meta", on_error="drop")
    assert [row["reason"] for row in corpus.ledger] == ["duplicate", "field", "malformed"]
    assert [word for word in ("harbour", "93.184") if word in str(corpus.rows + corpus.ledger)] == []
    kept = {"people": [{"mail": MASK, MASK: 2**53 - 1}], "size": 1e21, "note": "at\n192.0.2.1"}
    assert (corpus.rows[0]["title"], json.loads(corpus.rows[0]["metadata"])) == (f"From {MASK}", {"meta": kept})
    assert len({row["id"] for row in corpus.rows + corpus.ledger}) == 4
    assert project.passes_both_audits()


def test_a_path_that_holds_an_address_is_hidden_and_can_still_be_listed(project):
    for name in "ann@harbour.org.txt", "bob@harbour.org.txt", "notes.txt":
        project.write(f"data/{name}", f"A letter of {len(name)} {name[0]}.")
    project.write("removed.txt", "data:bob@harbour.org.txt")
    corpus = project.build("data", corpus={"exclude": "removed.txt"}, filters=["pii"])
    assert corpus.column("text") == ["A letter of 19 a.", "A letter of 9 n."]
    assert "harbour" not in str(corpus.rows + corpus.ledger) + project.run("show", "test", "--recipe").out
    assert project.passes_both_audits()


def test_an_old_edition_masks_as_it_did(project):
    missed = r'мира@причал.рф "mira k"@harbour.org mira&#64;harbour.org \n93.184.216.34'
    project.write("data/a.jsonl", [{"title": "ann@harbour.org", "text": f"W@x.data {missed}"}])
    (row,) = project.build(filters=["pii"], edition=2).rows
    assert (row["title"], row["text"]) == ("ann@harbour.org", f"{MASK} {missed}")
