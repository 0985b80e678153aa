"""Folding pools that follow one pattern into a family."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from auditor.advise.drafting.entries import DraftedPool, Item, every
from auditor.advise.drafting.grants import (
    NOBODY,
    NOBODY_KNOWN,
    Audience,
    by_namespace,
    grant,
    not_authorized,
)
from auditor.advise.drafting.hosts import Hosts
from auditor.advise.drafting.naming import Names
from auditor.advise.drafting.reservations import size_of
from auditor.advise.drafting.workloads import Workloads, keyed
from auditor.inventory.kinds.pod import Pod
from auditor.kube import names
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint, tolerates
from auditor.policy.config.families import check_family
from auditor.policy.config.model import ANY, Pool, value_in
from auditor.policy.config.structure import Mistake

_FEWEST_TENANTS = 3
_Tenants = dict[str, Audience]  # by the value of their label


def fold(
    audiences: Sequence[Audience], hosts: Hosts, workloads: Workloads, naming: Names
) -> tuple[list[DraftedPool], list[Audience]]:
    """The families, and what is left for plain pools."""
    alike: dict[tuple[str, tuple[Taint, ...]], _Tenants] = defaultdict(dict)
    for audience in audiences:
        key, (value, *more) = audience.found.label.key, audience.found.label.values
        if value and not (more or audience.found.control_plane or key in names.MACHINE_LABELS):
            alike[key, tuple(_as_pattern(t, value) for t in audience.found.taints)][value] = (
                audience
            )
    families, folded = [], set[Audience]()
    for (key, taints), candidates in alike.items():
        namespaces, tenants = _agreeing(candidates)
        family = Pool(
            name=ANY,
            node_selector=(Requirement(key, "In", (ANY,)),),
            taints=taints,
            pod_selector=() if namespaces else NOBODY,
            namespaces=namespaces,
            allow_empty=any(audience.found.may_be_empty for audience in tenants.values()),
            for_each=key,
        )
        if len(tenants) >= _FEWEST_TENANTS and _is_accepted(family):
            outsiders = _outsiders(family, candidates, tenants, hosts, workloads)
            without = (Requirement(key, "NotIn", outsiders),) if outsiders else ()
            family = structs.replace(family, name=naming.family(key), tenants=without)
            grants = list(_grants(family, tenants, hosts, workloads))
            families.append(DraftedPool(family, grants, list(_remarks(family, tenants, workloads))))
            folded.update(tenants.values())
    return families, [audience for audience in audiences if audience not in folded]


def _patterns(text: str, value: str) -> list[str]:
    """The text with ANY for the value, once for each place where that stands as a whole word."""
    places = re.finditer(r"(?<![^-_./])(?=[^-_./])", text)
    return [
        text[:start] + ANY + rest
        for start in (place.start() for place in places)
        if text.startswith(value, start) and (rest := text[start + len(value) :])[:1] in "-_./"
    ]


def _as_pattern(taint: Taint, value: str) -> Taint:
    if found := _patterns(taint.value, value):
        return Taint(taint.key, found[-1], taint.effect)
    return Taint((taint.key, *_patterns(taint.key, value))[-1], taint.value, taint.effect)


def _agreeing(candidates: _Tenants) -> tuple[tuple[str, ...], _Tenants]:
    """The namespaces that the tenants have in common, and the tenants that they suit."""
    candidates = {
        value: audience for value, audience in candidates.items() if not audience.by_account
    }
    votes = Counter(
        pattern
        for value, audience in candidates.items()
        for namespace in audience.welcome
        for pattern in _patterns(namespace, value)
    )
    patterns = sorted(pattern for pattern, number in votes.items() if number > 1)
    if not patterns:
        return (), {} if any(audience.welcome for audience in candidates.values()) else candidates

    def own(value: str) -> set[str]:
        return {pattern.replace(ANY, value) for pattern in patterns}

    # A pool that only other tenants use is still a tenant's, and they are intruders.
    anyones = {namespace for value in candidates for namespace in own(value)}
    tenants = {
        value: audience
        for value, audience in candidates.items()
        if (not audience.welcome or anyones.intersection(audience.welcome))
        and own(value).isdisjoint(pod.namespace for pod in audience.unwelcome)
    }
    used = [set(audience.welcome) for audience in tenants.values() if audience.welcome]
    common = set.intersection(*used) - anyones if len(used) > 1 else set()
    common -= {pod.namespace for audience in tenants.values() for pod in audience.unwelcome}
    seen = (p for p in patterns if any(p.replace(ANY, v) in t.welcome for v, t in tenants.items()))
    namespaces = (*seen, *sorted(common))
    return namespaces, tenants if namespaces else {}


def _is_accepted(family: Pool) -> bool:
    try:
        check_family(family, ())
    except Mistake:
        return False
    return True


def _outsiders(
    family: Pool, candidates: _Tenants, tenants: _Tenants, hosts: Hosts, workloads: Workloads
) -> tuple[str, ...]:
    """The values of its label that are no tenant. One that has only lost its taint still is."""

    def lost_taint(value: str) -> bool:
        member = family.member(value)
        own = (taint for taint in member.taints if taint not in family.taints)
        spaces = (p.replace(ANY, value) for p in family.namespaces if ANY in p and p != ANY)
        expected = any(map(workloads.naming, own)) or not workloads.namespaces.isdisjoint(spaces)
        return expected and not any(h.taints for h in hosts.with_label(family.for_each, value))

    others = (v for v in hosts.labelled[family.for_each] if v not in tenants and family.takes(v))
    return tuple(sorted(v for v in others if v in candidates or not lost_taint(v)))


def _grants(family: Pool, tenants: _Tenants, hosts: Hosts, workloads: Workloads) -> Iterator[Item]:
    labelled = hosts.labelled[family.for_each]
    excluded = {value for requirement in family.tenants for value in requirement.values}
    inside = {v: by_namespace(workloads.on(labelled[v])) for v in labelled.keys() - excluded}

    def covered(value: str, namespace: str) -> list[Pod]:
        taints = family.member(value).taints
        able = workloads.tolerating(taints, namespace)
        if value in inside:
            return [*inside[value][namespace], *able]
        return [pod for pod in able if tolerates(keyed(pod), taints)]  # a tenant without nodes

    for pattern in family.namespaces:
        spelt = (value_in(pattern, namespace) for namespace in workloads.namespaces)
        values = {*inside, *filter(None, spelt)} - excluded
        behind = (p for v, t in tenants.items() for p in t.welcome.get(pattern.replace(ANY, v), ()))
        others = (pod for value in values for pod in covered(value, pattern.replace(ANY, value)))
        yield grant(pattern, workloads.names(behind), workloads.names(others))


def _remarks(family: Pool, tenants: _Tenants, workloads: Workloads) -> Iterator[str]:
    selected = [host for audience in tenants.values() for host in audience.found.selected]
    yield f"One pool per {family.for_each}: {len(tenants)} today, with {size_of(selected)}."
    for requirement in family.tenants:
        values = every(value or "''" for value in requirement.values)
        yield f"REVIEW: these values are left out, since they do not follow the pattern: {values}"
    for value, tenant in sorted(tenants.items()):
        own = family.member(value).namespaces
        strangers = [
            pod for text, pods in tenant.welcome.items() if text not in own for pod in pods
        ]
        remarks = [*tenant.found.doubts(), *tenant.remarks]
        if strangers:
            why = "since their namespace does not follow the pattern"
            remarks.append(not_authorized(why, workloads.names(strangers)))
        where = f"REVIEW: for {family.for_each}={value},"
        yield from (remark.replace("REVIEW:", where, 1) for remark in remarks)
    if not family.namespaces:
        yield NOBODY_KNOWN
