"""Drafting a config from what a cluster does today."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from auditor.advice.drafting.dedications import Dedication, find_dedications
from auditor.config.exemptions import BLANKET_RULE, ENTRY_RULES
from auditor.config.model import Config, Pool
from auditor.config.schema import Exemption
from auditor.errors import IncompleteError
from auditor.inventory.inventory import Inventory
from auditor.kinds.pod import Pod
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.kube.selectors import from_labels
from auditor.kube.taints import tolerates
from auditor.scan.audit import Options, audit
from auditor.text.columns import paragraph
from auditor.text.words import count, some
from auditor.text.yamlout import inline

_AGENT_RULES = (BLANKET_RULE, *ENTRY_RULES)
_REASON = "REVIEW: a node agent that was there when this config was drafted"


@dataclass(frozen=True)
class _Draft:
    pool: Pool
    remarks: list[str]


def draft_config(inventory: Inventory, now: datetime) -> str:
    drafts, remarks = [], []
    for each in find_dedications(inventory.nodes):
        if each.label:
            drafts.append(_draft_pool(each, inventory.pods))
        else:
            remarks.append(
                f"REVIEW: no label selects the nodes with {each.taints[0]} "
                f"({some(sorted(each.tainted))}). Label them, and run init again."
            )
    if not inventory.nodes:
        remarks.append("The input has no nodes, so no pool could be found.")
    elif not drafts and not remarks:
        remarks.append("No node has a lasting NoSchedule or NoExecute taint, so there is no pool.")
    remarks += [
        f"REVIEW: the input is partial: {n.message}" for n in inventory.notes if n.level != "info"
    ]

    intro = (
        "Drafted by `taint-auditor init`. It describes what is, which may not be what should be: "
        "check each line marked REVIEW."
    )
    lines = [*_comments([intro], 0), "version: 1", "", *_comments(remarks, 0)]
    lines.append("pools:" if drafts else "pools: []")
    for draft in drafts:
        lines += _pool_lines(draft)
    exemptions = list(_exemption_lines(inventory, [draft.pool for draft in drafts], now))
    lines += [
        "",
        "# Node agents. Those in kube-system are exempt already, through systemExemption.",
    ]
    return (
        "\n".join([*lines, "exemptions:" if exemptions else "exemptions: []", *exemptions]) + "\n"
    )


def _is_agent(pod: Pod) -> bool:
    return pod.daemon or pod.static


def _belongs(pod: Pod, dedication: Dedication) -> bool:
    """Whether it was deliberately let in: it names the taints, and does not tolerate everything."""
    tolerations = pod.placement.tolerations
    blanket = any(
        not t.key and t.effect != "PreferNoSchedule" and t.seconds is None for t in tolerations
    )
    return not blanket and tolerates(tuple(t for t in tolerations if t.key), dedication.taints)


def _draft_pool(found: Dedication, pods: Sequence[Pod]) -> _Draft:
    remarks = [f"{count(len(found.selected), 'node')}."]
    if bare := sorted(found.selected - found.tainted):
        remarks.append(
            f"REVIEW: {len(bare)} of {len(found.selected)} nodes with this label lack the taint: "
            f"{some(bare, 10)}"
        )
    if strays := sorted(found.tainted - found.selected):
        remarks.append(f"REVIEW: these have the taint but not the label: {some(strays, 10)}")
    if found.label and found.label.key in names.MACHINE_LABELS:
        remarks.append(
            "REVIEW: no label tells these nodes' purpose. Give them one, and select by it."
        )

    apps = [pod for pod in pods if not _is_agent(pod) and not pod.terminated]
    inside = [pod for pod in apps if pod.state == "running" and pod.node_name in found.selected]
    welcome = [pod for pod in inside if _belongs(pod, found)]
    if found.control_plane:  # such as CoreDNS, wherever it happens to run
        welcome += [pod for pod in apps if pod.namespace == "kube-system" and _belongs(pod, found)]
    unwelcome = [pod for pod in inside if not _belongs(pod, found)]
    if unwelcome:
        listed = some(sorted({str(pod.workload) for pod in unwelcome}), 10)
        remarks.append(
            "REVIEW: not authorized, since they are here by a blanket toleration or by none: "
            f"{listed}"
        )

    # Where a namespace also holds an intruder, only service accounts can tell the two apart.
    shared = {pod.namespace for pod in unwelcome} & {pod.namespace for pod in welcome}
    taken = {_account(pod) for pod in unwelcome}
    if mixed := sorted({str(pod.workload) for pod in welcome if _account(pod) in taken}):
        remarks.append(
            "REVIEW: also left out, until they have a service account of their own: "
            f"{some(mixed, 10)}"
        )
    welcome = [pod for pod in welcome if _account(pod) not in taken]
    accounts = {
        _account(pod) if pod.namespace in shared else f"{pod.namespace}/*" for pod in welcome
    }
    namespaces = {pod.namespace for pod in welcome}
    if found.control_plane and all(pod.namespace != "kube-system" for pod in unwelcome):
        namespaces.add("kube-system")
        accounts.add("kube-system/*")
    if not namespaces:
        remarks.append(
            "REVIEW: nothing is known to belong here. Replace podSelector with who does."
        )
    pool = Pool(
        name=found.name,
        node_selector=(found.label,) if found.label else (),
        taints=found.taints,
        pod_selector=() if namespaces else from_labels({"taint-auditor/pool": found.name}),
        namespaces=tuple(sorted(namespaces)),
        service_accounts=tuple(sorted(accounts)) if shared & namespaces else (),
    )
    return _Draft(pool, remarks)


def _account(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.service_account}"


def _comments(remarks: Sequence[str], indent: int) -> list[str]:
    lines = (line for remark in remarks for line in paragraph(remark, indent=indent + 2))
    return [" " * indent + "# " + line.lstrip() for line in lines]


def _list_lines(key: str, items: Sequence[str]) -> list[str]:
    if len(line := f"    {key}: {inline(list(items))}") <= 100:
        return [line] if items else []
    return [f"    {key}:", *(f"      - {inline(item)}" for item in items)]


def _pool_lines(draft: _Draft) -> Iterator[str]:
    pool = draft.pool
    yield from _comments(draft.remarks, 2)
    yield f"  - name: {inline(pool.name)}"
    for key, selector in (("nodeSelector", pool.node_selector), ("podSelector", pool.pod_selector)):
        for each in selector:
            plain = {"matchLabels": {each.key: each.values[0]}}
            several = {"matchExpressions": [each.to_json()]}
            yield f"    {key}: {inline(plain if len(each.values) == 1 else several)}"
    yield from _list_lines("taints", list(map(str, pool.taints)))
    yield from _list_lines("namespaces", pool.namespaces)
    yield from _list_lines("serviceAccounts", pool.service_accounts)


def _exemption_lines(inventory: Inventory, pools: Sequence[Pool], now: datetime) -> Iterator[str]:
    """An exemption for each node agent, for just the rules that it breaks under these pools."""
    # With blanket tolerations accepted, the scan also shows which pools each agent could enter.
    accepted = Exemption(rules=(BLANKET_RULE,), reason=_REASON, namespace="*")
    config = Config(pools=tuple(pools), exemptions=(accepted,))
    report = audit(inventory, config, now, Options(allow_partial=True))
    if not report.complete:
        raise IncompleteError(next(n.message for n in report.coverage.notes if n.level == "error"))
    accounts: dict[Ref, set[str]] = defaultdict(set)
    for pod in filter(_is_agent, inventory.pods):
        accounts[pod.workload].add(pod.service_account)
    broken: dict[Ref, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    for finding in (f for f in report.findings if f.status == "open" or f.reason == _REASON):
        ref = Ref(finding.group, finding.kind, finding.namespace, finding.name)
        if (
            ref in accounts
            and finding.rule in _AGENT_RULES
            and not re.search(r"[*?]", ref.name)
            and re.fullmatch(names.DNS_LABEL, ref.namespace)
        ):
            # An exemption from unauthorized-pod lets a blanket toleration in too.
            by_blanket = finding.rule == "unauthorized-toleration" and finding.route == "blanket"
            broken[ref]["unauthorized-pod" if by_blanket else finding.rule].add(finding.pool)
    for ref, rules in sorted(broken.items(), key=lambda pair: (pair[0].namespace, pair[0].name)):
        fields: dict[str, object] = {"namespace": ref.namespace, "kind": ref.kind, "name": ref.name}
        if len(accounts[ref]) == 1 and ref.kind == "DaemonSet":
            fields["serviceAccount"] = min(accounts[ref])
        if entered := sorted({pool for found in rules.values() for pool in found if pool}):
            fields["pools"] = entered
        fields["reason"] = _REASON
        yield f"  - rules: {inline(sorted(rules))}"
        yield from (f"    {key}: {inline(value)}" for key, value in fields.items())
