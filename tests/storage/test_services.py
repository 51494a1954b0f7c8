"""Stores on services that differ from S3, and on a disk that is full."""

import shlex
import subprocess
import sys

import pytest

from tests import builds, support
from veritok.storage.store import Store

pytestmark = pytest.mark.usefixtures("no_waiting")


def rewrite(proxy, change):
    """Let `change(request)` answer in S3's place, if it returns anything."""
    respond = proxy.respond
    proxy.respond = lambda request, body: change(request) or respond(request, body)


@pytest.mark.parametrize(("answer", "verb"), [((200, {}, b""), "ignores"), ((501, {}, b""), "refuses")])
def test_a_service_without_conditional_writes_is_refused_before_any_work(s3_proxy, answer, verb):
    rewrite(s3_proxy, lambda request: answer if "If-None-Match" in request.headers else None)
    outcome = support.run("build", "demo", "--workers", 1, "--store", s3_proxy.store)
    assert (outcome.code, f"{verb} conditional writes" in outcome.err) == (2, True)
    assert all("/leases/probe-" in request.path for request in s3_proxy.requests if request.method == "PUT")


def test_a_service_without_botocores_checksums_holds_a_store(s3_proxy):
    def refuse_checksums(request):
        return (403, {}, b"") if any("checksum" in name.lower() for name in request.headers) else None

    rewrite(s3_proxy, refuse_checksums)
    assert support.run("build", "demo", "--workers", 1, "--store", s3_proxy.store).code == 0
    assert support.run("verify", "demo", "--store", s3_proxy.store).code == 0


def test_the_sweep_reads_every_page_of_abandoned_uploads(s3_proxy):
    backend = Store.open(s3_proxy.store).backend
    folder = s3_proxy.store.split("/")[3].partition("?")[0]

    def list_one_a_page(request):
        if request.method == "DELETE":
            return 204, {}, b""
        number = 3 if "upload-id-marker=2" in request.path else 2 if "upload-id-marker=1" in request.path else 1
        key = f"{folder}/objects/{number}"
        page = (
            f"<ListMultipartUploadsResult><IsTruncated>{str(number < 3).lower()}</IsTruncated>"
            f"<NextKeyMarker>{key}</NextKeyMarker><NextUploadIdMarker>{number}</NextUploadIdMarker>"
            f"<Upload><Key>{key}</Key><UploadId>{number}</UploadId><Initiated>2020-01-01T00:00:00Z</Initiated></Upload>"
            "</ListMultipartUploadsResult>"
        )
        return 200, {}, page.encode()

    rewrite(s3_proxy, list_one_a_page)
    backend.sweep(before=2e9)
    assert [request.path[-1] for request in s3_proxy.requests if request.method == "DELETE"] == ["1", "2", "3"]


def test_a_dry_run_of_gc_writes_nothing(s3_proxy):
    builds.build("demo", s3_proxy.store)
    s3_proxy.requests.clear()
    assert support.run("gc", "--store", s3_proxy.store).code == 0
    assert {request.method for request in s3_proxy.requests} <= {"GET", "HEAD"}


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_full_disk_can_be_freed(tmp_path, has_cache):
    if subprocess.run("unshare -rm mount -t tmpfs none /mnt", shell=True, capture_output=True).returncode:
        pytest.skip("this system doesn't let a test mount a small disk of its own")
    builds.build("demo", tmp_path / "store")
    (tmp_path / "disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=4m none disk
        cp -r store disk
        export VERITOK_STORE=disk/store
        {"" if has_cache else "rm -r disk/store/cache"}
        on_a_full_disk() {{
            head -c 5M /dev/zero >> disk/fill 2>/dev/null || {shlex.quote(sys.executable)} -m veritok "$@"
        }}
        on_a_full_disk ref rm demo
        on_a_full_disk gc --yes
        find disk/store/objects -type f | wc -l
    """
    done = subprocess.run(["unshare", "-rm", "sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["0"]), done.stderr
