"""Seeded clusters and configs, drawn from few words so that near misses are common."""

import json
import random
from dataclasses import dataclass, replace

from tests.support import controllers
from tests.support import objects as make

KEYS = ["team", "example.com/gpu", "tier", "teem"]
VALUES = ["", "blue", "bleu", "7", "12"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
NAMESPACES = ["shop", "pci-a", "pci-b", "kube-system"]
ACCOUNTS = ["default", "ledger"]
POD_RULES = ["blanket-toleration", "unauthorized-toleration", "unauthorized-pod"]
OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
IMAGE = "registry.example/app:1"
# Each list of globs has IMAGE, and most of the other images just miss some of the lists.
EXPIRED = "2020-01-01"
IMAGE_GLOBS = [
    [IMAGE],
    ["registry.example/app:*", "busybox:*"],
    ["registry.example/app:1*", "busybox"],
    ["registry.example/*"],
    ["*.example/app:?"],
    ["*/app:*"],
    ["*"],
]
OTHER_IMAGES = [
    "registry.example/app:2",
    f"{IMAGE}@sha256:{'ab' * 32}",
    f"{IMAGE}\n{IMAGE}",
    "registry.example/team/app:1",
    "registry-example/app:1",
    "evil.test/x.example/app:1",
    "busybox:1.36",
    "busybox:5000/evil/x",
    "docker.io/library/busybox",
]
# The kind that is created first, and the kind of the custom resource that owns it.
ROOTS = [
    *((kind, None) for kind in make.VERSIONS),
    *((kind, None) for kind in ("DaemonSet", "DaemonSet", "Deployment", "CronJob", "Pod", "Pod")),
    ("Job", "Backup"),
    ("Pod", "Runner"),
    ("ReplicaSet", "Rollout"),
    ("StatefulSet", "Database"),
]


def labels(rng):
    return {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.6}


def taints(rng, effects=EFFECTS, least=0):
    drawn = ((rng.choice(KEYS[:3]), rng.choice(effects)) for _ in range(rng.randint(least, 2)))
    return [
        {"key": key, "value": rng.choice(VALUES), "effect": effect}
        for key, effect in dict.fromkeys(drawn)
    ]


def toleration(rng, like=(), comparisons=False):
    base = rng.choice(like) if like and rng.random() < 0.7 else taints(rng, least=1)[0]
    result = {
        "key": base["key"],
        "effect": rng.choice([base["effect"], base["effect"], "", *EFFECTS[:2]]),
    }
    draw = rng.random()
    if draw < 0.15:
        result = {"operator": "Exists", "effect": rng.choice(["", *EFFECTS])}
    elif draw < 0.45:
        result["operator"] = "Exists"
    elif draw < 0.55 and comparisons:
        numbers = ["9", "-1", "007", "9223372036854775807", "9223372036854775808"]
        result |= {"operator": rng.choice(["Gt", "Lt"]), "value": rng.choice(numbers)}
    else:
        result |= {
            "operator": rng.choice(["", "Equal"]),
            "value": rng.choice([base["value"]] * 5 + VALUES),
        }
    if result["effect"] == "NoExecute" and rng.random() < 0.4:
        result["tolerationSeconds"] = rng.choice([3600, 7200])
    return {key: value for key, value in result.items() if value != ""}


def requirement(rng, operators=("In", "In", "NotIn", "Exists", "DoesNotExist")):
    result = {"key": rng.choice(KEYS), "operator": rng.choice(operators)}
    if result["operator"] in ("In", "NotIn"):
        result["values"] = rng.sample(VALUES, rng.randint(1, 3))
    elif result["operator"] in ("Gt", "Lt"):
        result["values"] = [rng.choice(["5", "7", "10"])]
    return result


def selector(rng):
    return {"matchExpressions": [requirement(rng) for _ in range(rng.choice([1, 1, 2]))]}


def pool(rng, name):
    audience = {
        "podSelector": selector(rng),
        "namespaces": rng.choice([["shop"], ["pci-*"], ["pci-?", "kube-system"]]),
        "serviceAccounts": rng.choice([["shop/ledger"], ["*/ledger", "pci-a/*"]]),
    }
    chosen = {key: audience[key] for key in rng.sample(sorted(audience), rng.choice([1, 1, 2, 3]))}
    hard = taints(rng, EFFECTS[:2], least=1)
    return {
        "name": name,
        "nodeSelector": selector(rng),
        "taints": hard,
        "confine": rng.random() < 0.5,
        **chosen,
    }


def placement(rng, node_names):
    spec = {}
    if rng.random() < 0.25:
        spec["nodeSelector"] = {rng.choice(KEYS): rng.choice(VALUES)}
    if rng.random() < 0.5:
        operators = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")

        def term():
            if rng.random() < 0.2:
                return make.term(
                    "metadata.name",
                    rng.choice(operators[:2]),
                    rng.choice(node_names),
                    part="matchFields",
                )
            return {
                "matchExpressions": [
                    requirement(rng, operators) for _ in range(rng.choice([0, 1, 1, 1, 2]))
                ]
            }

        spec["affinity"] = make.affinity(*(term() for _ in range(rng.randint(1, 2))))
    return spec


def cluster(rng, nodes=8, pods=40, comparisons=True):
    """A config, nodes and pods."""
    pools = [pool(rng, name) for name in ("one", "two", "three")[: rng.randint(1, 3)]]
    declared = [taint for each in pools for taint in each["taints"]]
    names = [f"n{number}" for number in range(nodes)]
    made_nodes = [
        make.node(name, labels(rng), rng.choice([rng.choice(pools)["taints"], taints(rng)]))
        for name in names
    ]
    made_pods = []
    for number in range(pods):
        phase = rng.choice(["Running"] * 6 + ["Pending", "Succeeded", "Failed", None])
        on = None if phase == "Pending" or (not phase and rng.random() < 0.5) else rng.choice(names)
        made_pods.append(
            make.pod(
                f"p{number}",
                on,
                [toleration(rng, declared, comparisons) for _ in range(rng.randint(0, 3))],
                labels(rng),
                namespace=rng.choice(NAMESPACES),
                owner=rng.choice(
                    [None, None, None, ("DaemonSet", f"d{number}"), ("StatefulSet", f"s{number}")]
                ),
                mirror=bool(on) and rng.random() < 0.05,
                phase=phase,
                serviceAccountName=rng.choice(ACCOUNTS),
                **placement(rng, names),
            )
        )
    return {"pools": pools}, made_nodes, made_pods


@dataclass(frozen=True)
class Workload:
    """A workload, under the kind and name that its findings have."""

    kind: str
    namespace: str
    name: str
    listed: list  # what a scan's input has of it
    created: list  # the workload as a new object, then each object on the way to its next pods
    only_pods: bool  # whether the input lacks its template


def workloads(rng, count=40, **options):
    """A config with exemptions, nodes, and the objects of `count` workloads of every kind."""
    config, nodes, drawn = cluster_of_workloads(rng, count, **options)
    return config, nodes, [obj for each in drawn for obj in each.listed]


def cluster_of_workloads(rng, count=40, nodes=8, pinning=None, trust_operator=None, off=None):
    """As `workloads`, with a Workload for each. Options that are None are drawn too."""
    pools = [satisfiable_pool(rng, name) for name in ("one", "two", "three")[: rng.randint(2, 3)]]
    made_nodes = [node_for(rng, f"n{number}", pools, number) for number in range(nodes)]
    drawn = [workload(rng, number, pools, made_nodes) for number in range(count)]
    if trust_operator is None:
        trust_operator = rng.random() < 0.5
    if off is None:
        off = rng.sample(POD_RULES, rng.choice([0, 0, 1]))
    config = {
        "pools": pools,
        "exemptions": [
            exemption(rng, each, pools) for each in drawn for _ in range(rng.choice([0, 1, 1, 2]))
        ],
        "systemExemption": rng.random() < 0.7,
        "rules": {rule: {"enabled": False} for rule in off},
        "admission": {
            "pinning": pinning or rng.choice(["pool", "cluster"]),
            "controllers": [controllers.OPERATOR] if trust_operator else [],
        },
    }
    # From a generator of their own, so that a seed's other draws do not depend on them.
    images = random.Random(json.dumps(config))
    for each in config["exemptions"]:
        each |= {"images": images.choice(IMAGE_GLOBS)} if images.random() < 0.4 else {}
    return config, made_nodes, [with_images(images, each) for each in drawn]


def with_images(rng, workload):
    """Now and then, with another image in its container or in an init container."""
    field = rng.choice([None, None, "containers", "initContainers"])
    containers = [{"name": str(field).lower(), "image": rng.choice(OTHER_IMAGES)}]

    def changed(value):
        if isinstance(value, list):
            return list(map(changed, value))
        if not isinstance(value, dict):
            return value
        if "containers" in value:
            return value | {field: containers}
        return {key: changed(item) for key, item in value.items()}

    if not field:
        return workload
    return replace(workload, listed=changed(workload.listed), created=changed(workload.created))


def labels_meeting(rng, requirements):
    """None if a few hundred draws find none."""
    draws = (labels(rng) for _ in range(300))
    return next((d for d in draws if all(controllers.meets(r, d) for r in requirements)), None)


def satisfiable_pool(rng, name):
    while True:
        made = pool(rng, name)
        if labels_meeting(rng, made["nodeSelector"]["matchExpressions"]):
            return made


def node_for(rng, name, pools, number):
    """The first nodes give each pool a member, and the next two are in none where that can be."""
    if number >= len(pools) + 2:
        return make.node(name, labels(rng), rng.choice([rng.choice(pools)["taints"], taints(rng)]))
    if number < len(pools):
        own = pools[number]
        inside = labels_meeting(rng, own["nodeSelector"]["matchExpressions"])
        return make.node(name, inside, own["taints"])
    return make.node(name, labels_meeting(rng, [opposite(rng, each) for each in pools]))


def opposite(rng, pool):
    """A requirement that none of the pool's nodes meets."""
    chosen = rng.choice(pool["nodeSelector"]["matchExpressions"])
    return chosen | {"operator": OPPOSITES[chosen["operator"]]}


def avoidance(rng, pools):
    """A selector or affinity that rules out some of the pools, or only nearly does."""
    against = [opposite(rng, each) for each in rng.sample(pools, rng.randint(1, len(pools)))]
    draw = rng.random()
    if draw < 0.25 and (outside := labels_meeting(rng, against)):
        return {"nodeSelector": outside}
    terms = [{"matchExpressions": against}]
    if draw > 0.85:
        terms.append({"matchExpressions": [requirement(rng)]})
    elif draw > 0.7 and "values" in against[0]:
        against[0] = against[0] | {"values": [*against[0]["values"][1:], rng.choice(VALUES)]}
    return {"affinity": make.affinity(*terms)}


def pod_settings(rng, pools, nodes):
    """Arguments for `objects.pod` and `objects.workload`."""
    names = [node["metadata"]["name"] for node in nodes]
    target = rng.choice(pools)
    declared = [taint for each in pools for taint in each["taints"]]
    blanket = rng.choice(
        [make.BLANKET] * 3 + [make.BLANKET | {"effect": effect} for effect in EFFECTS]
    )
    near = [toleration(rng, declared) for _ in range(rng.randint(1, 2))]
    members = labels_meeting(rng, target.get("podSelector", {}).get("matchExpressions", ()))
    return {
        "tolerations": rng.choice(
            [[], [], near, near, target["taints"], [blanket], [blanket], [blanket, *near]]
        ),
        "labels": rng.choice([members, labels(rng)]),
        "serviceAccountName": rng.choice(ACCOUNTS),
        **rng.choice(
            [{}, {}, placement(rng, names), avoidance(rng, pools), avoidance(rng, pools)],
        ),
        **({"on": rng.choice(names)} if rng.random() < 0.2 else {}),
    }


def forms(kind, owner):
    """How such a workload can appear in a scan's input."""
    if kind == "Pod":
        return ["pods"] if owner else ["pods", "manifest"]
    if owner == "Backup":  # its pods alone would be a Job's
        return ["manifest", "stored"]
    changes = kind in ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
    return ["manifest", "stored", "stored", "pods", *["rolling out"] * changes]


def workload(rng, number, pools, nodes):
    kind, owner = rng.choice(ROOTS)
    name = f"{rng.choice(['agent', 'web', 'etl'])}{number}"
    namespace = rng.choice(NAMESPACES)
    # A StatefulSet stays the workload whoever owns it.
    top = kind if owner in (None, "Database") else owner

    def root(settings):
        own_name = name if top == kind else f"{name}-84c6d"
        if owner == "Rollout":
            hashed = (settings["labels"] or {}) | {"rollouts-pod-template-hash": "84c6d"}
            settings = settings | {"labels": hashed}
        if kind == "Pod":
            made = make.pod(own_name, namespace=namespace, phase=None, **settings)
        else:
            made = make.workload(kind, own_name, namespace=namespace, **settings)
        return make.owned(made, owner, name if top == owner else f"{name}-db") if owner else made

    def as_stored(objects):
        return [scheduled(rng, o, nodes) if o["kind"] == "Pod" else make.stored(o) for o in objects]

    settings = pod_settings(rng, pools, nodes)
    form = rng.choice(forms(kind, owner))
    # A DaemonSet whose nodeName is a node that it does not fit has no next pod to judge.
    if form == "pods" or not (kind == "Pod" or controllers.descendants(root(settings), nodes)):
        settings.pop("on", None)
    first = root(settings)
    created = [first, *controllers.descendants(first, nodes)]
    pods = [each for each in created if each["kind"] == "Pod"]
    if form == "pods" and pods:
        # A DaemonSet's pods do not show its affinity, nor a StatefulSet's pods who owns it.
        known = pods if kind == "DaemonSet" or owner == "Database" else created
        return Workload(top, namespace, name, as_stored(pods), known, only_pods=True)
    if form == "stored":
        listed = as_stored(created)
    elif form == "rolling out":
        earlier = root(pod_settings(rng, pools, nodes))
        old = as_stored(controllers.descendants(earlier, nodes, revision=-1))
        listed = [make.stored(first), *(retired(each, kind) for each in old)]
    else:
        listed = [first]
    if kind == "CronJob":  # its next Job has a new name
        created = [first, *controllers.descendants(first, nodes, revision=1)]
    return Workload(top, namespace, name, listed, created, only_pods=False)


def scheduled(rng, pod, nodes):
    """The pod as stored: on a node that it fits, pending, or where it was before the taint came."""
    spec = pod["spec"]
    fitting = [node for node in nodes if controllers.fits(spec, node)]
    if controllers.creator(pod) != controllers.USERS["DaemonSet"] and rng.random() < 0.25:
        fitting = nodes
    on = spec.get("nodeName") or (fitting and rng.choice(fitting)["metadata"]["name"])
    placed = {"spec": spec | {"nodeName": on}} if on else {}
    return make.stored(pod | placed | {"status": {"phase": "Running" if on else "Pending"}})


def retired(obj, workload_kind):
    """An object of the workload's previous revision, which makes no more pods."""
    if obj["kind"] == "ReplicaSet":
        return obj | {"spec": obj["spec"] | {"replicas": 0}}
    if obj["kind"] == "Job":
        return obj | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    return obj | {"status": {"phase": "Succeeded"}} if workload_kind == "CronJob" else obj


def exemption(rng, workload, pools):
    """One that covers the workload, a part of it, or just misses it."""
    owners = [
        {"kind": owner["kind"], "name": owner["name"]}
        for each in workload.listed
        for owner in each["metadata"].get("ownerReferences", ())
    ]
    exact = {"kind": workload.kind, "name": workload.name}
    target = rng.choice(
        [
            *[exact] * 5,
            *(owners[:1] + owners[-1:]),
            {"name": workload.name},
            {"name": f"{workload.name}-*"},
            {"kind": workload.kind, "name": f"{workload.name[:-1]}?"},
            exact | {"namespace": f"{workload.namespace[:3]}*"},
            exact | {"serviceAccount": rng.choice(ACCOUNTS)},
            exact | {"kind": rng.choice(list(make.VERSIONS))},
        ]
    )
    rules = rng.choice([POD_RULES, POD_RULES[:1], rng.sample(POD_RULES, rng.randint(1, 2))])
    if rng.random() < 0.02:  # these cover many workloads at once
        target = rng.choice([{"kind": workload.kind}, {"serviceAccount": "ledger"}])
    made = {"rules": rules, "namespace": workload.namespace, "reason": "Agreed", **target}
    if rng.random() < 0.35:
        made["pools"] = [each["name"] for each in rng.sample(pools, rng.randint(1, 2))]
    if rng.random() < 0.2:
        made["expires"] = rng.choice([EXPIRED, "2099-12-31"])
    return made
