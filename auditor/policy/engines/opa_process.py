"""Starting an OPA of our own, and always stopping it."""

import ctypes
import json
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from auditor.policy.engines.opa import Opa
from auditor.util.errors import IncompleteError

START_TIMEOUT = 30
_PR_SET_PDEATHSIG = 1
HOW_TO_GET = (
    "Install it (`brew install opa`, `conda install -c conda-forge opa`, or "
    "https://www.openpolicyagent.org/docs), or give --opa-url"
)


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def started_opa() -> Iterator[Opa]:
    program = shutil.which("opa")
    if program is None:
        raise IncompleteError(f"this scan needs OPA, and there is no `opa` on PATH. {HOW_TO_GET}")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    token = secrets.token_hex(32)
    opa = Opa(f"http://{address}", token, own=True)
    with ExitStack() as stack:
        try:
            log = stack.enter_context(tempfile.TemporaryFile())
            with tempfile.TemporaryDirectory() as folder:
                # Other users of this machine can reach loopback, and could replace the rules.
                Path(folder, "authz.rego").write_text(
                    f"package system.authz\n\nallow := input.identity == {json.dumps(token)}\n"
                )
                flags = "--skip-version-check --authentication=token --authorization=basic"
                process = subprocess.Popen(
                    [
                        program,
                        "run",
                        "--server",
                        "--addr",
                        address,
                        "--log-level=error",
                        *flags.split(),
                        "authz.rego",
                    ],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C must not end it before a watch's last report
                    preexec_fn=_die_with_parent if sys.platform == "linux" else None,
                )
                stack.callback(process.wait)
                stack.callback(process.kill)
                if not _answers(opa, process):
                    log.seek(0)
                    cause = log.read(500).decode(errors="replace").strip()
                    raise IncompleteError(f"OPA did not start (1.0 or newer is needed): {cause}")
        except OSError as error:
            raise IncompleteError(f"OPA did not start: {error}") from None
        yield opa


def _answers(opa: Opa, process: "subprocess.Popen[bytes]") -> bool:
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(IncompleteError):
            opa.version()
            return True
        time.sleep(0.02)
    return False
