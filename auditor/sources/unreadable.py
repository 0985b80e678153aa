"""What can be told about a file that was not parsed."""

import re

from auditor.kinds import registry
from auditor.sources.stream import Stream

_FIRST_KIND = re.compile(rb"""\A[^\[]*?"kind"\s*:\s*"(\w+)\"""")
_DOCUMENT_START = re.compile(rb"(\s|#.*|---)*+([\[{]|(apiVersion|kind|items|metadata):)")
_TEMPLATE_ACTION = re.compile(rb"\{\{-?\s*(\.[A-Z]|\$|(if|include|range|with|toYaml|template)\b)")


def should_hold_objects(stream: Stream, file: str) -> bool:
    """Whether a file that could not be parsed may be hiding something to audit."""
    # UTF-16 that cannot be decoded is still recognizable without its zeros.
    first = _FIRST_KIND.match(stream.head.replace(b"\0", b"")[:4096])
    if first and first[1].endswith(b"List") and not _names_audited_kind(b"kind:" + first[1]):
        return False  # such as an EventList, which names the kinds that its events concern
    if (data := stream.again()) is None:
        return True  # too large to look through
    text = data.replace(b"\0", b"")
    if not first and file.endswith(".json") and not re.search(rb"[}\]]\s*\Z", text[-4096:]):
        return True  # cut short, perhaps before its first kind
    return _names_audited_kind(text)


def looks_like_objects(head: bytes) -> bool:
    """Whether the start of a file with an unusual name reads as a dump or a manifest."""
    text = head[: 2**16].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(_DOCUMENT_START.match(text)) and b"apiVersion" in text and _names_audited_kind(text)


def looks_like_template(stream: Stream) -> bool:
    text = (stream.again() or b"").replace(b"\0", b"")
    return _TEMPLATE_ACTION.search(text) is not None and b'"uid"' not in text


def _names_audited_kind(text: bytes) -> bool:
    kinds = "|".join(kind.name for kind in registry.KINDS if kind.audited)
    pattern = rf"""\bkind["']?\s*:\s*["']?(\{{\{{|(List|({kinds})(List)?)\b)"""
    return re.search(pattern.encode(), text) is not None
