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

# A child's peak memory starts from its parent's, so a tiny process stands in between.
_PROBE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
code = os.waitstatus_to_exitcode(status)
print(time.perf_counter() - start, usage.ru_maxrss, code, file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float  # of the largest single process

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
    return _median(costs)


def in_turns(commands: Sequence[Command], folder: Path, runs: int = 5) -> list[Cost]:
    """Medians, taken so that a slow spell of the machine meets every command alike."""
    turns = [[measure(command, folder, 1) for command in commands] for _ in range(runs)]
    return [*map(_median, zip(*turns, strict=True))]


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
