"""Whole objects, as other tools and other objects hold them."""

import json
import re

import yaml

from tests.support.objects import listed


def event(change, obj):
    return {"type": change, "object": obj}


def table(*objects):
    rows = [{"cells": ["a", "1/1"], "object": obj} for obj in objects]
    return {"kind": "Table", "apiVersion": "meta.k8s.io/v1", "metadata": {}, "rows": rows}


def custom(kind, spec, version="example.com/v1"):
    metadata = {"name": "outer", "namespace": "shop"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def without(obj, *keys):
    return {key: value for key, value in obj.items() if key not in keys}


def with_metadata(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


def snake_case(value):
    """As the Python client's `to_dict()` spells it."""
    if isinstance(value, list):
        return list(map(snake_case, value))
    if not isinstance(value, dict):
        return value
    return {
        re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key): (
            each if key in ("labels", "nodeSelector") else snake_case(each)
        )
        for key, each in value.items()
    }


WRAPPERS = {
    "list": lambda obj: listed([obj]),
    "array": lambda obj: [obj],
    "watch event": lambda obj: event("MODIFIED", obj),
    "table": table,
    "ansible": lambda obj: {"changed": False, "resources": [obj]},
    "terraform": lambda obj: {"values": {"resources": [{"values": {"manifest": obj}}]}},
    "map by name": lambda obj: {"prod": {"web": obj}},
    "command output": lambda obj: {"rc": 0, "stdout": json.dumps(obj)},
    "yaml as text": lambda obj: {"manifest": "---\n" + yaml.safe_dump(obj)},
    "admission review": lambda obj: {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {"operation": "CREATE", "object": obj, "oldObject": None},
    },
    "kpt": lambda obj: {
        "apiVersion": "config.kubernetes.io/v1",
        "kind": "ResourceList",
        "items": [obj],
    },
    "openshift template": lambda obj: {
        "apiVersion": "template.openshift.io/v1",
        "kind": "Template",
        "metadata": {"name": "outer"},
        "objects": [obj],
    },
    "manifest work": lambda obj: custom("ManifestWork", {"workload": {"manifests": [obj]}}),
    "crossplane": lambda obj: custom("Object", {"forProvider": {"manifest": obj}}),
    "text in an object": lambda obj: custom("Bundle", {"content": yaml.safe_dump(obj)}),
}
