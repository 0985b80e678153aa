"""A command's result, as tools such as Ansible and the clouds' command lines save it."""

import re

from auditor.sources.shapes import Parts, decoded, loosely

KUBECTL_ERROR = (
    r"Error from server\b|Unable to connect to the server|The connection to the server "
    r"|error: (You must be logged in|the server doesn't have)"
)
_EXIT_CODE = re.compile(r"rc|(exit|return|response|ret)code|exitstatus")
_OUTPUT = re.compile(r"std(out|err)(lines)?|standard(output|error)content|logs|output")
_ERROR_LINE = re.compile(f"^({KUBECTL_ERROR})", re.M)
# Any result that failed has one of these, so that nothing else needs decoding.
MAY_HAVE_FAILED = rb'(?i:"(rc|\w{3,8}code|exit_?status)")|' + KUBECTL_ERROR.encode()


def has_failed(parts: Parts) -> bool:
    """Whether it has an exit code other than 0 beside its output, or kubectl's error in that."""
    loose = loosely(parts)
    outputs = [part for key, part in loose.items() if _OUTPUT.fullmatch(key)]
    codes = (decoded(part, int | str) for key, part in loose.items() if _EXIT_CODE.fullmatch(key))
    if outputs and any(re.fullmatch(r"-?[1-9]\d*", str(code)) for code in codes):
        return "responsecode" not in loose or "standardoutputcontent" in loose  # else it is HTTP's
    outputs += [loose[key] for key in ("message", "msg", "error") if key in loose]
    texts = (decoded(part, str | list[str]) or "" for part in outputs)
    return any(_ERROR_LINE.search(t if isinstance(t, str) else "\n".join(t)) for t in texts)
