"""Seeded clusters and configs, drawn from few words so that near misses are common."""

from tests.support import objects as make

KEYS = ["team", "example.com/gpu", "tier", "teem"]
VALUES = ["", "blue", "bleu", "7", "12"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
NAMESPACES = ["shop", "pci-a", "pci-b", "kube-system"]
ACCOUNTS = ["default", "ledger"]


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
