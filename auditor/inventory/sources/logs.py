"""Cutting the container logs out of a `kubectl cluster-info dump`.

Tenants write those logs, and can imitate the lines that delimit them. Whatever they write, a true
log lies between the first START and the last END that bear its name, so all of that is removed.
"""

import re
from dataclasses import dataclass

LOG_START = b"==== START logs for "
_MARKER = re.compile(rb"==== (START|END) logs for ([^\r\n]*?) ====(?=\r?\n|\Z)")


@dataclass(frozen=True)
class Cut:
    data: bytes  # with as many lines as before
    problem: str  # why objects may be missing, or ''


def cut_logs(data: bytes) -> Cut | None:
    """None if there are no logs."""
    starts: dict[bytes, int] = {}
    ends: dict[bytes, int] = {}
    problem = ""
    for marker in _MARKER.finditer(data):
        at, name = marker.start(), marker[2]
        if marker[1] == b"START":
            if at == 0 or data[at - 1 : at] == b"\n":
                starts.setdefault(name, at)
        elif name in starts:
            ends[name] = marker.end()
    if not starts:
        return None

    kept, position = [], 0
    for name, start in starts.items():
        if start < position:
            problem = problem or (
                "a container's log has lines that look like the dump's separators; use "
                "--output-directory"
            )
        elif name not in ends:
            problem = "it ends inside a log"
        end = max(ends.get(name, len(data)), position)
        kept += [data[position:start], b"\n" * data[max(start, position) : end].count(b"\n")]
        position = end
    return Cut(b"".join([*kept, data[position:]]), problem)
