"""The reports that the page is tested on. Each is made once, and `get` gives a copy."""

import json
import socket
import tempfile
import threading
from contextlib import chdir
from datetime import timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import patch

import msgspec

from auditor.advise.audit import Options, audit
from auditor.inventory.sources.cluster.api import Api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.inventory.sources.cluster.listing import read_cluster
from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import parse_config
from auditor.report.baseline import compare
from auditor.report.load import parse_report
from auditor.report.merge import mark_absent, mark_stale, merge
from auditor.report.model import Narrowed
from auditor.report.narrow import narrow
from tests.support.hostile import hostile_report
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    listed,
    node,
    pod,
    stored,
)
from tests.support.rbac import PCI, binding, granted, namespace, reviewed, role
from tests.support.run import NOW, ROOT, config_of, scan, write
from tests.support.tenants import AGENT, EVERY_TENANT, FAMILY, VALUES, daemon, nodes, plain

KINDS = ("single", "fleet", "baseline", "unreachable", "forbidden")
DIGEST = "sha256:" + "ab" * 32
_MAKERS = {}


def maker(make):
    _MAKERS[make.__name__] = make
    return make


@cache
def _encoded(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return msgspec.json.encode(_MAKERS[name]())


def get(name):
    return parse_report(_encoded(name), name)


@maker
def single():
    config = parse_config((ROOT / "examples/taint-auditor.yaml").read_bytes())
    with chdir(ROOT):
        inventory = read_files(["examples/cluster.yaml", "examples/manifests"], ())
        return audit(inventory, config, NOW, Options(cluster="shop-prod"))


def _ledger():
    made = pod("ledger-0", "r1", [GUARD], AUTHORIZED | {"team": "books"}, hostNetwork=True)
    made["spec"]["serviceAccountName"] = "bookkeeper"
    made["spec"]["ephemeralContainers"] = [{"name": "debugger", "image": "busybox:1"}]
    made["status"]["containerStatuses"] = [{"name": "app", "imageID": f"example/app@{DIGEST}"}]
    return made


def _agents():
    proxy = {"namespace": "kube-system", "owner": ("DaemonSet", "kube-proxy")}
    return [
        pod("kube-proxy-1", "r1", [BLANKET], **proxy),
        pod("logs-1", "r1", [BLANKET], namespace="ops", owner=("DaemonSet", "logs")),
    ]


_CONFIG = {
    "pools": [POOL],
    "ownerLabel": "team",
    "exemptions": [
        AGENT | {"approvedBy": "Security", "ticket": "SEC-412"},
        AGENT | {"namespace": "drafts", "reason": "REVIEW: drafted by init"},
    ],
}


def _edge(*objects, cluster, config=_CONFIG, **options):
    base = [guarded(), guarded("r10"), node("g1"), _ledger(), *_agents()]
    return scan(*base, *objects, config=config, cluster=cluster, **options)


@maker
def clean():
    return _edge(cluster="eu")


@maker
def breached():
    spy = pod("spy", "r1", labels={"team": "red"})
    return _edge(spy, pod("done", "r10", phase="Succeeded"), cluster="us")


@maker
def baseline():
    report = _edge(pod("comes", "r1"), cluster="us")
    compare(report, get("breached"))
    return report


@maker
def fleet():
    old = get("clean")
    old = parse_report(msgspec.json.encode(old).replace(b'"eu"', b'"old"'), "old")
    old.clusters[0].scanned_at -= timedelta(days=9)
    report = merge([*map(get, ("single", "clean", "breached", "forbidden")), old])
    mark_stale(report, NOW, timedelta(days=2))
    mark_absent(report, "absent", "no report was found")
    return report


def _live(port, name):
    kubeconfig = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"http://127.0.0.1:{port}"}}],
    }
    api = Api(Credentials(Path(write("kubeconfig", kubeconfig)), None), 5)
    with patch("auditor.inventory.sources.cluster.api.FIRST_WAIT", 0):
        return audit(read_cluster(api), config_of({"pools": [POOL]}), NOW, Options(cluster=name))


