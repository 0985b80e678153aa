"""Drafting a config for some objects, and reading its marks."""

import re

import yaml

from auditor.advise.audit import Options
from auditor.advise.draft import draft_config
from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import parse_config
from tests.support.objects import node, pod
from tests.support.run import NOW, dump, scan


def taint(key, value=""):
    return {"key": key, **({"value": value} if value else {}), "effect": "NoSchedule"}


ML = taint("dedicated", "ml")
CONTROL = taint("node-role.kubernetes.io/control-plane")


def tenant(value, written="tenant={value}", *, namespace=None, label="tenant"):
    """A node, and a pod on it."""
    guard, name = taint(*written.format(value=value).split("=")), f"node-{value}"
    return [
        node(name, {label: value}, [guard]),
        pod(f"app-{value}", name, [guard], namespace=namespace or f"team-{value}"),
    ]


def node_pool(name, labels=None, **spec):
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": labels or {}}, "spec": spec}},
    }


def drafted(*objects, later=()):
    """The draft, its pools, and a scan under it, which also has the objects that came later."""
    text = draft_config(read_files([dump(*objects)]), NOW, Options())
    report = scan(*objects, *later, config=yaml.safe_load(text))
    return text, parse_config(text.encode()).pools, report


def remarks(text):
    """What follows each REVIEW mark in the comments, on one line."""
    blocks = re.findall(r"# REVIEW: (.*(?:\n *# (?!REVIEW).*)*)", text)
    return [re.sub(r"\n *# ", " ", block) for block in blocks]


def marks(text):
    """The remarks by their first word, which for a grant is what it grants."""
    return {remark.split()[0]: remark for remark in remarks(text)}
