"""What makes an API server add tolerations to a pod."""

import json

GPU = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
GPU_POOL = {
    "name": "gpu",
    "nodeSelector": {"matchLabels": {"gpu": "yes"}},
    "taints": [GPU],
    "namespaces": ["ml"],
}


def runtime_class(tolerations, selector=None, name="gvisor"):
    return {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": name},
        "handler": "runsc",
        "scheduling": {"tolerations": tolerations, "nodeSelector": selector or {}},
    }


def namespace(name, tolerations):
    text = tolerations if isinstance(tolerations, str) else json.dumps(tolerations)
    annotations = {"scheduler.alpha.kubernetes.io/defaultTolerations": text}
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def asking_for(resource, part="containers", amount="limits"):
    container = {"name": "asks", "image": "registry.example/app:1"}
    return {part: [container | {"resources": {amount: {resource: "1"}}}]}
