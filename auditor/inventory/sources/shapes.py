"""What a JSON map is, going by its keys: an object, one that lost its type, or a bystander."""

import re
import unicodedata
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from auditor.inventory.kinds import registry
from auditor.inventory.kinds.fields import decoder
from auditor.inventory.kinds.kind import group_of

Parts = dict[str, Raw]

# These hold old revisions, examples, patches or patterns, and nothing that is applied as it stands.
_QUOTING_KINDS = frozenset(
    {"ConfigMap", "ControllerRevision", "CustomResourceDefinition", "Event", "Secret"}
)
_QUOTING_GROUPS = ("kustomize.config.k8s.io", "kyverno.io", "gatekeeper.sh", "kubewarden.io")
_SPEC_KEYS = frozenset(
    {"nodename", "containers", "tolerations", "toleration", "template", "jobtemplate"}
    | {"taints", "podcidr", "providerid"}
)
_HOLDS_PODS = re.compile(rb'([tT]olerations|"containers|"taints)\\?"?\s*:')
_NODE_MARK = re.compile(rb'"(kubernetes\.io/hostname|nodeInfo|node_info)"')
_EXIT_CODE = re.compile(r"rc|(exit|return|response|ret)code|exitstatus")
_OUTPUT = re.compile(r"std(out|err)(lines)?|standard(output|error)content|logs|output")
_USER_KEYED = ("labels", "annotations", "node_selector", "match_labels")


def parts_of(text: bytes | Raw | None) -> Parts:
    """A map's values, undecoded. Empty for anything else."""
    parts: Parts = decoded(text, Parts) or {}
    return parts


def decoded(text: bytes | Raw | None, shape: Any) -> Any:
    """None if it has another shape."""
    try:
        return None if text is None else decoder(shape).decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return None


def word(parts: Parts, key: str) -> str:
    return decoded(parts.get(key), str) or ""


def name_of(parts: Parts) -> str:
    metadata = parts_of(parts.get("metadata"))
    return (
        word(metadata, "name") or word(metadata, "generateName") or word(metadata, "generate_name")
    )


def namespace_of(parts: Parts) -> str:
    return word(parts_of(parts.get("metadata")), "namespace")


def version_of(parts: Parts) -> str:
    return word(parts, "apiVersion") or word(parts, "api_version")


def is_object(parts: Parts) -> bool:
    """Whether it is a whole object or list, and not a reference to one or a chart's settings."""
    if not (kind := word(parts, "kind")):
        return False
    if kind.endswith("List") and "items" in parts:
        return True
    if not version_of(parts):
        return bool(name_of(parts)) and "spec" in parts
    if parts_of(parts.get("spec")) or "nodeRegistration" in parts or name_of(parts):
        return True
    return kind == "Table" or (kind == "Status" and word(parts, "status") != "Success")


def only_quotes(kind: str, api_version: str) -> bool:
    return kind in _QUOTING_KINDS or group_of(api_version).endswith(_QUOTING_GROUPS)


def is_from_terraform(text: bytes) -> bool:
    """Whether it is a plan or a state, as `show -json` prints it."""
    keys = parts_of(text).keys() if b'"format_version"' in text else set()
    return "format_version" in keys and bool(
        keys & {"values", "planned_values", "resource_changes"}
    )


def is_notebook_or_log(parts: Parts) -> bool:
    keys = parts.keys()
    is_log = keys & {"msg", "message", "log"} and keys & {"level", "severity", "stream"}
    return bool(is_log) or keys >= {"cells", "nbformat"}


def is_failed_command(parts: Parts) -> bool:
    """Whether it has an exit code other than 0 beside an output, as Ansible saves a result."""
    loose = loosely(parts)
    codes = (decoded(part, int | str) for key, part in loose.items() if _EXIT_CODE.fullmatch(key))
    is_http = "responsecode" in loose and "standardoutputcontent" not in loose
    failed = any(re.fullmatch(r"-?[1-9]\d*", str(code)) for code in codes)
    return failed and not is_http and any(map(_OUTPUT.fullmatch, loose))


def lost_its_kind(parts: Parts, *, stands_alone: bool) -> bool:
    """Whether it is a pod, a workload or a node in all but type.

    A pod template can look the same. One that is a field of something else, and asks for no node,
    needs a further sign.
    """
    loose = loosely(parts)
    if word(loose, "nodename") and "containers" in loose:
        return True
    metadata, spec = (loosely(_block(loose.get(key))) for key in ("metadata", "spec"))
    sign = word(loose, "apiversion") or word(metadata, "uid") or _block(loose.get("status"))
    named = word(metadata, "name") or word(metadata, "generatename")
    harmless = "containers" in spec and not (
        word(spec, "nodename") or _block(spec.get("tolerations"))
    )
    if not (sign or (named and (stands_alone or not harmless or word(metadata, "namespace")))):
        return False
    if spec.keys() & _SPEC_KEYS or any(map(_HOLDS_PODS.search, spec.values())):
        return True
    described = (loose[key] for key in ("metadata", "status") if key in loose)
    return bool(named) and "namespace" not in metadata and any(map(_NODE_MARK.search, described))


def is_more_than_a_template(parts: Parts) -> bool:
    """Whether it has a status or a node, or is one."""
    spec = loosely(parts_of(parts.get("spec")))
    described = parts.get("metadata", b"")
    return bool(
        parts_of(parts.get("status")) or word(spec, "nodename") or _NODE_MARK.search(described)
    )


@cache
def type_problem(kind: str, group: str) -> str:
    """Why a kind that has no reader is probably an audited one, or ''."""
    spelled = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
    for known in registry.KINDS:
        if known.audited and spelled in (known.name.lower(), f"{known.name.lower()}s"):
            if kind != known.name and (not group or known.matches(group, known.name)):
                return f"the kind `{kind}` was not read: spell it `{known.name}`"
            if not group:
                return f"a {kind} was not read: add its `apiVersion`, in the group {known.group}"
    return ""


def is_snake_case(parts: Parts) -> bool:
    """Whether it is spelled as by the Python client's `to_dict()`."""
    keys = (*parts_of(parts.get("metadata")), *parts_of(parts.get("spec")))
    return "api_version" in parts or any("_" in key for key in keys)


def camel_case(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(camel_case, value))
    if not isinstance(value, dict):
        return value
    return {
        _camel(key): item if key in _USER_KEYED else camel_case(item)
        for key, item in value.items()
        if item is not None
    }


def _camel(key: str) -> str:
    first, *rest = key.strip("_").split("_")
    return first + "".join(map(str.title, rest))


def loosely(parts: Parts) -> Parts:
    return {key.replace("_", "").lower(): value for key, value in parts.items()}


def _block(text: Raw | None) -> Parts:
    """A map, which Terraform puts in a list of one."""
    return parts_of(text) or parts_of(next(iter(decoded(text, list[Raw]) or ()), None))
