"""Real servers for the tests, all on loopback: S3, static web servers, a mirror and Prefect."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from tests.web_servers import CrawlServer, MirrorServer, Proxy, StaticServer

ACCESS_KEY = "veritok-test-key"
SECRET_KEY = "veritok-test-secret-7f3a9c"
BUCKET = "veritok"
MINIO_SETTINGS = {
    **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
    "MINIO_ROOT_USER": ACCESS_KEY,
    "MINIO_ROOT_PASSWORD": SECRET_KEY,
}


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="veritok-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    isolate(home)


def isolate(home):
    """Cut this process and its children off from the accounts, servers and caches of whoever runs it."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_", "DASK_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID=ACCESS_KEY,
        AWS_SECRET_ACCESS_KEY=SECRET_KEY,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=f"{home}/aws-config",
        AWS_SHARED_CREDENTIALS_FILE=f"{home}/aws-credentials",
        PREFECT_HOME=f"{home}/prefect",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        DO_NOT_TRACK="1",
        DASK_CONFIG=f"{home}/dask",
        VERITOK_CACHE=f"{home}/cache",
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    """A command from the environment that runs the tests, whether or not that is activated."""
    return str(Path(sys.executable).with_name(name))


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def running(command, folder, env=None, ready=None):
    """Run a server in `folder`, where its output goes to `log`, and end it and its children afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **(env or {})}, stdout=log, stderr=log, start_new_session=True
        )
    try:
        if ready:
            wait_until(lambda: process.poll() is not None or answers(ready), command[0], 240)
            assert process.poll() is None, (folder / "log").read_text()
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def no_waiting(monkeypatch):
    """Retry at once, unless a server asks for a pause."""
    monkeypatch.setattr("veritok._util.retry._FIRST_WAIT_SECONDS", 0)


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """A test that runs other tests may name a server of its own, which has `BUCKET` and takes the tests' keys."""
    given = os.environ.get("VERITOK_TEST_S3")
    with nullcontext(given) if given else s3_server(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@contextmanager
def s3_server(folder):
    """The address of MinIO if it is on PATH, or else of moto's server. It has one bucket, `BUCKET`."""
    import s3fs

    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    if shutil.which("minio"):
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "data"]
        ready = f"{endpoint}/minio/health/cluster"
    else:
        command, ready = [program("moto_server"), "-H", "127.0.0.1", "-p", str(port)], f"{endpoint}/moto-api/"
    with running(command, folder, MINIO_SETTINGS, ready):
        s3fs.S3FileSystem(endpoint_url=endpoint).call_s3("create_bucket", Bucket=BUCKET)
        yield endpoint


@pytest.fixture
def s3_store(s3_endpoint):
    """The URL of an empty store on S3. The keys are in the environment, so subprocesses can use it too."""
    return f"s3://{BUCKET}/{secrets.token_hex(8)}?endpoint={s3_endpoint}"


@pytest.fixture
def s3_proxy(s3_endpoint):
    """A server that can misbehave in front of S3. Its `store` is the URL of an empty store behind it."""
    proxy = Proxy(s3_endpoint)
    proxy.store = f"s3://{BUCKET}/{secrets.token_hex(8)}?endpoint={proxy.url}"
    yield proxy
    proxy.stop()


@pytest.fixture
def static_server():
    """Gives a function from a folder to a `StaticServer`, which records requests and can be told to fail."""
    with ExitStack() as stack:

        def start(folder):
            server = StaticServer(folder)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def serve_folder(static_server):
    """Gives a function from a folder to the URL of a web server that serves it and can't list."""
    return lambda folder: static_server(folder).url


@pytest.fixture
def mirror(tmp_path_factory):
    """An empty Wikimedia-layout mirror: see `MirrorServer.publish`, and give `mirror.url` to a recipe."""
    server = MirrorServer(tmp_path_factory.mktemp("mirror"))
    yield server
    server.stop()


@pytest.fixture
def crawl_mirror(tmp_path_factory):
    """An empty mirror of Common Crawl: see `CrawlServer.publish`, and give its `url` or its `root` to a recipe."""
    server = CrawlServer(tmp_path_factory.mktemp("crawl"))
    yield server
    server.stop()


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """The API URL of a real Prefect server. Pass it to subprocesses as PREFECT_API_URL."""
    folder, port = tmp_path_factory.mktemp("prefect"), free_port()
    api = f"http://127.0.0.1:{port}/api"
    command = [program("prefect"), "server", "start", "--host", "127.0.0.1", "--port", str(port), "--analytics-off"]
    settings = {
        "PREFECT_HOME": str(folder),
        "PREFECT_API_URL": api,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5",
    }
    with running(command, folder, settings, f"{api}/health"):
        yield api
