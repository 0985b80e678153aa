"""Which rules a pod or node breaks, and for which pools, by the installed policies."""

import re

from tests.soak.trial import Answers, Draw, name_of
from tests.support import families, randomized
from tests.support.run import CORE, config_of, scan

SERVER = "plain"


def draw(rng, cluster, size=400, family=None, pinning=None):
    config, nodes, pods = randomized.cluster(rng, nodes=25, pods=size, comparisons=False)
    if rng.random() < 0.5 if family is None else family:
        config, nodes, pods = families.with_family(rng, config, nodes, pods)
    pinning = pinning or rng.choice(["pool", "marked" if cluster.mutating else "pool"])
    for pod in pods:
        pod.pop("status", None)
        pod["metadata"].pop("annotations", None)
    return Draw(pods, nodes, config | {"admission": {"pinning": pinning}, "systemExemption": False})


def ask(cluster, drawn):
    cluster.clear((), ())
    cluster.create(*drawn.objects)
    cluster.admit(config=drawn.config)
    objects, theirs = (*drawn.objects, *drawn.cases), {}
    for obj in objects:
        renamed = obj | {"metadata": obj["metadata"] | {"name": f"{name_of(obj)}-dry"}}
        reply = cluster.try_create(renamed, dry=True)
        assert reply.ok, reply.text
        theirs[name_of(obj)] = set(warned(reply))
    engine = "opa" if len(drawn.cases) > 300 else "embedded"  # which is slower, on many cases
    report = scan(*objects, config=drawn.config, engine=engine)
    ours = {name: set() for name in theirs}
    # Admission knows a pool's nodes by their labels alone.
    unlabelled = {(pool.name, node.name) for pool in report.pools for node in pool.unlabelled}
    for finding in (finding for finding in report.findings if finding.rule in CORE):
        for each in finding.objects:
            if finding.rule != "unauthorized-pod" or (finding.pool, each.node) not in unlabelled:
                ours[each.name].add((finding.rule, finding.pool))
    config = config_of(drawn.config)
    for pod in drawn.cases:
        if not opens_a_pool(pod, config):
            ours[name_of(pod)].discard(("blanket-toleration", None))
    return Answers(ours, theirs, report)


def opens_a_pool(pod, config):
    """A blanket toleration for NoExecute alone is a finding, and is refused only if it does."""
    blanket = [t for t in pod["spec"].get("tolerations", ()) if not t.get("key")]
    return any(t.get("effect", "") in ("", "NoSchedule") for t in blanket) or any(
        all(taint.effect == "NoExecute" for taint in pool.taints) for pool in config.declared
    )


def warned(reply):
    """Each rule, with each pool that its warning names."""
    for text in reply.raw.headers.getlist("Warning"):
        if found := re.search(r"binding 'taint-auditor\.[^']*': ([a-z-]+): (.*)\"$", text):
            first = re.search(r"\bpool ([^ (]+) ", found[2])
            others = found[2].partition(" Also pools: ")[2].split(", ")
            pools = [first[1], *filter(None, others)] if first else [None]
            yield from ((found[1], pool) for pool in pools)
