"""Tar files: their padding, and headers that would take far more than their size."""

import bz2
import gzip
import re
import tarfile

import pytest

from tests import support
from tests.veritok.formats.samples import tarred

NOTES = {f"{number:02}.md": support.prose(number, 200) for number in range(40)}
MEGABYTE = gzip.compress(b"a" * 2**20)


def header(type_, size):
    info = tarfile.TarInfo("header")
    info.type, info.size = type_, size
    return info.tobuf(tarfile.GNU_FORMAT)


def extended(type_, data):
    return header(type_, len(data)) + data + bytes(-len(data) % 512)


def record(key, value):
    rest = b" %b=%b\n" % (key, value)
    return b"%d%b" % (len(rest) + len(str(len(rest) + len(str(len(rest))))), rest)


def before_notes(*headers):
    data = b"".join(headers) + tarred(NOTES).rstrip(b"\0")
    return gzip.compress(data + bytes(-len(data) % 512 + 1024))


def huge(type_):
    return gzip.compress(header(type_, 900 * 2**20)) + MEGABYTE * 900 + gzip.compress(tarred(NOTES))


def endless_sparse_map():
    first = bytearray(header(tarfile.GNUTYPE_SPARSE, 0))
    first[482], first[148:156] = 1, b" " * 8
    first[148:156] = b"%06o\0 " % sum(first)
    return gzip.compress(first) + gzip.compress((b"%011o\0" % 1 * 42 + b"\1" * 8) * 2048) * 900


SPARSE = record(b"GNU.sparse.major", b"1") + record(b"GNU.sparse.minor", b"0")
COSTLY = {
    "a member that is passed over": (
        lambda: bz2.compress(header(b"0", 2**37)) + bz2.compress(bytes(2**24)) * 2**13 + bz2.compress(tarred(NOTES)),
        "unpacks to more than the limit",
    ),
    "name": (lambda: huge(b"L"), "over the limit of 1 MiB"),
    "link": (lambda: huge(b"K"), "over the limit of 1 MiB"),
    "pax": (lambda: huge(b"x"), "over the limit of 1 MiB"),
    "global": (lambda: huge(b"g"), "over the limit of 1 MiB"),
    "long chain": (lambda: before_notes(extended(b"L", b"a") * 5000), "limit of 16 headers"),
    "heavy chain": (lambda: before_notes(extended(b"K", b"a" * 2**19) * 9), "over the limit of 1 MiB"),
    "sparse": (endless_sparse_map, "over the limit of 1 MiB"),
    "pax sparse": (
        lambda: gzip.compress(extended(b"x", SPARSE) + header(b"0", 2**30) + b"999999999\n" + b"1\n" * 2**21),
        "over the limit of 1 MiB",
    ),
    "global keys": (
        lambda: before_notes(extended(b"g", b"".join(record(b"k%d" % n, b"v") for n in range(5000)))),
        "limit of 100 keys",
    ),
    "digits": (lambda: before_notes(extended(b"x", record(b"comment", b"1" * 10**6))), "over 255 digits"),
    "overlapping": (lambda: before_notes(extended(b"x", b"2 " * 400_000 + b"a=b\n")), "doesn't have the length"),
}


@pytest.mark.parametrize("kind", COSTLY)
@pytest.mark.slow
def test_a_costly_archive_gets_a_quick_refusal(tmp_path, kind):
    make, message = COSTLY[kind]
    path = support.write(tmp_path / "notes.tar.gz", make())
    outcome = support.run_capped("build", path, "--store", tmp_path / "store", "--workers", "1")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_a_trusted_file_may_have_larger_headers(corpora, monkeypatch):
    monkeypatch.setenv("VERITOK_MAX_UNPACKED", "4GiB")
    assert len(corpora.build(before_notes(extended(b"x", record(b"comment", b"a" * 2**21)))).rows) == len(NOTES)


@pytest.mark.parametrize("format_", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_long_name_is_read(corpora, format_):
    info = tarfile.TarInfo("é/" * 300 + "a.md")
    info.size, info.pax_headers = 5, {"SCHILY.xattr.user.note": "a=b\n12 c"}
    data = info.tobuf(format_, "utf-8") + b"Text.".ljust(1536, b"\0")
    assert corpora.build(data).column("title") == [info.name]


@pytest.mark.parametrize("record_bytes", [512, 4096, 5120, 10240, 64512, 2**16, 2**20])
def test_the_padding_of_any_usual_record_is_no_damage(corpora, record_bytes):
    data = tarred(NOTES).rstrip(b"\0") + bytes(1024)
    data += bytes(-len(data) % record_bytes)
    assert len(corpora.build(data).rows) == len(NOTES)


def test_zeros_may_follow_a_compressed_tar_file_as_on_a_tape(corpora):
    assert len(corpora.build(tarred(NOTES, "w:gz") + bytes(9000)).rows) == len(NOTES)


def test_members_that_became_zeros_are_not_taken_for_padding(corpora):
    data = tarred(NOTES)
    at = data.index(b"20.md")
    assert f"from byte {at:,} on it has more null bytes" in corpora.refusal(data[:at].ljust(len(data), b"\0"))


def small_tar(count, record_bytes):
    data = tarred({f"{number}.txt": f"Note {number}." for number in range(count)})[: count * 1024] + bytes(1024)
    return data + bytes(-len(data) % record_bytes)


@pytest.mark.parametrize("at", [4096 + 3, 4096 + 140, 4096 + 512, 4096 + 515])
def test_zeros_that_start_inside_a_member_of_a_small_archive_are_damage(corpora, at):
    assert re.search("corrupt|cut short|null bytes", corpora.refusal(small_tar(8, 10240)[:at].ljust(10240, b"\0")))


def test_an_archive_that_fills_no_record_has_no_padding(corpora):
    data = small_tar(8, 512)
    assert "more null bytes than pad" in corpora.refusal(data[:4096].ljust(len(data), b"\0"))


def test_zeros_from_a_header_of_the_last_record_on_cannot_be_told():
    assert small_tar(8, 10240)[:5120].ljust(10240, b"\0") == small_tar(5, 10240)
