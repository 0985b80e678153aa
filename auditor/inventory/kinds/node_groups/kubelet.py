"""The kubelet's flags and config, through which several kinds label and taint their nodes."""

import re
from typing import Any

from auditor.inventory.kinds.node_groups.definition import Definition
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.util.yamltree import strings_in

_LABELS_FLAG = re.compile(r"""--node-labels[= ]["'\\]*([^\s"'\\]+)""")
_SETS_TAINTS = re.compile(r"register-with-taints|registerWithTaints|kubernetes\.node-taints")
# Bottlerocket's settings are TOML, and often a template or a part of a script.
_BOTTLEROCKET_LABELS = re.compile(r"""kubernetes\."?node-labels|^\s*"?node-labels"?\s*[.=]""", re.M)
_TOML_PAIR = re.compile(r"""(?:["']([\w./-]+)["']|\b([\w-]+))[ \t]*=[ \t]*["']([^"'\n]*)["']""")


def parse_labels(text: str) -> dict[str, str]:
    """The value of --node-labels."""
    pairs = (pair.strip().partition("=") for pair in text.split(","))
    return {key: value for key, _, value in pairs if key}


def labels_in_script(text: str) -> dict[str, str]:
    """In Bottlerocket's settings, every pair is taken for a label."""
    pairs = _TOML_PAIR.findall(text) if _BOTTLEROCKET_LABELS.search(text) else ()
    settings = {quoted or plain: value for quoted, plain, value in pairs}
    return settings | parse_labels(",".join(_LABELS_FLAG.findall(text)))


def sets_taints(text: str) -> bool:
    return _SETS_TAINTS.search(text) is not None


def use_config(definition: Definition, template: NodeTemplate, path: str) -> None:
    """Take the taints of the kubelet config at this path, which any taints in a flag override."""
    path = f"{path}.registerWithTaints"
    if not template.taints and (taints := definition.taints(path)):
        template.taints, template.path = taints, path


def allow_for_script(template: NodeTemplate, path: str, script: str) -> None:
    """A script or a file for the node is not run: what it could set is only uncertain."""
    if sets_taints(script):
        template.uncertain += (TaintSource(f"{path} sets the kubelet's taints"),)
    template.open_labels += tuple("*" if "$" in key else key for key in labels_in_script(script))


def text_of(value: Any) -> str:
    """All the text in a value, such as a list of commands or of files."""
    return "\n".join(strings_in(value))
