"""What lies behind the route `escape`, in words that the terminal and the page share."""

from collections.abc import Sequence

from msgspec import structs

from auditor.kube import pod_security
from auditor.report.formats._holders import HolderRow
from auditor.report.model import Holder, PoolPicture, UnguardedNamespace, unguarded_sentence
from auditor.util.shell import Kubectl
from auditor.util.words import count, some

LABEL = f"{pod_security.ENFORCE}=baseline"
_MOST_ROWS = 5


def tokens_outside(pool: PoolPicture) -> list[Holder]:
    """The accounts with pods on other nodes. DaemonSets come first, then the most spread."""
    found = [holder for holder in pool.access or () if holder.nodes_outside]
    return sorted(found, key=lambda holder: (not holder.daemon_set, -holder.nodes_outside))


def spread(holder: Holder) -> str:
    nodes = count(holder.nodes_outside, "node")
    return f"{nodes}, by DaemonSet {holder.daemon_set}" if holder.daemon_set else nodes


def behind(
    rows: Sequence[HolderRow], namespaces: Sequence[UnguardedNamespace]
) -> list[UnguardedNamespace]:
    """The namespaces that give one of these rows the route, with only those subjects."""
    subjects = {(row.cluster, _subject(row)) for row in rows if "escape" in row.routes}
    narrowed = (
        structs.replace(
            space, subjects=[s for s in space.subjects if (space.cluster, s) in subjects]
        )
        for space in namespaces
    )
    return sorted((space for space in narrowed if space.subjects), key=lambda s: -len(s.subjects))


def cause(namespaces: Sequence[UnguardedNamespace]) -> str:
    return unguarded_sentence(len(namespaces), len({s for n in namespaces for s in n.subjects}))


def folded(
    rows: Sequence[HolderRow], namespaces: Sequence[UnguardedNamespace]
) -> tuple[list[HolderRow], list[HolderRow]]:
    """The rows to list, and the many that hold nothing else, for which the cause stands."""
    subjects = {(space.cluster, name) for space in namespaces for name in space.subjects}
    listed: list[HolderRow] = []
    only: list[HolderRow] = []
    for row in rows:
        is_explained = row.routes == ["escape"] and (row.cluster, _subject(row)) in subjects
        (only if is_explained else listed).append(row)
    return (listed, only) if len(only) > _MOST_ROWS else (list(rows), [])


def effect(namespace: UnguardedNamespace) -> str:
    """What the label would do there."""
    parts = [] if namespace.was_read else ["may be there already: its Namespace was not read"]
    if namespace.would_stop:
        parts.append(f"would stop the pods of {some(namespace.would_stop, 5)}")
    if namespace.unknown:
        parts.append(f"may stop those of {some(namespace.unknown, 5)}, whose next pod is unknown")
    if not (parts or namespace.is_safe_to_label):
        parts.append("may stop the pods of Kubernetes or of the provider")
    return "; ".join(parts) or "stops none of the scanned pods"


def label_command(namespaces: Sequence[UnguardedNamespace], kubectl: Kubectl) -> str:
    """For those in which it stops no pod, or ''."""
    names = sorted(space.name for space in namespaces if space.is_safe_to_label)
    return pod_security.label_command(names, kubectl) if names else ""


def _subject(row: HolderRow) -> str:
    return f"{row.holder.kind} {row.holder.target}"
