"""Signs that tolerations are set in some other way than by a list under that name."""

import re
from typing import Any

_NAME = re.compile(
    r"(?i)[\w./-]*tolerations?(\.(ya?ml|json)|(\[\d+\]|\.\d+)(\.\w+)?)?|\+\(tolerations\)"
)
_NOTHING = ("", "[]", "{}", "null", "~", "true", "false")
_PATCHED = re.compile(r"(?i)/\w*tolerations(/(-|\d+)(?P<part>/(key|operator|value|effect))?)?$")
_FIELD_PATH = re.compile(r"(?i)(^|\.)tolerations([.\[]\S*)?$")
_FLAG = re.compile(r"""(?i)(^|\s)--[\w-]{0,60}tolerations?[= ]["']?[\w\[{]""")
_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
# A key with entries, or with a template that would give some. A mention has neither.
_IN_TEXT = re.compile(
    r"""(?imx)
      tolerations?\\?["']?[ \t]*:(\s|\#.*)*+(-\s+["']?\w+["']?:|-\s+\{|\[\s*\{)
    | ^[ \t-]*["']?\w*tolerations["']?[ \t]*:(\s|\#.*)*+(\{[{%]|\$[{(\w]|[*&]\w)
    | path\\?["']?[ \t]*:[ \t]*\S{0,200}/tolerations\b
    | ^[ \t]*\[[\w.\["-]{0,200}tolerations?"?\]+(\s|\#.*)*+[^\s\[]           # a table in TOML
    | ^[ \t]*[\w.-]{0,200}tolerations?[ \t]*=[ \t]*(\[\s*[{"']|\{\s*[\w"']|["'][\w\[{-])
    | tolerations\[\d+\]\.\w+=                                              # helm --set
    """
)


def is_setting(name: Any, value: Any) -> bool:
    """Whether a key, a variable or a parameter of this name gives tolerations."""
    if isinstance(value, str):
        value = value.strip().lower() not in _NOTHING
    elif not isinstance(value, list | dict):
        return False
    return bool(value) and isinstance(name, str) and _NAME.fullmatch(name) is not None


def in_map(value: dict[str, Any]) -> bool:
    """A name with its value, as in `env`; a patch; or a rule that copies to a field."""
    metadata = value.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else value.get("name")
    given = value.get("value") or value.get("valueFrom")
    if is_setting(name, given) or is_setting(value.get("key"), given):
        return True
    if patched := _PATCHED.search(str(value.get("path"))):
        if patched["part"]:  # without its key, a toleration matches every taint
            return value.get("op") in ("add", "replace", "remove", "copy", "move")
        return value.get("op") in ("copy", "move") or bool(value.get("valueFrom"))
    return any(map(_FIELD_PATH.search, field_paths(value)))


def field_paths(value: dict[str, Any]) -> list[str]:
    """The fields that Gatekeeper's mutators, Crossplane's patches or kustomize would write to."""
    paths = [value.get("toFieldPath")]
    if isinstance(several := value.get("fieldPaths"), list):
        paths += several
    parameters = value.get("parameters")
    if isinstance(parameters, dict) and parameters.get("operation") != "prune":
        paths.append(value.get("location"))
    return [path for path in paths if isinstance(path, str)]


def is_whole_patch(value: dict[str, Any]) -> bool:
    """Whether it is a JSON patch that gives a list of tolerations, or one entry."""
    patched = _PATCHED.search(str(value.get("path")))
    adds = value.get("op") in ("add", "replace") and value.get("value")
    return bool(patched and adds and not patched["part"])


def in_text(text: str) -> bool:
    """A script, or a config file that is not YAML."""
    return bool(_IN_TEXT.search(_COMMENT.sub("", text)) or _FLAG.match(text))


def in_containers(containers: Any) -> bool:
    """An operator's variables and flags, for the pods that it makes."""
    for container in _items(containers, dict):
        words = [*_items(container.get("command"), str), *_items(container.get("args"), str)]
        if any(map(in_map, _items(container.get("env"), dict))) or _FLAG.search(" ".join(words)):
            return True
    return False


def _items(value: Any, of: type) -> list[Any]:
    return [item for item in value if isinstance(item, of)] if isinstance(value, list) else []
