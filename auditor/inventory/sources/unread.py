"""Whether a file that gave no objects should have, and what it holds instead.

No rule goes by the wording of an error. A cause never quotes the file, which may hold a secret.
"""

import re
from functools import cached_property, partial

from auditor.inventory.inventory import SAVE_AGAIN
from auditor.inventory.kinds import registry
from auditor.inventory.sources import file_names
from auditor.inventory.sources.content import TEXT_AMONG_OBJECTS, read_content
from auditor.inventory.sources.objects import ObjectReader
from auditor.inventory.sources.stream import ReadError, Stream
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError

_PREAMBLE = rb"(\s|#.*|---)*+"
_FIRST_KIND = re.compile(rb"""\A[^\[]*?"kind"\s*:\s*"(\w+)\"""")
_DOCUMENT_START = re.compile(_PREAMBLE + rb'(\{|\[\s*[{"]|(apiVersion|kind|items|metadata):)')
_DATA_START = re.compile(_PREAMBLE + rb"""([\[{]|- |[\w./'"-]+:\s)""")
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
_WORDS = rb"(?!null\b)[A-Za-z][^\s:]*+( +[^\s:#]|\s*\Z)"  # no key of a map starts so
_NO_OBJECTS = (
    "it holds no Kubernetes objects. If that is an error message, or the output of kubectl "
    f"without -o json, {SAVE_AGAIN}. If it should hold none, --exclude it"
)
# By how a file starts, what it is instead of JSON or YAML.
_INSTEAD = {
    rb"version https://git-lfs": "it is a Git LFS pointer: run `git lfs pull`",
    rb"\s*<(?i:!doctype|!--|\?xml|html|head|body|a |meta|script|title|h1)": (
        f"it is a web page, such as a login or error page: sign in, and {SAVE_AGAIN}"
    ),
    rb"[\w./-]+\.(json|ya?ml)\s*\Z": (
        "it is a link that Git checked out as text: set core.symlinks, or --exclude it"
    ),
    rb"""(?s)(\[\s*|- )(?=["']).*?(\\"|' *"|["'] *(- )?)"""
    rb"""apiVersion(\\?")?: +\\?"?[\w./]+\\?"?,?["']""": (
        f"it holds objects as a list of lines: {SAVE_AGAIN}"
    ),
    _PREAMBLE + _WORDS: _NO_OBJECTS,
}


