"""What the admission policies objected to, by workload, and the config that would let it pass."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from auditor.history.auditlog.log import Log
from auditor.history.events import Event, Hole, Objection, ObjectWritten, PodWritten, Probed
from auditor.history.model import Denial, Denials, SuggestedConfig
from auditor.history.period.scans import read_scans
from auditor.history.records.model import ObjectionStep, PolicyShape
from auditor.history.replay.follow import POLICY
from auditor.history.watch.source import Watches
from auditor.inventory.inventory import Progress
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.names import POD_RULE, TOLERATION_RULE
from auditor.report.delivery.history import LAST_RECORD
from auditor.report.model import REVIEW
from auditor.util.clock import at
from auditor.util.errors import InputError
from auditor.util.words import some

_ACTIONS = ("deny", "warn", "break-glass")
PROBE = (
    "kubectl run taint-auditor-probe --namespace=default --image=none --dry-run=server "
    """--overrides='{"spec":{"tolerations":[{"operator":"Exists"}]}}'"""
)
_NO_SIGN = (
    "the log shows no sign of the admission policies, so their warnings and denials may be "
    "missing from it. Install them, send this probe, which creates nothing, and export the log "
    f"again: {PROBE}"
)


def denials(paths: Sequence[str], max_silence: float | None, show: Progress) -> Denials:
    if folders := [path for path in paths if _is_output_folder(path)]:
        if len(folders) < len(paths):
            raise InputError("give audit logs or the folder of a watch, but not both")
        return _from_watches(folders, show)
    with Log(frozenset(), max_silence, show) as log:
        log.read(paths)
        found = _with_workloads(
            [objection for objection in log.events() if isinstance(objection, Objection)], log
        )
        inner = (h for h in log.holes if h in log.damage or math.isfinite(h.end - h.start))
        gaps = list(map(_gap, inner))
        if not (found or log.pod_writes):
            gaps.append(f"the audit log has no write to a pod: log those, as {POLICY} does")
        elif not (found or any(map(_shows_policies, log.events()))):
            gaps.append(_NO_SIGN)
        return Denials(1, _grouped(found), _review(found), log.summary(), gaps)


def _is_output_folder(path: str) -> bool:
    return "://" in path or (Path(path) / LAST_RECORD).is_file()


def _from_watches(folders: Sequence[str], show: Progress) -> Denials:
    """A watch sees what was let in. It asks the policies about that, installed or not."""
    fleet = read_scans(folders, None, show)[0]
    if len(fleet) > 1:
        raise InputError(f"give one cluster's folder, and not {some(s.cluster for s in fleet)}")
    watches = Watches(fleet[0].samples if fleet else ())
    if not (covered := watches.covered):
        raise InputError(f"{some(folders)}: no record is from `taint-auditor watch`")
    steps = (step for step in watches.steps() if isinstance(step, ObjectionStep))
    found = [
        Objection(rule, pools, "warn", step.workload, time=step.time)
        for step in steps
        for rule, pools in step.objections
    ]
    gaps = [*map(_gap, watches.holes[1:-1]), *(damage.reason for damage in fleet[0].damage)]
    return Denials(1, _grouped(found), _review(found), None, gaps, (covered[0][0], covered[-1][1]))


def _gap(hole: Hole) -> str:
    return f"from {at(hole.start):%Y-%m-%d %H:%M:%S} UTC, {hole.reason}"


def _shows_policies(event: Event) -> bool:
    if isinstance(event, ObjectWritten):
        return isinstance(event.shape, PolicyShape)
    return isinstance(event, Probed)


def _with_workloads(found: list[Objection], log: Log) -> list[Objection]:
    """A Binding, or a patch that was refused, names only its pod."""
    wanted, workloads = (
        {(objection.target.namespace, objection.pod) for objection in found if objection.pod},
        {},
    )
    for event in log.events() if wanted else ():
        if isinstance(event, PodWritten) and (key := (event.shape.namespace, event.name)) in wanted:
            workloads[key] = event.shape.workload
    return [
        structs.replace(
            objection,
            target=workloads.get((objection.target.namespace, objection.pod), objection.target),
        )
        for objection in found
    ]


def _grouped(found: Iterable[Objection]) -> list[Denial]:
    requests: dict[tuple[object, ...], tuple[Denial, set[tuple[float, str]]]] = {}
    for objection in found:
        ref, time = objection.target, at(objection.time)
        for pool in objection.pools or [None]:
            new = Denial(
                objection.rule,
                pool,
                ref.kind,
                ref.namespace,
                ref.name,
                [],
                objection.action,
                0,
                time,
                time,
            )
            denial, own = requests.setdefault(
                (objection.rule, pool, ref, objection.action), (new, set())
            )
            own.add(
                (objection.time, objection.user)
            )  # a join objects once for each of a pool's nodes
            denial.last = time
    for denial, own in requests.values():
        denial.count, denial.users = len(own), sorted({user for _, user in own if user})
    listed = (denial for denial, _ in requests.values())
    return sorted(
        listed, key=lambda d: (_ACTIONS.index(d.action), d.namespace, d.name, d.kind, d.rule)
    )


def _review(found: Sequence[Objection]) -> SuggestedConfig:
    refused = [objection for objection in found if objection.action != "break-glass"]
    controllers, schedulers = (
        sorted({objection.user for objection in refused if objection.setting == name})
        for name in ("controllers", "schedulers")
    )
    return SuggestedConfig(
        list(_exemptions(e for e in refused if not e.setting)), controllers, schedulers
    )


def _exemptions(found: Iterable[Objection]) -> Iterator[dict[str, str | list[str]]]:
    """None for a node, whose cure is its taint, or for what the log does not name."""
    known = {rule.name for rule in builtin().rules}
    by_workload = defaultdict(list)
    for objection in found:
        if objection.rule in known and objection.target.namespace and objection.target.name:
            by_workload[objection.target].append(objection)
    for ref, own in sorted(by_workload.items()):
        rules, pools = (
            {objection.rule for objection in own},
            sorted({p for objection in own for p in objection.pools}),
        )
        # A pod that may tolerate a pool's taints will also run there.
        rules |= {POD_RULE} if TOLERATION_RULE in rules else set()
        entry: dict[str, str | list[str]] = {"rules": sorted(rules), "namespace": ref.namespace}
        entry |= {"kind": ref.kind, "name": ref.name} | ({"pools": pools} if pools else {})
        yield entry | {"reason": f"{REVIEW}: say why it needs this"}
