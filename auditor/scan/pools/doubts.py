"""Why a pool's verdict is unknown at best."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from auditor.inventory.coverage import Note, Part
from auditor.policy.config.model import Pool, lifts
from auditor.policy.rules.catalog import Claim, Rule
from auditor.policy.rules.names import ENTRY_RULES
from auditor.scan.pools.traffic import Traffic
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.templates import may_make
from auditor.util.words import count, some

# The policies are what they are, whatever else was not read.
_MOST: tuple[Claim, ...] = ("occupants", "workloads", "confinement", "access")
_CLAIMS_ON: dict[Part, tuple[Claim, ...]] = {
    "workloads": ("workloads", "confinement"),
    "nodeTemplates": ("workloads",),
    "access": ("access",),
}


class Doubt(NamedTuple):
    reason: str
    claims: Collection[Claim] = _MOST  # those that it leaves unproven


def doubts_about(
    pool: Pool, situation: Situation, notes: Sequence[Note], unseen: Traffic | None
) -> Iterator[Doubt]:
    """`unseen` is its traffic, if no finding says more than that does."""
    if unseen and unseen.unseen:
        names = some(map(str, sorted(unseen.unseen)))
        reason = f"Its next node may get pods of {names}: add the DaemonSets to the input."
        yield Doubt(reason, ["workloads"])
    if errors := [note for note in notes if note.level == "error"]:
        yield Doubt(errors[0].as_reason())
        return  # whatever else is missing follows from that
    if situation.config.draft:
        yield Doubt(_draft(pool, situation))
    yield from _first_few([note for note in notes if note.level == "partial"], situation)
    yield from map(Doubt, _nothing_to_judge(pool, situation))
    if off := [rule for rule in situation.rules if _is_missed(rule, pool, situation)]:
        off.sort(key=lambda rule: (rule.cause.order, rule.name))
        reason = f"The config switches off {', '.join(rule.name for rule in off)}."
        yield Doubt(reason, [rule.claim for rule in off if rule.claim])
    bearing = [note for note in notes if note.level == "info" and note.bears_on(pool.name)]
    yield from _first_few(bearing, situation)


def _draft(pool: Pool, situation: Situation) -> str:
    config = situation.config
    exempt = (
        f"{exemption.namespace}/{exemption.name or '*'}"
        for exemption in config.exemptions
        if any(lifts(exemption, rule, pool) for rule in ENTRY_RULES)
    )
    # No name is left out, since the one cut off could be the intruder's.
    granted = {
        "the namespaces": ", ".join(pool.namespaces),
        "the accounts": ", ".join(pool.service_accounts),
        "the exemptions for": ", ".join(dict.fromkeys(exempt)),
    }
    whom = "; ".join(f"{what} {names}" for what, names in granted.items() if names)
    whom = whom or "no namespace or account"
    if config.unsaved:
        return (
            "With no config, it was judged by a draft that authorizes whatever runs there now: "
            f"{whom}. Save and review that: `{config.unsaved}`"
        )
    return (
        f"The config is a draft, which authorizes whatever ran there: {whom}. Review that, and "
        "delete `draft: true`."
    )


def _nothing_to_judge(pool: Pool, situation: Situation) -> Iterator[str]:
    inventory, groups = situation.inventory, situation.groups
    if not inventory.nodes:
        yield "The input has no nodes: add them, or scan the cluster."
    elif not groups.members[pool]:
        if not pool.allow_empty:
            cure = (
                "if tenants may scale to zero," if pool.family else "correct its nodeSelector, or"
            )
            yield f"No node is in it: {cure} set allowEmpty."
        elif not any(may_make(template, pool) for template in inventory.node_templates):
            yield (
                "It has no node, and no node template makes one: check its nodeSelector, add its "
                "template to the input, or scan while it has a node."
            )
    if not any(group.traits.stored and group.traits.state != "manifest" for group in groups.pods):
        yield "The input has no pods from a cluster: add them, or scan the cluster."


def _is_missed(rule: Rule, pool: Pool, situation: Situation) -> bool:
    config = situation.config
    binding = rule.claim and subject_of(rule).is_binding(situation, pool)
    unasked = rule.claim == "access" and config.approvals(pool) is None
    return bool(binding) and not (unasked or config.enabled(rule.name))


def _first_few(notes: Sequence[Note], situation: Situation) -> Iterator[Doubt]:
    yield from (Doubt(note.as_reason(), _claims_of(note, situation)) for note in notes[:3])
    if rest := notes[3:]:
        claims = {claim for note in rest for claim in _claims_of(note, situation)}
        yield Doubt(f"Coverage has {count(len(rest), 'more such note')}.", claims)


def _claims_of(note: Note, situation: Situation) -> Collection[Claim]:
    named = {rule.claim for rule in situation.rules if rule.claim and rule.name in note.rules}
    return named or (_CLAIMS_ON[note.unjudged] if note.unjudged else _MOST)
