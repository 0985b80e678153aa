"""The same events, as each server and cloud would export them."""

import gzip
import json
from datetime import datetime

from tests.support.history import lines


def eks(each, limit=None):
    time = int(datetime.fromisoformat(each["stageTimestamp"]).timestamp() * 1000)
    return {
        "logStreamName": "kube-apiserver-audit-1",
        "timestamp": time,
        "message": json.dumps(each)[:limit],
    }


def gke(each):
    ref = each["objectRef"]
    group, space = (
        ref.get("apiGroup", "core"),
        ["namespaces", ref["namespace"]] if "namespace" in ref else [],
    )
    sub = [ref["subresource"]] if "subresource" in ref else []
    payload = {
        "methodName": ".".join(
            ["io.k8s", group.removesuffix(".k8s.io"), "v1", ref["resource"], *sub, each["verb"]]
        ),
        "resourceName": "/".join([group, "v1", *space, ref["resource"], ref["name"], *sub]),
        "authenticationInfo": {"principalEmail": each["user"]["username"]},
        "status": {"code": 3} if each["responseStatus"]["code"] >= 400 else {},
    }
    payload |= {
        k: {"@type": "x", **each[f"{k}Object"]}
        for k in ("request", "response")
        if f"{k}Object" in each
    }
    return {
        "insertId": each["auditID"],
        "labels": {"command.gke.io/dryRun": "All"} if "dryRun" in each["requestURI"] else {},
        "protoPayload": payload,
        "resource": {"type": "k8s_cluster", "labels": {"cluster_name": "prod"}},
        "timestamp": each["stageTimestamp"].replace("Z", "000Z"),
    }


def aks(each):
    return {
        "category": "kube-audit-admin",
        "properties": {"log": json.dumps(each), "stream": "stdout"},
    }


def aks_row(each, cell=lambda value: value):
    texts = {"AuditId": "auditID", "Stage": "stage", "Verb": "verb", "RequestUri": "requestURI"}
    texts |= {
        "RequestReceivedTime": "requestReceivedTimestamp",
        "StageReceivedTime": "stageTimestamp",
    }
    objects = (
        "user",
        "objectRef",
        "responseStatus",
        "requestObject",
        "responseObject",
        "annotations",
    )
    row = {key[0].upper() + key[1:]: cell(each.get(key)) for key in objects}
    return row | {column: each[key] for column, key in texts.items()}


def firehose(events):
    """Objects without a line between them, of several streams."""
    yield json.dumps({"messageType": "CONTROL_MESSAGE", "logEvents": [{"message": "CWL"}]}).encode()
    for start in range(0, len(events), 40):
        for own in (list(map(eks, events[start : start + 40])), [{"message": "I0115 {started}"}]):
            yield json.dumps(
                {"messageType": "DATA_MESSAGE", "logGroup": "g", "logEvents": own}
            ).encode()


def indented(value):
    return json.dumps(value, indent=4, ensure_ascii=False)


SHAPES = {
    "lines": lambda events: lines(events).rstrip(),
    "gzip": lambda events: gzip.compress(lines(events).encode()),
    "twice, backwards": lambda events: lines([*events, *events][::-1]),
    "powershell": lambda events: lines(events).replace("\n", "\r\n").encode("utf-16"),
    "jq": lambda events: "\n".join(map(indented, events)),
    "webhook": lambda events: lines(
        {"kind": "EventList", "items": events[n : n + 50]} for n in range(0, len(events), 50)
    ),
    "eks": lambda events: indented({"events": list(map(eks, events)), "searchedLogStreams": []}),
    "eks messages": lambda events: indented([json.dumps(event) for event in events]),
    "eks in s3": lambda events: "".join(
        f"2027-01-15T06:00:00.000Z {json.dumps(e)}\n" for e in events
    ),
    "firehose": lambda events: b"".join(map(gzip.compress, firehose(events))),
    "oc adm node-logs": lambda events: "".join(
        f"ip-10-0-1-1.ec2 {json.dumps(e)}\n" for e in events
    ),
    "fluent bit": lambda events: lines({"date": 1.5, "log": json.dumps(e) + "\n"} for e in events),
    "loki": lambda events: lines({"labels": {"a": "b"}, "line": json.dumps(e)} for e in events),
    "splunk": lambda events: lines(
        {"preview": False, "result": {"_raw": json.dumps(e)}} for e in events
    ),
    "logs insights": lambda events: indented([{"@timestamp": "x", "@message": e} for e in events]),
    "elastic": lambda events: json.dumps(
        {"hits": {"hits": [{"_source": {"kubernetes": {"audit": e}}} for e in events]}}
    ),
    "gke": lambda events: indented(list(map(gke, events))[::-1]),
    "gke sink": lambda events: lines(map(gke, events)),
    "aks": lambda events: lines(
        [*map(aks, events), {"category": "guard", "properties": {"log": "hello"}}]
    ),
    "aks batch": lambda events: json.dumps({"records": list(map(aks, events))}),
    "aks rows": lambda events: lines(map(aks_row, events)),
    "az query": lambda events: indented(
        [aks_row(e, lambda v: json.dumps(v) if v else "None") for e in events]
    ),
}
