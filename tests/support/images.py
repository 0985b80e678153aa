"""A node agent whose exemption has `images`."""

from copy import deepcopy

from tests.support.controllers import template_of
from tests.support.objects import BLANKET, POOL, pod, workload
from tests.support.randomized import POD_RULES

LISTED = "quay.io/prometheus/node-exporter:v1.8.2"
NEXT = "quay.io/prometheus/node-exporter:v1.9.0"
UNLISTED = "evil.example/miner:1"
GLOB = "quay.io/prometheus/node-exporter:*"
DIGEST = f"sha256:{'1f' * 32}"
# A glob, an image, and whether it matches.
GLOB_CASES = [
    (GLOB, LISTED, True),
    (GLOB, f"{LISTED}@{DIGEST}", True),
    (GLOB, f"quay.io/prometheus/node-exporter@{DIGEST}", False),
    (GLOB, "quay.io/prometheus/node-exporter", False),
    (GLOB, "quay-io/prometheus/node-exporter:v1", False),
    (GLOB, f"evil.example/{LISTED}", False),
    (GLOB, f"{LISTED}\n{UNLISTED}", False),
    (GLOB, f"{UNLISTED}\n{LISTED}", False),
    (GLOB, f"{LISTED}é", False),
    ("busybox:*", "busybox:1.36", True),
    ("busybox:*", "busybox:5000/evil/x", False),
    ("busybox:*", "docker.io/library/busybox:1.36", False),
    ("busybox*", "busybox.evil.example/x", False),
    ("busybox?x", "busybox/x", False),
    ("app:v1.*", "app:v1.2", True),
    ("app:v1.*", f"app:v1.2@{DIGEST}", False),
    ("app:v1.*@*", f"app:v1.2@{DIGEST}", True),
    ("team/*:1*", f"team/app@{DIGEST}", False),
    ("app@sha256:*", f"app@{DIGEST}", True),
    (f"*@{DIGEST}", f"a.example/b/app:v1@{DIGEST}", True),
    ("quay.io/*", f"{LISTED}@{DIGEST}", True),
    ("a.example:5000/*", f"a.example:5000/b/c@{DIGEST}", True),
    ("*.corp.example/*", "eu.corp.example/a/b:1", True),
    ("*.corp.example/*", "evil.example/eu.corp.example/b:1", False),
    ("*/node-exporter:*", LISTED, True),
    ("*", UNLISTED, True),
    ("a+b-c_d", "a+b-c_d", True),
]


def running(*images, name="app"):
    return [{"name": f"{name}{number or ''}", "image": each} for number, each in enumerate(images)]


def exemption(name="agent", **more):
    named = {"rules": POD_RULES, "namespace": "monitoring", "name": name, "reason": "Metrics"}
    return {key: value for key, value in (named | {"images": [GLOB]} | more).items() if value}


def config_with(*exemptions, **more):
    return {"pools": [POOL], "exemptions": list(exemptions or [exemption()]), **more}


def agent(kind="DaemonSet", name="agent", image=LISTED, tolerations=(BLANKET,), **spec):
    spec = {"containers": running(image)} | spec
    return workload(kind, name, tolerations, namespace="monitoring", **spec)


def agent_pod(name, on, image=LISTED, tolerations=(BLANKET,), **more):
    more = {"containers": running(image), "owner": ("DaemonSet", "agent")} | more
    return pod(name, on, tolerations, namespace="monitoring", **more)


def with_image(obj, image):
    changed = deepcopy(obj)
    template = changed if obj["kind"] == "Pod" else template_of(changed)
    template["spec"]["containers"][0]["image"] = image
    return changed


def swapped(cluster, obj, image, dry=True, user="tenant", **more):
    """The reply to an update that gives the first container this image."""
    spec = with_image(cluster.get(obj), image)["spec"]
    return cluster.patch(obj, {"spec": spec} | more, user, "?dryRun=All" * dry)


def debugged(cluster, made, image, dry=True, user="tenant"):
    patch = {"spec": {"ephemeralContainers": running(image, name="debug")}}
    return cluster.patch(made, patch, user, "/ephemeralcontainers" + "?dryRun=All" * dry)