@maker
def unreachable():
    with socket.socket() as deaf:  # holds a port, and does not listen
        deaf.bind(("127.0.0.1", 0))
        return _live(deaf.getsockname()[1], "offline")


class _NodesOnly(BaseHTTPRequestHandler):
    """An API server that lists nodes, says who it is, and forbids the rest."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = {
            "nodes": listed(
                map(stored, [guarded(), node("r2", POOL["nodeSelector"]["matchLabels"])])
            ),
            "namespaces": listed(
                [{"apiVersion": "v1", "kind": "Namespace", "metadata": _SYSTEM}],
            ),
            "version": {"gitVersion": "v1.34.3"},
            "selfsubjectreviews": {"status": {"userInfo": {"username": "carol"}}},
        }.get(self.path.partition("?")[0].rpartition("/")[2])
        body = json.dumps(reply or {"message": 'User "carol" cannot list this resource'}).encode()
        self.send_response(200 if reply else 403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


_SYSTEM = {"name": "kube-system", "uid": "5f0c1d1e-7a52-4c2b-9d43-0e6f3c1a9b77"}


@maker
def forbidden():
    with HTTPServer(("127.0.0.1", 0), _NodesOnly) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            return _live(server.server_port, "locked")
        finally:
            server.shutdown()


@maker
def partial():
    return _edge(pod("lost", "gone"), cluster="eu", allow_partial=True)


@maker
def no_pods():
    return scan(guarded())


@maker
def rule_off():
    return _edge(cluster="eu", config=_CONFIG | {"rules": {"unauthorized-pod": {"enabled": False}}})


@maker
def narrowed():
    report = get("breached")
    report.narrowed = Narrowed(namespaces=["shop"])
    report.pools[0].audience, report.pools[0].access_notes = "", []
    report.clusters[0].provenance.config = None
    report.coverage.sources = []
    return report


@maker
def released():
    return parse_report((ROOT / "tests/report/released/report.json").read_bytes(), "released")


@maker
def version_1():
    return parse_report((ROOT / "tests/report/version-1.json").read_bytes(), "version 1")


@maker
def escapes():
    """Each pool has a deployer of its own in ci, and seven teams may run privileged pods."""
    gpu = PCI | {"name": "gpu", "taints": ["gpu:NoSchedule"], "namespaces": ["ml"]}
    objects = [role("edit", "create pods"), binding("devs", "edit", "carl", namespace="ci")]
    for name in ("pci", "ml"):
        objects += granted(f"ci/{name}", "patch deployments.apps", namespace=name, name="cd")
    objects += [binding(name, "edit", "mia", namespace="pci") for name in ("first", "second")]
    objects += granted("olga", "create pods/exec", "get secrets", namespace="pci")
    objects += [
        *granted("ed", "create pods/exec", namespace="pci"),
        *granted("net/cni", "patch nodes"),
    ]
    agent = {"namespace": "net", "owner": ("DaemonSet", "cni"), "serviceAccountName": "cni"}
    agent["containers"] = [{"name": "app", "image": "x", "securityContext": {"privileged": True}}]
    objects += [pod(f"cni-{on}", on, [BLANKET], **agent) for on in ("p1", "g1")]
    for team in (f"team-{number}" for number in range(7)):
        objects += [namespace(team), binding("devs", "edit", f"@{team}", namespace=team)]
    objects += [
        pod("proxy", "g1", namespace="team-3", hostNetwork=True),
        namespace("ci", "baseline"),
    ]
    approvals = [
        {"user": "olga", "routes": ["exec"], "reason": "On call"},
        {"user": "ed", "reason": "Was on call", "expires": "2020-01-01"},
    ]
    return reviewed(*objects, config={"pools": [PCI | {"access": approvals}, gpu | {"access": []}]})


@maker
def not_reviewed():
    return reviewed(*granted("@developers", "create pods", namespace="pci"))


@maker
def access():
    approval = {"user": "carl", "reason": "REVIEW: held a route when this was drafted"}
    gpu = PCI | {"name": "gpu", "taints": ["gpu:NoSchedule"], "namespaces": ["ml"], "access": []}
    holders = [*granted("root", "* *.*"), *granted("carl", "get pods/exec", namespace="pci")]
    return reviewed(*holders, config={"pools": [PCI | {"access": [approval]}, gpu]})


@maker
def one_pool_unevaluated():
    config = {"pools": [POOL, PCI]}
    return scan(guarded(), _ledger(), config=config)


@maker
def large():
    inside = (pod(f"in-{n:03}", f"r{n % 30}", [GUARD], AUTHORIZED) for n in range(120))
    outside = (pod(f"p{n:04}", None, [BLANKET]) for n in range(700))
    return scan(*(guarded(f"r{n}") for n in range(30)), *inside, *outside)


@maker
def crowded():
    inside = (pod(f"in-{n}", "r1") for n in range(2))
    return scan(guarded(), *inside, *(pod(f"near-{n}", None, [GUARD]) for n in range(3)))


@maker
def hostile():
    return hostile_report()


def _tenants(*objects, values=VALUES, pools=(FAMILY,), **options):
    config = {"pools": pools, "exemptions": [AGENT]}
    return scan(*nodes(values), *daemon("logs", "ops", values), *objects, config=config, **options)


@maker
def family():
    return _tenants(*daemon("spy", "shop"))


@maker
def tenants_since():
    def spied(values):
        spy = daemon("spy", "shop", "ab", EVERY_TENANT)
        return _tenants(*spy, values="abc", pools=list(map(plain, values)))

    report = spied("abc")
    compare(report, spied("ab"))
    return report


@maker
def families():
    wide = pod("wide", None, [EVERY_TENANT])
    return merge(
        [_tenants(wide, values="aA", cluster="eu"), _tenants(wide, values="b", cluster="us")]
    )


@maker
def plain_pools():
    return _tenants(*daemon("spy", "shop"), pools=list(map(plain, VALUES)))


@maker
def blocked():
    report = get("clean")
    report.findings = [next(f for f in report.findings if f.status == "exempt")]
    report.findings[0].blocked_by_enforcement = True
    return report


@maker
def passing():
    """With only the rules that passed, or had nothing to judge."""
    report = get("clean")
    report.rules = [
        rule
        for rule in report.rules
        if rule.result == "passed" or rule.vacuous or rule.name == "unapproved-access"
    ]
    return report


@maker
def exposed_by_blanket():
    wide = [pod(name, "g1", [BLANKET]) for name in "abc"]
    return scan(guarded(), node("g1"), *wide, config={"pools": [POOL]})


@maker
def untainted():
    bare = [node(f"r{number}", RESTRICTED) for number in range(6)]
    return scan(*bare, *(pod(f"spy-{n}", f"r{n}") for n in range(4)), config={"pools": [POOL]})


@maker
def renamed_agent():
    def with_agent(name, *more):
        agent = pod(f"{name}-1", "r1", [BLANKET], namespace="ops", owner=("DaemonSet", name))
        exemption = {key: value for key, value in AGENT.items() if key != "name"}
        config = {"pools": [POOL], "exemptions": [exemption]}
        return scan(guarded(), _ledger(), agent, *more, config=config)

    report = with_agent("shipper")
    compare(report, with_agent("logs", pod("spy", "r1")))
    return report


@maker
def fleet_since():
    return merge([get("clean"), get("baseline"), get("forbidden")])


@maker
def expired():
    config = {"pools": [POOL], "exemptions": [AGENT | {"expires": "2020-01-31"}]}
    return _edge(cluster="eu", config=config)


@maker
def many_namespaces():
    pool = POOL | {"namespaces": [f"team-{number}" for number in range(35)]}
    return scan(guarded(), config={"pools": [pool]})


@maker
def narrowed_partial():
    return narrow(get("partial"), Narrowed(pools=[get("partial").pools[0].name]))


@maker
def many_intruders():
    return scan(guarded(), *(pod(f"spy-{number:03}", "r1") for number in range(130)))
