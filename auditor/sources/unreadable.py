"""What can be told about a file that was not parsed."""

import re
from functools import partial

from auditor.errors import InputError
from auditor.kinds import registry
from auditor.sources import file_names
from auditor.sources.content import read_content
from auditor.sources.objects import ObjectReader
from auditor.sources.stream import ReadError, Stream

_FIRST_KIND = re.compile(rb"""\A[^\[]*?"kind"\s*:\s*"(\w+)\"""")
_DOCUMENT_START = re.compile(rb'(\s|#.*|---)*+(\{|\[\s*[{"]|(apiVersion|kind|items|metadata):)')
_DATA_START = re.compile(rb"""(\s|#.*|---)*+([\[{]|- |[\w./'"-]+:\s)""")
_SPEC_FIELD = re.compile(rb"\b(node_?[nN]ame|tolerations?|taints|containers)\W{0,2}:")
# With entries, or a template that would give some. In a CRD's schema these keys hold a map.
_ENTRIES = rb"""["']?\s*:(\s|#.*)*+(- |-\s|\[\s*[^\s\]]|\{\{|[*&$|])"""
_TOLERATIONS = re.compile(rb"[tT]olerations" + _ENTRIES)
_CONTAINERS = re.compile(rb"\bcontainers" + _ENTRIES)
_REFERENCE = rb"(ownerReferences|involvedObject|regarding|related|names|target|\w{1,40}Refs?)"
_REFERENCES = re.compile(
    rb"^( *)%b:[ \r]*\n(\1(- | ).*\n)*+" % _REFERENCE  # a block in YAML
    + rb"""|\b%b"?\s*:\s*(\[[^\[\]]*+\]|\{[^{}]*+\})""" % _REFERENCE,
    re.M,
)
_RBAC_KIND = re.compile(rb"""\bkind["']?\s*:\s*["']?(Cluster)?Role(Binding)?(List)?\b""")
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
    if file_names.is_values(file) and not re.search(rb"^apiVersion:", text, re.M):
        return False
    if file_names.is_dump(file) and not first and not re.search(rb"\bkind:|\A\s*[{\[]", text):
        return True  # neither objects of another kind nor JSON, so perhaps a message
    if _TOLERATIONS.search(text) or (b"metadata" in text and _CONTAINERS.search(text)):
        return True
    return _names_audited_kind(_REFERENCES.sub(b"", text))


def looks_like_objects(stream: Stream, file: str) -> bool:
    """Whether a file with an unusual name reads as a dump or a manifest."""
    if file.endswith(".ipynb"):
        return False
    text = stream.head[: 2**16].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    if _DOCUMENT_START.match(text) and b"apiVersion" in text and _names_audited_kind(text):
        return True
    if not (_DATA_START.match(text) and b"etadata" in text and _SPEC_FIELD.search(text)):
        return False
    try:
        found = read_content(stream, partial(ObjectReader, file, {}))
    except ReadError:
        raise
    except InputError:
        return False
    return bool(found.records or found.missing)


def holds_rbac(stream: Stream) -> bool:
    """For a file that could not be parsed."""
    text = (stream.again() or stream.head).replace(b"\0", b"")
    return b"rbac.authorization" in text and _RBAC_KIND.search(text) is not None


def looks_like_rbac(stream: Stream) -> bool:
    """For a file with an unusual name."""
    text = stream.head[: 2**16].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(_DOCUMENT_START.match(text) and _RBAC_KIND.search(text))


def is_values_with_tolerations(stream: Stream, file: str) -> bool:
    """For a file without objects. Under any other name, values are a map in YAML."""
    if not file.endswith((".yaml", ".yml")):
        return False
    text = re.sub(rb"(?m)^\s*#.*", b"", (stream.again() or b"").replace(b"\0", b""))
    is_map = re.match(rb"(\s|---)*+\w", text) and not re.search(rb"(?m)^(kind|apiVersion):", text)
    return bool((file_names.is_values(file) or is_map) and _TOLERATIONS.search(text))


def looks_like_template(stream: Stream) -> bool:
    text = (stream.again() or b"").replace(b"\0", b"")
    return _TEMPLATE_ACTION.search(text) is not None and b'"uid"' not in text


def _names_audited_kind(text: bytes) -> bool:
    kinds = "|".join(["Rollout", *(kind.name for kind in registry.KINDS if kind.audited)])
    pattern = rf"""\bkind["']?\s*:\s*["']?(\{{\{{|(List|({kinds})(List)?)\b)"""
    return re.search(pattern.encode(), text) is not None
