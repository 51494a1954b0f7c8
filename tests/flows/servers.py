"""A test's view of a Prefect server, and a Dask cluster of its own."""

import json
import shlex
from datetime import UTC, datetime

import httpx

from tests.docs.pages import example
from tests.servers import free_port, program, running, wait_until

OVER = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Api:
    def __init__(self, url, home):
        self.url = url
        self.env = {"PREFECT_API_URL": url, "PREFECT_HOME": str(home)}

    def ask(self, method, path, body=None):
        def attempt():
            response = httpx.request(method, f"{self.url}/{path}", json=body, timeout=60)
            return response.status_code != 503 and response  # its way to say that SQLite is busy

        response = wait_until(attempt, "Prefect's API").raise_for_status()
        return response.json() if response.content else None

    def find(self, kind, **filters):
        return self.ask("POST", f"{kind}/filter", filters)

    def of_run(self, kind, run):
        return self.find(kind, flow_runs={"id": {"any_": [run["id"]]}})

    def last_run(self):
        return self.find("flow_runs", sort="START_TIME_DESC", flow_runs={"start_time": {"is_null_": False}})[0]

    def ended(self, run):
        def look():
            found = self.ask("GET", f"flow_runs/{run['id']}")
            return found["state_type"] in OVER and found

        return wait_until(look, "the flow run", 300)

    def run_now(self, deployment, **parameters):
        found = self.ask("GET", f"deployments/name/{deployment}")
        return self.ended(self.ask("POST", f"deployments/{found['id']}/create_flow_run", {"parameters": parameters}))

    def next_scheduled_run(self, name):
        """Bring a deployment's next run forward to now. Prefect's scheduler made it from the cron schedule."""
        deployment = {"id": {"any_": [self.ask("GET", f"deployments/name/{name}")["id"]]}}
        due = {"state": {"type": {"any_": ["SCHEDULED"]}}}
        run, *_ = wait_until(lambda: self.find("flow_runs", deployments=deployment, flow_runs=due), "the scheduler")
        assert run["auto_scheduled"]
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        self.ask("POST", f"flow_runs/{run['id']}/set_state", {"state": state, "force": True})
        return run

    def save_secret(self, name, value):
        kind = self.ask("GET", "block_types/slug/secret")["id"]
        schema = self.find("block_schemas", block_schemas={"block_type_id": {"any_": [kind]}})[0]["id"]
        document = {"name": name, "data": {"value": value}, "block_type_id": kind, "block_schema_id": schema}
        self.ask("POST", "block_documents/", document)

    def everything(self):
        """All that the server would show to someone who may not read blocks."""
        kinds = "flow_runs", "task_runs", "logs", "artifacts", "deployments"
        pages = (self.find(kind, offset=offset) for kind in kinds for offset in range(0, 2000, 200))
        return json.dumps(list(pages))


class Cluster:
    """A Dask scheduler, and workers that each have a folder of their own and no nanny to restart them.

    The commands are the manual's, on loopback and with one worker a machine.
    """

    def __init__(self, stack, folder):
        self._stack, self._folder, port = stack, folder, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.workers = []
        block = example("docs/how-to/run-on-a-cluster.md", "dask scheduler")
        block = block.replace("tcp://scheduler:8786", self.address).replace("--nworkers 8", "--nworkers 1")
        scheduler, self._worker, self._build = (shlex.split(line, comments=True)[1:] for line in block.splitlines())
        self.scheduler = self._run("scheduler", [*scheduler, "--port", str(port)], "Scheduler at")

    def build(self, recipe):
        """The arguments of `veritok` that build a recipe here."""
        return [recipe if word == "crawl.toml" else word for word in self._build]

    def add_worker(self, **env):
        name = f"worker-{len(self.workers)}"
        self.workers.append(self._run(name, [*self._worker, "--no-nanny"], "Registered", env))

    def _run(self, name, arguments, ready, env=None):
        folder = self._folder / name
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = {"TMPDIR": str(folder), "PREFECT_HOME": str(folder), **(env or {})}
        process = self._stack.enter_context(running([program("dask"), *arguments, *loopback], folder, env))
        wait_until(lambda: ready in (folder / "log").read_text(), name)
        return process
