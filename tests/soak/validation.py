"""Whether a toleration or taint is valid, by the API server."""

from tests.soak.trial import Answers, Draw, name_of
from tests.support.cluster import collection
from tests.support.objects import node, pod
from tests.support.run import scan

SERVER = "plain"
GOOD = {
    "key": ["a", "example.com/b", "A_b.c"],
    "value": ["x", "", None],
    "effect": ["NoSchedule", "NoExecute"],
}
ODD = {
    "key": [
        "",
        None,
        "a b",
        "-a",
        "a/b/c",
        "/a",
        "Example.com/a",
        "a" * 63,
        "a" * 64,
        "a." * 126 + "a/b",
        "a." * 127 + "a/b",
        "é",
        5,
        "a\n",
    ],
    "value": ["x y", "x" * 63, "x" * 64, "_x", True, 1, 'q"\\', "%s"],
    "effect": ["", None, "PreferNoSchedule", "noschedule", "NO_EXECUTE", 0],
    "operator": ["", None, "Equal", "Exists", "Exists", "Exits", "exists", "Gt"],
    "tolerationSeconds": [None, 0, -5, 60, "60", 1.5, 2**63],
    "efect": ["NoSchedule"],
}


def draw(rng, cluster, size=450):
    def entry(fields):
        drawn = {name: rng.choice(values) for name, values in GOOD.items()}
        odd = rng.sample(fields, rng.choice([0, 1, 1, 2]))
        return drawn | {name: rng.choice(ODD[name]) for name in odd}

    pods = [pod(f"p{n}", None, [entry(list(ODD))], phase=None) for n in range(size * 2 // 3)]
    nodes = [
        node(f"n{n}", None, [entry(list(GOOD)) for _ in range(rng.randint(1, 2))])
        for n in range(size // 3)
    ]
    return Draw(pods + nodes)


def ask(cluster, drawn):
    def refused(obj):
        path = f"{collection(obj['kind'])}?dryRun=All&fieldValidation=Strict"
        return not cluster.plane.request("POST", path, obj).ok

    invalid = {f.name for f in scan(*drawn.cases).findings if f.rule.startswith("invalid-")}
    return Answers(
        {name: name in invalid for name in map(name_of, drawn.cases)},
        {name_of(case): refused(case) for case in drawn.cases},
    )
