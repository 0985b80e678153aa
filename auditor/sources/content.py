"""Reading one file's bytes, and judging a file that cannot be read."""

import re
from collections.abc import Iterable

from auditor.errors import InputError
from auditor.inventory.inventory import Progress
from auditor.kinds import node_groups
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.sources import documents
from auditor.sources.documents import BrokenJson, Document
from auditor.sources.large import read_large_list
from auditor.sources.logs import cut_logs
from auditor.sources.objects import Contents, ObjectReader
from auditor.sources.slim import Slimmer
from auditor.text.encoding import Data, as_utf8

_KINDS = "|".join(["Pod", "Node", *WORKLOAD_KINDS, *(kind for _, kind in node_groups.KINDS)])
_AUDITED_KIND = re.compile(
    rf"""\bkind["']?\s*:\s*["']?(\{{\{{|(List|({_KINDS})(List)?)\b)""".encode()
)
_FIRST_KIND = re.compile(rb"""\A[^\[]*?"kind"\s*:\s*"(\w+)\"""")
_DOCUMENT_START = re.compile(rb"(\s|#.*|---)*+([\[{]|(apiVersion|kind|items|metadata):)")
_TEMPLATE_ACTION = re.compile(rb"\{\{-?\s*(\.[A-Z]|\$|(if|include|range|with|toYaml|template)\b)")


def read_content(data: Data, file: str, slimmer: Slimmer, progress: Progress) -> Contents:
    data = as_utf8(data)
    if contents := read_large_list(data, file, slimmer, progress):
        return contents
    reader = ObjectReader(slimmer, file)
    try:
        for document in _documents(data, reader.contents):
            reader.read(document)
    except InputError as error:
        if _TEMPLATE_ACTION.search(data) and data.find(b'"uid"', 0) < 0:
            raise InputError(
                f"{error} (an unrendered template? Scan `helm template` output)"
            ) from None
        raise
    return reader.contents


def _documents(data: Data, contents: Contents) -> Iterable[Document]:
    broken = None
    if documents.starts_as_json(data):
        try:
            return documents.json_documents(data)
        except BrokenJson as error:
            broken = error
    if cut := cut_logs(data):
        contents.kinds["logs"] += 1
        contents.missing += filter(None, [cut.problem])
        return _documents(cut.data, contents)
    if broken is None:
        return documents.yaml_documents(data)
    if documents.could_be_flow_yaml(data, broken):
        try:
            return list(documents.yaml_documents(data))
        except InputError:
            pass
    raise broken


def should_hold_objects(data: Data, file: str) -> bool:
    """Whether a file that could not be parsed may be hiding something to audit."""
    text = data[:].replace(b"\0", b"")  # UTF-16 that cannot be decoded is still recognizable
    if first := _FIRST_KIND.match(text[:4096]):
        if first[1].endswith(b"List") and not _AUDITED_KIND.search(b"kind:" + first[1]):
            return False  # such as an EventList, which names the kinds that its events concern
    elif file.endswith(".json") and not re.search(rb"[}\]]\s*\Z", text[-4096:]):
        return True  # cut short, perhaps before its first kind
    return _AUDITED_KIND.search(text) is not None


def looks_like_objects(head: bytes) -> bool:
    """Whether the start of a file with an unusual name reads as a dump or a manifest."""
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(
        _DOCUMENT_START.match(text) and b"apiVersion" in text and _AUDITED_KIND.search(text)
    )
