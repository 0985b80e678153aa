"""Whether RBAC allows a request, by SubjectAccessReview."""

import secrets
from itertools import product

from auditor.inventory.sources.files import read_files
from auditor.kube import rbac
from auditor.kube.rbac import Resource
from auditor.kube.refs import Ref
from auditor.scan.access.authorizer import Authorizer
from auditor.scan.access.roles import Roles
from auditor.scan.access.ways import Need
from tests.soak.trial import Answers, Draw
from tests.support.objects import listed
from tests.support.rbac import binding, granted, role, subject
from tests.support.run import write
from tools.processes import wait_for

SERVER = "whole"
RBAC = "rbac.authorization.k8s.io"
ROLES = "clusterroles,clusterrolebindings,roles,rolebindings"
SPACES = ("pci", "ci", "people", "argocd", "team-a", "team-b", "gate")


def prepare(cluster):
    for name in SPACES:
        cluster.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    cluster.plane.request("DELETE", f"/apis/{RBAC}/v1/clusterrolebindings/tenant")


def create(cluster, *objects):
    for obj in objects:
        obj["metadata"]["labels"] = obj["metadata"].get("labels", {}) | {"test": "access"}
        plural, namespace = f"{obj['kind'].lower()}s", obj["metadata"].get("namespace")
        start = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
        scope = f"/namespaces/{namespace}" if namespace else ""
        if obj["kind"] == "ClusterRole":  # the aggregation controller can bring a deleted one back
            cluster.plane.call("PUT", f"{start}/{plural}/{obj['metadata']['name']}", obj)
        else:
            cluster.plane.call("POST", f"{start}{scope}/{plural}", obj)


def remove(cluster):
    for kind in (*ROLES.split(","), "serviceaccounts"):
        start = "/api/v1" if kind == "serviceaccounts" else f"/apis/{RBAC}/v1"
        scopes = [f"/namespaces/{n}" for n in (*SPACES, "shop", "monitoring")]
        for scope in [""] if kind.startswith("cluster") else scopes:
            cluster.plane.call("DELETE", f"{start}{scope}/{kind}?labelSelector=test=access")


def allowed(cluster, who, verb, written, namespace="", name=""):
    """For a user or an account, the server itself works out the groups."""
    resource, named = Resource.parse(written), subject(who)
    attributes = {"verb": verb, "group": resource.group, "resource": resource.name, "name": name}
    spec = {"resourceAttributes": attributes | {"subresource": resource.subresource}}
    spec["resourceAttributes"]["namespace"] = namespace
    path, user = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", user_name(who)
    if named["kind"] == "Group":
        path, user = path.replace("self", ""), "admin"
        spec |= {"user": "a member", "groups": [named["name"], "system:authenticated"]}
    return cluster.plane.call("POST", path, {"spec": spec}, user)["status"]["allowed"]


def user_name(who):
    return f"system:serviceaccount:{who.replace('/', ':')}" if "/" in who else who


WHO = ["ann", "bob", "@devs", "ci/a", "ci/b", "pci/a", "shop/a"]
BOUND = [*WHO, *WHO, "@system:serviceaccounts:ci", "system:serviceaccount:pci:a"]
EVERYONE = ["@system:serviceaccounts", "@system:authenticated"]
VERBS = ["create", "get", "patch", "deletecollection", "impersonate", "bind", "list"]
VERBS += ["impersonate:serviceaccount", "impersonate-on:serviceaccount:patch"]
NAMESPACED = ["pods", "pods/exec", "deployments.apps", "serviceaccounts/token", f"roles.{RBAC}"]
NAMESPACED += ["secrets", "namespaces", "serviceaccounts.authentication.k8s.io"]
CLUSTER_SCOPED = ["nodes", "nodes/proxy", "users"]


