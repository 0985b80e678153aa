"""Which label best selects the nodes that a taint sets apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from auditor.advise.drafting.hosts import Host, Hosts, weight_of
from auditor.kube import names
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint

EMPTY_WORDS = frozenset({"", "true", "yes", "only", "present", "enabled"})
_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/nodepool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
)
_PURPOSE_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")
_PURPOSE = re.compile(
    r"(node|gke|workload)?[-_.]?"
    r"(accelerator|class|customer|dedicated|group|intent|pool|purpose|role|team|tenant|tier|type"
    r"|workload)([-_.]?(id|name))?"
)
# A label with one of these words changes while the node keeps its purpose.
_STATE = re.compile(
    r"\b(config|count|deploy|hash|health|healthy|image|initialized|phase|ready|registered|revision"
    r"|state|status|timestamp|updated|upgrade|upgraded|version)\b"
)


def best_label(
    hosts: Hosts, tainted: Sequence[Host], taints: Sequence[Taint]
) -> Requirement | None:
    """One that means something beats one that fits by chance. None if no label fits."""
    # The nodes of a tainted template may be older than its taint.
    older = [node for host in tainted if host.template for node in _made_from(host, hosts)]
    tainted = list(dict.fromkeys([*tainted, *older]))
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for host in tainted:
        for key, value in host.labels.items():
            seen[key][value] += host.weight
    whole, options = weight_of(tainted), []
    control_plane = all(host.control_plane for host in tainted)
    keys, pairs = {t.key for t in taints}, {(t.key, t.value) for t in taints}
    for key, weights in seen.items():
        # A value counts if at least half of its nodes have the taint, or if it spells the taint.
        role = control_plane and key in names.CONTROL_PLANE_LABELS
        spelt = {v for v in weights if (key, v) in pairs or (role and key in keys)}
        values = sorted(
            value
            for value, weight in weights.items()
            if (value in spelt or 2 * weight >= hosts.label_weights[key, value])
            and not names.label_problem(key, value)
        )
        hit = sum(weights[value] for value in values)
        selected = sum(hosts.label_weights[key, value] for value in values)
        fit = hit / whole if spelt else hit / (selected + whole - hit)
        if fit >= 0.5 and not _reports_a_state(key, taints):
            if role:
                meaning = 0.4 + 0.01 * (key in keys)
            else:
                meaning = _meaning(key, values, taints, everywhere=selected == hosts.weight)
            options.append((fit + meaning, key, tuple(values)))
    if not options:
        return None
    _, key, chosen = max(options)
    return Requirement(key, "In", chosen)


def _made_from(template: Host, hosts: Hosts) -> list[Host]:
    """The nodes that have its group's name, or else all of its labels."""
    labels = template.labels.items()
    named = [
        host
        for key, value in labels
        if key in _GROUP_LABELS
        for host in hosts.with_label(key, value)
    ]
    if not named and labels:
        named = [host for host in hosts.all if labels <= host.labels.items()]
    # If it describes another template too, its labels do not tell whose a node is.
    return named if {host for host in named if host.template} == {template} else []


def short_name(key: str) -> str:
    return key.rpartition("/")[2]


def words_of(text: str) -> set[str]:
    return set(re.split(r"[-_./]", text.lower())) - EMPTY_WORDS


def _reports_a_state(key: str, taints: Sequence[Taint]) -> bool:
    if names.in_domain(key, *_PURPOSE_DOMAINS) or any(key == taint.key for taint in taints):
        return False
    words = words_of(re.sub("(?<=[a-z])(?=[A-Z])", "-", short_name(key)))
    return bool(_STATE.search(" ".join(words - _words_in(taints))))


def _words_in(taints: Sequence[Taint]) -> set[str]:
    return {word for t in taints for word in words_of(f"{short_name(t.key)}.{t.value}")}


def _meaning(key: str, values: list[str], taints: Sequence[Taint], *, everywhere: bool) -> float:
    """What is added to a label's fit, which is between 0.5 and 1."""
    if key in names.MACHINE_LABELS:
        return -0.6 if key == names.HOSTNAME else -0.55
    own, theirs = words_of(short_name(key)), _words_in(taints)
    texts = {text for t in taints for text in (t.key, short_name(t.key), t.value)} - EMPTY_WORDS
    purpose = names.in_domain(key, *_PURPOSE_DOMAINS) or _PURPOSE.fullmatch(short_name(key).lower())
    protected = 0.01 * (not names.kubelet_may_set(key))
    if texts & {key, *values} or (own and own <= theirs):
        return 0.3 + 0.03 * bool(purpose) + 0.015 * bool(own & theirs) + protected
    if key in _GROUP_LABELS:
        return 0.25
    if everywhere or (len(values) > 3 and not purpose):
        return -0.7
    if purpose:
        return 0.27 + protected
    describes_machine = names.is_provided(key) or names.in_domain(key, "feature.node.kubernetes.io")
    return 0.1 * bool(own & theirs) - 0.05 * len(values) - 0.2 * describes_machine
