"""Running `taint-auditor watch`, and asking it and its folder."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support.run import COMMAND, ROOT, cli
from tools.processes import free_port, wait_for


class Watch:
    def __init__(self, command, folder="out", port=None, env=None, cwd=None):
        self.folder, self.port = Path(folder), port or free_port()
        self.log = Path(f"watch-{self.port}-{time.monotonic()}.log")
        listen = [] if port else [f"--listen=127.0.0.1:{self.port}"]
        with self.log.open("wb") as log:
            env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
            self.process = subprocess.Popen([*command, *listen], stderr=log, env=env, cwd=cwd)

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with requests.Session() as session, suppress(requests.ConnectionError):
            session.trust_env = False
            return session.get(f"http://127.0.0.1:{self.port}{path}", timeout=30)
        return None

    def metric(self, name):
        """The sum of the samples that start so."""
        lines = self.get("/metrics").text.splitlines()
        own = (line for line in lines if line.startswith(f"taint_auditor_{name}"))
        return sum(float(line.rpartition(" ")[2]) for line in own)

    def until(self, check, what):
        try:
            return wait_for(check, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log.read_text()}") from None

    def ready(self):
        self.until(lambda: self.get("/readyz"), "the watch to be ready")
        return self

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def verdict_becomes(self, verdict):
        self.until(lambda: self.report()["pools"][0]["verdict"] == verdict, verdict)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(90) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def watches():
    """Gives a function that starts one. None outlives the test."""
    started = []

    def start(kubeconfig, *flags, folder="out", command=None, **options):
        own = [f"--kubeconfig={kubeconfig}", "--cluster-name=prod", f"--output-dir={folder}"]
        started.append(Watch(command or [*COMMAND, "watch", *own, *flags], folder, **options))
        return started[-1]

    try:
        yield start
    finally:
        for watch in started:
            watch.kill()


def period_of(*arguments, code=None):
    return json.loads(cli("history", *(arguments or ["out"]), "--format=json", code=code).stdout)


def visitors(period):
    episodes = (
        e for e in period["episodes"] if (e["rule"], e["status"]) == ("unauthorized-pod", "open")
    )
    return {visit["name"] for episode in episodes for visit in episode["objects"]}