def random_rbac(rng):
    def random_rule():
        resource = Resource.parse(rng.choice(NAMESPACED + CLUSTER_SCOPED))
        own = f"{resource.name}/{resource.subresource}".rstrip("/")
        spellings = [own] * 6 + ["*", "*/exec", "*/proxy", "pods/*", resource.name, "Pods"]
        return {
            "verbs": rng.sample([*VERBS, "*"], rng.randint(2, 4)),
            "apiGroups": [rng.choice([resource.group] * 4 + ["*", "apps"])],
            "resources": rng.sample(spellings, rng.randint(1, 2)),
            "resourceNames": rng.choice([[], [], ["a"], ["b", "*"], [""]]),
        }

    def rules():
        return [random_rule() for _ in range(rng.randint(2, 4))]

    objects = [role(f"c{n}", *rules()) for n in range(8)]
    objects += [role(f"c{n}", *rules(), namespace=ns) for n in range(3) for ns in ("ci", "pci")]
    for name, selects in (("low", ["x"]), ("high", ["y", "z"])):
        selector = {"matchExpressions": [{"key": "into", "operator": "In", "values": selects}]}
        objects.append(role(name) | {"aggregationRule": {"clusterRoleSelectors": [selector]}})
    for obj in objects[:14]:
        obj["metadata"]["labels"] = {"into": rng.choice("wxyz")}
    objects[0]["metadata"]["labels"], objects[14]["metadata"]["labels"] = (
        {"into": "x"},
        {"into": "y"},
    )
    for number in range(22):
        namespace = rng.choice(["", "ci", "pci", "shop"])
        kind = rng.choice(["ClusterRole", "Role" if namespace else "ClusterRole"])
        to = rng.choice([f"c{n}" for n in range(9)] + ["low", "high"] * 2)
        who = rng.sample(BOUND, rng.randint(1, 2)) + [rng.choice(EVERYONE)] * (number < 2)
        own = [{"kind": "ServiceAccount", "name": "a"}] * (bool(namespace) and rng.random() < 0.2)
        objects.append(binding(f"b{number}", to, *who, *own, namespace=namespace, kind=kind))
    return objects


def authorizes(authorizer, who, verb, resource, namespace, name):
    need = Need((verb,), (resource,), scope="namespace" if namespace else "cluster")
    own = rbac.group(who[1:]) if who.startswith("@") else rbac.user(user_name(who))
    return any(
        permit.bound.namespace in ("", namespace)
        and (permit.permission.names is None or name in permit.permission.names)
        and not set(rbac.identities(own)).isdisjoint(permit.bound.subjects)
        for permit in authorizer.permits(need)
    )


def draw(rng, cluster, size=400):
    objects = random_rbac(rng)
    places = [*product(NAMESPACED, ("ci", "pci", "shop")), *product(CLUSTER_SCOPED, [""])]
    questions = []
    for who, verb, (resource, namespace), name in rng.sample(
        list(product(WHO, VERBS, places, "ab")), size
    ):
        nameless = verb == "deletecollection" or (verb == "create" and "/" not in resource)
        questions.append((who, verb, resource, namespace, "" if nameless else name))
    return Draw(list(dict.fromkeys(questions)), objects)


def ask(cluster, drawn):
    """Each answer twice: from RBAC as it is stored, and from its manifests."""
    remove(cluster)
    create(cluster, *drawn.objects)

    def aggregated():
        saved = cluster.plane.kubectl("get", ROLES, "-A", "-o", "json")
        found = [
            Roles(read_files([write("rbac.json", each)])) for each in (saved, listed(drawn.objects))
        ]
        roles = [Ref(RBAC, "ClusterRole", "", name) for name in ("low", "high")]
        return (
            all(len({frozenset(roles.rules(ref)) for roles in found}) == 1 for ref in roles)
            and found
        )

    authorizers = list(map(Authorizer, wait_for(aggregated, "aggregation")))
    last = secrets.token_hex(4)
    create(cluster, *granted(last, "get pods"), *granted(last, "list pods", namespace="ci"))
    wait_for(
        lambda: (
            allowed(cluster, last, "get", "pods") and allowed(cluster, last, "list", "pods", "ci")
        ),
        "the roles to apply",
    )
    return Answers(
        {case: [authorizes(a, *case) for a in authorizers] for case in drawn.cases},
        {case: [allowed(cluster, *case)] * 2 for case in drawn.cases},
    )
