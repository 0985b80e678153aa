"""Writing YAML that Kubernetes reads back unchanged."""

from collections.abc import Iterable
from typing import Any

import yaml

from auditor.util.yamltree import plain_scalar


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, value: str) -> yaml.ScalarNode:
    style = None
    if plain_scalar(value) != value:  # such as y and 1e3, which PyYAML would leave unquoted
        style = "'"
    elif len(value) > 80 and not dumper.default_flow_style:
        style = ">"
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, style=style)


_Dumper.add_representer(str, _text)


class _BlockDumper(_Dumper):
    def choose_scalar_style(self) -> str:
        return '"' if super().choose_scalar_style() else ""


class _IndentingDumper(_BlockDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def stream(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=96)


def block(value: Any, indent_lists: bool = False) -> str:
    """With no folded text, and no quotes but double ones."""
    dumper = _IndentingDumper if indent_lists else _BlockDumper
    return yaml.dump(value, Dumper=dumper, sort_keys=False, width=2**30).removesuffix("...\n")


def inline(value: Any) -> str:
    """A value on one line."""
    text = yaml.dump([value], Dumper=_Dumper, sort_keys=False, default_flow_style=True, width=2**30)
    return text.strip()[1:-1]
