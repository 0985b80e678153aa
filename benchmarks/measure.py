"""Wall time and peak memory of a command."""

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

Command = Sequence[str | Path]
PROGRAM = Path(sys.executable).with_name("taint-auditor")
SCAN = (PROGRAM, "scan")

# A child's peak memory starts from its parent's, so a tiny process stands in between. It also adds
# up what the command and all below it hold, fifty times a second. Shared pages count in each.
_PROBE = """
import os, sys, time, _thread

def held(process):
    try:
        with open(f"/proc/{process}/statm") as sizes:
            own = int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024
        with open(f"/proc/{process}/task/{process}/children") as children:
            return own + sum(map(held, children.read().split()))
    except OSError:
        return 0

def watch():
    global peak
    while True:
        time.sleep(0.02)
        peak = max(peak, held(child))

start, peak = time.perf_counter(), 0
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_thread.start_new_thread(watch, ())
_, status, usage = os.wait4(child, 0)
code = os.waitstatus_to_exitcode(status)
print(time.perf_counter() - start, max(peak, usage.ru_maxrss), code, file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float  # of all its processes together

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def measure(command: Command, folder: Path, runs: int = 3, stdin: Path = Path(os.devnull)) -> Cost:
    """Medians. The output of the last run is left in `folder`/stdout."""
    costs = []
    for _ in range(runs):
        with (folder / "stdout").open("wb") as out, stdin.open("rb") as source:
            probe = [sys.executable, "-S", "-c", _PROBE, *map(str, command)]
            errors = subprocess.run(
                probe,
                cwd=folder,
                stdin=source,
                stdout=out,
                stderr=subprocess.PIPE,
                text=True,
                check=True,
            ).stderr
        seconds, kibibytes, code = errors.split()[-3:]
        if code not in ("0", "1"):
            raise RuntimeError(f"{command[0]} exited with {code}: {errors}")
        costs.append(Cost(float(seconds), int(kibibytes) / 1024))
    return median(costs)


def in_turns(commands: Sequence[Command], folder: Path, runs: int = 5) -> list[Cost]:
    """Medians, taken so that a slow spell of the machine meets every command alike."""
    turns = [[measure(command, folder, 1) for command in commands] for _ in range(runs)]
    return [*map(median, zip(*turns, strict=True))]


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
