"""Work on all the cores that this process may use."""

import math
import os
import pickle
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, TypeVar

T = TypeVar("T")
MOST_PROCESSES = 4  # each takes about 50 MiB, and more of them save little
_CGROUPS = Path("/sys/fs/cgroup")
# The files with a CPU limit and its period, in cgroup v2 and in v1.
_LIMITS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_chores: ContextVar[list[Callable[[], object]]] = ContextVar("chores")


def usable_cores() -> int:
    """In a container, no more than its CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in _LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says `max`
            quota, period = map(int, " ".join((_CGROUPS / n).read_text() for n in names).split())
            cores = min(cores or 1, math.ceil(quota / period)) if quota > 0 else cores
    return cores or 1


def usable_processes() -> int:
    return min(usable_cores(), MOST_PROCESSES) if hasattr(os, "fork") else 1


@contextmanager
def meanwhile(chore: Callable[[], object]) -> Iterator[None]:
    """If other processes come to work in this block, do that while they start, and not later."""
    token = _chores.set([chore])
    try:
        yield
    finally:
        _chores.reset(token)


def results_of(task: Callable[[int], T], tasks: int, *, here_too: bool = True) -> dict[int, T]:
    """Each process takes the next task when it is free. A task that none has finished is left out.

    The other processes print nothing.
    """
    with ExitStack() as stack:
        queue, writing = os.pipe()
        stack.callback(os.close, queue)
        with os.fdopen(writing, "wb") as pipe:
            pipe.writelines(number.to_bytes(2) for number in range(tasks))
        children: dict[int, IO[bytes]] = {}
        stack.callback(_end, children)
        with suppress(OSError):  # there is no room for another process, or for its file
            for _ in range(usable_processes() - here_too if hasattr(os, "fork") else 0):
                file = stack.enter_context(tempfile.TemporaryFile())
                children[os.fork() or _work(task, queue, file)] = file
        chores = _chores.get([])
        while children and chores:
            chores.pop()()
        results = {number: task(number) for number in _taken(queue)} if here_too else {}
        for child, written in list(children.items()):
            os.waitpid(child, 0)
            del children[child]
            written.seek(0)
            with suppress(EOFError, pickle.UnpicklingError):  # the end, or where it was killed
                while True:
                    number, results[number] = pickle.load(written)
        return results


def _taken(queue: int) -> Iterator[int]:
    return map(int.from_bytes, iter(lambda: os.read(queue, 2), b""))


def _work(task: Callable[[int], object], queue: int, file: IO[bytes]) -> int:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        for number in _taken(queue):
            pickle.dump((number, task(number)), file, pickle.HIGHEST_PROTOCOL)
            file.flush()
    finally:
        os._exit(0)


def _end(children: dict[int, IO[bytes]]) -> None:
    for child in children:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
