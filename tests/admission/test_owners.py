"""The replay believes an owner reference from exactly the users that the policies believe."""

import random
from dataclasses import replace

from auditor.admission.controllers import believes_owner, controllers
from auditor.admission.simulator.expressions import Cel
from auditor.admission.simulator.requests import Requests
from auditor.admission.simulator.server import Server, rendered
from auditor.inventory.sources.files import read_files
from tests.support.objects import GUARD, pod
from tests.support.run import config_of, dump

ACCOUNT = "system:serviceaccount:"
OTHERS = [
    "joe",
    "system:kube-scheduler",
    "system:node:n1",
    f"{ACCOUNT}shop:builder",
    f"{ACCOUNT}shop:job-controller",
    f"{ACCOUNT}kube-system:default",
    f"{ACCOUNT}kube-system:job-controller-2",
    f"{ACCOUNT}argo-rollouts:argo-rollouts",
]


def test_python_and_cel_agree_on_whose_owner_references_count():
    rng, cel, outcomes = random.Random(0), Cel(), set()
    for _ in range(6):
        kind = rng.choice(["Rollout", "DaemonSet", "StatefulSet", "Job", "Agent"])
        exempt = {"rules": ["unauthorized-toleration"], "namespace": "shop", "kind": kind}
        listed = {"controllers": rng.sample(OTHERS, rng.randrange(3))}
        config = config_of({"exemptions": [exempt | {"reason": "x"}], "admission": listed})
        inventory = read_files([dump(pod("a", None, [GUARD], owner=(kind, "agent")))])
        request = Requests(inventory, config).creating(inventory.pods[0])
        server = Server(cel, rendered(config))
        for user in (*OTHERS, *controllers(config.admission)):
            believed = believes_owner(user, config.admission)
            assert server.refuses(replace(request, user=user)) != believed, (user, kind)
            outcomes.add(believed)
    assert outcomes == {True, False}
