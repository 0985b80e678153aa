"""Histories and audit logs made by hand. Times are minutes after NOW."""

import json
from datetime import timedelta
from itertools import count

from msgspec import structs

from auditor.advise.audit import Options, audit
from auditor.history.period.assess import LogOptions, PeriodOptions, assess
from auditor.history.period.scans import read_scans
from auditor.history.records.folder import RecordFolder
from auditor.history.records.state import Observed, state_of
from auditor.inventory.inventory import silent
from auditor.inventory.sources.files import read_files
from auditor.report.delivery.stores import Folder
from tests.support.objects import AUTHORIZED, GUARD, guarded, node, pod, stored
from tests.support.run import NOW, config_of, dump, write

SCHEDULER = "system:kube-scheduler"
SECRET = "hunter2-in-the-environment"
LEDGER = pod("ledger", "r1", [GUARD], AUTHORIZED)
CLEAN = (guarded(), node("g1"), LEDGER, pod("web", "g1"))
_IDS = count()


def minute(number):
    return NOW + timedelta(minutes=number)


def minutes(*times):
    return tuple(round((time - NOW).total_seconds() / 60, 3) for time in times)


def record(
    at,
    *objects,
    config=None,
    folder="out",
    cluster="prod",
    signer=None,
    days=400,
    listing=(),
    live=False,
    **pool,
):
    inventory, loaded = read_files([dump(*objects)], ()), config_of(config)
    report = audit(inventory, loaded, minute(at), Options(cluster=cluster))
    report.pools = [structs.replace(each, **pool) for each in report.pools]
    report.clusters[0].seen.live = live
    observed = Observed(state_of(inventory, loaded), tuple(map(minute, listing)) or None)
    RecordFolder(Folder(folder)).add(report, observed, days, signer)


def history(*logs, sources=("out",), start=None, end=None, verifier=None, controllers=(), **asked):
    fleet, _ = read_scans(sources, verifier, silent)
    options = {fleet[0].cluster: LogOptions(logs, controllers)} if logs else {}
    bounds = (None if each is None else minute(each) for each in (start, end))
    return assess(fleet, (), PeriodOptions(*bounds, **asked), options, silent)


def verdicts(period):
    return {pool.name: pool.verdict for pool in period.pools}


def episodes(period, rule="unauthorized-pod", status="open"):
    found = (
        episode for episode in period.episodes if (episode.rule, episode.status) == (rule, status)
    )
    return [(each.name, *minutes(each.start, each.end), each.actor) for each in found]


def of_pods_and_nodes(period):
    return [episode for episode in period.episodes if episode.kind != "Pool"]


def gaps(period, cause=""):
    assert all(cause in gap.reason for gap in period.gaps), period.gaps
    return [minutes(gap.start, gap.end) for gap in period.gaps]


def event(at, verb, resource, name="", *, user="joe", namespace="shop", code=200, **more):
    group, _, path = resource.rpartition(":")
    resource, _, subresource = path.partition("/")
    namespace = (
        ""
        if resource.startswith(("nodes", "cluster", "namespaces")) or "admission" in group
        else namespace
    )
    ref = {"resource": resource, "namespace": namespace, "name": name, "apiGroup": group}
    time = f"{minute(at):%Y-%m-%dT%H:%M:%S.%f}Z"
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "RequestResponse",
        "auditID": f"id-{next(_IDS)}",
        "stage": "ResponseComplete",
        "requestURI": f"/api/v1/{resource}{more.pop('query', '')}",
        "verb": verb,
        "user": {"username": user} | ({"groups": more.pop("groups")} if "groups" in more else {}),
        "objectRef": {k: v for k, v in (ref | {"subresource": subresource}).items() if v},
        "responseStatus": {
            "metadata": {},
            "code": 201 if (verb, code) == ("create", 200) else code,
        },
        **more,
        "requestReceivedTimestamp": time,
        "stageTimestamp": time,
    }


def wrote(at, verb, obj, subresource="", **more):
    obj, meta = json.loads(json.dumps(stored(obj))), obj["metadata"]
    for container in obj.get("spec", {}).get("containers", ()):
        container["env"] = [{"name": "PASSWORD", "value": SECRET}]
    group = obj["apiVersion"].rpartition("/")[0]
    bodies = {"responseObject": obj} | ({"requestObject": obj} if verb != "delete" else {})
    resource = f"{group}:{obj['kind'].lower()}s/{subresource}".replace("policys", "policies")
    return event(at, verb, resource, meta["name"], namespace=meta.get("namespace"), **bodies | more)


def bound(at, name, to, **more):
    binding = {"kind": "Binding", "metadata": {"name": name}, "target": {"name": to}}
    return event(
        at, "create", "pods/binding", name, **{"user": SCHEDULER, "requestObject": binding} | more
    )


def visit(start, end, obj=None, to="r1", **more):
    obj = obj or pod("visitor", tolerations=[GUARD], phase="Pending")
    there = obj | {"spec": obj["spec"] | {"nodeName": to}}
    where = {"namespace": obj["metadata"]["namespace"]}
    return [
        wrote(start - 0.01, "create", obj, **more),
        bound(start, obj["metadata"]["name"], to, **where),
        wrote(end, "delete", there),
    ]


def beats(start=-1, end=61, server="apiserver-a", every=0.5):
    lease = {"user": "system:apiserver", "namespace": "kube-system", "level": "Metadata"}
    times = (start + step * every for step in range(int((end - start) / every) + 1))
    return [event(at, "update", "coordination.k8s.io:leases", server, **lease) for at in times]


def ordered(events):
    return sorted(events, key=lambda each: each["stageTimestamp"])


def lines(events):
    return "".join(f"{json.dumps(each)}\n" for each in events)


def log(*events, name="audit.log", start=-1, end=61):
    return write(name, lines(ordered([*beats(start, end), *events])))
