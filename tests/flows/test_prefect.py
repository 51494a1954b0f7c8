"""Builds as flow runs on a real Prefect server, by hand, by `serve` and by a deployment on a Dask cluster."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from distributed import Client

import veritok
from tests import builds, processes, support
from tests.docs.pages import example
from tests.flows.servers import Api, Cluster
from tests.processes import finish, result_of, start
from tests.servers import ACCESS_KEY, SECRET_KEY, free_port, program, running, wait_until
from tests.web_servers import Proxy
from veritok.storage import refs
from veritok.storage.manifests import read_manifest
from veritok.storage.runs import read_runs
from veritok.storage.signing import keygen
from veritok.storage.store import Store

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
SCHEDULE = "docs/how-to/run-on-a-schedule.md"


@pytest.fixture
def api(prefect_api, tmp_path):
    return Api(prefect_api, tmp_path / "prefect-home")


@pytest.fixture
def recipe(mirror, tmp_path):
    processes.publish_month(mirror)
    return support.write(tmp_path / "monthly.toml", processes.monthly_recipe(mirror))


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path / "dask")


def files_of(url):
    backend = Store.open(url).backend
    folders = "objects", "refs", "runs", "cache", "signatures"
    return b"".join(backend.read(file.key) for folder in folders for file in backend.list(folder))


def test_a_flow_run_gives_the_digest_of_the_pool_and_shows_its_work(api, recipe, mirror, tmp_path):
    local = builds.build(recipe, tmp_path / "local")
    recipe.write_text(recipe.read_text().replace(mirror.url, mirror.url.replace("://", "://me:hunter2@")))
    outcome = finish(start("build", recipe, "--store", tmp_path / "flow", "--workers", 2, "--json", env=api.env))
    assert outcome.json["dataset"] == local.dataset
    assert read_runs(Store.open(tmp_path / "flow"), local.dataset)[0].runner == "prefect+pool"

    run = api.last_run()
    assert (run["name"], run["state_type"], run["id"] in outcome.err) == ("monthly", "COMPLETED", True)
    assert run["parameters"]["recipe"]["source"][0]["mirror"] == mirror.url

    def all_recorded():
        tasks = [task for task in api.of_run("task_runs", run) if task["state_type"] == "COMPLETED"]
        return len(tasks) == outcome.json["steps"]["run"] + 3 and tasks  # two manifests, and the ref

    tasks = wait_until(all_recorded, "a task run for each step")
    names = {task["name"] for task in tasks}
    assert {"write_corpus", "train bpe", "tokenize shard 0", "publish"} < names
    steps = {task["id"]: task["name"].split()[0] for task in tasks}
    edges = {
        (steps[parent["id"]], steps[task["id"]]) for task in tasks for parent in task["task_inputs"].get("wait_for", ())
    }
    chain = """download_file extract screen_units mark_duplicates pack_corpus write_corpus
        train tokenize write_dataset publish"""
    assert set(pairwise(chain.split())) <= edges
    assert [set(task["tags"]) for task in tasks if task["name"] == "train bpe"] == [{"veritok", "train"}]
    assert "extract testwiki-20240701-pages-articles-multistream1.xml-p1000p1999.bz2 from byte 0" in names
    artifacts = api.of_run("artifacts", run)
    assert [artifact["data"] for artifact in artifacts if artifact["type"] == "progress"] == [100] * 6
    [summary] = [artifact["data"] for artifact in artifacts if artifact["type"] == "markdown"]
    assert all(text in summary for text in (local.dataset, local.roots["chain"], f"| documents | {local.documents} |"))
    assert "hunter2" not in api.everything() + outcome.err + files_of(tmp_path / "flow").decode("latin-1")


def test_only_a_steps_first_jobs_are_task_runs_unless_a_limit_on_its_tag_must_hold(api, recipe, tmp_path):
    code = (
        "import veritok._cli, veritok.flows.orchestration.task_runs as runs; runs.MAX_TASK_RUNS = 1; "
        "raise SystemExit(veritok._cli.main())"
    )
    command = [sys.executable, "-c", code, "build", recipe, "--store", tmp_path / "flow", "--workers", "2", "--json"]
    limit = api.ask("POST", "concurrency_limits/", {"tag": "extract", "concurrency_limit": 1})
    try:
        stages = json.loads(subprocess.check_output(command, env=os.environ | api.env))["stages"]
    finally:
        api.ask("DELETE", f"concurrency_limits/{limit['id']}")

    def all_recorded():
        tasks = [task for task in api.of_run("task_runs", api.last_run()) if task["state_type"] == "COMPLETED"]
        limited = [task for task in tasks if set(task["tags"]) == {"veritok", "extract"}]
        return len(limited) == stages["extract"]["run"] and limited

    spans = sorted((task["start_time"], task["end_time"]) for task in wait_until(all_recorded, "the stage's task runs"))
    assert len(spans) > 1
    assert all(ended <= started for (_, ended), (started, _) in pairwise(spans))
    downloads = [task for task in api.of_run("task_runs", api.last_run()) if task["name"].startswith("download_file")]
    assert (len(downloads), stages["download"]["run"] > 1) == (1, True)


def test_a_recipe_comes_by_url_and_a_unit_is_retried_when_the_store_was_down(api, mirror, s3_proxy, tmp_path):
    dump = support.write(tmp_path / "dump.xml", support.export(support.pages(5)))
    support.write(mirror.root / "by-url.toml", f"[source]\nfiles = ['{dump}']")
    s3_proxy.fail("cache/", method="PUT", status=503)
    call = f"build({mirror.url + '/by-url.toml'!r}, {s3_proxy.store!r}, workers=1)"
    command = [sys.executable, "-c", f"from veritok.flows.orchestration.deployed import build; {call}"]
    with running(command, tmp_path / "run", {**api.env, "VERITOK_RETRIES": "0"}) as process:
        assert process.wait() == 0, (tmp_path / "run/log").read_text()
    assert refs.names(Store.open(s3_proxy.store)) == ["by-url"]
    run = api.last_run()
    wait_until(lambda: [task for task in api.of_run("task_runs", run) if task["run_count"] == 2], "the second attempt")


def test_the_stages_in_a_users_flow_give_the_digest_of_a_build(api, tmp_path):
    script = example("docs/how-to/use-the-stages.md", "@flow") + 'publish(tokenize("mine", "mine"), "by-ref")'
    with running([sys.executable, "-c", script], tmp_path / "run", api.env) as process:
        assert process.wait() == 0, (tmp_path / "run/log").read_text()
    store, local = Store.open(tmp_path / "run/veritok-store"), tmp_path / "local"
    mine, by_ref = (refs.resolve(store, name) for name in ("mine", "by-ref"))
    built = [builds.build("demo", local, overrides={"tokenizer.pre_tokenizer": name}) for name in ("gpt2", "llama3")]
    [chosen] = [one for one in built if one.dataset == mine]
    assert by_ref == builds.build("demo", local, overrides={"tokenizer.from": chosen.tokenizer}).dataset
    assert {"veritok-preprocess", "veritok-train", "veritok-publish"} < {flow["name"] for flow in api.find("flows")}


def test_the_publish_stage_signs_only_what_verifies(api, recipe, tmp_path):
    store, keys = tmp_path / "store", veritok.keygen(tmp_path / "key")
    honest = builds.build(recipe, store).dataset
    manifest = read_manifest(Store.open(store), honest)
    forged = Store.open(store).put_record(manifest.model_copy(update={"token_count": manifest.token_count + 1}))
    script = "import sys, veritok.flows as flows; flows.publish(sys.argv[1], 'mine', sys.argv[2], key=sys.argv[3])"
    for digest, code in (forged, 1), (honest, 0):
        command = [sys.executable, "-c", script, digest, str(store), str(keys.private_key)]
        with running(command, tmp_path / f"run-{code}", api.env) as process:
            assert (process.wait(), (store / "signatures").exists()) == (code, not code)
    assert veritok.verify("mine", store, key=keys.public_key).digest == honest


def test_gc_is_a_flow_run_and_goes_on_without_a_server_that_is_down(api, recipe, tmp_path):
    builds.build(recipe, tmp_path / "store")
    arguments = "gc", "--store", tmp_path / "store", "--json"
    found = result_of(start(*arguments, env=api.env))
    assert api.ask("GET", f"flows/{api.last_run()['flow_id']}")["name"] == "veritok-gc"
    assert result_of(start(*arguments, env={"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"})) == found


def test_bad_input_fails_the_flow_run_with_one_line(api, tmp_path):
    dump = support.write(tmp_path / "cut.xml", support.export(support.pages(5))[:-200])
    outcome = finish(start("build", dump, "--store", tmp_path / "store", "--workers", 1, env=api.env))
    run = api.last_run()
    assert (outcome.code, "Traceback" in outcome.err, run["state_type"]) == (2, False, "FAILED")
    assert outcome.err.splitlines()[-1].removeprefix("error: ") in run["state"]["message"]


def test_a_prefect_server_that_is_down_is_named_and_can_be_left_out(recipe, tmp_path):
    arguments = "build", recipe, "--store", tmp_path / "store", "--workers", 1
    env = {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}
    outcome = finish(start(*arguments, env=env))
    assert (outcome.code, "--no-prefect" in outcome.err) == (3, True)
    without = finish(start(*arguments, "--no-prefect", env={**env, "PYTHONPROFILEIMPORTTIME": "1"}))
    assert (without.code, "| prefect" in without.err) == (0, False)


@pytest.mark.parametrize(("command", "status"), [("build", 500), ("serve", 401)])
def test_a_prefect_server_that_refuses_is_named_without_its_password(api, recipe, tmp_path, command, status):
    proxy = Proxy(api.url)
    proxy.fail("/flows/", status=status, times=float("inf"))
    env = {**api.env, "PREFECT_API_URL": proxy.url.replace("://", "://me:hunter2@") + "/api"}
    outcome = finish(start(command, recipe, "--store", tmp_path / "store", "--workers", 1, env=env))
    proxy.stop()
    assert (outcome.code, f"answered {status}" in outcome.err, "hunter2" in outcome.err) == (3, True, False)


def test_a_lost_dask_scheduler_is_reported_in_one_line(cluster, mirror, recipe, tmp_path):
    cluster.add_worker()
    mirror.delay = 0.5
    build = start(
        "build", recipe, "--store", tmp_path / "store", "--dask", cluster.address, env={"VERITOK_TIMEOUT": "2"}
    )
    wait_until(lambda: mirror.requests, "the build to start")
    cluster.scheduler.kill()
    outcome = finish(build)
    assert (outcome.code, "lost the Dask cluster" in outcome.err, "Traceback" in outcome.err) == (3, True, False)


def test_dask_needs_no_prefect_server_and_refuses_a_worker_with_other_versions(cluster, recipe, s3_store, tmp_path):
    cluster.add_worker()
    result = result_of(start(*cluster.build(recipe), "--store", s3_store, "--json"))  # as in run-on-a-cluster.md
    assert result["dataset"] == builds.build(recipe, tmp_path / "local").dataset
    with Client(cluster.address, set_as_default=False) as client:
        is_profiled = client.run(lambda dask_worker: dask_worker.periodic_callbacks["profile"].is_running())
    assert list(is_profiled.values()) == [sys.version_info >= (3, 12)]  # on 3.11 it can deadlock the worker
    support.write(tmp_path / "other/tokenizers-0.1.dist-info/METADATA", "Name: tokenizers\nVersion: 0.1\n")
    cluster.add_worker(PYTHONPATH=str(tmp_path / "other"))
    cluster.workers[0].kill()
    outcome = finish(start("build", recipe, "--store", s3_store, "--dask", cluster.address, "--limit", 50))
    assert (outcome.code, "tokenizers is 0.1 there" in outcome.err) == (2, True)


def test_a_full_audit_is_a_flow_run_unless_the_server_is_down(api, tmp_path):
    built = builds.build("demo", tmp_path / "store")
    command = "audit", "demo", "--all", "--workers", 1, "--store", tmp_path / "store"
    assert finish(start(*command, env=api.env)).code == 0
    run = api.last_run()
    assert (run["parameters"]["digest"], run["state_type"]) == (built.dataset, "COMPLETED")
    wait_until(lambda: "train bpe" in {task["name"] for task in api.of_run("task_runs", run)}, "the task runs")
    outcome = finish(start(*command, env=api.env | {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}))
    assert (outcome.code, "going on without it" in outcome.err) == (0, True)


def test_serve_waits_for_a_server_that_is_starting(api, recipe, tmp_path):
    proxy = Proxy(api.url)
    proxy.fail("health", status=500, times=2)
    command = [sys.executable, "-m", "veritok", "serve", str(recipe), "--name", "early", "--cron", "0 0 29 2 *"]
    log = tmp_path / "serve/log"
    with running(command, log.parent, {**api.env, "PREFECT_API_URL": f"{proxy.url}/api"}) as process:
        wait_until(lambda: process.poll() is not None or "Serving" in log.read_text(), "serve")
    proxy.stop()
    assert re.search(r"waiting up to .*\nServing", log.read_text())


def test_serve_refreshes_on_one_machine(api, recipe, tmp_path):
    command = [sys.executable, "-m", "veritok", "serve", str(recipe), "--cron", "0 0 29 2 *", "--keep", "2"]
    with running([*command, "--workers", "1"], tmp_path / "serve", {**api.env, "PREFECT_RUNNER_POLL_FREQUENCY": "1"}):
        named = {"deployments": {"name": {"any_": ["monthly"]}}}
        wait_until(lambda: len(api.find("deployments", **named)) == 3, "the deployments")
        deployment = api.ask("GET", "deployments/name/veritok-refresh/monthly")
        assert deployment["schedules"][0]["schedule"]["cron"] == "0 0 29 2 *"
        assert api.run_now("veritok-refresh/monthly")["state_type"] == "COMPLETED"
    built = refs.resolve(Store.open(tmp_path / "serve/veritok-store"), "monthly")
    assert built == builds.build(recipe, tmp_path / "local").dataset


@pytest.mark.timeout(900)
def test_a_schedule_runs_one_at_a_time_and_outlives_a_reboot(mirror, recipe, tmp_path):
    port, name = free_port(), "veritok-refresh/monthly"
    block = example(SCHEDULE, "veritok serve").replace("4200", str(port)).replace("0 6 * * *", "0 0 29 2 *")
    server, export, serve = map(shlex.split, block.replace("monthly.toml", str(recipe)).replace(" &", "").splitlines())
    api = Api(export[1].removeprefix("PREFECT_API_URL="), tmp_path / "home")
    server = [program(server[0]), *server[1:], "--host", "127.0.0.1", "--port", str(port), "--analytics-off"]
    serve = [sys.executable, "-m", *serve, "--workers", "1"]
    env = api.env | {
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "VERITOK_TIMEOUT": "600",
    }

    @contextmanager
    def machine():
        with running(server, tmp_path / "server", env, f"{api.url}/health"), running(serve, tmp_path / "serve", env):
            yield wait_until(lambda: api.find("deployments", flows={"name": {"any_": ["veritok-refresh"]}}), "serve")[0]

    mirror.fail(".xml", stall_after=10, times=float("inf"))
    with machine() as deployment:
        api.ask("POST", f"deployments/{deployment['id']}/create_flow_run", {})
        wait_until(lambda: mirror.gets(".xml"), "the first run")
        second = api.run_now(name)
        assert (second["state_type"], "is still going" in second["state"]["message"]) == ("CANCELLED", True)
    mirror.faults.clear()
    with machine():
        assert api.run_now(name)["state_type"] == "COMPLETED"


@pytest.mark.timeout(900)
def test_a_scheduled_build_on_a_cluster_outlives_a_worker(api, cluster, mirror, recipe, s3_store, tmp_path):
    store, local = Store.open(s3_store), builds.build(recipe, tmp_path / "local")
    pair = keygen(tmp_path / "key")
    secret_key = pair.private_key.read_text()
    api.save_secret("s3", json.dumps({"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}))
    api.save_secret("signing", secret_key)
    *deploying, worker = example(SCHEDULE, "work-pool create").replace("DASK=", f"DASK={cluster.address}").splitlines()
    deploy(api, tmp_path / "author", "\n".join(deploying), recipe, s3_store)
    for _ in range(2):
        cluster.add_worker()

    # The worker's own keys are wrong: the right ones come from the block.
    env = {**api.env, "AWS_SECRET_ACCESS_KEY": "not-the-secret", "PREFECT_WORKER_QUERY_SECONDS": "1"}
    with running([program("prefect"), *worker.split()[1:]], tmp_path / "worker", env):
        run = api.next_scheduled_run("veritok-refresh/daily")
        wait_until(lambda: len(list(store.backend.list("cache"))) >= 8, "the build to be under way", 300)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert refs.head(store, "monthly") is None
        assert api.ended(run)["state_type"] == "COMPLETED", (tmp_path / "worker/log").read_text()
        assert [entry.target for entry in refs.history(store, "monthly")] == [local.dataset]
        assert read_runs(store, local.dataset)[0].runner == "prefect+dask"
        assert "train bpe" in {task["name"] for task in api.of_run("task_runs", run)}

        before = files_of(s3_store)
        assert api.run_now("veritok-refresh/daily")["state_type"] == "COMPLETED"
        assert files_of(s3_store) == before

        processes.publish_month(mirror, "20240801", 330)
        assert api.run_now("veritok-refresh/daily")["state_type"] == "COMPLETED"
        newer = builds.build(recipe, tmp_path / "local")
        assert [entry.target for entry in refs.history(store, "monthly")] == [local.dataset, newer.dataset]

        assert api.run_now("veritok-gc/weekly", keep=1)["state_type"] == "COMPLETED"
        assert not store.has(local.dataset)

    assert support.run("verify", "monthly", "--key", pair.public_key, "--store", s3_store).code == 0
    shown = api.everything() + files_of(s3_store).decode("latin-1")
    shown += "".join(log.read_text() for log in tmp_path.rglob("log"))
    assert not [secret for secret in (ACCESS_KEY, SECRET_KEY, secret_key.splitlines()[1]) if secret in shown]


def deploy(api, folder, commands, recipe, store):
    """Deploy the repository's prefect.yaml with its blocks turned on, from a folder that is gone afterwards."""
    text = (REPOSITORY / "prefect.yaml").read_text()
    text = text.replace("# credentials: secret/veritok-s3", "credentials: secret/s3")
    support.write(folder / "prefect.yaml", text.replace("# key: secret/veritok-signing-key", "key: secret/signing"))
    shutil.copy(recipe, folder)
    path = os.pathsep.join([str(Path(program("prefect")).parent), os.environ["PATH"]])
    with running(["bash", "-ec", commands], folder, {**api.env, "PATH": path, "VERITOK_STORE": store}) as shell:
        assert shell.wait() == 0, (folder / "log").read_text()
    shutil.rmtree(folder)
