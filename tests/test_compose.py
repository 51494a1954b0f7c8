"""compose.yaml is valid, and the S3 server that it names keeps the storage contract when started as it says."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import s3fs

from tests import builds
from tests.servers import ACCESS_KEY, BUCKET, SECRET_KEY, free_port, running
from veritok import verify
from veritok.errors import ForbiddenError

ROOT = Path(__file__).parent.parent
CONTRACT = [f"tests/storage/test_{name}.py" for name in ("backends", "leases", "refs", "services", "store")]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("weed") and shutil.which("docker-compose")), reason=".ci/run installs these"),
]


@pytest.fixture(scope="module")
def services():
    command = ["docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "S3_SECRET": SECRET_KEY}))["services"]


@contextmanager
def seaweedfs(service, folder, ports):
    """The service's own arguments and health check. Later arguments move it to a folder, and to loopback's ports."""
    moved = [f"-dir={folder}", "-s3.ip.bind=127.0.0.1", *(f"-{name}={port}" for name, port in ports.items())]
    keys = service["environment"] | {"AWS_ACCESS_KEY_ID": ACCESS_KEY}
    health = service["healthcheck"]["test"][-1].replace(":8333/", f":{ports['s3.port']}/")
    try:
        with running(["weed", *service["command"], *moved], folder, keys, health):
            yield health.rpartition("/")[0]
    finally:
        for port in ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()


def free_ports():
    return {
        f"{part}.{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")
    }


def make_bucket(endpoint):
    """As the service `setup` does, on each start."""
    s3fs.S3FileSystem(endpoint_url=endpoint, skip_instance_cache=True).makedirs(BUCKET, exist_ok=True)


def test_the_image_is_the_tested_release_and_the_other_services_find_it(services):
    version = subprocess.run(["weed", "version"], capture_output=True, text=True).stdout.split()[2]
    assert services["s3"]["image"] == f"chrislusf/seaweedfs:{version}"
    ours = services["worker"]["environment"]
    assert services["s3"]["environment"].items() <= ours.items()
    assert ours["VERITOK_STORE"].endswith("?endpoint=http://s3:8333")
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_server_keeps_the_storage_contract(services, tmp_path):
    with seaweedfs(services["s3"], tmp_path / "s3", free_ports()) as endpoint:
        make_bucket(endpoint)
        command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", "--basetemp", tmp_path / "tests", *CONTRACT]
        env = {**os.environ, "VERITOK_TEST_S3": endpoint}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        assert s3fs.S3FileSystem(endpoint_url=endpoint).ls(BUCKET), "the tests ran against another server"


def test_a_build_outlasts_a_restart_and_is_shut_to_those_without_the_keys(services, tmp_path):
    ports = free_ports()
    with seaweedfs(services["s3"], tmp_path, ports) as endpoint:
        make_bucket(endpoint)
        built = builds.build("demo", store := f"s3://{BUCKET}/store?endpoint={endpoint}")
    with seaweedfs(services["s3"], tmp_path, ports):
        make_bucket(endpoint)
        assert verify("demo", store).digest == built.dataset
        with pytest.raises(ForbiddenError):
            verify("demo", f"{store}&anonymous=true")
