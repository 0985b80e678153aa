"""A scratch folder with copies of the files that were checked, and the programs that run in it.

A renderer never sees the repository. A copy is named by its content, so equal work is done once.
"""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.util.errors import IncompleteError

T = TypeVar("T")
SECONDS, MEMORY, OUTPUT = 120, 2 * 2**30, 256 * 2**20  # for each run of a program
_HOW_TO_GET = {
    "kustomize": "it needs `kustomize` or `kubectl` on PATH: see https://kubectl.docs.kubernetes.io",
    "helm": "it needs `helm` 3.16 or newer on PATH: see https://helm.sh/docs/intro/install",
    "git": "it needs `git` on PATH",
}
_OUT_OF_MEMORY = re.compile("out of memory|cannot allocate memory|pthread_create failed")
_KEPT_VARIABLES = ("PATH", "HOME")  # a version manager's shim needs them


class Failed(NotRendered):
    """A program's own words, which may quote its input."""


@cache
def _command(program: str, _path: str | None) -> tuple[str, ...]:
    if found := shutil.which(program):
        return (found, "build") if program == "kustomize" else (found,)
    if program == "kustomize" and (found := shutil.which("kubectl")):
        return found, "kustomize"
    raise NotRendered(_HOW_TO_GET[program])


class Stage:
    def __init__(self) -> None:
        self.sources: dict[str, File] = {}  # by the name of its copy
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._results: dict[Hashable, Future[Any]] = {}
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            self._folder.cleanup()

    def stop(self) -> None:
        """Ends what is running, and starts nothing more."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill(process)

    @property
    def folder(self) -> Path:
        with self._lock:
            if self._folder is None:
                try:
                    self._folder = tempfile.TemporaryDirectory(prefix="taint-auditor-")
                except OSError as error:
                    raise IncompleteError(f"rendering needs a temporary folder: {error}") from None
        return Path(self._folder.name)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A second caller waits for the first one's result."""
        mine: Future[T] = Future()
        if (future := self._results.setdefault(key, mine)) is mine:
            try:
                mine.set_result(make())
            except BaseException as error:
                mine.set_exception(error)
        result: T = future.result()
        return result

    def put(self, files: Mapping[str, bytes], salt: str = "") -> str:
        """The name of a folder with these files."""
        digest = hashlib.sha256(msgspec.msgpack.encode([salt, files])).hexdigest()[:24]

        def write() -> str:
            for name, data in files.items():
                path = self.folder / digest / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            return digest

        return self.once(digest, write)

    def put_data(self, value: Any, name: str = "inline.yaml") -> str:
        """The name of a file with this as JSON, which no two parsers read differently."""
        return f"{self.put({name: msgspec.json.encode(value)})}/{name}"

    def copy(self, file: File, name: str = "copy.yaml") -> str:
        copied = f"{self.put({name: file.read()}, str(file.path))}/{name}"
        self.sources[copied] = file
        return copied

    def render(self, program: str, *arguments: str) -> bytes:
        """With no kubeconfig, no plugin, and none of the user's settings or secrets."""
        nowhere = str(self.folder / "nowhere")
        homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "XDG_CONFIG_HOME")
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= dict.fromkeys((*homes, "KUBECONFIG"), nowhere)
        environment |= {"HELM_NO_PLUGINS": "1", "KUBERC": "off", "GIT_ALLOW_PROTOCOL": "none"}
        return self.once((program, *arguments), lambda: self.run(program, arguments, environment))

    def run(self, program: str, arguments: Sequence[str], environment: Mapping[str, str]) -> bytes:
        limits = f'ulimit -d {MEMORY >> 10}; ulimit -f {OUTPUT >> 9}; exec "$@"'
        command = ["/bin/sh", "-c", limits, "sh", *_command(program, os.environ.get("PATH"))]
        folder = self.folder
        with tempfile.TemporaryFile(dir=folder) as out, tempfile.TemporaryFile(dir=folder) as err:
            with self._lock:
                if self._stopped:
                    raise NotRendered("the scan was stopped")
                process = subprocess.Popen(
                    [*command, *arguments],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
                self._running.add(process)
            timer = threading.Timer(SECONDS, _kill, [process])
            timer.start()
            code = process.wait()
            timer.cancel()
            with self._lock:
                self._running.discard(process)
            if code == -signal.SIGKILL:
                raise NotRendered(f"{program} was stopped at the time limit of {SECONDS} s")
            if out.seek(0, os.SEEK_END) >= OUTPUT:
                raise NotRendered(f"{program} printed more than the limit of {OUTPUT >> 20} MiB")
            out.seek(0)
            err.seek(0)
            said = err.read(2**16).decode(errors="replace")
            if code and _OUT_OF_MEMORY.search(said):
                raise NotRendered(
                    f"{program} went past the limit of {MEMORY >> 20:,} MiB of memory"
                )
            if code:
                raise Failed(said)
            return out.read()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
