"""A renderer's error in one line, without the parts in which it quotes its input."""

import re
from collections.abc import Iterable

from auditor.inventory.sources.deployed.stage import Failed, Stage

_LONGEST = 400
_COPY = re.compile(r"[^\s'\"=(]*?\b([0-9a-f]{24})(/[^\s'\":,)]*)?")
_STEPS_IN = re.compile(r"accumulat\w+[ \w]*(err=')?( ?'[^']*')?: |recursed [^:]*: ")
_RESOURCE = re.compile(r"\[noGrp\]|\[noNs\]|\[noVer\]|\[noKind\]")
# An object, a patch or a value follows one of these.
_DUMP = re.compile(r"(map\[|[{\[`]|\bYAML: ).*", re.S)
_QUOTED = re.compile(r"""(?<!\w)(["']).*?(\1|$)""", re.S)
_BEFORE_A_NAME = ("unknown field ", "template ", "function ", "executing ")


def reason(program: str, failure: Failed, stage: Stage, secrets: Iterable[str] = ()) -> str:
    """`secrets` are the values that it was given, which a chart's own message may hold."""
    said = str(failure)
    lines = [line for line in said.splitlines() if line.lower().startswith("error")]
    line = (lines or said.splitlines() or ["it failed"])[0]
    line = _STEPS_IN.sub("", re.sub(r"(?i)^error: ", "", line))
    line = _DUMP.sub("…", _RESOURCE.sub("-", line))

    def quoted(match: re.Match[str]) -> str:
        is_known = _COPY.search(match[0]) or line[: match.start()].endswith(_BEFORE_A_NAME)
        return match[0] if is_known else "…"

    line = _QUOTED.sub(quoted, line)
    for secret in sorted({secret for secret in secrets if len(secret) > 3}, key=len, reverse=True):
        if secret in line:
            line = re.sub(rf"(?<![\w./]){re.escape(secret)}(?![\w/])", "…", line)

    def original(match: re.Match[str]) -> str:
        file = stage.sources.get(f"{match[1]}{match[2] or ''}") or stage.sources.get(match[1])
        return str(file) if file else "an inline part"

    return f"{program}: {_COPY.sub(original, line).strip()[:_LONGEST]}"
