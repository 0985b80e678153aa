"""Publishing findings in the cluster, as OpenReports objects."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from auditor.admission.render import MANAGED_BY
from auditor.inventory.coverage import Note
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.report.model import Finding, Report
from auditor.util.errors import IncompleteError
from auditor.util.words import some

Json = dict[str, Any]
RESULTS_PER_OBJECT = 1000
_VERSION = "openreports.io/v1alpha1"
_SOURCE = "taint-auditor"
_STATUS = "taint-auditor-incomplete"
_LONGEST_TEXT = 400  # keeps 1,000 results within what etcd stores
_REFUSED = (400, 403, 404, 409, 413, 422)  # of one object, where other statuses are the server's


def publish(report: Report, api: Api) -> None:
    """After an incomplete scan, only say so: the last complete results stay as they are."""
    try:
        publisher = _Publisher(api)
        if not report.complete:
            notes = [note for note in report.coverage.notes if note.level != "info"]
            publisher.put(_incomplete(notes))
            return
        if refusals := publisher.replace_all(report):
            message = f"cannot publish in {some(refusals)}"
            publisher.put(_incomplete([Note("delivery-failed", message)]))
            raise IncompleteError(message)
    except ApiError as error:
        hint = " (are the OpenReports CRDs installed?)" if error.status == 404 else ""
        raise IncompleteError(f"cannot publish: {error}{hint}") from None


class _Publisher:
    def __init__(self, api: Api) -> None:
        self._api = api
        selector = ",".join(f"{key}={value}" for key, value in MANAGED_BY.items())
        self._stale = {  # this tool's objects, until they are written again
            _path(obj["metadata"]): obj["metadata"]["resourceVersion"]
            for resource in ("reports", "clusterreports")
            for obj in api.objects(f"/apis/{_VERSION}/{resource}", labelSelector=selector)
            if obj["metadata"]["name"].startswith(f"{_SOURCE}-")
        }

    def replace_all(self, report: Report) -> list[str]:
        """What a namespace does not take goes into the ClusterReport. Returns each refusal."""
        results, refusals = _results(report), []
        cluster_wide = results.pop("")
        for namespace, found in sorted(results.items()):
            for obj in _objects(namespace, found):
                try:
                    self.put(obj)
                except ApiError as error:
                    if error.status not in _REFUSED:
                        raise
                    cluster_wide += obj["results"]
                    if error.status != 404 and "NamespaceTerminating" not in error.causes:
                        refusals.append(f"namespace {namespace} ({error})")
        for obj in _objects("", cluster_wide):
            self.put(obj)
        while self._stale:
            with _unless_gone():
                self._api.request("DELETE", self._stale.popitem()[0])
        return refusals

    def put(self, obj: Json) -> None:
        path = _path(obj["metadata"])
        if version := self._stale.pop(path, None):
            with _unless_gone():
                metadata = obj["metadata"] | {"resourceVersion": version}
                self._api.request("PUT", path, obj | {"metadata": metadata})
                return
        # This fails, as it should, if someone else's report has the name.
        self._api.request("POST", path.rpartition("/")[0], obj)


@contextmanager
def _unless_gone() -> Iterator[None]:
    """The objects of a Terminating namespace vanish at any moment."""
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


def _path(metadata: Json) -> str:
    scope = (
        f"namespaces/{metadata['namespace']}/reports"
        if metadata.get("namespace")
        else "clusterreports"
    )
    return f"/apis/{_VERSION}/{scope}/{metadata['name']}"


def _object(namespace: str, name: str, results: list[Json]) -> Json:
    return {
        "apiVersion": _VERSION,
        "kind": "Report" if namespace else "ClusterReport",
        "metadata": {"name": name, "labels": MANAGED_BY}
        | ({"namespace": namespace} if namespace else {}),
        "source": _SOURCE,
        "summary": dict.fromkeys(("pass", "fail", "warn", "error", "skip"), 0)
        | Counter(r["result"] for r in results),
        "results": results,
    }


def _incomplete(notes: list[Note]) -> Json:
    results = [{"policy": note.code, "result": "error", "message": note.message} for note in notes]
    return _object("", _STATUS, results)


def _results(report: Report) -> dict[str, list[Json]]:
    """By namespace."""
    results = defaultdict(list)
    results[""] = [
        {
            "policy": rule.name,
            "result": "pass" if rule.result == "passed" else "skip",
            "message": rule.description
            if rule.result == "passed"
            else f"Not evaluated: {rule.reason}",
        }
        for rule in report.rules
        if rule.result != "failed"
    ]
    for finding in report.findings:
        results[finding.namespace].append(_result(finding))
    seconds = int(report.scanned_at.timestamp()) if report.scanned_at else 0
    common = {
        "source": _SOURCE,
        "category": "Node isolation",
        "timestamp": {"seconds": seconds, "nanos": 0},
    }
    return {
        namespace: [common | result for result in found] for namespace, found in results.items()
    }


def _objects(namespace: str, results: list[Json]) -> Iterator[Json]:
    for number, start in enumerate(range(0, len(results), RESULTS_PER_OBJECT), 1):
        yield _object(namespace, f"{_SOURCE}-{number}", results[start : start + RESULTS_PER_OBJECT])


def _result(finding: Finding) -> Json:
    facts = {
        "id": finding.id,
        "pool": finding.pool,
        "pods": str(finding.pods),
        "exempt": finding.reason,
    }
    return {
        "policy": finding.rule,
        "result": "fail" if finding.status == "open" else "skip",
        "severity": finding.severity,
        "message": finding.message[:_LONGEST_TEXT],
        "resources": [{"kind": finding.kind, "namespace": finding.namespace, "name": finding.name}],
        "properties": {key: value[:_LONGEST_TEXT] for key, value in facts.items() if value},
    }
