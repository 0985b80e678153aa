"""Hints for `admission.controllers`, which the exemption of a custom owner needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.advise.drafting.entries import DraftedExemption, every
from auditor.advise.drafting.labels import words_of
from auditor.advise.drafting.workloads import Workloads, has_custom_owner
from auditor.util.words import some

_SAYS_NOTHING = frozenset({"", "apps", "cluster", "com", "dev", "io", "k8s", "kubernetes", "org"})


def controller_hints(exemptions: Sequence[DraftedExemption], workloads: Workloads) -> Iterator[str]:
    """A listed user can claim any owner, and no object shows who created it. So these only hint."""
    exempt = {(e.namespace, e.kind, e.name) for e in (drafted.exemption for drafted in exemptions)}
    owners: dict[str, set[str]] = defaultdict(set)
    for ref in {pod.workload for pod in workloads.pods if has_custom_owner(pod)}:
        if (ref.namespace, ref.kind, ref.name) in exempt:
            owners[ref.group].add(str(ref))
    users = _users_by_word(workloads) if owners else {}
    for group, refs in sorted(owners.items()):
        words = set(group.split(".")) - _SAYS_NOTHING
        likely = some(sorted({user for word in words for user in users.get(word, ())}))
        guess = (
            f"By its name, that may be {likely}." if likely else "A warn-mode audit log names it."
        )
        yield (
            f"REVIEW: enforcement refuses the pods of {every(refs)}, although they are exempt, "
            "until admission.controllers has the user that their controller runs as, "
            f"in the form system:serviceaccount:NAMESPACE:NAME. {guess}"
        )


def _users_by_word(workloads: Workloads) -> dict[str, set[str]]:
    found = defaultdict(set)
    controllers = (p for p in workloads.pods if p.workload.kind in ("Deployment", "StatefulSet"))
    for ref, account in {(pod.workload, pod.service_account) for pod in controllers}:
        for word in words_of(f"{ref.namespace}/{ref.name}"):
            found[word].add(f"system:serviceaccount:{ref.namespace}:{account}")
    return found
