"""What gets saved in place of objects when fetching them fails.

A cause never quotes the file, which may hold a secret.
"""

import re
from typing import Any

from auditor.sources import file_names
from auditor.sources.command_results import KUBECTL_ERROR
from auditor.sources.wrappers import ERROR_MESSAGE, SAVE_AGAIN
from auditor.text.words import PLACEHOLDER

_TOOL_ERROR = (
    rf"{KUBECTL_ERROR}"
    r"|[EF]\d{4} \d\d:\d\d:\d\d|curl: \(\d+\)|[45]\d\d:? +[A-Za-z]|HTTP/\d(\.\d)? \d{3}"
    r"|(\S*sh|kubectl|oc|helm) ?: .*(not found|not recognized|No such file|denied)"
)
_ERROR = re.compile(rf"{_TOOL_ERROR}|(error|Error|ERROR|fatal): +[^\s|>&\"'{{\[]\S* \S")
_LATER_ERROR = re.compile(r"^Error from server\b", re.M)  # kubectl prints an empty list first
_LINES = re.compile(  # a list of strings, one of which is only an apiVersion
    r"""(?s)(\[\s*|- )(?=["']).*?(\\"|' *"|["'] *(- )?)"""
    r"""apiVersion(\\?")?: +\\?"?[\w./]+\\?"?,?["']"""
)
_CAUSES = {
    re.compile(r"version https://git-lfs"): "it is a Git LFS pointer: run `git lfs pull`",
    re.compile(r"(?i)<(!doctype|html|head|body|\?xml|a href|!--|meta|script|title|h1)"): (
        f"it is a web page, such as a login or error page: sign in, and {SAVE_AGAIN}"
    ),
    re.compile(r"(NAMESPACE|NAME)([ \t]+[A-Z][A-Z()/-]+)+[ \t\r]*$|Name:  +\S", re.M): (
        f"it is kubectl's text for people to read: {SAVE_AGAIN}"
    ),
    _LINES: f"it holds objects as a list of lines: {SAVE_AGAIN}",
    re.compile(_TOOL_ERROR): ERROR_MESSAGE,
    re.compile(r"(error|Error|ERROR|fatal): +\w.* .*\n(?!\s*[\w\"'-]+:( |$))", re.M): ERROR_MESSAGE,
}
_WARNINGS = re.compile(r"(\s|(Warning:|WARNING:|[WI]\d{4} ).*)*+")
_FAILURE = re.compile(
    r"(?i)\b(error|forbidden|unauthori[sz]ed|denied|refused|time(d )?out|not found|unable|failed"
    r"|unavailable|bad gateway|too many requests|no healthy upstream)\b"
)
# What a program says when it gives up. With one colon it is YAML, so the key must be no setting.
_PROGRAM = re.compile(
    r"(\S*/)?(sudo|su|ssh|scp|docker|podman|kubectl|oc|helm|k3s|aws|az|gcloud|cat|jq|yq"
    r"|(ba|da|z)?sh|\S+@\S+): +[\w/][^\s#]* +[^\s#]"
)
_SENTENCE = re.compile(r"[A-Za-z][^\s:]*:? +[^\s\"'\[{#].*: +\w|[A-Za-z][^\s:]* +\w")
_GIVING_UP = re.compile(r"(?i)\b(no such|cannot|could not|invalid|expired|is required|EOF)\b")
_LINK_AS_TEXT = re.compile(r"[\w./-]+\.(json|ya?ml)")


def instead_of_objects(head: bytes, file: str) -> str:
    """What a file without objects is instead, or ''."""
    text = head[:8192].replace(b"\0", b"").decode("ascii", errors="ignore")
    if file_names.is_error_list(file) and re.search(r"[A-Za-z] [A-Za-z]", text):
        return ERROR_MESSAGE
    text = _WARNINGS.sub("", text, count=1) + "\n"
    causes = (cause for start, cause in _CAUSES.items() if start.match(text))
    failed = _LATER_ERROR.search(text) or _is_lone_error(text.strip(), file)
    return next(causes, ERROR_MESSAGE if failed else "")


def _is_lone_error(line: str, file: str) -> bool:
    if "\n" in line or PLACEHOLDER.search(line):
        return False
    if _PROGRAM.match(line) or (file.endswith(".json") and re.match(r"[A-Za-z]\S* +\S", line)):
        return True
    return bool(_SENTENCE.match(line) and (_FAILURE.search(line) or _GIVING_UP.search(line)))


def in_document(document: Any, file: str) -> str:
    """The same for a YAML document. With `2>&1`, an error becomes a key of the object beside it."""
    if isinstance(document, str):
        if _LINK_AS_TEXT.fullmatch(document):
            return "it is a link that Git checked out as text: set core.symlinks, or --exclude it"
        if _FAILURE.search(document) and not PLACEHOLDER.search(document):
            return ERROR_MESSAGE
        if file_names.is_dump(file):
            return f"it holds plain text: {SAVE_AGAIN}, or --exclude it"
    if isinstance(document, dict) and "kind" in document and "apiVersion" in document:
        lines = (
            f"{key}: {value}"
            for key, value in document.items()
            if not isinstance(value, dict | list)
        )
        if any(map(_ERROR.match, lines)):
            return ERROR_MESSAGE
    return ""