class UnreadFile:
    """A file that gave no objects, could not be parsed, or was not opened for its name."""

    def __init__(self, stream: Stream, file: str) -> None:
        self._stream, self._file = stream, file

    @cached_property
    def _start(self) -> bytes:
        return as_utf8(self._stream.head[: 2**16], "replace")

    @cached_property
    def _text(self) -> bytes:
        """All of it, or only its start if it is too large to look through."""
        data = self._stream.again()
        return self._start if data is None else as_utf8(data, "replace")

    def is_empty(self) -> bool:
        return not self._start.strip()

    def instead_of_data(self) -> str:
        """What it is, if it is not even JSON or YAML, or ''."""
        causes = (why for start, why in _INSTEAD.items() if re.match(start, self._start[:8192]))
        may_be_json = re.match(rb'\s*([\[{"/#]|null\b|\Z)', self._start)
        is_text = self._file.endswith(".json") and not may_be_json
        return next(causes, _NO_OBJECTS if is_text and b"apiVersion" not in self._start else "")

    def why_lost(self, *, named: bool) -> str:
        """For a file that was parsed: why its lack of objects makes the input partial, or ''."""
        file, text = self._file, self._start.strip()
        if cause := self.instead_of_data():
            return cause
        named = named or file_names.is_archive(file)
        if not text:
            expected = named or file.endswith(".json") or file_names.is_named_for_objects(file)
            return "it is empty" if expected else ""
        if not named and re.fullmatch(_PREAMBLE + rb"(null|\[\s*\])?", text):
            return ""  # as a bundle says that a namespace has none
        expected = named or self._is_named_for_objects() or file_names.is_error_list(file)
        return _NO_OBJECTS if expected else ""

    def _is_named_for_objects(self) -> bool:
        """Other tools have a jobs.yaml too, whose settings are indented or in a list."""
        nested = re.search(rb"(?m)^[ \t-]", self._start) and not file_names.is_dump(self._file)
        return file_names.is_named_for_objects(self._file) and not nested

    def may_hide_objects(self) -> bool:
        """For a file that could not be parsed."""
        file, first = self._file, _FIRST_KIND.match(self._start[:4096])
        if first and first[1].endswith(b"List") and not _names_audited_kind(b"kind:" + first[1]):
            return False  # such as an EventList, which names the kinds that its events concern
        if self._stream.again() is None or file_names.is_archive(file):
            return True  # it cannot be looked through
        text = self._text
        if not first and file.endswith(".json") and not re.search(rb"[}\]]\s*\Z", text[-4096:]):
            return True  # cut short, perhaps before its first kind
        if file_names.is_values(file) and not re.search(rb"^apiVersion:", text, re.M):
            return False
        if self._is_named_for_objects() and not re.search(rb"\bkind:|\A\s*[{\[]", text):
            return True  # neither objects of another kind nor JSON, so perhaps a message
        if _TOLERATIONS.search(text) or (b"metadata" in text and _CONTAINERS.search(text)):
            return True
        return _names_audited_kind(_REFERENCES.sub(b"", text))

    def is_template(self) -> bool:
        """For a file that could not be parsed, or was not opened: whether some tool fills it in."""
        has_action = re.search(rb"\{\{|\{%|<%|[$%]\{", self._text) and b'"uid"' not in self._text
        return bool(has_action) or file_names.is_template(self._file)

    def places_pods(self) -> bool:
        return re.search(rb"[tT]olerations|nodeName|[tT]aints", self._text) is not None

    def likely_cause(self) -> str:
        """For a file that could not be parsed, as a remark to follow the parser's error."""
        if _TEMPLATE_ACTION.search(self._text) and b'"uid"' not in self._text:
            return " (an unrendered template? Scan `helm template` output)"
        has_text = re.search(rb"^[A-Z][a-z]+ [a-z]", self._text, re.M)
        return f" ({TEXT_AMONG_OBJECTS})" if has_text else ""

    def holds_rbac(self) -> bool:
        """For a file that could not be parsed."""
        return b"rbac.authorization" in self._text and _RBAC_KIND.search(self._text) is not None

    def looks_like_objects(self) -> bool:
        """Whether a file with an unusual name reads as a dump or a manifest."""
        text = self._start
        if self._file.endswith(".ipynb"):
            return False
        if _DOCUMENT_START.match(text) and b"apiVersion" in text and _names_audited_kind(text):
            return True
        if not (_DATA_START.match(text) and b"etadata" in text and _SPEC_FIELD.search(text)):
            return False
        try:
            found = read_content(self._stream, partial(ObjectReader, self._file, {}))
        except ReadError:
            raise
        except InputError:
            return False
        return bool(found.records or found.missing)

    def looks_like_rbac(self) -> bool:
        """For a file with an unusual name."""
        return bool(_DOCUMENT_START.match(self._start) and _RBAC_KIND.search(self._start))

    def is_values_with_tolerations(self) -> bool:
        """Under any other name, values are a map in YAML."""
        if not self._file.endswith((".yaml", ".yml")):
            return False
        text = re.sub(rb"(?m)^\s*#.*", b"", self._text)
        typed = re.search(rb"(?m)^(kind|apiVersion):", text)
        is_map = re.match(rb"(\s|---)*+\w", text) and not typed
        return bool((file_names.is_values(self._file) or is_map) and _TOLERATIONS.search(text))


def _names_audited_kind(text: bytes) -> bool:
    kinds = "|".join(["Rollout", *(kind.name for kind in registry.KINDS if kind.audited)])
    pattern = rf"""\bkind["']?\s*:\s*["']?(\{{\{{|(List|({kinds})(List)?)\b)"""
    return re.search(pattern.encode(), text) is not None
